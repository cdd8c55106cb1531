"""Keeps glibc from holding on to hundreds of megabytes that threads have freed."""

from __future__ import annotations

import ctypes
import os
import sys

_M_ARENA_MAX = -8


def release_memory() -> None:
    _call_glibc("malloc_trim", 0)


def share_one_heap() -> None:
    """Else each thread has a heap, whose free end `release_memory` cannot give back.

    It sets this for the whole process, so only the command calls it, before any thread starts.
    """
    if "MALLOC_ARENA_MAX" not in os.environ:
        _call_glibc("mallopt", _M_ARENA_MAX, 1)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
