from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("continuity", "0006_idle_from_now"),
    ]

    operations = [
        migrations.CreateModel(
            name="Overview",
            fields=[],
            options={
                "verbose_name": "overview",
                "verbose_name_plural": "overview",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("continuity.fence",),
        ),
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
                ],
                "verbose_name": "agent",
                "verbose_name_plural": "agents",
            },
        ),
        migrations.AlterModelOptions(
            name="inboxmessage",
            options={
                "default_permissions": (),
                "verbose_name": "message",
                "verbose_name_plural": "messages",
            },
        ),
    ]
