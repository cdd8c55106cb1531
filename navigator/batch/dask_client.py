"""A connection to one Dask scheduler, which takes nothing from Dask's config files or environment."""

from __future__ import annotations

import logging
import pickle
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from decoders.base.errors import FileError, UsageError

CONNECT_SECONDS = 10
_ADDRESS = re.compile(r"(?:tcp://)?((?:[\w.-]+|\[[0-9a-f:.]+\]):([0-9]{1,5}))/?", re.IGNORECASE)
_DASHBOARD_PORT = 8787


def checked_address(text: str) -> str:
    """Dask would fill in whatever is missing, and start a cluster of its own for no address at all."""
    match = _ADDRESS.fullmatch(text.strip())
    if not match or not 0 < int(match[2]) < 1 << 16:
        raise UsageError(f"--scheduler takes HOST:PORT or tcp://HOST:PORT, such as lab:8786, not {text!r}")
    return f"tcp://{match[1]}"


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A `distributed.Client`, through which all results come by way of the scheduler."""
    with ExitStack() as stack:
        try:
            stack.enter_context(_default_config())
            from distributed import Client
        except ImportError as error:
            raise UsageError(
                '--scheduler needs Dask: run pip install ".[cluster]" in the folder of etwnav\'s source'
            ) from error
        # Dask logs tracebacks for all that this package reports in a line.
        for logger in map(logging.getLogger, ("distributed", "tornado")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        try:
            # Dask warns of any difference in numpy or Python. Only bytes pass between the machines.
            with warnings.catch_warnings(action="ignore"):
                client = Client(
                    address, timeout=CONNECT_SECONDS, set_as_default=False, direct_to_workers=False
                )
        except Exception as error:
            hint = "; that port is usually its dashboard's" if address.endswith(f":{_DASHBOARD_PORT}") else ""
            cause = str(error.__cause__ or error).rpartition(": ")[2] or "it does not answer"
            raise FileError(f"cannot reach a Dask scheduler at {address}: {cause}{hint}") from error
        stack.callback(client.close)
        yield client


@contextmanager
def _default_config() -> Iterator[None]:
    """Dask's config can name other addresses, and scripts to run. The caller gets it back afterwards."""
    import dask.config

    own = dict(dask.config.config)
    dask.config.refresh(paths=[], env={})
    try:
        yield
    finally:
        dask.config.config.clear()
        dask.config.update(dask.config.config, dask.config.merge(*dask.config.defaults, own))


@dataclass(frozen=True)
class _Call:
    """Unpickles as the result of the call."""

    function: Callable[..., object]
    arguments: tuple[object, ...]

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return self.function, self.arguments


def remote_call(function: Callable[..., object], *arguments: object) -> tuple[Callable[..., object], bytes]:
    """A function and its one argument for Dask to run, which give the pickled result of this call.

    The scheduler unpickles what it is given. This way it sees only bytes, and so needs no etwnav.
    """
    return pickle.loads, pickle.dumps(_Call(pickle.dumps, (_Call(function, arguments),)))
