from django.core.management.base import CommandError, CommandParser

from continuity.management.base import StoreCommand, add_prefix, counted
from continuity.store.maintenance import bundles, verification


class Command(StoreCommand):
    help = "Check every digest, chain and invariant, and name what is damaged."

    def add_arguments(self, parser: CommandParser) -> None:
        add_prefix(parser)

    def handle(self, *args: object, prefix: str, **options: object) -> None:
        for orphan in verification.orphans(self.database, prefix):
            self.report(orphan)
        checked, total = 0, bundles.count(self.database, prefix)
        for identity in self.progress("Checking", bundles.identities(self.database, prefix), total):
            self.report(*verification.in_store(self.database, identity))
            checked += 1
        self.name_other_stores()
        if self.problems:
            raise CommandError(
                f"Checked {counted(checked, 'identity')}, "
                f"and found {counted(self.problems, 'problem')}."
            )
        self.stdout.write(f"Checked {counted(checked, 'identity')}, and found nothing wrong.")
