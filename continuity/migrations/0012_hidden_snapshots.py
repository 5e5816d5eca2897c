from django.db import migrations, models

import continuity.fields


class Migration(migrations.Migration):
    dependencies = [
        ("continuity", "0011_late_copies"),
    ]

    operations = [
        migrations.AddField(
            model_name="fence",
            name="hidden_at",
            field=continuity.fields.InstantField(db_index=True, null=True),
        ),
        migrations.AddField(
            model_name="sessionsnapshot",
            name="hidden",
            field=models.BooleanField(null=True),
        ),
    ]
