"""Logs the commits of a worker, most of which end several turns at once."""

from continuity.protocol.calls import backend_of
from continuity.protocol.turns import EndTurn, EndTurns
from tests.faults.traffic.outcomes import Logged


def attempts_in(turns):
    """As the log names them."""
    return [[each.identity, each.fencing_token] for each in turns]


def log_commits(store, log):
    """Covers every store or client of that kind in this process."""

    def run(backend, operation):
        if not isinstance(operation, EndTurn | EndTurns):
            return unlogged(backend, operation)
        is_group = isinstance(operation, EndTurns)
        turns = attempts_in(operation.turns if is_group else [operation])
        with Logged(log, "end", "", turns=turns) as logged:
            logged.notes["rides_along"] = True
            answer = unlogged(backend, operation)
            logged.result = answer if is_group else [answer]
        if logged.error:
            raise logged.error
        return answer

    kind = type(backend_of(store))
    unlogged, kind.run = kind.run, run
