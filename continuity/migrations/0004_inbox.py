from django.db import migrations, models

import continuity.fields


class Migration(migrations.Migration):
    dependencies = [
        ("continuity", "0003_waiting"),
    ]

    operations = [
        migrations.CreateModel(
            name="Mailbox",
            fields=[
                (
                    "identity",
                    continuity.fields.ExactTextField(
                        max_length=255, primary_key=True, serialize=False
                    ),
                ),
                ("last_number", models.PositiveBigIntegerField(db_default=0)),
                ("last_due_at", models.BigIntegerField(db_default=0)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Alarm",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("identity", continuity.fields.ExactTextField(max_length=255)),
                ("rings_at", models.BigIntegerField()),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["rings_at", "identity"], name="continuity_alarm_order")
                ],
            },
        ),
        migrations.CreateModel(
            name="InboxMessage",
            fields=[
                (
                    "id",
                    continuity.fields.ExactTextField(
                        max_length=32, primary_key=True, serialize=False
                    ),
                ),
                ("identity", continuity.fields.ExactTextField(max_length=255)),
                ("message_id", continuity.fields.ExactTextField(max_length=255)),
                ("number", models.PositiveBigIntegerField()),
                ("state", continuity.fields.ExactTextField(max_length=16)),
                ("lane", models.PositiveSmallIntegerField()),
                ("sent_at", continuity.fields.InstantField()),
                ("due_at", continuity.fields.InstantField()),
                ("retry_at", continuity.fields.InstantField(null=True)),
                ("ended_at", continuity.fields.InstantField(null=True)),
                ("attempts", models.PositiveIntegerField()),
                ("deaths", models.PositiveIntegerField()),
                ("fencing_token", models.PositiveBigIntegerField()),
                ("leader", continuity.fields.ExactTextField(max_length=32)),
                ("has_followers", models.BooleanField()),
                ("has_result", models.BooleanField()),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["identity", "number"], name="continuity_message_list"),
                    models.Index(
                        fields=["identity", "lane", "due_at", "number"],
                        name="continuity_message_next",
                    ),
                    models.Index(fields=["state", "ended_at"], name="continuity_message_state"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("identity", "message_id"), name="continuity_message_id"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="MessagePart",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("identity", continuity.fields.ExactTextField(max_length=255)),
                ("message", continuity.fields.ExactTextField(max_length=32)),
                ("slot", continuity.fields.ExactTextField(max_length=40)),
                ("payload", continuity.fields.PayloadField()),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("message", "slot"), name="continuity_message_slot"
                    )
                ],
            },
        ),
    ]
