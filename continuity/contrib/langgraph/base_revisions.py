"""Which revision of a thread a write is based on. Only writes without a hold are checked.

A run or an update that names its checkpoint is a fork, and has no base revision.
"""

from contextvars import ContextVar
from dataclasses import dataclass
from uuid import uuid4

from langchain_core.runnables import RunnableConfig

from continuity.contrib.langgraph import internals
from continuity.contrib.langgraph.operations import BaseRevision, Loaded
from continuity.contrib.langgraph.translation import namespace_in, setting

# LangGraph stores no setting whose name starts with two underscores.
SETTING = "__continuity_base_revision"


@dataclass
class Read:
    """The thread's newest checkpoint, as one get_tuple() found it."""

    identity: str
    checkpoint_id: str | None = None
    base: BaseRevision | None = None

    def finish(self, config: RunnableConfig, loaded: Loaded | None) -> None:
        if not setting(config, "checkpoint_id") and not namespace_in(config):
            self.checkpoint_id = loaded.id if loaded else None
            self.base = BaseRevision(uuid4().hex, loaded.revision if loaded else None)
        if internals.begins_a_run(config):
            # This is the run's own copy of the config, which its writes and subgraphs will get.
            base = self.base and [self.identity, self.base.writer, self.base.revision]
            config["configurable"][SETTING] = base


_last_read: ContextVar[Read | None] = ContextVar("continuity_langgraph_read", default=None)


def begin_read(identity: str) -> Read:
    _last_read.set(read := Read(identity))
    return read


def of_run(config: RunnableConfig, identity: str) -> BaseRevision | None:
    # After its run, a config from a debug stream still has our setting, but not LangGraph's.
    carried = setting(config, SETTING) if internals.is_in_a_run(config) else None
    return BaseRevision(*carried[1:]) if carried and carried[0] == identity else None


def of_update(config: RunnableConfig, identity: str) -> BaseRevision | None:
    """update_state() reads and then puts in one context."""
    read, parent = _last_read.get(), setting(config, "checkpoint_id")
    return read.base if read and (read.identity, read.checkpoint_id) == (identity, parent) else None
