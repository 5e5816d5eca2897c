from django.core.management.base import CommandError, CommandParser

from continuity.management.base import StoreCommand, add_dry_run, counted, whole_number
from continuity.models import Fence, Lease
from continuity.protocol import validation
from continuity.store import ContinuityStore


class Command(StoreCommand):
    help = "Make every token up to and including N stale."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "n", metavar="N", type=whole_number, help="The highest token, plus a wide margin."
        )
        parser.add_argument(
            "--noinput", "--no-input", action="store_false", dest="interactive", help="Do not ask."
        )
        add_dry_run(parser)

    def handle(
        self, *args: object, n: int, interactive: bool, dry_run: bool, **options: object
    ) -> None:
        validation.number(n, "N", highest=validation.MAX_FLOOR)
        store = ContinuityStore(using=self.database.alias)
        highest = store.max_fencing_token()
        fences, leases = (self.count(each.objects.filter(fence__lte=n)) for each in (Fence, Lease))
        self.stdout.write(
            f"The highest fence is {highest}. Making tokens up to {n} stale raises "
            f"{counted(fences, 'fence')} and ends {counted(leases, 'lease')}, for good."
        )
        if n <= highest:
            self.warn("N is not above the highest fence, so it leaves no margin for lost tokens.")
        if dry_run:
            self.stdout.write("Nothing was changed.")
        elif interactive and not _confirmed():
            raise CommandError("Not confirmed, so nothing was changed. --no-input does not ask.")
        else:
            store.raise_fencing_floor(n)
            self.stdout.write(f"Every token up to {n} is stale now.")


def _confirmed() -> bool:
    try:
        return input("Type 'yes' to go on: ").strip().lower() == "yes"
    except EOFError:
        return False
