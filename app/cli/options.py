"""What the commands share: options, finding their input, and talking to the user on stderr."""

import glob
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from rainfront.errors import InputError

Item = TypeVar("Item")

Inputs = Annotated[
    list[str],
    typer.Argument(metavar="INPUT...", help="Radar or gauge files, folders or globs."),
]
ConfigOption = Annotated[Path | None, typer.Option("--config", help="A TOML file of domains.")]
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

_QUIET_S = 1
_LOG_EVERY_S = 5


def expand_inputs(inputs: Iterable[str]) -> list[Path]:
    """The files in the order given, and by name within a folder or glob, less hidden ones."""
    files: dict[Path, Path] = {}
    for text in inputs:
        try:
            found = [file for match in _matches(text) for file in _files_in(match)]
        except OSError as error:
            raise InputError(f"{text}: {error.strerror}") from None
        if not found:
            raise InputError(f"{text}: the folder holds no files")
        for file in found:
            files.pop(file.resolve(), None)  # the last mention decides which file corrects which
            files[file.resolve()] = file
    return list(files.values())


def check_output(out: Path, suffixes: Iterable[str], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that cannot be written, before any long work."""
    if out.suffix.lower() not in suffixes:
        raise InputError(f"--out {out}: the name must end in {' or '.join(suffixes)}")
    try:
        if not out.parent.is_dir():
            raise InputError(f"--out {out}: there is no folder {out.parent}")
        if out.exists() and not out.is_file():
            raise InputError(f"--out {out}: is not a regular file")
        if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
            raise InputError(f"--out {out}: is also an input; write somewhere else")
    except OSError as error:
        raise InputError(f"--out {out}: {error.strerror}") from None


def tell(message: str) -> None:
    print("rainfront:", *message.splitlines(), file=sys.stderr)


@contextmanager
def progress(description: str) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share done. A terminal gets a bar, and a log some lines."""
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True, soft_wrap=True), transient=True)
    task = bar.add_task(description, total=1)
    due = time.monotonic() + _QUIET_S

    def show(share: float) -> None:
        nonlocal due
        bar.update(task, completed=share)
        if time.monotonic() >= due:
            due = time.monotonic() + _LOG_EVERY_S
            if bar.console.is_interactive:
                bar.start()
            else:
                tell(f"{description}: {share:.0%}")

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()


def tracked(items: Sequence[Item], show: Callable[[float], None]) -> Iterator[Item]:
    for done, item in enumerate(items):
        show(done / len(items))
        yield item


def _matches(text: str) -> list[Path]:
    if text and Path(text).exists():  # a real name may hold brackets
        return [Path(text)]
    matches = sorted(glob.glob(text, recursive=True))  # noqa: PTH207 (Path.glob is relative only)
    if not matches:
        raise InputError(f"{text}: no such file or folder")
    return [Path(match) for match in matches]


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.is_file() and not any(part[0] == "." for part in file.relative_to(path).parts)
    )
