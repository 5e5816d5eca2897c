from django.conf import settings
from django.db import migrations, models

import continuity.fields


class Migration(migrations.Migration):
    dependencies = [
        ("continuity", "0008_galera"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="accessgrant",
            name="continuity_grant_per_prefix",
        ),
        migrations.AddField(
            model_name="accessgrant",
            name="store",
            field=continuity.fields.ExactTextField(
                blank=True,
                default="",
                help_text="Where tenants share their users: "
                "the database alias of the tenant's store.",
                max_length=255,
                verbose_name="store",
            ),
        ),
        migrations.AddField(
            model_name="inboxmessage",
            name="sender",
            field=continuity.fields.ExactTextField(db_default="", max_length=32),
        ),
        migrations.AlterField(
            model_name="accessgrant",
            name="level",
            field=models.CharField(
                choices=[
                    ("monitor", "monitor"),
                    ("send", "send"),
                    ("read", "read"),
                    ("write", "write"),
                    ("operate", "operate"),
                ],
                help_text="Monitor allows only stats, and send only the user's own messages. "
                "Read includes monitor, and write includes read and send. "
                "Operate also allows revoking and erasing.",
                max_length=16,
                verbose_name="level",
            ),
        ),
        migrations.AddConstraint(
            model_name="accessgrant",
            constraint=models.UniqueConstraint(
                fields=("user", "prefix", "store"), name="continuity_grant_per_store"
            ),
        ),
    ]
