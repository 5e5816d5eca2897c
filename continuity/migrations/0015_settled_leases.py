"""Apart from 0014, which reads the column and must be able to run again after a failure."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("continuity", "0014_settle_idle_times")]

    operations = [migrations.RemoveField(model_name="fence", name="timed_acquisitions")]
