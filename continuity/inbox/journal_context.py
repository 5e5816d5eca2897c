"""Which journal the running code writes to."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from continuity.concurrency.context import bound
from continuity.inbox.journal import Journal

FindJournal = Callable[[], Journal | None]


@dataclass(frozen=True)
class _Nesting:
    root: Journal
    find_task: FindJournal = lambda: None
    """Gives the journal of the framework's task that is running."""
    call: Journal | None = None
    """Of the innermost step whose call is running."""


_nesting: ContextVar[_Nesting | None] = ContextVar("continuity_nesting", default=None)


def current_journal(root: Journal) -> Journal:
    """Of the innermost work that is running: a step's call, a framework's task or the handler."""
    call, task = enclosing_call(root), _of(root).find_task()
    return call if task is None or task in call.lineage() else task


def enclosing_call(root: Journal) -> Journal:
    return next(each for each in (_of(root).call or root).lineage() if each.is_open)


def in_call(root: Journal, call: Journal) -> AbstractContextManager[None]:
    return bound(_nesting, replace(_of(root), call=call))


def in_tasks(root: Journal, find: FindJournal) -> AbstractContextManager[None]:
    outer = _of(root)
    return bound(_nesting, replace(outer, find_task=lambda: find() or outer.find_task()))


def _of(root: Journal) -> _Nesting:
    # A handler that calls drain() runs other turns in its own context.
    nesting = _nesting.get()
    return nesting if nesting and nesting.root is root else _Nesting(root)
