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
