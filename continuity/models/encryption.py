from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

from continuity.models.base import StoreModel


class Encryption(StoreModel):
    """The store's encryption record. The only row exists once anything has been encrypted."""

    ONLY_ROW = 1

    class PlainRows(models.TextChoices):
        ACCEPTED = "accepted"
        # No plain row was found, but a writer without keys may still commit one, so they load.
        UNCERTAIN = "uncertain"
        REFUSED = "refused"

    id = models.PositiveSmallIntegerField(primary_key=True)
    # Separated by spaces. A writer needs one of these keys.
    key_ids = models.TextField()
    plain_rows = models.CharField(max_length=16, choices=PlainRows)


class EncryptionColumn(models.Expression):
    """The record as one text column, or NULL, to add to a statement that runs anyway."""

    output_field = models.TextField()

    def __init__(self, *, shared_lock: bool = False) -> None:
        super().__init__()
        self.shared_lock = shared_lock

    def sql(self, connection: BaseDatabaseWrapper) -> str:
        row = f"FROM continuity_encryption WHERE id = {Encryption.ONLY_ROW}"
        if connection.vendor != "mysql":
            return f"(SELECT plain_rows || ' ' || key_ids {row})"
        # Only on MySQL is a locking read newer than its transaction's snapshot.
        locking = " LOCK IN SHARE MODE" if self.shared_lock else ""
        return f"(SELECT CONCAT(plain_rows, ' ', key_ids) {row}{locking})"

    def as_sql(self, compiler: Any, connection: BaseDatabaseWrapper) -> tuple[str, Any]:
        return self.sql(connection), ()
