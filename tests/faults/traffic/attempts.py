"""The inbox's handler. Like a model, it does something else in every attempt."""

import random
from collections import Counter
from contextlib import suppress

from tests.faults.judging.messages import fingerprint
from tests.faults.traffic import memories
from tests.faults.traffic.caller import TTL
from tests.faults.traffic.outcomes import Declined, Logged

MOST_ACTIONS = 5


class ProviderDown(Exception):
    pass


def handle(log, identities, turn):
    """The message's result is the token of the attempt that committed."""
    attempt = {"message": turn.message.message_id, "token": turn.fencing_token}
    with Logged(log, "turn", turn.identity, **attempt) as logged:
        logged.result = Program(log, identities, turn, attempt).run()
    if logged.error:
        raise logged.error
    return b"%d" % turn.fencing_token


class Program:
    """One attempt's random actions. Its state gains the id of each message that it was handed."""

    def __init__(self, log, identities, turn, attempt):
        self._log, self._identities, self._turn, self._attempt = log, identities, turn, attempt
        self._random = random.Random(f"{turn.identity} {attempt}")
        self._state = memories.text_within((turn.load() or b"").decode(), turn.identity).encode()
        self._handed, self._sent, self._cancelled = [turn.message], [], []
        self._steps = Counter()

    def run(self):
        weights = {
            self._take_more: 5,
            self._step_with_arguments: 6,
            self._step_without_arguments: 2,
            self._send: 1,
            self._cancel_timer: 3,
            self._fail: 1,
        }
        length = self._random.randint(0, MOST_ACTIONS)
        for action in self._random.choices(list(weights), weights.values(), k=length):
            action()
        applied = self._state + b"".join(each.data + b" " for each in self._handed)
        if self._random.random() < 0.15:
            self._send_to(self._turn.identity, self._timer_after(applied), delay=4 * TTL)
        self._turn.save(memories.around(applied.decode(), self._turn.identity).encode())
        return {
            "loaded": fingerprint(self._state),
            "handed": [each.message_id for each in self._handed],
            "sent": self._sent,
            "cancelled": self._cancelled,
        }

    def _take_more(self):
        taken = self._turn.take_more(self._random.randint(1, 2))
        self._handed += taken
        self._note("took", messages=[each.message_id for each in taken])

    def _step_with_arguments(self):
        # There are so few that attempts often share steps, and one attempt repeats a step.
        self._step("refund", self._random.choice([7, 8, {"order": 7}]))

    def _step_without_arguments(self):
        if not self._steps[name := self._random.choice(["note", "refund"]), "()"]:
            self._step(name)

    def _step(self, name, *arguments):
        def call(key, *given):
            self._note("effect", step=step, key=key)
            if self._random.random() < 0.1:
                raise ProviderDown
            return {"step": [*step[:-1], list(given)], "token": self._turn.fencing_token}

        # Which step of which message it is: equal steps are counted.
        step = [self._attempt["message"], name, self._steps[name, repr(arguments)], list(arguments)]
        with suppress(ProviderDown):
            self._note("stepped", step=step, got=self._turn.step(name, call, *arguments))
            self._steps[name, repr(arguments)] += 1

    def _send(self):
        own = self._identities.index(self._turn.identity)
        message = f"sent-{own}-{self._turn.fencing_token}-{len(self._sent)}"
        self._send_to(self._random.choice(self._identities), message)

    def _send_to(self, identity, message, delay=0):
        self._turn.send(identity, message.encode(), message_id=message, delay=delay)
        self._sent.append([identity, message])

    def _cancel_timer(self):
        """The id of the timer that the previous turn may have set."""
        self._turn.cancel_message(self._turn.identity, timer := self._timer_after(self._state))
        self._cancelled.append(timer)

    def _timer_after(self, state):
        return f"timer-{self._identities.index(self._turn.identity)}-{len(state.split())}"

    def _fail(self):
        raise Declined("planned")

    def _note(self, name, **facts):
        self._log.note(name, self._turn.identity, self._attempt | facts)
