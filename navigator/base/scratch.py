"""Working arrays as long as a trace, kept out of private memory as the index is."""

from __future__ import annotations

import contextlib
import mmap
import os
import tempfile

import numpy as np
from numpy.typing import DTypeLike

from decoders.base.arrays import Array

_LEAST_FILE_BYTES = 2 << 20


def scratch_array(count: int, dtype: DTypeLike) -> Array:
    """Like `np.empty`. A large one maps a temporary file with no name, which goes with its last view."""
    size = count * np.dtype(dtype).itemsize
    if size >= _LEAST_FILE_BYTES:
        # With no room for the file, memory will do.
        with contextlib.suppress(OSError), tempfile.TemporaryFile() as file:
            # The room is claimed now, since a write to a map that finds the disk full kills the process.
            if allocate := getattr(os, "posix_fallocate", None):
                allocate(file.fileno(), 0, size)
            else:
                file.writelines(bytes(_LEAST_FILE_BYTES) for _ in range(0, size, _LEAST_FILE_BYTES))
                file.flush()
            return np.frombuffer(mmap.mmap(file.fileno(), size), dtype)
    return np.empty(count, dtype)
