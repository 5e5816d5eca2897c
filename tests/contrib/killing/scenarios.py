"""What a chat is asked, and what must hold once another worker has finished the killed turn."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from continuity.inbox import Inbox
from tests.contrib.killing import ledger, log, model
from tests.contrib.killing.model import Answer, Call, Question, Result


@dataclass
class Echo:
    """The model calls `log.point`, and answers "re " and the question."""

    inbox: Inbox
    ask: Callable
    texts: Callable
    check_more: Callable = lambda: None

    questions = "a", "b"

    def check(self, chat, result):
        assert result == b"re b", result
        assert (texts := self.texts(chat)) == ["a", "re a", "b", "re b"], texts
        self.check_more()

    def check_coverage(self, logs):
        assert len(logs) > 1, "No worker was killed."


@dataclass
class Refunds:
    inbox: Inbox
    ask: Callable
    conversation: Callable

    questions = model.GREETING, model.COMPLAINT

    def check(self, chat, result):
        conversation = self.conversation(chat)
        check_no_recorded_reply_was_asked_for_again(conversation)
        check_conversation_is_what_the_model_saw_and_said(conversation, self.questions)
        check_each_call_has_its_receipt(conversation)
        check_no_effect_has_two_keys(conversation)
        assert result == conversation[-1].text.encode(), f"The result is {result}."

    def check_coverage(self, logs):
        def repeats(entries, kind, field):
            values = [str(each[field]) for each in entries if each["kind"] == kind]
            return len(set(values)) < len(values)

        assert any(repeats(each, "reply", "to") for each in logs), "No kill lost a reply."
        assert any(repeats(each, "payment", "key") for each in logs), "No kill lost a receipt."


def check_no_recorded_reply_was_asked_for_again(conversation):
    """A reply may be lost only if the kill came before any write or payment that followed it."""
    entries, number = log.read(), 0
    for at, entry in enumerate(entries):
        if entry["kind"] != "reply":
            continue
        number += 1
        following = (
            each["kind"]
            for each in entries[at + 1 :]
            if each["kind"] in ("reply", "payment", "killed")
            or (each["kind"] == "write" and each["replies_before"] >= number)
        )
        is_kept = model.parts_of(entry)[0] in conversation
        assert is_kept or next(following, None) == "killed", (
            f"A recorded reply was asked for again: {entry['parts']}"
        )


def check_conversation_is_what_the_model_saw_and_said(conversation, questions):
    expected, unasked = [], list(questions)
    for entry in log.read("reply"):
        if (parts := model.parts_of(entry))[0] not in conversation:
            continue
        before = conversation[: conversation.index(parts[0])]
        # Parallel calls may end in any order.
        assert sorted(entry["to"]) == sorted(map(repr, before)), (
            f"The model replied to {entry['to']}, but its reply is stored after {before}."
        )
        if not expected or isinstance(expected[-1], Answer):
            expected.append(Question(unasked.pop(0) if unasked else "(nothing)"))
        expected += parts
    said = [each for each in conversation if not isinstance(each, Result)]
    assert said == expected, f"The conversation is {said}, and not {expected}."
    assert not unasked, f"The conversation lacks {unasked}."
    assert isinstance(conversation[-1], Answer), f"The conversation ends in {conversation[-1]}."


def check_each_call_has_its_receipt(conversation):
    orders = {each.id: each.order for each in conversation if isinstance(each, Call)}
    results = [each for each in conversation if isinstance(each, Result)]
    assert sorted(each.call_id for each in results) == sorted(orders), (
        f"The calls {orders} have the results {results}."
    )
    unused = {ledger.receipt(key, order): order for key, order in ledger.payments().items()}
    for each in results:
        assert unused.pop(each.text, None) == orders[each.call_id], (
            f"The call for order {orders[each.call_id]} got a receipt that is not its own: {each}"
        )


def check_no_effect_has_two_keys(conversation):
    called = Counter(each.order for each in conversation if isinstance(each, Call))
    paid = Counter(ledger.payments().values())
    assert paid == called, f"The ledger has more keys than there are calls: {paid - called}"
