"""Which journal the running code writes to."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from continuity.concurrency.context import bound
from continuity.inbox.journal import Journal

FindJournal = Callable[[], Journal | None]


@dataclass(frozen=True)
class _JournalContext:
    root: Journal
    find_task: FindJournal = lambda: None
    """Gives the journal of the framework's task that is running."""
    call: Journal | None = None
    """The journal of the innermost step whose call is running."""


_context: ContextVar[_JournalContext | None] = ContextVar(
    "continuity_journal_context", default=None
)


def current_journal(root: Journal) -> Journal:
    """The journal of the innermost running step call, framework task or handler."""
    call, task = enclosing_call(root), _of(root).find_task()
    return call if task is None or task in call.lineage() else task


def enclosing_call(root: Journal) -> Journal:
    return next(each for each in (_of(root).call or root).lineage() if each.is_open)


def in_call(root: Journal, call: Journal) -> AbstractContextManager[None]:
    return bound(_context, replace(_of(root), call=call))


def in_tasks(root: Journal, find: FindJournal) -> AbstractContextManager[None]:
    outer = _of(root)
    return bound(_context, replace(outer, find_task=lambda: find() or outer.find_task()))


def _of(root: Journal) -> _JournalContext:
    # A handler that calls drain() runs other turns in its own context.
    context = _context.get()
    return context if context and context.root is root else _JournalContext(root)
