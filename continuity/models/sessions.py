from django.db import models
from django.utils.translation import gettext_lazy as _

from continuity.fields import ExactTextField
from continuity.models.base import StoreModel


class ContinuityRecord(StoreModel):
    identity = ExactTextField(_("identity"), primary_key=True)
    agent_runtime_id = ExactTextField(_("agent runtime id"))
    session_id = ExactTextField(_("session id"), unique=True)
    generation = models.PositiveBigIntegerField(_("generation"))
    checkpoint_version = models.PositiveBigIntegerField(_("checkpoint version"))

    class Meta:
        default_permissions = ("view", "delete")
        permissions = [
            ("revoke_lease", "Can revoke lease"),
            ("restore_version", "Can restore version"),
            ("reset_continuityrecord", "Can reset record"),
            ("retry_message", "Can retry message"),
            ("cancel_message", "Can cancel message"),
            ("stop_message", "Can stop a running turn"),
            ("pause_prefix", "Can pause and resume a prefix"),
            ("remove_schedule", "Can remove schedule"),
        ]
        # The admin lists every identity under this model, also those without a record.
        verbose_name = _("agent")
        verbose_name_plural = _("agents")

    def __str__(self) -> str:
        return self.identity


class SessionOwner(StoreModel):
    """Exists while a record binds the session or a snapshot of it is stored.

    Two identities lock different fences, so only this primary key keeps them from claiming the
    same session.
    """

    session_id = ExactTextField(primary_key=True)
    identity = ExactTextField(db_index=True)
