"""What a Django developer would write instead. Neither keeps a history."""

from datetime import timedelta
from hashlib import sha256

from django.db import connection, transaction
from django.utils import timezone

from benchmarks.harness.timing import expect
from benchmarks.speed.by_hand.models import Blob, Lease, Record
from benchmarks.speed.contender import HOLDER, TTL, Addresses, Contender, Leasing


class PlainDjango(Leasing):
    name = "plain Django"

    def __init__(self, addresses: Addresses, identity: str) -> None:
        super().__init__(addresses, identity)
        Lease.objects.create(pk=identity)
        Record.objects.create(pk=identity)
        self.acquire()

    @transaction.atomic
    def save(self, data: bytes) -> None:
        self.version += 1
        lease = Lease.objects.select_for_update().get(pk=self.identity)
        record = Record.objects.select_for_update().get(pk=self.identity)
        expect(lease.token == self._token and record.version < self.version, "The save is stale.")
        values = {"data": data, "sha256": sha256(data).hexdigest(), "version": self.version}
        Blob.objects.update_or_create(pk=self.identity, defaults=values)
        record.version = self.version
        record.save()

    def load(self) -> bytes:
        blob = Blob.objects.get(pk=self.identity)
        expect(sha256(blob.data).hexdigest() == blob.sha256, "The blob is damaged.")
        return bytes(blob.data)

    @transaction.atomic
    def acquire(self) -> None:
        lease, now = Lease.objects.select_for_update().get(pk=self.identity), timezone.now()
        expect(lease.expires_at is None or lease.expires_at <= now, "The lease is taken.")
        self._token: int = lease.token + 1
        lease.token, lease.holder = self._token, HOLDER
        lease.expires_at = now + timedelta(seconds=TTL)
        lease.save()

    def release(self) -> None:
        ours = Lease.objects.filter(pk=self.identity, token=self._token)
        expect(ours.update(expires_at=None), "The lease was lost.")


class OneStatement(Contender):
    """The floor: no ORM, lease or digest, and the bytes as a binary parameter."""

    name = "one raw statement"

    def __init__(self, addresses: Addresses, identity: str) -> None:
        super().__init__(addresses, identity)
        Blob.objects.create(pk=identity)
        self._cursor = connection.Database.Cursor(connection.connection)  # type: ignore[attr-defined]

    def save(self, data: bytes) -> None:
        self.version += 1
        self._cursor.execute(
            "UPDATE by_hand_blob SET data = %b, version = %s WHERE identity = %s AND version < %s",
            [data, self.version, self.identity, self.version],
        )
        expect(self._cursor.rowcount, "The save is stale.")

    def load(self) -> bytes:
        select = "SELECT data FROM by_hand_blob WHERE identity = %s"
        return bytes(self._cursor.execute(select, [self.identity], binary=True).fetchone()[0])
