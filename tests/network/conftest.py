import pytest

from navigator.demo import DEMO_REQUESTS, simulate
from tests.support.sockets import Stack


@pytest.fixture
def stack(tmp_path):
    return Stack(tmp_path)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("web") / "lab.etl", events=30_000, requests=DEMO_REQUESTS)
