"""Which rules each of the saver's operations runs."""

from collections.abc import Callable
from functools import partial
from typing import Any

from continuity.contrib.langgraph import operations
from continuity.contrib.langgraph.operations import (
    ChannelHistory,
    Heads,
    Loaded,
    Matches,
    ThreadWrite,
)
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
from continuity.contrib.langgraph.tables.rows import digest
from continuity.protocol.operations import Result
from continuity.store.adapters import Context, IdentityRows, gateway, perform


@perform.register
def _load(asked: operations.LoadCheckpoint, context: Context) -> Loaded | None:
    return gateway.read(context, asked.identity, partial(reading.load, asked=asked))


@perform.register
def _histories(asked: operations.LoadHistories, context: Context) -> dict[str, ChannelHistory]:
    return gateway.read(context, asked.identity, partial(reading.histories, asked=asked))


@perform.register
def _load_runs(asked: operations.LoadRuns, context: Context) -> list[operations.PendingWrite]:
    return gateway.read(context, asked.identity, runs.load)


@perform.register
def _heads(asked: operations.FindHeads, context: Context) -> Heads:
    return gateway.read(context, asked.identity, copying.heads)


@perform.register
def _search(asked: operations.Search, context: Context) -> Matches:
    return gateway.search(context, asked.prefix, partial(listing.page, asked=asked))


@perform.register
def _find_runs(asked: operations.FindRuns, context: Context) -> list[str]:
    find = partial(listing.threads_of_runs, runs=list(map(digest, asked.run_ids)))
    return gateway.search(context, asked.prefix, find)


@perform.register
def _put(asked: operations.Put, context: Context) -> bool:
    def put(thread: IdentityRows) -> bool:
        if asked.fencing_token is None:
            revisions.advance(thread, asked.base_revision)
        if is_stored := writing.put_checkpoint(thread, asked.checkpoint):
            for task in asked.tasks:
                writing.put_writes(thread, task)
        return is_stored

    return _write(asked, context, put)


@perform.register
def _put_writes(asked: operations.PutWrites, context: Context) -> None:
    def put(thread: IdentityRows) -> None:
        # Taking a hold has made the record already.
        if asked.fencing_token is None:
            thread.ensure_record()
            if asked.base_revision:
                revisions.advance(thread, asked.base_revision)
        for task in filter(None, (asked.task, asked.note)):
            writing.put_writes(thread, task)

    _write(asked, context, put)


@perform.register
def _revise_runs(asked: operations.ReviseRuns, context: Context) -> bool:
    return _write(asked, context, partial(runs.revise, asked=asked))


@perform.register
def _copy_in(asked: operations.CopyIn, context: Context) -> bool | None:
    return _write(asked, context, partial(copying.copy_in, asked=asked))


@perform.register
def _copy_thread(asked: operations.CopyThread, context: Context) -> None:
    if gateway.read(context, asked.source, copying.has_checkpoints):
        copy = partial(copying.copy_thread, asked=asked)
        gateway.write(context, asked.identity, asked.fencing_token, copy, asked.source)


@perform.register
def _prune(asked: operations.Prune, context: Context) -> None:
    is_whole = asked.strategy == "delete"
    _write(asked, context, IdentityRows.delete_everything if is_whole else pruning.keep_latest)


@perform.register
def _delete_runs(asked: operations.DeleteRuns, context: Context) -> None:
    _write(asked, context, partial(removal.delete_runs, runs=set(map(digest, asked.run_ids))))


def _write(
    asked: ThreadWrite[Any], context: Context, change: Callable[[IdentityRows], Result]
) -> Result:
    return gateway.write(context, asked.identity, asked.fencing_token, change)
