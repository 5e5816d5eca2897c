"""The Look operation: reads what the caller may see, and for a long poll waits for news."""

from dataclasses import replace

from continuity.db.connections import close_before_waiting
from continuity.db.transactions import Transaction
from continuity.protocol.access import Level
from continuity.protocol.waiting import Poll
from continuity.store.context import Context
from continuity.store.messages import rows
from continuity.store.waiting import readers
from continuity.store.waiting.poller import waker_for
from continuity.waking.polls import WORK, PollRequest, PollResult
from continuity.waking.subscriptions import Change, Ending, Ticket, Work
from continuity.waking.waker import Pause


def look(asked: Poll, context: Context) -> PollResult:
    prefixes = context.access.prefixes(Level.READ)
    allowed = {each for each in asked.wanted.identities - {WORK} if each.startswith(prefixes)}
    allowed |= _with_only_own_messages(asked.wanted, allowed, context)
    writable = {each: context.access.narrow(Level.WRITE, each) for each in asked.wanted.work}
    if work := sorted({each for narrowed in writable.values() for each in narrowed}):
        allowed.add(WORK)
    wanted = replace(asked.wanted.only(allowed), work=work)
    sight = context.database.poll(lambda transaction: readers.look(transaction, wanted))
    sight = replace(sight, forbidden=frozenset(asked.wanted.identities - allowed))
    if asked.wait_ms and allowed and not sight.has_news(wanted):
        close_before_waiting()
        sight = _wait_for_news(context.alias, wanted, asked.wait_ms / 1000)
    found = set(sight.work)
    return replace(sight, work=[each for each in writable if found.intersection(writable[each])])


def _with_only_own_messages(wanted: PollRequest, readable: set[str], context: Context) -> set[str]:
    """The identities of which a sender asks nothing but the end of messages that it has sent."""

    def read(transaction: Transaction) -> set[str]:
        found = (rows.find(transaction, *key) for key in keys if key[0] in candidates)
        return {row.identity for row in found if row and row.sender != context.access.user}

    keys = [each.partition("/")[::2] for each in wanted.endings]
    candidates = {identity for identity, _ in keys if context.access.has(Level.SEND, identity)}
    candidates -= {*readable, *wanted.tickets, *wanted.versions}
    return candidates - context.database.poll(read) if candidates else set()


def _wait_for_news(alias: str, wanted: PollRequest, seconds: float) -> PollResult:
    tickets = [Ticket(identity, ticket) for identity, ticket in wanted.tickets.items()]
    changes = [Change(identity, seen) for identity, seen in wanted.versions.items()]
    endings = [Ending(*each.split("/")) for each in wanted.endings]  # type: ignore[arg-type]
    work = {prefix: Work([prefix]) for prefix in wanted.work}
    waker_for(alias).wait(Pause(seconds, [*tickets, *changes, *endings, *work.values()]))
    return PollResult(
        {each.identity: each.found for each in tickets if each.found is not None},
        {each.identity: each.found for each in changes if each.found is not None},
        waited=True,
        endings=[each.key for each in endings if each.has_ended],
        work=[prefix for prefix, each in work.items() if each.is_there],
    )
