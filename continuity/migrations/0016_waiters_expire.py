from datetime import UTC, datetime

from django.db import migrations, models

import continuity.fields

LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


class Migration(migrations.Migration):
    dependencies = [
        ("continuity", "0015_settled_leases"),
    ]

    operations = [
        migrations.RemoveField(model_name="waiter", name="answered_at_fence"),
        migrations.RemoveField(model_name="waiter", name="beats"),
        migrations.AddField(
            model_name="waiter",
            name="renewed_at",
            field=continuity.fields.InstantField(default=LONG_AGO),
            preserve_default=False,
        ),
        # The old processes have been stopped, so their rows count as skipped long ago.
        migrations.AddField(
            model_name="waiter",
            name="skipped_at",
            field=continuity.fields.InstantField(default=LONG_AGO, null=True),
            preserve_default=False,
        ),
        migrations.AddField(
            model_name="waiter",
            name="observed",
            field=models.TextField(null=True),
        ),
    ]
