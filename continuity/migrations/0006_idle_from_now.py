"""Nothing says when the identities that exist were last held, so their idle time starts now."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import F

from continuity.fields import DatabaseNow

AT_ONCE = 500


def start_idle_time(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    fences = apps.get_model("continuity", "Fence").objects.using(editor.connection.alias)
    after = ""
    while keys := list(
        fences.filter(pk__gt=after).order_by("pk").values_list("pk", flat=True)[:AT_ONCE]
    ):
        free = fences.filter(pk__gt=after, pk__lte=keys[-1], expires_at=None)
        free.update(freed_at=DatabaseNow(), timed_acquisitions=F("acquisitions"))
        after = keys[-1]


class Migration(migrations.Migration):
    # Each batch commits by itself, so that running workers never wait long for a fence.
    atomic = False

    dependencies = [
        ("continuity", "0005_activity"),
    ]

    operations = [
        migrations.RunPython(
            start_idle_time, migrations.RunPython.noop, hints={"model_name": "fence"}
        ),
    ]
