from django.db import migrations

import continuity.fields


class Migration(migrations.Migration):
    dependencies = [
        ("continuity", "0020_replies_and_schedules"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="continuityrecord",
            options={
                "default_permissions": ("view", "delete"),
                "permissions": [
                    ("revoke_lease", "Can revoke lease"),
                    ("restore_version", "Can restore version"),
                    ("reset_continuityrecord", "Can reset record"),
                    ("retry_message", "Can retry message"),
                    ("cancel_message", "Can cancel message"),
                    ("stop_message", "Can stop a running turn"),
                    ("pause_prefix", "Can pause and resume a prefix"),
                    ("remove_schedule", "Can remove schedule"),
                ],
                "verbose_name": "agent",
                "verbose_name_plural": "agents",
            },
        ),
        migrations.AlterModelOptions(
            name="cronschedule",
            options={
                "default_permissions": (),
                "verbose_name": "schedule",
                "verbose_name_plural": "schedules",
            },
        ),
        migrations.AlterModelOptions(
            name="overview",
            options={
                "default_permissions": (),
                "verbose_name": "overview",
                "verbose_name_plural": " Overview",
            },
        ),
        migrations.AlterModelOptions(
            name="pausedprefix",
            options={
                "default_permissions": (),
                "verbose_name": "pause",
                "verbose_name_plural": "pauses",
            },
        ),
        migrations.AddField(
            model_name="inboxmessage",
            name="caused_by",
            field=continuity.fields.ExactTextField(max_length=32, null=True),  # type: ignore[misc]
        ),
        migrations.AddIndex(
            model_name="inboxmessage",
            index=continuity.fields.SparseIndex(
                fields=["caused_by"], name="continuity_message_cause"
            ),
        ),
    ]
