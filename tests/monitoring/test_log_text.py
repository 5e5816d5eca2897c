"""A user's text can neither forge a line of the log or of a command's output, nor flood them."""

import logging
import traceback
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import DataError

from continuity.concurrency.logs import logger
from continuity.errors import Corruption
from continuity.inbox import Inbox
from continuity.management.base import StoreCommand

pytestmark = pytest.mark.by_version

FORGED = "2026-01-01 00:00:00 INFO Forged"
BREAKS = ["\n", "\r", "\x0b", "\x85", "\u2028", "\x1b[2K\x1b[G"]
TEXT = "start" + "".join(each + FORGED for each in BREAKS) + "x" * 500_000 + f"\n{FORGED} end"


def check_safe(text, longest=10_000):
    lines = text.split("\n")
    assert all(each.isprintable() for each in lines)
    assert not [each for each in lines if each.lstrip(" |").startswith(FORGED)]
    assert len(text) < longest
    assert rf"start\n{FORGED}\r" in text
    assert f"{FORGED} end" in text


@pytest.fixture
def log():
    logging.getLogger("continuity").addHandler(handler := logging.StreamHandler(StringIO()))
    yield handler.stream
    logging.getLogger("continuity").removeHandler(handler)


def raised(error, cause=None):
    try:
        raise error from cause
    except Exception:
        return error


def with_context():
    (error := KeyError("outer")).__context__ = raised(ValueError(TEXT))
    return error


def with_note():
    (error := KeyError("outer")).add_note(f"{FORGED} {TEXT}")
    return error


def in_a_template():
    try:
        exec(compile("1 / 0", TEXT, "exec"))
    except ZeroDivisionError as error:
        return error


ERRORS = {
    "message": lambda: ValueError(TEXT),
    "cause": lambda: raised(KeyError("outer"), raised(ValueError(TEXT))),
    "context": with_context,
    "note": with_note,
    "group": lambda: ExceptionGroup(TEXT, [ExceptionGroup("inner", [raised(ValueError(TEXT))])]),
    "syntax": lambda: SyntaxError(TEXT, (TEXT, 1, 1, TEXT)),
    "frame": in_a_template,
}


@pytest.mark.parametrize("where", ERRORS)
def test_a_handlers_error_is_escaped_and_cut(store, log, caplog, where):
    inbox, error = Inbox(store), ERRORS[where]()

    # Logging so long an error can outlast the backoff, and drain() would then log a retry too.
    @inbox.handler("a", attempts=1)
    def handle(turn):
        raise error

    inbox.send("a", b"hello")
    inbox.drain()
    check_safe(log.getvalue(), longest=15_000)
    assert "in handle\n" in log.getvalue()
    assert "raise error\n" in log.getvalue()
    assert [each.exc_info[1] for each in caplog.records if each.exc_info] == [error]


def test_a_long_chain_keeps_its_first_and_last_error(log):
    error = raised(OSError("the root"))
    for _ in range(20):
        error = raised(ValueError(TEXT), error)
    logger.error("Failed.", exc_info=raised(KeyError("the last"), error))
    check_safe(log.getvalue(), longest=31_000)
    assert "OSError: the root\n" in log.getvalue()
    assert log.getvalue().endswith("KeyError: 'the last'\n")


def test_an_argument_is_escaped_and_cut(log):
    logger.warning("Could not release %r: %s", "100%", Corruption(TEXT))
    check_safe(log.getvalue())
    assert log.getvalue().startswith("Could not release '100%': ")
    assert log.getvalue().count("\n") == 1


def test_an_error_that_cannot_be_formatted_does_not_fail_the_caller(log, monkeypatch):
    class Unreadable(list):
        def __iter__(self):
            raise RuntimeError

    # The handler that pytest adds would raise.
    monkeypatch.setattr(logger.logger, "propagate", False)
    (error := ValueError()).__notes__ = Unreadable()
    logger.error("Failed.", exc_info=error)


def test_harmless_text_is_left_to_the_projects_formatter(log):
    class Redacting(logging.Formatter):
        def formatException(self, exc_info):
            return "".join(traceback.format_exception(*exc_info)).replace("geheim", "***")

    logging.getLogger("continuity").handlers[-1].setFormatter(Redacting("%(msg)s"))
    logger.error("Of %r.", "支援", exc_info=ValueError("Größe geheim"))
    assert log.getvalue() == "Of %r.\nValueError: Größe ***\n\n"


@pytest.mark.parametrize("kind", [CommandError, Corruption, DataError])
def test_a_commands_problems_and_error_are_escaped_and_cut(kind):
    class Command(StoreCommand):
        def handle(self, **options):
            self.report(TEXT)
            raise kind(TEXT)

    with pytest.raises(CommandError) as caught:
        call_command(Command(), stderr=(problems := StringIO()))
    check_safe(problems.getvalue())
    check_safe(str(caught.value))
