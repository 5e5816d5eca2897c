"""Callers go on without a thread that cannot be started, but never without an interrupt."""

import threading

import pytest

from continuity.concurrency.greenlets import start_thread


def test_an_interrupt_in_the_wait_for_a_new_thread_is_raised_as_itself(monkeypatch):
    def interrupted_wait(event):
        with (condition := threading.Condition(threading.Lock())):
            condition.release()
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(threading.Event, "wait", interrupted_wait)
        with pytest.raises(KeyboardInterrupt):
            start_thread("test", lambda: None)


def test_a_refused_thread_is_not_taken_for_the_error_that_its_caller_handles(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    try:
        raise ValueError
    except ValueError:
        with pytest.raises(RuntimeError, match="can't start"):
            start_thread("test", lambda: None)
