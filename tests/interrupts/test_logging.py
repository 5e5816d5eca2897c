import logging
import threading

import pytest

from continuity.concurrency.logs import logger
from tests.interrupts.injector import ControlC, Injector
from tests.support.concurrency import LONGEST_WAIT

pytestmark = [pytest.mark.by_database, pytest.mark.by_driver]


def log(injector):
    # Empties logging's caches, which it fills under a lock.
    logging.root.setLevel(logging.root.level)
    injector.start()
    try:
        logger.warning("Something happened.")
    finally:
        injector.stop()


def test_an_interrupt_in_a_log_line_does_not_hang_the_other_threads():
    log(Injector())
    log(rehearsal := Injector())
    assert len(rehearsal.points) > 50
    for point in rehearsal.points:
        with pytest.raises(ControlC):
            log(Injector(point, ControlC))
        other = threading.Thread(target=log, args=[Injector()], daemon=True)
        other.start()
        other.join(LONGEST_WAIT / 4)
        assert not other.is_alive(), point


def test_a_log_record_names_its_caller(caplog):
    log(Injector())
    assert [(each.name, each.funcName) for each in caplog.records] == [("continuity", "log")]
    assert caplog.records[0].pathname == __file__
