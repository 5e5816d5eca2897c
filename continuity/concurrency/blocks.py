"""Context managers that end their block even if an interrupt keeps `__exit__` from running.

A signal handler can raise as `__exit__` is entered, before any `try` in it. But a `with` statement
looks `__exit__` up first, keeps the only reference to it, and drops that when the statement ends.
So each statement gets its own exit callable, and a weak reference reports when it is dropped.

An ExitStack registers `__exit__` only after `__enter__` has returned, and the traceback of an
interrupt in between keeps that callable alive. So a block registers itself as it is entered.

Without a `with` statement, a block also ends once no reference remains that could use or exit it.
"""

import asyncio
import sys
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import partial
from typing import Any, Generic, TypeVar

T = TypeVar("T")
B = TypeVar("B", bound="Block")

_STACKS_ENTER = ExitStack.enter_context.__code__, AsyncExitStack.enter_async_context.__code__

# Holds the `with` statement that last looked up `__exit__`, until that statement enters its block.
_this_thread = threading.local()


class Block(ABC):
    """One use of a context manager, from entering to leaving."""

    def __init__(self) -> None:
        self._entered_by = _task_or_thread()

    @abstractmethod
    def abandon(self) -> None:
        """Ends the block from any state that an exception left. Safe to call more than once."""

    def abandon_dropped(self) -> None:
        """The garbage collector calls this, in any thread, and that thread may hold any lock."""
        self.abandon()


class _Finalizer:
    """Ends a block once both its context manager and the value it yielded are unreferenced."""

    def __init__(self, block: Block, yielded: object) -> None:
        self.callback = weakref.finalize(self, block.abandon_dropped)
        self.callback.atexit = False
        # A yielded string cannot be weakly referenced, but gives no access to the block either.
        with suppress(TypeError):
            weakref.finalize(yielded, lambda _kept_until_now: None, self)


class Blocks(Generic[B]):
    """A base for context managers that several threads or tasks may be inside at once."""

    def __init__(self) -> None:
        self._open_blocks: dict[B, _Finalizer | None] = {}

    def _enter(self, block: B, begin: Callable[[], T]) -> T:
        try:
            return self._hand_over(block, self._open(block), begin())
        except BaseException:
            self._abandon(block)
            raise

    async def _aenter(self, block: B, begin: Callable[[], Awaitable[T]]) -> T:
        try:
            return self._hand_over(block, self._open(block), await begin())
        except BaseException:
            self._abandon(block)
            raise

    def _open(self, block: B) -> "_WithStatement | None":
        statement: _WithStatement | None = vars(_this_thread).pop("statement", None)
        self._open_blocks[block] = None
        if statement and statement.manager is self and statement.is_running():
            statement.block = block
            return statement
        return None

    def _hand_over(self, block: B, statement: "_WithStatement | None", yielded: T) -> T:
        if isinstance(statement, _StackEntry):
            statement.register()
        elif statement:
            return yielded
        self._open_blocks[block] = _Finalizer(block, yielded)
        return yielded

    def _abandon(self, block: B) -> None:
        block.abandon()
        self._forget(block)

    def _forget(self, block: B) -> None:
        if finalizer := self._open_blocks.pop(block, None):
            finalizer.callback.detach()

    def _block_to_leave(self) -> B:
        """Chooses the block for an `__exit__` that is called directly, without `with`."""
        here, blocks = _task_or_thread(), list(self._open_blocks.copy())
        if not blocks:
            raise RuntimeError("This block has not been entered, or has been left already.")
        # When a generator is finalised, its block is left by a task that did not enter it.
        return next((each for each in reversed(blocks) if each._entered_by == here), blocks[0])


class _WithStatement:
    """One `with` statement, which ties its exit to the block that it entered."""

    def __init__(self, manager: Blocks[Any], leave: Callable[..., Any]) -> None:
        self.manager = manager
        self.block: Block | None = None
        self._leave = leave
        self._exit: weakref.ref[Any] | None = None

    def new_exit(self) -> Callable[..., Any]:
        # Not a bound method or a closure, which the frames in a traceback would keep alive.
        callable_exit = partial(self.exit)
        self._exit = weakref.ref(callable_exit, self._exit_has_gone)
        return callable_exit

    def is_running(self) -> bool:
        return self._exit is not None and self._exit() is not None

    def exit(self, _kind: object, error: BaseException | None, _traceback: object) -> Any:
        block = self.block or self.manager._block_to_leave()
        try:
            result = self._leave(self.manager, block, error)
            self.manager._forget(block)
        except BaseException:
            self.manager._abandon(block)
            raise
        self._exit = None
        return result

    def _exit_has_gone(self, _reference: object) -> None:
        if self.block in self.manager._open_blocks:
            # This is a weakref callback during another exception, so nobody could catch an error.
            with suppress(Exception):
                self.manager._abandon(self.block)


class _StackEntry(_WithStatement):
    """One call of enter_context() or enter_async_context()."""

    def __init__(
        self, manager: Blocks[Any], leave: Callable[..., Any], stack: Any, is_async: bool
    ) -> None:
        super().__init__(manager, leave)
        self._stack, self._is_async = stack, is_async

    def new_exit(self) -> Callable[..., Any]:
        def callable_exit(_manager: object, *exc_info: Any) -> Any:
            return (self._aexit_if_open if self._is_async else self._exit_if_open)(*exc_info)

        # No callback, because a program may drop the exit with pop_all() and call __exit__ itself.
        self._exit = weakref.ref(callable_exit)
        return callable_exit

    def register(self) -> None:
        """Pushes a fallback exit, in case the stack's own exit is missing or gets interrupted."""
        # Break the reference cycle, or a dropped stack would wait for the garbage collector.
        stack, self._stack = self._stack, None
        if self._is_async:
            stack.push_async_exit(self._aexit_if_open)
        else:
            stack.push(self._exit_if_open)

    def _exit_if_open(self, *exc_info: Any) -> None:
        if self.block in self.manager._open_blocks:
            self.exit(*exc_info)

    async def _aexit_if_open(self, *exc_info: Any) -> None:
        if self.block in self.manager._open_blocks:
            await self.exit(*exc_info)


class Exit(Generic[T]):
    """Turns `leave(self, block, error)` into the `__exit__` or `__aexit__` of a Blocks subclass."""

    def __init__(self, leave: Callable[[Any, Any, BaseException | None], T]) -> None:
        self._leave = leave

    def __get__(self, manager: Blocks[Any] | None, owner: type) -> Callable[..., T]:
        if manager is not None:
            statement = _WithStatement(manager, self._leave)
        elif (caller := sys._getframe(1)).f_code in _STACKS_ENTER:
            arguments, is_async = caller.f_locals, caller.f_code is _STACKS_ENTER[1]
            statement = _StackEntry(arguments["cm"], self._leave, arguments["self"], is_async)
        else:
            return lambda manager, *exc_info: _WithStatement(manager, self._leave).exit(*exc_info)
        _this_thread.statement = statement
        return statement.new_exit()


def _task_or_thread() -> object:
    try:
        return asyncio.current_task() or threading.get_ident()
    except RuntimeError:
        return threading.get_ident()
