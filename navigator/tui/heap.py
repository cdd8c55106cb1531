"""Keeps the C heap of a long-running navigator small."""

from __future__ import annotations

import ctypes
import os
import sys

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """glibc gives each thread a heap, whose free end `release_memory` cannot give back.

    With a thread for every job those add up to over 100 MB. Call this before any thread starts.
    """
    if sys.platform != "linux" or "MALLOC_ARENA_MAX" in os.environ:
        return
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_ARENA_MAX, 1)
