from django.db import migrations, models

import continuity.fields


class Migration(migrations.Migration):
    dependencies = [
        ("continuity", "0002_payload_storage"),
    ]

    operations = [
        migrations.AddField(
            model_name="fence",
            name="freed_at",
            field=continuity.fields.InstantField(null=True),
        ),
        migrations.CreateModel(
            name="Waiter",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("identity", continuity.fields.ExactTextField(max_length=255)),
                ("holder", continuity.fields.ExactTextField(max_length=255)),
                ("ticket", models.PositiveBigIntegerField()),
                ("beats", models.PositiveBigIntegerField(db_default=0)),
                ("answered_at_fence", models.PositiveBigIntegerField(null=True)),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("identity", "ticket"), name="continuity_one_ticket"
                    ),
                    models.UniqueConstraint(
                        fields=("identity", "holder"), name="continuity_one_place"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Watcher",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("identity", continuity.fields.ExactTextField(max_length=255)),
                ("process", continuity.fields.ExactTextField(max_length=255)),
                ("expires_at", continuity.fields.InstantField()),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("identity", "process"), name="continuity_one_watcher"
                    )
                ],
            },
        ),
    ]
