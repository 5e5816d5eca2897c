import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import continuity.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ContinuityRecord",
            fields=[
                (
                    "identity",
                    continuity.fields.ExactTextField(
                        max_length=255, primary_key=True, serialize=False, verbose_name="identity"
                    ),
                ),
                (
                    "agent_runtime_id",
                    continuity.fields.ExactTextField(
                        max_length=255, verbose_name="agent runtime id"
                    ),
                ),
                (
                    "session_id",
                    continuity.fields.ExactTextField(
                        max_length=255, unique=True, verbose_name="session id"
                    ),
                ),
                ("generation", models.PositiveBigIntegerField(verbose_name="generation")),
                (
                    "checkpoint_version",
                    models.PositiveBigIntegerField(verbose_name="checkpoint version"),
                ),
            ],
            options={
                "verbose_name": "record",
                "verbose_name_plural": "records",
                "permissions": [
                    ("revoke_lease", "Can revoke lease"),
                    ("restore_version", "Can restore version"),
                    ("reset_continuityrecord", "Can reset record"),
                ],
                "default_permissions": ("view", "delete"),
            },
        ),
        migrations.CreateModel(
            name="Fence",
            fields=[
                (
                    "identity",
                    continuity.fields.ExactTextField(
                        max_length=255, primary_key=True, serialize=False, verbose_name="identity"
                    ),
                ),
                ("fence", models.PositiveBigIntegerField(db_default=0, verbose_name="fence")),
                ("ever_leased", models.BooleanField(db_default=False)),
                (
                    "holder",
                    continuity.fields.ExactTextField(
                        db_default="", max_length=255, verbose_name="holder"
                    ),
                ),
                ("ttl_ms", models.PositiveIntegerField(db_default=0, verbose_name="TTL in ms")),
                (
                    "expires_at",
                    continuity.fields.InstantField(null=True, verbose_name="expires at"),
                ),
                ("before_floor", models.PositiveBigIntegerField(db_default=0)),
                ("acquisitions", models.PositiveBigIntegerField(db_default=0)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Floor",
            fields=[
                ("id", models.PositiveSmallIntegerField(primary_key=True, serialize=False)),
                ("fence", models.PositiveBigIntegerField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="SessionOwner",
            fields=[
                (
                    "session_id",
                    continuity.fields.ExactTextField(
                        max_length=255, primary_key=True, serialize=False
                    ),
                ),
                ("identity", continuity.fields.ExactTextField(db_index=True, max_length=255)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="AuditEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "identity",
                    continuity.fields.ExactTextField(max_length=255, verbose_name="identity"),
                ),
                ("kind", continuity.fields.ExactTextField(max_length=32, verbose_name="kind")),
                ("at", continuity.fields.InstantField(verbose_name="at")),
                ("actor", continuity.fields.ExactTextField(max_length=255, verbose_name="actor")),
                ("by_operator", models.BooleanField()),
                ("fencing_token", models.PositiveBigIntegerField(verbose_name="fencing token")),
                ("details", models.JSONField(verbose_name="details")),
            ],
            options={
                "verbose_name": "event",
                "verbose_name_plural": "events",
                "default_permissions": ("view",),
                "required_db_features": ["supports_json_field"],
                "indexes": [models.Index(fields=["identity", "id"], name="continuity_event_order")],
            },
        ),
        migrations.CreateModel(
            name="Lease",
            fields=[],
            options={
                "verbose_name": "lease",
                "verbose_name_plural": "leases",
                "proxy": True,
                "default_permissions": ("view",),
                "indexes": [],
                "constraints": [],
            },
            bases=("continuity.fence",),
        ),
        migrations.CreateModel(
            name="PastSnapshot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "identity",
                    continuity.fields.ExactTextField(max_length=255, verbose_name="identity"),
                ),
                ("generation", models.PositiveBigIntegerField(verbose_name="generation")),
                (
                    "checkpoint_version",
                    models.PositiveBigIntegerField(verbose_name="checkpoint version"),
                ),
                ("entry", models.PositiveBigIntegerField(verbose_name="entry")),
                ("fencing_token", models.PositiveBigIntegerField(verbose_name="fencing token")),
                (
                    "revision",
                    continuity.fields.ExactTextField(max_length=71, verbose_name="revision"),
                ),
                ("size", models.PositiveBigIntegerField(verbose_name="size")),
                ("saved_at", continuity.fields.InstantField(verbose_name="saved at")),
                ("session_id", continuity.fields.ExactTextField(max_length=255)),
                ("is_delta", models.BooleanField()),
                ("payload", continuity.fields.PayloadField()),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("session_id", "entry"), name="continuity_past_entry"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="SessionSnapshot",
            fields=[
                (
                    "identity",
                    continuity.fields.ExactTextField(max_length=255, verbose_name="identity"),
                ),
                ("generation", models.PositiveBigIntegerField(verbose_name="generation")),
                (
                    "checkpoint_version",
                    models.PositiveBigIntegerField(verbose_name="checkpoint version"),
                ),
                ("entry", models.PositiveBigIntegerField(verbose_name="entry")),
                ("fencing_token", models.PositiveBigIntegerField(verbose_name="fencing token")),
                (
                    "revision",
                    continuity.fields.ExactTextField(max_length=71, verbose_name="revision"),
                ),
                ("size", models.PositiveBigIntegerField(verbose_name="size")),
                ("saved_at", continuity.fields.InstantField(verbose_name="saved at")),
                (
                    "session_id",
                    continuity.fields.ExactTextField(
                        max_length=255, primary_key=True, serialize=False, verbose_name="session id"
                    ),
                ),
                ("oldest_entry", models.PositiveBigIntegerField()),
                ("whole_entry", models.PositiveBigIntegerField()),
                ("payload", continuity.fields.PayloadField()),
            ],
            options={
                "verbose_name": "snapshot",
                "verbose_name_plural": "snapshots",
                "permissions": [("view_snapshot_content", "Can view snapshot content")],
                "default_permissions": ("view",),
                "indexes": [
                    models.Index(
                        fields=["identity", "session_id"], name="continuity_snapshot_owner"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="SnapshotPart",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "identity",
                    continuity.fields.ExactTextField(max_length=255, verbose_name="identity"),
                ),
                ("generation", models.PositiveBigIntegerField(verbose_name="generation")),
                (
                    "checkpoint_version",
                    models.PositiveBigIntegerField(verbose_name="checkpoint version"),
                ),
                ("entry", models.PositiveBigIntegerField(verbose_name="entry")),
                ("session_id", continuity.fields.ExactTextField(max_length=255)),
                ("number", models.PositiveIntegerField()),
                ("payload", continuity.fields.PayloadField()),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("session_id", "entry", "number"), name="continuity_part_number"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="AccessGrant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "prefix",
                    continuity.fields.ExactTextField(
                        blank=True,
                        help_text="Compared exactly. An empty prefix covers every identity.",
                        max_length=255,
                        verbose_name="prefix",
                    ),
                ),
                (
                    "level",
                    models.CharField(
                        choices=[("read", "read"), ("write", "write"), ("operate", "operate")],
                        help_text="Write includes read. Operate also allows revoking leases.",
                        max_length=16,
                        verbose_name="level",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="continuity_grants",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "access grant",
                "verbose_name_plural": "access grants",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("user", "prefix"), name="continuity_grant_per_prefix"
                    )
                ],
            },
        ),
    ]
