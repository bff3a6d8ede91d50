"""The entry point: gathers the commands and turns bad input into one line and exit status 2."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from app.cli import backup, candidates, evaluate, keys, offline, service, train
from app.cli.console import tell
from app.cli.doctor import doctor
from app.cli.inspect import inspect
from app.cli.replay import replay
from rainfront.errors import RainfrontError

# New objects between two searches for cyclic garbage. At Python's 700, searching takes most of the
# time of a large GeoJSON reply.
_OBJECTS_PER_COLLECTION = 10_000

cli = typer.Typer(
    help="Rain nowcasts for the next two hours, from gauges and radar.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"rainfront {version('rainfront')}")
        raise typer.Exit


@cli.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the release.")
    ] = False,
) -> None:
    pass


cli.command()(service.demo)
cli.command()(offline.init)
cli.command()(inspect)
cli.command()(service.serve)
cli.command()(service.worker)
cli.command()(service.migrate)
cli.command()(backup.backup)
cli.command()(backup.restore)
cli.command()(doctor)
cli.command()(replay)
cli.command()(offline.grid)
cli.command()(offline.forecast)
cli.command()(offline.hindcast)
cli.command()(evaluate.evaluate)
cli.command()(train.train)
cli.command()(offline.models)
cli.add_typer(candidates.cli, name="candidates")
cli.add_typer(keys.cli, name="keys")


def main() -> None:
    # Our matrices are small, and OpenBLAS's idle threads spin on every core of every process.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # spares the searches of a process that is ending
    try:
        sys.exit(cli(standalone_mode=False) or 0)
    except RainfrontError as error:
        tell(str(error))
    except typer.TyperException as error:
        # With no arguments the help has been printed, and there is no message.
        if message := error.format_message():
            tell(f"{message.rstrip('.')}; see --help")
    sys.exit(2)
