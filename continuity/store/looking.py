"""A caller's look, which may wait for news on behalf of another process."""

from dataclasses import replace

from continuity.db.connections import close_before_waiting
from continuity.protocol.access import Level
from continuity.protocol.operations import Look
from continuity.store import sights
from continuity.store.context import Context
from continuity.store.lookout import waker_for
from continuity.waking.interests import Change, Turn
from continuity.waking.sights import Sight, Wanted
from continuity.waking.waker import Pause


def look(asked: Look, context: Context) -> Sight:
    prefixes = context.access.prefixes(Level.READ)
    readable = {each for each in asked.wanted.identities if each.startswith(prefixes)}
    wanted = asked.wanted.only(readable)
    sight = context.database.read(lambda transaction: sights.look(transaction, wanted))
    sight = replace(sight, forbidden=frozenset(asked.wanted.identities - readable))
    if sight.has_news(wanted) or not (asked.wait_ms and readable):
        return sight
    close_before_waiting()
    return _wait_for_news(context.alias, wanted, asked.wait_ms / 1000)


def _wait_for_news(alias: str, wanted: Wanted, seconds: float) -> Sight:
    turns = [Turn(identity, ticket) for identity, ticket in wanted.tickets.items()]
    changes = [Change(identity, seen) for identity, seen in wanted.versions.items()]
    waker_for(alias).wait(Pause(seconds, [*turns, *changes]))
    return Sight(
        {each.identity: each.found for each in turns if each.found is not None},
        {each.identity: each.found for each in changes if each.found is not None},
        waited=True,
    )
