"""What one identity can be, and what each call makes of it. Expiry is judged in rules.py.

`fence` is the highest that the record proves. An acquire with an unknown outcome may have raised
it further, which could only make the store refuse more.
"""

from typing import NamedTuple

from tests.faults.recording import UNKNOWN

READS = ("resolve", "load", "list", "get")
WRITES = ("save", "upsert", "delete_snapshot", "delete_record", "put")
GRANTS = ("acquire", "hold")


class Impossible(Exception):
    """The call cannot have happened in that state. The argument names the rule."""


class Binding(NamedTuple):
    runtime: str
    session: str
    generation: int
    version: int


class Saved(NamedTuple):
    session: str
    generation: int
    version: int
    token: int
    revision: str


class Value(NamedTuple):
    """What a hold has stored: an agent's bytes, or a graph's state."""

    token: int = 0
    number: int = 0
    """The number of the write within its hold."""
    text: str | None = None


class State(NamedTuple):
    fence: int = 0
    record: Binding | None = None
    snapshots: frozenset = frozenset()
    value: Value = Value()

    def snapshot(self, session):
        return next((each for each in self.snapshots if each.session == session), None)


def after(state, call):
    if call.error == "stale_fencing_token" and call.outcome != UNKNOWN:
        _require(state.fence <= call.result > call.token, "tokens")
        return state._replace(fence=call.result)
    if call.name in READS:
        _require(_read(state, call), "reads")
        return state
    if call.name not in GRANTS:
        _require(call.token >= state.fence, "fence")
        state = state._replace(fence=call.token)
    return _CHANGES[call.name](state, call)


def _require(condition, rule):
    if not condition:
        raise Impossible(rule)


def _read(state, call):
    if call.name == "get":
        return state.value.text == call.result
    if call.name == "resolve":
        return state.record == (call.result and Binding(*call.result))
    if call.name == "load":
        return state.snapshot(call.args["session"]) == (call.result and Saved(*call.result))
    return state.snapshots == {Saved(*each) for each in call.result}


def _acquire(state, call):
    _require(call.result > state.fence, "tokens")
    return state._replace(fence=call.result)


def _save(state, call):
    new, record = Saved(*(call.args[name] for name in Saved._fields)), state.record
    old = state.snapshot(new.session)
    if record:
        bound = (record.session, record.generation) == (new.session, new.generation)
        _require(bound and new.version > record.version, "versions")
        record = record._replace(version=new.version)
    elif old:
        _require((new.generation, new.version) > (old.generation, old.version), "versions")
    return state._replace(record=record, snapshots=state.snapshots - {old} | {new})


def _upsert(state, call):
    given = Binding(*call.args["record"])
    earlier = [state.record] if state.record else state.snapshots
    _require(all(given.generation >= each.generation for each in earlier), "versions")
    reached = (given, *earlier, *state.snapshots)
    version = max(each.version for each in reached if each.generation == given.generation)
    record = given._replace(version=version)
    _require(not call.done or record == Binding(*call.result), "versions")
    return state._replace(record=record)


def _delete_snapshot(state, call):
    old = state.snapshot(call.args["session"])
    _require(old and old.revision == call.args["revision"], "versions")
    return state._replace(snapshots=state.snapshots - {old})


def _put(state, call):
    """A write with an unknown outcome must never land after a later one of the same hold."""
    new = Value(**call.args)
    _require(new[:2] > state.value[:2], "versions")
    return state._replace(value=new)


_CHANGES = {
    "hold": _acquire,
    "put": _put,
    "acquire": _acquire,
    "renew": lambda state, call: state,
    "revoke": lambda state, call: state._replace(fence=call.token + 1),
    "save": _save,
    "upsert": _upsert,
    "delete_snapshot": _delete_snapshot,
    "delete_record": lambda state, call: State(state.fence),
}
