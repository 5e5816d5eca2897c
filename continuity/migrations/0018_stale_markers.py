"""Release 0.2.0 kept a cancelled timer's marker until it was due, where no erasure can find it."""

from django.db import migrations

TIMER, ENDED = 2, 4
MESSAGES = "SELECT 1 FROM continuity_inboxmessage m WHERE m.identity = continuity_marker.identity"


class Migration(migrations.Migration):
    dependencies = [("continuity", "0017_attempts_and_limits")]

    operations = [
        migrations.RunSQL(
            [
                f"DELETE FROM continuity_marker WHERE NOT EXISTS ({MESSAGES} AND lane < {ENDED})",
                # Such a marker may stand for other messages, so a claim has to reschedule it.
                "UPDATE continuity_marker SET ready_at = 0 WHERE ready_at > 0 AND NOT EXISTS "
                f"({MESSAGES} AND lane = {TIMER} AND due_at = continuity_marker.ready_at)",
            ],
            migrations.RunSQL.noop,
            hints={"model_name": "marker"},
        )
    ]
