"""A file appears whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rainfront.errors import RainfrontError


@contextmanager
def published(path: Path) -> Iterator[Path]:
    """Give a place to write to, and rename what is there to `path` unless the block fails."""
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".rainfront-") as folder:
            draft = Path(folder) / path.name
            yield draft
            draft.replace(path)
    except OSError as error:
        raise RainfrontError(f"cannot write {path}: {error.strerror}") from None
