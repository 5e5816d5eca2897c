from django.db import migrations, models

import continuity.fields


class Migration(migrations.Migration):
    dependencies = [
        ("continuity", "0019_streams_and_stops"),
    ]

    operations = [
        migrations.CreateModel(
            name="AwaitedReply",
            fields=[
                (
                    "id",
                    continuity.fields.ExactTextField(
                        max_length=32, primary_key=True, serialize=False
                    ),
                ),
                ("identity", continuity.fields.ExactTextField(max_length=255)),
                ("message", continuity.fields.ExactTextField(max_length=32)),
                ("number", models.PositiveBigIntegerField()),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="CronSchedule",
            fields=[
                (
                    "id",
                    continuity.fields.ExactTextField(
                        max_length=32, primary_key=True, serialize=False
                    ),
                ),
                ("identity", continuity.fields.ExactTextField(max_length=255)),
                ("name", continuity.fields.ExactTextField(max_length=255)),
                ("cron", continuity.fields.ExactTextField(max_length=255)),
                ("tz", continuity.fields.ExactTextField(max_length=255)),
                ("next_at", continuity.fields.InstantField()),
                ("fire_at", continuity.fields.InstantField()),
                ("advanced_ms", models.BigIntegerField(db_default=0)),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="inboxmessage",
            name="askers",
            field=models.PositiveIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="inboxmessage",
            name="name",
            field=continuity.fields.ExactTextField(db_default="", max_length=255),
        ),
        migrations.AddField(
            model_name="inboxmessage",
            name="pending_name",
            field=continuity.fields.ExactTextField(max_length=32, null=True),  # type: ignore[misc]
        ),
        migrations.AddIndex(
            model_name="inboxmessage",
            index=continuity.fields.SparseIndex(
                fields=["pending_name"], name="continuity_message_name"
            ),
        ),
        migrations.AddIndex(
            model_name="awaitedreply",
            index=models.Index(fields=["message"], name="continuity_awaited_message"),
        ),
        migrations.AddIndex(
            model_name="awaitedreply",
            index=models.Index(fields=["identity"], name="continuity_awaited_asker"),
        ),
        migrations.AddIndex(
            model_name="cronschedule",
            index=models.Index(fields=["identity", "name"], name="continuity_schedule_list"),
        ),
        migrations.AddIndex(
            model_name="cronschedule",
            index=models.Index(fields=["fire_at"], name="continuity_schedule_due"),
        ),
    ]
