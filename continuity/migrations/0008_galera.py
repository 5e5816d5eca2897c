from django.db import migrations, models

import continuity.fields


class Migration(migrations.Migration):
    dependencies = [
        ("continuity", "0007_recent_events"),
    ]

    operations = [
        migrations.CreateModel(
            name="Sighting",
            fields=[
                (
                    "id",
                    continuity.fields.ExactTextField(
                        max_length=32, primary_key=True, serialize=False
                    ),
                ),
                ("term", continuity.fields.ExactTextField(max_length=64)),
                ("ends_at", models.BigIntegerField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="fence",
            name="timed_by",
            field=continuity.fields.ExactTextField(db_default="", max_length=16),
        ),
    ]
