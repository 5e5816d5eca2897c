from django.db import migrations, models

import continuity.fields


class Migration(migrations.Migration):
    dependencies = [
        ("continuity", "0018_stale_markers"),
    ]

    operations = [
        migrations.AddField(
            model_name="inboxmessage",
            name="interrupted_at",
            field=continuity.fields.InstantField(null=True),
        ),
        migrations.AddField(
            model_name="inboxmessage",
            name="last_interrupt",
            field=continuity.fields.ExactTextField(db_default="", max_length=33),
        ),
        migrations.CreateModel(
            name="PendingStop",
            fields=[
                (
                    "message",
                    continuity.fields.ExactTextField(
                        max_length=32, primary_key=True, serialize=False
                    ),
                ),
                ("worker", continuity.fields.ExactTextField(max_length=16)),
                ("turn", continuity.fields.ExactTextField(max_length=16)),
                ("requested_at", continuity.fields.InstantField()),
                ("stop_at", continuity.fields.InstantField(null=True)),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["worker"], name="continuity_stop_worker"),
                    models.Index(fields=["stop_at"], name="continuity_stop_due"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Stream",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("message", continuity.fields.ExactTextField(max_length=32)),
                ("fencing_token", models.PositiveBigIntegerField()),
                ("since", continuity.fields.InstantField()),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["message"], name="continuity_stream_message"),
                    models.Index(fields=["since"], name="continuity_stream_age"),
                ],
            },
        ),
    ]
