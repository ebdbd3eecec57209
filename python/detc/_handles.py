"""Owning libdetc's objects, and bringing its errors, notes and callbacks to Python."""

import logging
import os
import signal
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn

from ._commands import pull
from ._errors import error_of
from ._library import FetchFunction, NoteFunction, lib

_log = logging.getLogger("detc")


def _release(free: Callable[[int], None], pointer: int, process: int, _borrowed: object) -> None:
    # In a forked child, the object's threads and its GPU are gone.
    if process == os.getpid():
        free(pointer)


class Handle:
    """A C object, freed when nothing refers to it. So no thread frees what another still uses."""

    def __init__(self, pointer: int | None, free: Callable[[int], None], *borrowed: object) -> None:
        self._as_parameter_ = pointer  # what ctypes passes in its place
        self.pointer = pointer or 0  # which is quicker to pass, but keeps nothing alive
        if pointer:
            finalizer = weakref.finalize(self, _release, free, pointer, os.getpid(), borrowed)
            finalizer.atexit = False  # a daemon thread may be in a call

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a model or a GPU's memory cannot be pickled or copied; open one in each process"
        )


class Context(Handle):
    """A dc_ctx. One thread uses it at a time."""

    def __init__(self) -> None:
        self._notes: list[bytes] = []
        # What callbacks have raised. An exception cannot pass through C, so it waits for `check`.
        raised: list[BaseException] = []
        self.raised = raised

        def fetch(_context: int, name: bytes) -> int:
            try:
                pull(name.decode())
            except BaseException as error:
                raised.append(error)
                return 2  # DC_ERR_IO
            return 0

        # The handler is list.insert, at the end. It runs no Python, in which Ctrl-C could be lost.
        on_note, fetcher = NoteFunction(self._notes.insert), FetchFunction(fetch)
        super().__init__(lib.dc_ctx_new(), lib.dc_ctx_free, on_note, fetcher)
        lib.dc_ctx_on_note(self, on_note, sys.maxsize)
        lib.dc_ctx_set_fetcher(self, fetcher)

    def log_notes(self) -> None:
        while self._notes:
            _log.warning("%s", self._notes.pop(0).decode(errors="replace"))

    def check_after(self, status: int) -> None:
        """As `check`, but quicker, given the status that the last call returned."""
        if status or self._notes or self.raised:
            self.check()

    def check(self) -> None:
        """Raises what went wrong since the last check, and leaves the context fit for use."""
        self.log_notes()
        if status := lib.dc_ctx_status(self):
            error = error_of(status, lib.dc_error(self).decode(errors="replace"))
            lib.dc_clear_error(self)
            if not self.raised:
                raise error
            _log.error("%s", error)
        if self.raised:
            del self.raised[1:]
            raise self.raised.pop()

    def own(self, pointer: int | None, free: Callable[[int], None], *borrowed: object) -> Handle:
        """Takes what a call with this context made, or raises its error."""
        handle = Handle(pointer, free, self, *borrowed)
        self.check()
        return handle

    @contextmanager
    def keeping_signals(self) -> Iterator[None]:
        """Puts what signal handlers raise, such as KeyboardInterrupt, into `raised`.

        A handler runs as Python next does, which is at a callback's start, before its `try`.
        """
        handlers = {int(n): h for n in signal.valid_signals() if callable(h := signal.getsignal(n))}
        if threading.current_thread() is not threading.main_thread():
            handlers = {}

        def handle(number: int, frame: FrameType | None) -> None:
            try:
                handlers[number](number, frame)
            except BaseException as error:
                self.raised.append(error)

        try:
            for number in handlers:
                signal.signal(number, handle)
            yield
        finally:
            for number, handler in handlers.items():
                if signal.getsignal(number) is handle:
                    signal.signal(number, handler)
