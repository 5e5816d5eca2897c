"""Payloads are compressed already, so PostgreSQL is told not to try again."""

from django.apps.registry import Apps
from django.db import migrations, router
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def leave_uncompressed(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    connection = editor.connection
    for name in ("SessionSnapshot", "PastSnapshot", "SnapshotPart"):
        model = apps.get_model("continuity", name)
        if connection.vendor == "postgresql" and router.allow_migrate_model(
            connection.alias, model
        ):
            editor.execute(f"ALTER TABLE {model._meta.db_table} ALTER payload SET STORAGE EXTERNAL")


class Migration(migrations.Migration):
    dependencies = [("continuity", "0001_initial")]
    operations = [
        migrations.RunPython(
            leave_uncompressed,
            migrations.RunPython.noop,
            hints={"model_name": "sessionsnapshot"},
        )
    ]
