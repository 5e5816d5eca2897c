"""Samples of the inbox: turns that were retried, hang or keep failing, a pause and schedules."""

import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from continuity.inbox import Inbox, Turn
from continuity.protocol import frames
from continuity.protocol.calls import backend_of
from continuity.protocol.claims import Claim, HandlerOptions
from continuity.protocol.streams import Append, AppendToStreams
from continuity.protocol.turns import BeginStep, Piece, RecordStep
from continuity.store import ContinuityStore
from continuity.testing import make_due
from project.samples.workers import LONG_TTL, PREFIX, let_pass

SECOND, MINUTE, MONTH = timedelta(seconds=1), timedelta(minutes=1), timedelta(days=30)


def load() -> None:
    _decided_otherwise_when_retried()
    _failed_in_an_outage()
    _failing()
    _hung_in_a_step()
    _paused()
    _schedules()


def _taking(turn: Turn, seconds: float, result: str | Exception) -> Callable[..., str]:
    """A step's call that seems to take that long."""

    def call(*_: object) -> str:
        let_pass(turn.message.identity, seconds * SECOND)
        if isinstance(result, Exception):
            raise result
        return result

    return call


def _decided_otherwise_when_retried() -> None:
    inbox, identity, carrier = Inbox(ContinuityStore()), f"{PREFIX}orders", f"{PREFIX}carrier"

    @inbox.handler(identity, ttl=LONG_TTL)
    def answer(turn: Turn) -> str:
        said = [turn.message, *turn.take_more()]
        if turn.message.in_reply_to:
            return "Noted."
        turn.step("find_order", _taking(turn, 0.8, "1042"))
        is_first = turn.message.attempts == 1
        turn.step("book_slot", _taking(turn, 1.4, "booked"), "Thursday" if is_first else "Friday")
        reply = "Your parcel will come on Friday."
        timeout = TimeoutError("The model did not answer within 6 s.")
        turn.step("model", _taking(turn, 6, timeout) if is_first else _taking(turn, 2.3, reply))
        turn.emit(reply)
        lines = [{"role": "user", "content": (each.data or b"").decode()} for each in said]
        turn.save(json.dumps([*lines, {"role": "assistant", "content": reply}]).encode())
        turn.send(carrier, "Deliver order 1042 on Friday.", message_id="deliver-1042", reply=True)
        turn.send(identity, "Ask whether it arrived.", message_id="ask-1042", delay=MONTH)
        return reply

    inbox.handler(carrier)(lambda turn: "Confirmed.")
    inbox.send(identity, "Can my parcel come later?", message_id="chat-4101")
    inbox.send(identity, "Thursday or Friday would do.", message_id="chat-4102")
    for pause in (1.5, 1):
        let_pass(identity, pause * SECOND)
        make_due(identity)
        inbox.drain()
    for each in (identity, carrier):
        let_pass(each, 20 * MINUTE)


def _failed_in_an_outage() -> None:
    inbox, identity = Inbox(ContinuityStore()), f"{PREFIX}refunds"

    @inbox.handler(identity, attempts=1, ttl=LONG_TTL)
    def refund(turn: Turn) -> None:
        outage = ConnectionError(
            f"The payment provider answered 502 for {turn.message.message_id}."
        )
        turn.step("refund", _taking(turn, 2, outage))

    for order in (1042, 1043, 1044):
        inbox.send(identity, b'{"refund": %d}' % order, message_id=f"refund-{order}")
    inbox.drain()
    let_pass(identity, 25 * MINUTE)


def _failing() -> None:
    inbox, identity = Inbox(ContinuityStore()), f"{PREFIX}summaries"

    @inbox.handler(identity, ttl=LONG_TTL)
    def summarise(turn: Turn) -> None:
        turn.step("model", _taking(turn, 0.4, PermissionError("401: the API key was revoked.")))

    inbox.send(identity, "Summarise last week.", message_id="summary-52")
    for attempt in range(6):
        make_due(identity)
        inbox.drain()
        let_pass(identity, 2**attempt * SECOND)
    let_pass(identity, 6 * MINUTE)


def _hung_in_a_step() -> None:
    store, identity = ContinuityStore(), f"{PREFIX}returns"
    Inbox(store).send(identity, "The lamp arrived broken.", message_id="chat-4112")
    run, options = backend_of(store).run, HandlerOptions(identity, 12, LONG_TTL * 1000)
    [claimed] = run(Claim("worker-2", [options], limit=1)).turns
    turn = identity, "chat-4112", claimed.grant.fencing_token
    run(BeginStep(*turn, step="model", position=1))
    let_pass(identity, 4 * SECOND)
    run(RecordStep(*turn, step="model", position=1, result=b"null"))
    words = frames.frame(b"I am sorry about the lamp. Let me make you a return label")
    run(AppendToStreams([Append(*turn, Piece(0, words))]))
    run(BeginStep(*turn, step="print_label", position=2))
    let_pass(identity, 8 * MINUTE)


def _paused() -> None:
    inbox, prefix = Inbox(ContinuityStore()), f"{PREFIX}import:"
    inbox.pause(prefix)
    inbox.send(f"{prefix}acme", "Import the catalogue.", message_id="import-7")
    let_pass(f"{prefix}acme", 30 * MINUTE)


def _schedules() -> None:
    inbox, yesterday = Inbox(ContinuityStore()), datetime.now(UTC) - timedelta(days=1)
    weekly = f"0 9 * * {yesterday:%w}"
    inbox.schedule(f"{PREFIX}orders", "weekly-digest", "Write the digest.", cron=weekly)
    inbox.schedule(f"{PREFIX}reports", "hourly-report", "Write the report.", cron="0 * * * *")
    let_pass(f"{PREFIX}reports", 90 * MINUTE)
