"""The `continuity` logger. An interrupt cannot deadlock it, and users' text cannot forge lines.

Before Python 3.13, logging acquires its locks before the `try` that releases them. An interrupt in
between leaves a lock held. Every other thread, renewal included, then hangs at its next log line.
"""

import logging
from contextlib import suppress
from traceback import TracebackException
from typing import Any

from continuity.concurrency import safe_text


class _Logger(logging.LoggerAdapter[logging.Logger]):
    def log(self, level: int, msg: object, *args: object, **options: Any) -> None:
        try:
            self.logger.log(level, msg, *args, stacklevel=2, **options)
        except BaseException:
            for lock in _logging_locks(self.logger):
                with suppress(RuntimeError):  # This thread does not hold that lock.
                    lock.release()
            raise


def _logging_locks(own: logging.Logger) -> list[Any]:
    handlers = [*own.handlers, *logging.root.handlers, logging.lastResort]
    return [vars(logging)["_lock"], *(each.lock for each in handlers if each and each.lock)]


def _make_safe(record: logging.LogRecord) -> bool:
    """Rewrites only unsafe text. `exc_info` stays unchanged, for error trackers."""
    # A record that cannot be formatted must not fail the caller. The handlers will report it.
    with suppress(Exception):
        if (safe := safe_text.line(message := record.getMessage())) != message:
            record.msg, record.args = safe, ()
        if record.exc_info and (error := record.exc_info[1]):
            parsed = TracebackException(type(error), error, record.exc_info[2], compact=True)
            plain = "".join(parsed.format())
            if (safe := safe_text.traceback(parsed)) != plain:
                # A formatter prints this in place of its own traceback.
                record.exc_text = safe.removesuffix("\n")
    return True


logger = _Logger(logging.getLogger("continuity"))
logger.logger.addFilter(_make_safe)
