"""`rainfront inspect`: what a file holds, or what reading it needs."""

import json
from pathlib import Path
from typing import Annotated

import typer

from app.cli.inputs import Setup
from app.cli.options import ConfigOption, DomainOption, SourceOption
from rainfront.errors import InputError


def inspect(
    file: Annotated[Path, typer.Argument(help="A radar or gauge file.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    config: ConfigOption = None,
    domain: DomainOption = None,
    source: SourceOption = None,
) -> None:
    """Say what a file holds, as read before any cap or cleaning, or what reading it needs."""
    from rainfront.readers.inspection import facts_of
    from rainfront.readers.opening import open_source

    settings = Setup(config, domain, source).read_settings(file)
    try:
        with open_source(file, settings, file_name=file.name) as opened:
            facts = facts_of(opened)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if as_json:
        print(json.dumps(facts, indent=2, allow_nan=False))
        return
    width = max(map(len, facts)) + 2
    for name, value in facts.items():
        if value not in (None, []):
            print(name.ljust(width) + _shown(value).replace("\n", "\n" + " " * width))


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_shown(each)}" for name, each in value.items())
    if isinstance(value, list):
        numbers = all(isinstance(each, int | float) for each in value)
        return (", " if numbers else "\n").join(map(_shown, value))
    text = str(value)  # a file's own text must not steer the terminal
    return text if text.isprintable() else repr(text)
