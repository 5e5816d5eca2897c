from django.db import migrations, models

import continuity.fields


class Migration(migrations.Migration):
    dependencies = [
        ("continuity", "0004_inbox"),
    ]

    operations = [
        migrations.AddField(
            model_name="fence",
            name="acquired_at",
            field=continuity.fields.InstantField(null=True),
        ),
        migrations.AddField(
            model_name="fence",
            name="timed_acquisitions",
            field=models.PositiveBigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="fence",
            name="written_at",
            field=continuity.fields.InstantField(null=True),
        ),
    ]
