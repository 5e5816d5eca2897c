"""The checkpointer's calls, as the blocking functions that its sync and async methods share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import UUID

from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from continuity.contrib.langgraph import holds
from continuity.contrib.langgraph import translation as translate
from continuity.contrib.langgraph.tables import listing, reading, removal, values, writing
from continuity.contrib.langgraph.tables.rows import CHECKPOINTS, digest
from continuity.contrib.naming import id_from, identity_for
from continuity.protocol import validation
from continuity.store.adapters import AdapterStore, IdentityRows

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

T = TypeVar("T")

STRATEGIES = {"keep_latest": removal.keep_latest, "delete": IdentityRows.delete_everything}


@dataclass(frozen=True)
class SaverCalls:
    store: AdapterStore
    prefix: str
    serde: SerializerProtocol

    def identity(self, thread_id: object) -> str:
        # LangGraph treats a number or a UUID as the same thread as its text.
        given = str(thread_id) if isinstance(thread_id, int | UUID) else thread_id
        return identity_for(given, self.prefix, "thread_id")

    def identity_in(self, config: "RunnableConfig | None") -> str:
        return self.identity(translate.setting(config, "thread_id"))

    def get_tuple(self, config: "RunnableConfig") -> CheckpointTuple | None:
        place = translate.namespace_in(config), translate.checkpoint_id_in(config)
        return self._load(self.identity_in(config), *place)

    def search(
        self,
        config: "RunnableConfig | None",
        wanted: Mapping[str, Any] | None,
        before: "RunnableConfig | None",
    ) -> Iterator[CheckpointTuple]:
        search = listing.Search(
            self.prefix,
            self.identity_if_any(config),
            None
            if translate.setting(config, "checkpoint_ns") is None
            else translate.namespace_in(config),
            translate.checkpoint_id_in(config),
            before=translate.checkpoint_id_in(before),
            before_in=self.identity_if_any(before),
        )
        for identity, document in listing.matches(self.store, search):
            place = identity, document["namespace"], document["id"]
            if (not wanted or self._has_metadata(*place, wanted)) and (found := self._load(*place)):
                yield found

    def histories(
        self, config: "RunnableConfig", channels: Sequence[str]
    ) -> dict[str, DeltaChannelHistory]:
        place = translate.namespace_in(config), translate.checkpoint_id_in(config)
        found = self.store.read(
            self.identity_in(config), lambda thread: reading.histories(thread, *place, channels)
        )
        return {name: translate.as_history(self.serde, each) for name, each in found.items()}

    def prepare_put(
        self,
        config: "RunnableConfig",
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> Callable[[], "RunnableConfig"]:
        """Serialises now, which needs no database, and returns the rest of the work."""
        new = translate.new_checkpoint(self.serde, config, checkpoint, metadata, new_versions)
        return partial(self._put, config, new)

    def _put(self, config: "RunnableConfig", new: writing.NewCheckpoint) -> "RunnableConfig":
        holds.write(self.store, self.identity_in(config), partial(writing.put_checkpoint, new=new))
        return translate.address(translate.setting(config, "thread_id"), new.namespace, new.id)

    def put_writes(
        self, config: "RunnableConfig", writes: Sequence[tuple[str, Any]], task_id: str, path: str
    ) -> None:
        task = writing.Task(
            translate.namespace_in(config),
            translate.checkpoint_id(translate.setting(config, "checkpoint_id")),
            translate.text(task_id, "task_id"),
            translate.text(path, "task_path"),
        )
        identity, new = self.identity_in(config), translate.new_writes(self.serde, writes)

        def put(thread: IdentityRows) -> None:
            # Taking a hold has made the record already.
            if (self.store.alias, identity) not in holds.current():
                thread.ensure_record()
            writing.put_writes(thread, task, new)

        holds.write(self.store, identity, put)

    def copy_thread(self, source_id: object, target_id: object) -> None:
        source, target = self.identity(source_id), self.identity(target_id)

        def copy(thread: IdentityRows) -> None:
            writing.copy(thread.of(source), thread)

        if self.store.read(source, lambda thread: thread.select(CHECKPOINTS).exists()):
            holds.write(self.store, target, copy, also_reading=source)

    def to_prune(self, thread_ids: Sequence[object], strategy: str) -> list[str]:
        if strategy not in STRATEGIES:
            raise validation.invalid("strategy", "must be 'keep_latest' or 'delete'")
        return [self.identity(each) for each in _several(thread_ids, "thread_ids")]

    def prune(self, identity: str, strategy: str) -> None:
        holds.write(self.store, identity, STRATEGIES[strategy])

    def delete_for_runs(self, run_ids: Sequence[object]) -> None:
        runs = [digest(str(each)) for each in _several(run_ids, "run_ids")]
        find = partial(listing.threads_of_runs, runs=runs)
        for identity in self.store.search(self.prefix, find):
            holds.write(self.store, identity, partial(removal.delete_runs, runs=set(runs)))

    def identity_if_any(self, config: "RunnableConfig | None") -> str | None:
        return None if translate.setting(config, "thread_id") is None else self.identity_in(config)

    def _load(
        self, identity: str, namespace: str, checkpoint_id: str | None
    ) -> CheckpointTuple | None:
        loaded = self.store.read(
            identity, lambda thread: reading.load(thread, namespace, checkpoint_id)
        )
        thread_id = id_from(identity, self.prefix)
        return translate.as_tuple(self.serde, thread_id, loaded) if loaded else None

    def _has_metadata(
        self, identity: str, namespace: str, checkpoint_id: str, wanted: Mapping[str, Any]
    ) -> bool:
        def read(thread: IdentityRows) -> values.Serialised | None:
            document = reading.find(thread, namespace, checkpoint_id)
            return values.load(thread, document["metadata"]) if document else None

        stored = self.store.read(identity, read)
        metadata = self.serde.loads_typed(stored) if stored else {}
        return all(metadata.get(name) == value for name, value in wanted.items())


def _several(ids: Sequence[object], field: str) -> Sequence[object]:
    if isinstance(ids, str):
        raise validation.invalid(field, "must be a list, not one string")
    return ids
