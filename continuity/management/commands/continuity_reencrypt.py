from collections import Counter
from collections.abc import Iterator
from functools import partial

from django.core.management.base import CommandError, CommandParser

from continuity.conf import config
from continuity.management.base import StoreCommand, add_dry_run, counted
from continuity.store.maintenance import rotation
from continuity.store.storage import cipher


class Command(StoreCommand):
    help = "Encrypt every stored payload with the first of ENCRYPTION_KEYS."

    def add_arguments(self, parser: CommandParser) -> None:
        add_dry_run(parser)

    def handle(self, *args: object, dry_run: bool, **options: object) -> None:
        key_ids = [cipher.id_of(key) for key in config().encryption_keys]
        if not key_ids:
            raise CommandError("CONTINUITY['ENCRYPTION_KEYS'] has no key to encrypt with.")
        if not dry_run:
            self.stdout.write(f"Rewrote {counted(self._rewrite(key_ids[0]), 'row')}.")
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
        others = counted(left.total() - left[key_ids[0]], "row")
        if dry_run:
            self.stdout.write(f"Would rewrite {others}.")
        elif left.total() > left[key_ids[0]]:
            raise CommandError(f"Not under the first key yet: {others}. Remove no key.")

    def _rewrite(self, first_key_id: str) -> int:
        rewritten = 0
        for row in self._rows("Encrypting"):
            if row.key_id != first_key_id:
                with self.going_on_after_failure(row.identity):
                    rewritten += self.database.write(partial(rotation.encrypt_again, found=row))
        return rewritten

    def _rows(self, doing: str) -> Iterator[rotation.FoundPayload]:
        return self.progress(doing, rotation.rows(self.database), rotation.count(self.database))
