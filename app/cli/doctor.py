"""The command that checks an installation."""

import typer

from app.cli.options import ConfigOption
from app.cli.service import DataDirOption


def doctor(config: ConfigOption = None, data_dir: DataDirOption = None) -> None:
    """Check configuration, database, Redis, models and GPU. Exits 1 if any fails."""
    from app.doctor.checks import FAIL, examine

    failed = False
    for part, (verdict, text) in examine(config, data_dir):
        print(f"{verdict:<4}  {part:<13}  {' '.join(text.split())}", flush=True)
        failed |= verdict == FAIL
    if failed:
        raise typer.Exit(1)
