"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Inputs = Annotated[
    list[str],
    typer.Argument(metavar="INPUT...", help="Radar or gauge files, folders or globs."),
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", help="A TOML file of domains and source sections.")
]
DomainOption = Annotated[
    str | None,
    typer.Option("--domain", help="A domain of --config, or a preset. Default: fit the input."),
]
SourceOption = Annotated[
    str | None,
    typer.Option("--source", help="The section of --config that describes the files."),
]
ResolutionOption = Annotated[
    str | None, typer.Option("--resolution", help="The cell size, such as 0.05deg or 2km.")
]
StepOption = Annotated[
    int | None, typer.Option("--step", metavar="MIN", help="Minutes per frame; divides an hour.")
]
TimesOption = Annotated[
    Path | None, typer.Option(help="A text file with one ISO 8601 issue time on each line.")
]
ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        help="One of `rainfront models`, or a model folder. Default: the domain's, or auto.",
    ),
]
