import logging
import threading

import pytest

from continuity.concurrency.logs import logger
from tests.interrupts.injector import ControlC, Striker
from tests.support.concurrency import PATIENCE


def log(striker):
    # Empties logging's caches, which it fills under a lock.
    logging.root.setLevel(logging.root.level)
    striker.start()
    try:
        logger.warning("Something happened.")
    finally:
        striker.stop()


def test_an_interrupt_in_a_log_line_does_not_hang_the_other_threads():
    log(Striker())
    log(rehearsal := Striker())
    assert len(rehearsal.points) > 50
    for point in rehearsal.points:
        with pytest.raises(ControlC):
            log(Striker(point, ControlC))
        other = threading.Thread(target=log, args=[Striker()], daemon=True)
        other.start()
        other.join(PATIENCE / 4)
        assert not other.is_alive(), point


def test_a_line_names_its_caller(caplog):
    log(Striker())
    assert [(each.name, each.funcName) for each in caplog.records] == [("continuity", "log")]
    assert caplog.records[0].pathname == __file__
