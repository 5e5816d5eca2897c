"""Which rules each of the saver's operations runs."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from continuity.contrib.langgraph import operations
from continuity.contrib.langgraph.tables import (
    copying,
    listing,
    pruning,
    reading,
    removal,
    revisions,
    runs,
    writing,
)
from continuity.store.adapters import Context, IdentityRows, gateway, perform

Read = TypeVar("Read", bound=operations.ThreadRead[Any])
Write = TypeVar("Write", bound=operations.ThreadWrite[Any])


def _reads(kind: type[Read], rule: Callable[[IdentityRows, Read], object]) -> None:
    @perform.register(kind)
    def handle(asked: Read, context: Context) -> object:
        return gateway.read(context, asked.identity, lambda thread: rule(thread, asked))


def _writes(kind: type[Write], rule: Callable[[IdentityRows, Write], object]) -> None:
    @perform.register(kind)
    def handle(asked: Write, context: Context) -> object:
        token = asked.fencing_token
        return gateway.write(context, asked.identity, token, lambda thread: rule(thread, asked))


def _put(thread: IdentityRows, asked: operations.Put) -> bool:
    if asked.fencing_token is None:
        revisions.advance(thread, asked.base_revision)
    if is_stored := writing.put_checkpoint(thread, asked.checkpoint):
        for task in asked.tasks:
            writing.put_writes(thread, task)
    return is_stored


def _put_writes(thread: IdentityRows, asked: operations.PutWrites) -> None:
    # Taking a hold has made the record already.
    if asked.fencing_token is None:
        thread.ensure_record()
        if asked.base_revision:
            revisions.advance(thread, asked.base_revision)
    for task in filter(None, (asked.task, asked.note)):
        writing.put_writes(thread, task)


def _prune(thread: IdentityRows, asked: operations.Prune) -> None:
    if asked.strategy == "delete":
        thread.delete_everything()
    else:
        pruning.keep_latest(thread)


_reads(operations.Load, reading.load)
_reads(operations.LoadHistories, reading.histories)
_reads(operations.LoadRuns, lambda thread, asked: runs.load(thread))
_reads(operations.FindHeads, lambda thread, asked: copying.heads(thread))
_writes(operations.Put, _put)
_writes(operations.PutWrites, _put_writes)
_writes(operations.ReviseRuns, runs.revise)
_writes(operations.CopyIn, copying.copy_in)
_writes(operations.Prune, _prune)
_writes(operations.DeleteRuns, removal.delete_runs)


@perform.register
def _search(asked: operations.Search, context: Context) -> operations.Matches:
    return gateway.search(context, asked.prefix, partial(listing.page, asked=asked))


@perform.register
def _find_runs(asked: operations.FindRuns, context: Context) -> list[str]:
    return gateway.search(context, asked.prefix, partial(listing.threads_of_runs, asked=asked))


@perform.register
def _copy_thread(asked: operations.CopyThread, context: Context) -> None:
    if gateway.read(context, asked.source, copying.has_checkpoints):
        copy = partial(copying.copy_thread, asked=asked)
        gateway.write(context, asked.identity, asked.fencing_token, copy, asked.source)
