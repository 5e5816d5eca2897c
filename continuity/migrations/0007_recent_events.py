from typing import Any

from django.db import migrations, models
from django.db.migrations.state import ProjectState


class AddIndexBesideWriters(migrations.AddIndex):
    """A plain CREATE INDEX would stop every acquisition on PostgreSQL until it is built."""

    def database_forwards(
        self, app_label: str, schema_editor: Any, from_state: ProjectState, to_state: ProjectState
    ) -> None:
        model = to_state.apps.get_model(app_label, self.model_name)
        connection = schema_editor.connection
        if connection.vendor != "postgresql" or connection.in_atomic_block:
            super().database_forwards(app_label, schema_editor, from_state, to_state)
        elif self.allow_migrate_model(connection.alias, model):
            # An interrupted run leaves an invalid index of this name.
            schema_editor.remove_index(model, self.index, concurrently=True)
            schema_editor.add_index(model, self.index, concurrently=True)


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("continuity", "0006_idle_from_now"),
    ]

    operations = [
        AddIndexBesideWriters(
            model_name="auditevent",
            index=models.Index(fields=["at", "kind"], name="continuity_event_recent"),
        ),
    ]
