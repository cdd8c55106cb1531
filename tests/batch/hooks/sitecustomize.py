"""Runs first in every process that the tests of batches start.

It refuses connections off this machine. In a worker, it also stops at the file that TRAP_FILE names and asks
the test what to do, so that a kill or an interrupt lands in the middle of a trace.
"""

import os
import socket
import sys


def hook(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple) and arguments[1][0] != "127.0.0.1":
        raise OSError(f"the tests allow no connection to {arguments[1]}")
    is_trap = event == "open" and str(arguments[0]).endswith(os.environ.get("TRAP_FILE", "\0"))
    if is_trap and "navigator.batch.worker import main" in " ".join(sys.orig_argv):
        with socket.create_connection(("127.0.0.1", int(os.environ["TRAP_PORT"]))) as test:
            test.sendall(os.environ.get("DASK_WORKER_NUMBER", "-").encode())
            order = test.recv(1)
        if order == b"d":
            os._exit(9)
        if order == b"m":
            raise MemoryError


sys.addaudithook(hook)
