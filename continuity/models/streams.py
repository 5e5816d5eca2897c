from django.db import models

from continuity.fields import ExactTextField, InstantField
from continuity.models.base import StoreModel
from continuity.models.messages import ID_LENGTH


class Stream(StoreModel):
    """Tells the sweep of an attempt that has emitted. The chunks are parts of its message.

    A repeated request can add a second row for an attempt, which does no harm.
    """

    id = models.BigAutoField(primary_key=True)
    message = ExactTextField(max_length=ID_LENGTH)
    fencing_token = models.PositiveBigIntegerField()
    # The sweep looks at the stream once STREAM_RETENTION has passed since then.
    since = InstantField()

    class Meta(StoreModel.Meta):
        indexes = [
            models.Index(fields=["message"], name="continuity_stream_message"),
            models.Index(fields=["since"], name="continuity_stream_age"),
        ]
