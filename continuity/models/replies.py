from django.db import models

from continuity.fields import ExactTextField
from continuity.models.base import StoreModel
from continuity.models.messages import ID_LENGTH


class AwaitedReply(StoreModel):
    """An identity has asked for a reply. The message's first end turns this row into that reply."""

    # digest(message, identity), which is also the id of the reply's row.
    id = ExactTextField(primary_key=True, max_length=ID_LENGTH)
    identity = ExactTextField()
    message = ExactTextField(max_length=ID_LENGTH)
    # Taken from the asker's mailbox in advance, so that no end has to wait for that mailbox.
    number = models.PositiveBigIntegerField()

    class Meta(StoreModel.Meta):
        indexes = [
            models.Index(fields=["message"], name="continuity_awaited_message"),
            models.Index(fields=["identity"], name="continuity_awaited_asker"),
        ]
