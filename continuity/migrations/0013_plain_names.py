from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("continuity", "0012_hidden_snapshots")]

    operations = [
        migrations.RemoveIndex(model_name="alarm", name="continuity_alarm_order"),
        migrations.RenameModel(old_name="Alarm", new_name="Marker"),
        migrations.RenameField(model_name="marker", old_name="rings_at", new_name="ready_at"),
        migrations.AddIndex(
            model_name="marker",
            index=models.Index(fields=["ready_at", "identity"], name="continuity_marker_order"),
        ),
        migrations.RenameModel(old_name="Sighting", new_name="ObservedLease"),
        migrations.RenameField(model_name="inboxmessage", old_name="deaths", new_name="crashes"),
    ]
