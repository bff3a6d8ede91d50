"""The files that a command reads and writes."""

import glob
from collections.abc import Iterable
from pathlib import Path

from rainfront.errors import InputError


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
