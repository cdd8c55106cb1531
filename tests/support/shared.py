"""Real traces and schemas, which live beside the checkout and are read in place."""

import json
import os
from pathlib import Path

import pytest

# Absolute, because some tests change the working folder, and on Windows the drive with it.
SHARED = Path(os.environ.get("ETWNAV_TEST_DATA", Path(__file__).resolve().parents[3] / "shared")).absolute()


def shared(name):
    """The path of a file such as "traces/winrm.etl". Skips the test where it is absent."""
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"needs {name} from the folder of real traces (set ETWNAV_TEST_DATA)")
    return path


def nic_truth(style="stop"):
    """The trace of the simulated NIC in one of its styles, and its interrupts."""
    truth = json.loads(shared(f"traces/nic-{style}.truth.json").read_text(encoding="utf-8"))
    return shared(f"traces/nic-{style}.etl"), truth["interrupts"]
