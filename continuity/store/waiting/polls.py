"""The Poll operation: reads the states that the caller may see, and in a long poll waits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from continuity.db.connections import close_before_waiting
from continuity.protocol import validation
from continuity.protocol.access import Level
from continuity.protocol.waiting import Poll
from continuity.store.context import Context
from continuity.store.waiting import readers
from continuity.store.waiting.poller import waker_for
from continuity.waking.subscriptions import FORBIDDEN, NEEDS_RENEWAL, PollResult, Subscription
from continuity.waking.waker import Pause


def poll(asked: Poll, context: Context) -> PollResult:
    permitted = _permitted(asked.subscriptions, context)
    to_read = [each for narrowed in permitted if narrowed for each in narrowed]
    if not to_read:
        context.access.require_for_some_identity(Level.READ)
    readings = readers.poll(context.database, lambda txn: readers.read(txn, to_read))
    states = {each: reading.state for each, reading in readings.items()}
    # The request shows that its caller is alive now. A long poll ends when the next renewal is due.
    to_renew = [each for each, state in states.items() if state == NEEDS_RENEWAL]
    readers.renew(context.database, to_renew)
    answers = _answers(asked, permitted, states)
    is_unchanged = answers == [each.seen for each in asked.subscriptions]
    # After a renewal that has failed, a long poll would end at once and the client would spin.
    if asked.wait_ms and to_read and is_unchanged and not to_renew:
        close_before_waiting()
        pause = Pause(asked.wait_ms / 1000, to_read, is_long_poll=True)
        waker_for(context.alias).wait(pause)
        return PollResult(_answers(asked, permitted, pause.changes), waited=True)
    delays = [each.poll_again_ms for each in readings.values() if each.poll_again_ms]
    return PollResult(answers, poll_again_ms=min(delays, default=None))


def _permitted(asked: Sequence[Subscription], context: Context) -> list[list[Subscription] | None]:
    """For each subscription, the subscriptions to read in its place, or None if it is forbidden."""
    for each in asked:
        if each.kind not in readers.READERS:
            raise validation.invalid("kind", f"must be one of {', '.join(sorted(readers.READERS))}")
        readers.READERS[each.kind].validate(each.key)
    permitted = {
        (reader.kind, key): narrowed
        for reader, keys in readers.keys_by_reader(asked).items()
        for key, narrowed in reader.permitted(context, keys).items()
    }
    return [
        None
        if (keys := permitted.get((each.kind, each.key))) is None
        else [replace(each, key=key) for key in keys]
        for each in asked
    ]


def _answers(
    asked: Poll, permitted: Sequence[list[Subscription] | None], states: Mapping[Subscription, str]
) -> list[str]:
    def answer(seen: str, narrowed: list[Subscription] | None) -> str:
        found = [FORBIDDEN] if narrowed is None else [states.get(each, seen) for each in narrowed]
        return next((state for state in found if state not in (seen, NEEDS_RENEWAL)), seen)

    pairs = zip(asked.subscriptions, permitted, strict=True)
    return [answer(each.seen, narrowed) for each, narrowed in pairs]
