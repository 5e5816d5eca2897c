from django.db import migrations, models

import continuity.fields


class Migration(migrations.Migration):
    dependencies = [
        ("continuity", "0010_encryption"),
    ]

    operations = [
        migrations.AddField(
            model_name="fence",
            name="deleted_request",
            field=continuity.fields.ExactTextField(db_default="", max_length=32),
        ),
        migrations.AddField(
            model_name="fence",
            name="last_request",
            field=continuity.fields.ExactTextField(db_default="", max_length=32),
        ),
        migrations.AddField(
            model_name="mailbox",
            name="last_request",
            field=continuity.fields.ExactTextField(db_default="", max_length=32),
        ),
        migrations.AddField(
            model_name="sessionsnapshot",
            name="last_request",
            field=continuity.fields.ExactTextField(max_length=32, null=True),  # type: ignore[misc]
        ),
        migrations.CreateModel(
            name="RemovedSend",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("identity", continuity.fields.ExactTextField(max_length=255)),
                ("request_id", continuity.fields.ExactTextField(max_length=32)),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["identity", "request_id"], name="continuity_removed_send"),
                    models.Index(fields=["request_id"], name="continuity_removed_send_age"),
                ],
            },
        ),
    ]
