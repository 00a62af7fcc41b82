"""The `metal` program. The service loads what a command needs when it runs, so that help is instant."""

import atexit
import gc
import os
import sys
import warnings
from pathlib import Path
from typing import Any

import click

from metal_tui.cli import (
    advising,
    delivering,
    downloading,
    exchange,
    forecasting,
    housekeeping,
    looking,
    measuring,
    predicting,
    profiles,
    ranking,
    refreshing,
    validating,
)
from metal_tui.cli.options import DATA, OWN_PROCESS, data_options
from metal_tui.cli.printing import as_flag
from metal_tui.output.text import visible_lines
from solver.errors import MetalError, worded


def _refusing_plainly(command: click.Command) -> None:
    """Word a refusal while its command is at hand, since a remedy names that command's flags."""
    for inner in getattr(command, "commands", {}).values():
        _refusing_plainly(inner)
    run = command.callback
    assert run is not None

    def guarded(**values: Any) -> None:
        try:
            run(**values)
        except MetalError as error:
            raise click.ClickException(visible_lines(worded(error, as_flag))) from error
        except MemoryError as error:
            raise click.ClickException("This machine ran out of memory. Try a sample of the rows.") from error
        except KeyboardInterrupt as error:
            raise click.ClickException("Interrupted. What had finished is kept.") from error

    command.callback = guarded


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--kb", type=click.Path(path_type=Path), help="The knowledge base. Default: METAL_KB, else your own.")
@click.version_option(package_name="metal-advisor", prog_name="metal")
@click.pass_context
def cli(ctx: click.Context, kb: Path | None) -> None:
    """Which machine-learning algorithm suits your table?

    With no command, this opens the app. For a first look without it: metal advise sample:wine
    """
    if ctx.invoked_subcommand is None:
        _open_app(kb, None)


@cli.command()
@click.argument("data", type=DATA, required=False)
@data_options
@click.pass_context
def tui(ctx: click.Context, data: str | None, request_for: Any) -> None:
    """Open the app, on DATA if it is given."""
    _open_app(ctx.find_root().params["kb"], request_for(data) if data else None)


@cli.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands and names in a shell.

    For bash, add this to ~/.bashrc: eval "$(metal completion bash)"
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(cli, {}, "metal", "_METAL_COMPLETE").source())


_MODULES = (
    advising,
    looking,
    housekeeping,
    measuring,
    delivering,
    forecasting,
    predicting,
    refreshing,
    ranking,
    validating,
    exchange,
    profiles,
    downloading,
)
for module in _MODULES:
    for command in module.COMMANDS:
        cli.add_command(command)
_refusing_plainly(cli)


def _open_app(kb: Path | None, request: Any) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise MetalError("The app needs a terminal.", "In a script or a pipe, use metal advise")
    from metal_tui.app import run_app

    run_app(kb, request)


def main() -> None:
    # The matrices are small, so more threads only contend, and badly so on a busy machine.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing the numerical libraries makes a million objects and no garbage; scanning them costs a fifth of a run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # the libraries' are for programmers; ours reach the user as notes
    try:
        cli(prog_name="metal", obj=OWN_PROCESS)
    except OSError as error:  # such as a full disk under the help text, or a current folder that is gone
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python complains again on exit
        sys.exit(visible_lines(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}."))
