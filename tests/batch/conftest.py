import os
import socket
import threading
from pathlib import Path

import pytest

from navigator.batch import job
from navigator.batch.pool import Memory
from navigator.batch.worker import answer

HOOKS = Path(__file__).with_name("hooks")
WAIT_SECONDS = 120


class Trap:
    """Where workers stop when they open a file called trap.etl."""

    def __init__(self):
        self._server = socket.create_server(("127.0.0.1", 0))
        self._server.settimeout(WAIT_SECONDS)
        self.variables = {
            "PYTHONPATH": os.pathsep.join([str(HOOKS), str(HOOKS.parents[2])]),
            "TRAP_FILE": "trap.etl",
            "TRAP_PORT": str(self._server.getsockname()[1]),
        }

    def catch(self):
        """A stopped worker's connection, and the number of its Dask worker."""
        connection, _ = self._server.accept()
        connection.settimeout(WAIT_SECONDS)
        return connection, connection.recv(1).decode()

    def serve(self, decide):
        """`decide` gets the same two, each time. The worker goes on when the connection closes."""

        def loop():
            while True:
                try:
                    connection, number = self.catch()
                except OSError:
                    return
                with connection:
                    decide(connection, number)

        threading.Thread(target=loop, daemon=True).start()

    @staticmethod
    def is_gone(connection):
        """Waits for the stopped worker to end."""
        try:
            return connection.recv(1) == b""
        except ConnectionResetError:
            return True

    def close(self):
        self._server.close()


@pytest.fixture
def trap(monkeypatch):
    made = Trap()
    for name, value in made.variables.items():
        monkeypatch.setenv(name, value)
    yield made
    made.close()


@pytest.fixture
def in_process(monkeypatch):
    """Spares the start of workers, in tests of what they answer and how it is written."""

    class OwnPool:
        memory = Memory(1)

        def __init__(self, setup, *_):
            self._setup = setup

        def slots(self):
            return [self]

        def ask(self, task):
            parts = []
            outcome = answer(self._setup, task, parts.append)
            return iter([*parts, outcome])

        def close(self):
            pass

    monkeypatch.setattr(job, "LocalPool", OwnPool)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
