from collections import Counter
from collections.abc import Iterator
from functools import partial

from django.core.management.base import CommandError, CommandParser

from continuity.management.base import StoreCommand, add_dry_run, counted
from continuity.store.maintenance import rotation
from continuity.store.storage import cipher, encryption


class Command(StoreCommand):
    help = "Encrypt every stored payload with the first of ENCRYPTION_KEYS."

    def add_arguments(self, parser: CommandParser) -> None:
        add_dry_run(parser)
        parser.add_argument(
            "--accept-plain",
            action="store_true",
            help="Also encrypt plain rows that the store refuses, so that they load.",
        )

    def handle(self, *args: object, dry_run: bool, accept_plain: bool, **options: object) -> None:
        key_ids = cipher.configured_ids()
        if not key_ids:
            raise CommandError("CONTINUITY['ENCRYPTION_KEYS'] has no key to encrypt with.")
        is_settled = not dry_run and rotation.begin(self.database)
        if not dry_run:
            self.stdout.write(f"Rewrote {counted(self._rewrite(key_ids[0], accept_plain), 'row')}.")
        if is_settled:
            self.database.write(encryption.settle)
        # Counted afresh, because a server with other settings may have written meanwhile.
        left = Counter(row.key_id for row in self._rows("Counting"))
        names = {
            key_id: f"key {key_id} (ENCRYPTION_KEYS[{at}])" for at, key_id in enumerate(key_ids)
        }
        names[rotation.PLAIN] = "plain"
        if left[rotation.DAMAGED]:
            names[rotation.DAMAGED] = "damaged"
        for key_id in names | dict(left):
            name = names.get(key_id, f"key {key_id} (missing)")
            self.stdout.write(f"{name}: {counted(left[key_id], 'row')}")
        self.name_other_stores()
        others = left.total() - left[key_ids[0]]
        if dry_run:
            self.stdout.write(f"Would rewrite {counted(others, 'row')}.")
            return
        if left[rotation.PLAIN] and self.database.read(encryption.refuses_plain_rows):
            self.warn("Find out who wrote the plain rows. If you trust them, pass --accept-plain.")
        if others:
            raise CommandError(
                f"Not under the first key yet: {counted(others, 'row')}. Remove no key."
            )
        if not is_settled:
            raise CommandError(
                "An older transaction is still open, and may add a plain row. "
                "Run this again once it has ended."
            )
        self.database.write(encryption.keep_only_first_key)

    def _rewrite(self, first_key_id: str, accept_plain: bool) -> int:
        rewritten = 0
        for row in self._rows("Encrypting"):
            if row.key_id != first_key_id:
                with self.skipping_on_error(row.identity):
                    again = partial(rotation.encrypt_again, found=row, accept_plain=accept_plain)
                    rewritten += self.database.write(again)
        return rewritten

    def _rows(self, doing: str) -> Iterator[rotation.FoundPayload]:
        return self.progress(doing, rotation.rows(self.database), rotation.count(self.database))
