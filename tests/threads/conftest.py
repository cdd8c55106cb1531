from tests.kernel.conftest import win7

__all__ = ["win7"]
