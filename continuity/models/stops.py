from django.db import models

from continuity.fields import ExactTextField, InstantField
from continuity.models.base import StoreModel
from continuity.models.messages import ID_LENGTH
from continuity.protocol import stops


class PendingStop(StoreModel):
    """An interrupted turn that its worker has not yet ended. Changed under its message's lock."""

    message = ExactTextField(primary_key=True, max_length=ID_LENGTH)
    worker = ExactTextField(max_length=stops.ID_LENGTH)
    turn = ExactTextField(max_length=stops.ID_LENGTH)
    requested_at = InstantField()
    # When the grace is over. Null once the message is cancelled, and only its worker has to hear.
    stop_at = InstantField(null=True)

    class Meta(StoreModel.Meta):
        indexes = [
            models.Index(fields=["worker"], name="continuity_stop_worker"),
            models.Index(fields=["stop_at"], name="continuity_stop_due"),
        ]
