"""Long calls into the library."""

import ctypes
import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from ._library import Note, sieve_observer

T = TypeVar("T")

logger = logging.getLogger("spikesieve")


def observed(work: Callable[[sieve_observer], T]) -> T:
    """Does the work on a thread of its own, and stops it if the waiting thread is interrupted.

    Python handles signals only on the main thread and between its own instructions, and ctypes
    would drop a KeyboardInterrupt that was raised in a callback. OpenMP's threads also end with
    the thread that started them, so that the process can safely fork afterwards.
    """
    stop = ctypes.c_int(0)
    note = Note(lambda _, message: logger.warning("%s", os.fsdecode(message)))
    observer = sieve_observer(note=note, stop=ctypes.pointer(stop))
    outcome: Future[T] = Future()

    def finish() -> None:
        try:
            outcome.set_result(work(observer))
        except BaseException as failure:
            outcome.set_exception(failure)

    # An executor would refuse the threads that outlive the main one.
    thread = threading.Thread(target=finish, name="spikesieve")
    try:
        thread.start()
        return outcome.result()
    finally:
        stop.value = 1
        if thread.is_alive():
            thread.join()
