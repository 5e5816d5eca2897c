"""Exceptions from a signal handler, at whatever line the main thread has reached."""

import random
import signal
import threading

SIGNAL = signal.SIGUSR1


class ControlC(KeyboardInterrupt):
    pass


class SoftTimeLimit(Exception):
    """Celery's is an ordinary exception, which an `except Exception` catches."""


KINDS = ControlC, SoftTimeLimit

_is_allowed = False
_raised = 0


def install():
    signal.signal(SIGNAL, _interrupt)


def allow_one():
    global _is_allowed
    _is_allowed = True


def forbid():
    global _is_allowed
    _is_allowed = False


def raised_in_this_thread():
    return _raised if threading.current_thread() is threading.main_thread() else 0


def _interrupt(*_):
    global _raised
    if _is_allowed:
        forbid()
        _raised += 1
        raise random.choice(KINDS)
