"""How a command is declared: beside its code stand its help and its examples, which tests and docs reuse."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

import typer

from navigator.base.version import VERSION
from navigator.cli.call import Call
from navigator.cli.pipes import until_the_reader_leaves

F = TypeVar("F", bound=Callable[..., None])


@dataclass(frozen=True)
class Command:
    name: str
    run: Callable[..., None]
    help: str
    examples: Sequence[str]
    hidden: bool
    module: str
    subcommands: list["Command"] = field(default_factory=list)


DECLARED: dict[str, Command] = {}


def app_of(commands: Iterable[Command]) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback(epilog=_epilog(["etwnav demo", "etwnav lab.etl", "etwnav spans lab.etl --slowest 10"]))(_top)
    for each in commands:
        _add(app, each)
    return app


def _add(app: typer.Typer, declared: Command) -> None:
    texts: dict[str, Any] = {
        "name": declared.name.rpartition(" ")[2],
        "help": declared.help,
        "short_help": declared.help.partition("\n")[0],
        "epilog": _epilog(declared.examples),
        "hidden": declared.hidden,
    }
    if not declared.subcommands:
        app.command(**texts)(declared.run)
        return
    group = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
    for each in declared.subcommands:
        _add(group, each)
    app.add_typer(group, **texts)


def _epilog(examples: Sequence[str]) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  {example}" for example in examples)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"etwnav {VERSION}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Follow the activities in Windows ETW traces. `etwnav TRACE...` opens the navigator."""


def _is_argument(parameter: inspect.Parameter) -> bool:
    return isinstance(parameter.annotation.__metadata__[0], typer.models.ArgumentInfo)


def command(name: str, *examples: str, hidden: bool = False, traces: Any = None) -> Callable[[F], F]:
    """Registers a command. If its first parameter is a `Call`, it takes traces and that class's options.

    A name of two words makes a subcommand of the first, whose own function then gives only its help.
    `traces` replaces the annotation of the traces, for a command that does not open them as one.
    """

    def register(function: F) -> F:
        own = list(inspect.signature(function).parameters.values())
        takes_call = bool(own) and own[0].annotation is Call
        shared = list(inspect.signature(Call).parameters.values()) if takes_call else []
        if traces:
            shared[0] = shared[0].replace(annotation=traces)

        def run(**arguments: Any) -> None:
            calls = [Call(**{item.name: arguments.pop(item.name) for item in shared})] if takes_call else []
            with until_the_reader_leaves():
                function(*calls, **arguments)

        # The traces come last among the arguments, since they take all that is left.
        arguments = [item for item in own[takes_call:] if _is_argument(item)]
        options = [item for item in own[takes_call:] if not _is_argument(item)]
        parameters = [
            item.replace(kind=item.KEYWORD_ONLY) for item in (*arguments, *shared[:1], *options, *shared[1:])
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {item.name: item.annotation for item in parameters}
        declared = Command(name, run, inspect.getdoc(function) or "", examples, hidden, function.__module__)
        if " " in name:
            DECLARED[name.partition(" ")[0]].subcommands.append(declared)
        else:
            DECLARED[name] = declared
        return function

    return register
