"""Reads checkpoints, their writes and their ancestors. Values are returned still serialised."""

from collections.abc import Collection, Iterator, Sequence

from continuity.contrib.langgraph.operations import (
    ChannelHistory,
    Load,
    Loaded,
    LoadHistories,
    PendingWrite,
)
from continuity.contrib.langgraph.tables import documents, revisions, unfinished, values
from continuity.contrib.langgraph.tables.documents import CheckpointDocument, WriteDocument
from continuity.contrib.langgraph.tables.rows import CHECKPOINTS, WRITES, digest
from continuity.store.adapters import AdapterRow, IdentityRows

ANCESTORS_PER_PAGE = 100


def find(
    thread: IdentityRows, namespace: str, checkpoint_id: str | None
) -> CheckpointDocument | None:
    """With no id, finds the checkpoint that was stored last."""
    named = {"checkpoint_id": [checkpoint_id]} if checkpoint_id else {}
    rows = thread.fetch(CHECKPOINTS, newest=not named, namespace=[digest(namespace)], **named)
    return documents.checkpoint_in(rows[0]) if rows else None


def load(thread: IdentityRows, asked: Load) -> Loaded | None:
    document = find(thread, asked.namespace, asked.checkpoint_id)
    # Every run begins in the root namespace, which has the marker of an unfinished copy.
    ids = [unfinished.MARK_ID, revisions.REVISION_ID, *([document["id"]] if document else ())]
    found = writes_of(thread, asked.namespace, ids)
    if found[unfinished.MARK_ID] and not asked.even_if_partly_copied:
        raise unfinished.refusal(thread)
    if document is None or "trimmed" in document:
        return None
    writes = found[document["id"]]
    return Loaded(
        document["id"],
        document["namespace"],
        document["parent"],
        values.load(thread, document["checkpoint"]),
        values.load(thread, document["metadata"]),
        {name: values.load(thread, each["value"]) for name, each in document["channels"].items()},
        [pending(thread, write) for write in writes],
        revisions.read(thread, found[revisions.REVISION_ID])[0],
    )


def histories(thread: IdentityRows, asked: LoadHistories) -> dict[str, ChannelHistory]:
    found = {name: ChannelHistory() for name in asked.channels}
    if start := find(thread, asked.namespace, asked.checkpoint_id):
        for name, value, write in to_replay(thread, start, asked.channels):
            if write:
                found[name].writes.append(pending(thread, write))
            else:
                found[name].seed = values.load(thread, value)
    return found


def to_replay(
    thread: IdentityRows, start: CheckpointDocument, channels: Collection[str]
) -> Iterator[tuple[str, values.Value, WriteDocument | None]]:
    """Oldest first, each DeltaChannel's last stored value (with no write), and the writes since."""
    wanted, ancestors, lineage = set(channels), _ancestors(thread, start), []
    while wanted and (ancestor := next(ancestors, None)):
        lineage.append((ancestor, wanted))
        wanted = wanted - ancestor["channels"].keys()
    writes = writes_of(thread, start["namespace"], [each["id"] for each, _ in lineage])
    for ancestor, names in reversed(lineage):
        for name in names & ancestor["channels"].keys():
            yield name, ancestor["channels"][name]["value"], None
        for write in writes[ancestor["id"]]:
            if write["channel"] in names:
                yield write["channel"], write["value"], write


def _ancestors(thread: IdentityRows, document: CheckpointDocument) -> Iterator[CheckpointDocument]:
    rows = thread.select(CHECKPOINTS, namespace=digest(document["namespace"]))
    page: dict[object, AdapterRow] = {}
    visited = {document["id"]}
    while (parent := document["parent"]) and parent not in visited:
        if parent not in page:
            position = rows.filter(checkpoint_id=parent).values("pk")
            earlier = rows.filter(pk__lte=position).order_by("-pk")[:ANCESTORS_PER_PAGE]
            selected = earlier.values_list(*CHECKPOINTS.key, "payload")
            page = {row.key[0]: row for row in thread.as_rows(CHECKPOINTS, selected)}
        if parent not in page:
            return
        visited.add(parent)
        yield (document := documents.checkpoint_in(page[parent]))


def writes_of(
    thread: IdentityRows, namespace: str, checkpoint_ids: Sequence[str]
) -> dict[object, list[WriteDocument]]:
    """Each checkpoint's writes, in the order in which LangGraph applies them."""
    found: dict[object, list[WriteDocument]] = {each: [] for each in checkpoint_ids}
    for chunk in thread.chunks(checkpoint_ids):
        for row in thread.fetch(WRITES, namespace=[digest(namespace)], checkpoint_id=chunk):
            found[row.key[0]].append(documents.write_in(row))
    for writes in found.values():
        writes.sort(key=lambda write: (write["task_path"], write["task_id"], write["number"]))
    return found


def pending(thread: IdentityRows, write: WriteDocument) -> PendingWrite:
    return write["task_id"], write["channel"], values.load(thread, write["value"])
