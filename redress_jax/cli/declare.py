"""Turning a function of keywords into a command, with a flag for each."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

import typer

from redress_jax.cli.flags import Flag, Panel, benchmark, files, fitting, people
from redress_jax.common.keywords import flag_of

PANELS: list[Panel] = [
    benchmark.BENCHMARK,
    files.FILES,
    people.COLUMNS,
    people.SIMILARITY,
    people.MEANING,
    fitting.METHOD,
    people.AUDITING,
    fitting.TIME,
    files.READING,
    fitting.HOSTS,
]
FLAGS = {keyword: (title, flag) for title, flags in PANELS for keyword, flag in flags.items()}


def with_flags(
    *taken: str | Panel,
    required: Collection[str] = (),
    without: Collection[str] = (),
    **reworded: str | Flag,
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these keywords and whole panels. `reworded` has its own help for some."""
    wanted = {*required, *reworded}
    for each in taken:
        if isinstance(each, str):
            wanted.add(each)
        else:
            _, of_panel = each
            wanted.update(of_panel)
    wanted -= set(without)

    # The flags keep the order of `FLAGS`, which is that of the help.
    flags = {}
    for name, (_, flag) in FLAGS.items():
        if name in wanted:
            own = reworded.get(name, flag)
            flags[name] = flag._replace(help=own) if isinstance(own, str) else own

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        def command(**values: Any) -> None:
            keywords = {}
            for name, value in values.items():
                if value is not None:  # A flag that was left out leaves the function its default.
                    keywords[name] = _parsed(flags[name], value)
            function(**keywords)

        parameters = [_parameter(name, flag, name in required) for name, flag in flags.items()]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__name__ = function.__name__
        command.__doc__ = function.__doc__
        return command

    return decorate


def _parameter(name: str, flag: Flag, is_required: bool) -> inspect.Parameter:
    panel, _ = FLAGS[name]
    spelling = flag_of(name)
    if flag.has_opposite:
        spelling += "/" + flag_of(f"no_{name}")
    option = typer.Option(
        ... if is_required else None,
        spelling,
        metavar=flag.metavar,
        help=flag.help,
        rich_help_panel=panel,
        show_default=False,
    )
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=option, annotation=flag.kind | None)


def _parsed(flag: Flag, value: Any) -> Any:
    return flag.parse(value) if flag.parse else value
