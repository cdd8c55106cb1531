"""A module for each family of commands. Importing one declares its commands."""

from importlib import import_module

from navigator.cli.app import DECLARED, Command

_MODULES = [
    f"{__name__}.{name}"
    for name in (
        "navigate",
        "report",
        "info",
        "chain",
        "tables",
        "sql",
        "compare",
        "batch",
        "files",
        "schemas",
    )
]


def all_commands() -> dict[str, Command]:
    """In the order of `--help`."""
    for module in _MODULES:
        import_module(module)
    return dict(sorted(DECLARED.items(), key=lambda item: _MODULES.index(item[1].module)))


def command_named(name: str) -> Command | None:
    """Imports no more than it must, since the navigator's first screen waits for this."""
    for module in _MODULES:
        if name not in DECLARED:
            import_module(module)
    return DECLARED.get(name)
