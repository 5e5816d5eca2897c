"""Runs the coordinator in docs/recipes.md."""

import json
from datetime import timedelta

import pytest

from continuity import testing
from continuity.inbox import Fail, Inbox, Turn
from continuity.store import ContinuityStore
from tests.contrib.pages import examples_in
from tests.support.concurrency import eventually
from tests.support.inbox import claim, working

[HANDLERS] = examples_in("recipes.md", "Ask several agents at once")
WEB, NEWS, PAPERS = (f"research:{source}:17" for source in ("web", "news", "papers"))
DEADLINE = timedelta(minutes=10)

pytestmark = pytest.mark.django_db


@pytest.fixture
def page():
    names = {"inbox": Inbox(ContinuityStore()), "look_up": lambda key, agent, question: agent}
    exec(HANDLERS, names)
    return names


@pytest.fixture
def inbox(page):
    return page["inbox"]


def ask(inbox):
    inbox.send("report:17", "Why?", name="question")
    inbox.drain("report:17")


def reports(inbox):
    """For each message to the writer, who had answered. Also checks the coordinator's turns."""
    assert not [each.error for each in inbox.list_messages(identity="report:17") if each.error]
    sent = [inbox.get("writer:17", m.message_id) for m in inbox.list_messages(prefix="writer:")]
    return [set(json.loads(each.data)[1].values()) for each in sent]


def test_the_report_goes_on_without_a_slow_researcher(inbox):
    inbox.pause("research:papers:")
    ask(inbox)
    inbox.drain()
    assert reports(inbox) == []
    testing.advance(DEADLINE)
    inbox.drain()
    [sent] = inbox.list_messages(identity="writer:17")
    question, answers = json.loads(inbox.get("writer:17", sent.message_id).data)
    assert (question, sorted(answers)) == ("Why?", [NEWS, WEB])


@pytest.mark.django_db(transaction=True)
def test_under_a_worker_the_coordinator_goes_on_once_and_drops_its_deadline(inbox):
    with working(inbox):
        inbox.send("report:17", "Why?", name="question")
        eventually(lambda: reports(inbox))
    testing.advance(DEADLINE)
    assert (inbox.drain(), reports(inbox)) == (0, [{WEB, NEWS, PAPERS}])


def test_the_coordinator_hears_of_failed_cancelled_and_erased_researchers(page, inbox):
    def refuse(key, agent, question):
        raise Fail("no sources")

    page["look_up"] = refuse
    ask(inbox)
    [question] = inbox.list_messages(identity=NEWS)
    assert inbox.cancel(NEWS, question.message_id)
    assert ContinuityStore().erase(PAPERS)
    inbox.drain()
    assert reports(inbox) == [set()]


def test_the_coordinator_hears_of_a_researcher_lost_on_its_last_attempt(page, inbox):
    inbox.handler(PAPERS, attempts=1)(page["research"])
    ask(inbox)
    assert claim(ContinuityStore(), prefix=PAPERS, attempts=1).turns
    testing.take_over(PAPERS)
    inbox.drain()
    assert reports(inbox) == [{WEB, NEWS}]


def test_a_reply_after_the_deadline_starts_no_second_report(page, inbox):
    def outlast_the_deadline(key, agent, question):
        testing.advance(DEADLINE)
        assert inbox.drain("report:17")
        return agent

    ask(inbox)
    inbox.drain(WEB)
    page["look_up"] = outlast_the_deadline
    inbox.drain(NEWS)
    inbox.drain()
    states = {each.identity: each.state for each in inbox.list_messages(prefix="research:")}
    assert states == {WEB: "done", NEWS: "done", PAPERS: "cancelled"}
    assert reports(inbox) == [{WEB}]


def test_replies_before_the_deadline_count_when_the_coordinator_runs_after_it(inbox):
    ask(inbox)
    for agent in (WEB, NEWS, PAPERS):
        inbox.drain(agent)
    testing.advance(DEADLINE * 2)
    inbox.drain()
    assert reports(inbox) == [{WEB, NEWS, PAPERS}]


def test_a_repeated_question_asks_no_researcher_twice(inbox):
    ask(inbox)
    ask(inbox)
    inbox.drain()
    ask(inbox)
    assert len(list(inbox.list_messages(prefix="research:"))) == 3
    assert reports(inbox) == [{WEB, NEWS, PAPERS}]


def test_a_coordinator_whose_every_first_attempt_fails_sends_nothing_twice(inbox, monkeypatch):
    def save_in_a_retry(turn, data, save=Turn.save):
        if turn.message.attempts == 1:
            raise ConnectionError
        save(turn, data)

    monkeypatch.setattr(Turn, "save", save_in_a_retry)
    ask(inbox)
    for _ in range(4):
        testing.advance(2)
        inbox.drain()
    inbox.drain()
    sent = [each.identity for each in inbox.list_messages() if each.identity != "report:17"]
    assert sent == [NEWS, PAPERS, WEB, "writer:17"]
