"""The `quadface` command. It parses, calls the library and prints; it holds no algorithm."""

import io
import sys
import warnings
from collections.abc import Callable
from typing import Annotated

import typer

from .._version import __version__
from . import (
    comparing,
    evaluating,
    galleries,
    gallery_maintenance,
    loading,
    models,
    photo_commands,
    prediction,
    tracking,
)
from .output import print_to_stderr

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": evaluating.demo,
    "enroll": galleries.enroll,
    "identify": prediction.identify,
    **tracking.COMMANDS,
    **photo_commands.COMMANDS,
    "forget": galleries.forget,
    "calibrate": galleries.calibrate,
    **gallery_maintenance.COMMANDS,
    "train": models.train,
    "predict": prediction.predict,
    "align": loading.align,
    "evaluate": evaluating.evaluate,
    "sweep": evaluating.sweep,
    "compare": comparing.compare,
    "rerun": comparing.rerun,
    "info": models.info,
}
for name, command in _COMMANDS.items():
    app.command(name)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"quadface {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Fast, explainable face analysis on a CPU."""


def main(arguments: list[str] | None = None) -> None:
    """A user's mistake gets one line and a non-zero exit."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name the terminal cannot spell
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print_to_stderr(f"Note: {message}")
            status = app(arguments or ["--help"], prog_name="quadface", standalone_mode=False)
    except (ValueError, OSError, ImportError, MemoryError) as error:
        print_to_stderr(f"Error: {str(error) or type(error).__name__}")
        status = 1
    except typer.Abort:
        status = 130
    except Exception as error:
        # Typer does not export the class of its usage errors.
        if not hasattr(error, "format_message"):
            raise
        print_to_stderr(f"Error: {' '.join(error.format_message().split())}")
        status = 2
    sys.exit(status or 0)
