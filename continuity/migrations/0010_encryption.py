"""A store that has encrypted rows already takes no more writes from a process without a key."""

import zlib

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

ENCRYPTED = b"\x10"
TABLES = {
    "continuity_sessionsnapshot",
    "continuity_pastsnapshot",
    "continuity_snapshotpart",
    "continuity_messagepart",
    "continuity_langgraph_checkpoint",
    "continuity_langgraph_write",
    "continuity_langgraph_part",
}


def record_keys_in_use(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    connection, headers = editor.connection, set[bytes]()
    with connection.cursor() as cursor:
        for table in TABLES.intersection(connection.introspection.table_names()):
            cursor.execute(
                f"SELECT DISTINCT SUBSTR(payload, 1, 13) FROM {table} "
                "WHERE SUBSTR(payload, 1, 1) = %s",
                [ENCRYPTED],
            )
            headers.update(bytes(header) for (header,) in cursor.fetchall())
    # The checksum tells a key id from damage.
    key_ids = [h[5:].hex() for h in headers if h[1:5] == zlib.crc32(ENCRYPTED + h[5:]).to_bytes(4)]
    if key_ids:
        rows = apps.get_model("continuity", "Encryption").objects.using(connection.alias)
        rows.create(id=1, key_ids=" ".join(sorted(key_ids)), plain_rows="accepted")


class Migration(migrations.Migration):
    dependencies = [
        ("continuity", "0009_access"),
    ]

    operations = [
        migrations.CreateModel(
            name="Encryption",
            fields=[
                ("id", models.PositiveSmallIntegerField(primary_key=True, serialize=False)),
                ("key_ids", models.TextField()),
                (
                    "plain_rows",
                    models.CharField(
                        choices=[
                            ("accepted", "Accepted"),
                            ("uncertain", "Uncertain"),
                            ("refused", "Refused"),
                        ],
                        max_length=16,
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.RunPython(
            record_keys_in_use, migrations.RunPython.noop, hints={"model_name": "encryption"}
        ),
    ]
