"""Assembles the commands, and turns errors meant for people into one line."""

import pkgutil
from importlib import import_module

import typer

from bucketwire import cli
from bucketwire.cli.terminal import complain
from bucketwire.errors import BucketwireError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _about() -> None:
    """Run, inspect and operate handlers of S3 uploads."""


for _found in pkgutil.iter_modules(cli.__path__):
    if _found.name not in {"main", "__main__"}:
        _module = import_module(f"bucketwire.cli.{_found.name}")
        if hasattr(_module, "commands"):
            app.add_typer(_module.commands)


def main() -> None:
    try:
        app()
    except BucketwireError as error:
        complain(str(error))
        raise SystemExit(1) from None
