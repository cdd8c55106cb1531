import pytest

from tests.compare.runs import Compared, measured


@pytest.fixture
def compared(tmp_path_factory):
    """Compares the traces of two builders."""

    def compared(*builders):
        folder = tmp_path_factory.mktemp("pair")
        return Compared(*(measured(each.write(folder / f"{at}.etl")) for at, each in enumerate(builders)))

    return compared
