"""copy_from(): copies another saver's thread, with one transaction for each checkpoint."""

import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP, CheckpointTuple

from continuity.contrib.langgraph import operations
from continuity.contrib.langgraph import translation as translate
from continuity.contrib.langgraph.calls import SaverCalls
from continuity.contrib.langgraph.operations import SUBGRAPH_CALL, CheckpointName, Task
from continuity.contrib.langgraph.sources import SourceSaver
from continuity.errors import Unavailable

COPIED, UNCHANGED, MOVED_ON = "copied", "unchanged", "moved_on"
DELETED, HELD, MISSING = "deleted", "held", "missing"

# In seconds. A short wait is enough: a worker that finds a thread partly copied releases it.
WAIT_FOR_HOLD = 2


@dataclass
class ThreadCopy:
    calls: SaverCalls
    source: SourceSaver
    thread_id: object

    def __post_init__(self) -> None:
        self._identity = self.calls.identity(self.thread_id)
        self._versions: dict[str, tuple[str, dict[str, Any]]] = {}
        """By namespace, the checkpoint that was copied last, and its channels' versions."""
        self._delta_channels: defaultdict[str, set[str]] = defaultdict(set)

    def run(self, even_if_deleted: bool) -> str:
        if not (names := self.source.names(self.thread_id)):
            return MISSING
        heads = self.calls.pooled_read(operations.FindHeads(self._identity)).run()
        if heads.is_deleted and not even_if_deleted:
            return DELETED
        ours = list(heads.newest.items())
        # A run that is resumed and interrupted again stores writes, but no checkpoint.
        if heads.has_own_writes or not set(names).issuperset(ours):
            return MOVED_ON
        newer = _after(names, heads.newest)
        is_whole = not newer and not heads.is_partly_copied
        if is_whole and all(self._our_writes(name) == self._their_writes(name) for name in ours):
            return UNCHANGED
        after, steps = heads.last, [*ours, *newer]
        for number, name in enumerate(steps, 1):
            if not self._copy(name, after, is_last=number == len(steps)):
                return MOVED_ON
            after = name if number > len(ours) else after
        return COPIED

    def _copy(self, name: CheckpointName, after: CheckpointName | None, *, is_last: bool) -> bool:
        def put(new: operations.NewCheckpoint) -> bool | None:
            asked = operations.CopyIn(self._identity, None, new, tasks, after, is_last)
            return self.calls.pooled_write(asked).run()

        found, serde, (namespace, _) = self._load(name), self.calls.serde, name
        parent = translate.checkpoint_id_in(found.parent_config)
        versions = found.checkpoint["channel_versions"]
        last, before = self._versions.get(namespace, (None, {}))
        changed = [
            each for each in versions if last != parent or versions[each] != before.get(each)
        ]
        self._versions[namespace] = name[1], versions
        at = translate.address({}, namespace, parent or "")
        long_id, tasks = self.calls.long_id(self.thread_id), self._tasks(found, name)
        new = translate.new_checkpoint(
            serde, at, found.checkpoint, found.metadata, changed, long_id
        )
        # Pruning must know a checkpoint's DeltaChannels, and not every saver's metadata names them.
        self._delta_channels[namespace].update(new.delta_channels)
        new = replace(new, delta_channels=sorted(self._delta_channels[namespace]))
        return bool(self.calls.send(new, found.checkpoint, put))

    def _tasks(self, found: CheckpointTuple, name: CheckpointName) -> list[Task]:
        by_task: defaultdict[str, list[tuple[str, Any]]] = defaultdict(list)
        # The special writes go last, so that the ordinary writes are always numbered from 0.
        for task_id, channel, value in sorted(
            found.pending_writes or (), key=lambda write: write[1] in WRITES_IDX_MAP
        ):
            by_task[task_id].append((channel, value))
        paths = self.source.task_paths(self.thread_id, found) if by_task else {}
        return [
            Task(*name, task_id, paths[task_id], translate.new_writes(self.calls.serde, writes))
            for task_id, writes in by_task.items()
        ]

    def _our_writes(self, name: CheckpointName) -> set[operations.PendingWrite]:
        asked = operations.Load(self._identity, *name, True)
        loaded = self.calls.pooled_read(asked).run()
        return set(loaded.writes) if loaded else set()

    def _their_writes(self, name: CheckpointName) -> set[operations.PendingWrite]:
        dumps = self.calls.serde.dumps_typed
        writes = self._load(name).pending_writes or ()
        return {(task_id, channel, dumps(value)) for task_id, channel, value in writes}

    def _load(self, name: CheckpointName) -> CheckpointTuple:
        if (found := self.source.load(self.thread_id, name)) is None:
            raise Unavailable(
                f"The other saver no longer has checkpoint {name[1]!r} of {self.thread_id!r}. "
                "Stop whatever removes checkpoints there, and run copy_from() again."
            )
        return found


def _after(names: list[CheckpointName], heads: dict[str, str]) -> list[CheckpointName]:
    """The checkpoints after the target's newest in their namespace, or all in a new namespace.

    If the target lacks a subgraph's call that its root graph has passed, that call was pruned.
    """
    not_reached, newer = dict(heads), []
    for namespace, checkpoint_id in names:
        if SUBGRAPH_CALL in namespace and namespace not in heads and "" in not_reached:
            continue
        if namespace not in not_reached:
            newer.append((namespace, checkpoint_id))
        elif not_reached[namespace] == checkpoint_id:
            del not_reached[namespace]
    return newer


def show_progress(done: int, total: int, thread_id: object, outcome: str) -> None:
    sys.stderr.write(f"{done}/{total} {thread_id!r:.200}: {outcome}\n")
