"""Where a model's files are on this machine, which no reply may show."""

import logging
import re
import shutil
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection

from models.card import CARD_FILE, ONNX_FILE
from rainfront.errors import RainfrontError
from rainfront.publishing import published
from rainfront.storage import candidates
from rainfront.storage.candidates import ModelFiles
from rainfront.storage.domains import StoredDomain
from rainfront.storage.nowcasts import Provenance
from workers.child import MachineError

logger = logging.getLogger(__name__)

# The name of a model folder that was added: its own, and the start of its files' digest.
_STORED_NAME = re.compile(r"[\w.-]+-[0-9a-f]{8}", re.ASCII)


@dataclass(frozen=True)
class Runnable:
    """A model's name in the service, and what the catalog calls it on this machine."""

    name: str
    location: str

    def named(self, ran: Provenance) -> Provenance:
        reason = ran.fallback_reason and self.without_location(ran.fallback_reason)
        return replace(ran, model=self.without_location(ran.model), fallback_reason=reason)

    def without_location(self, text: str) -> str:
        return text.replace(self.location, self.name)


def runnable(connection: Connection, stored: StoredDomain, name: str) -> Runnable:
    """An added folder is written out from the database when it is first needed."""
    if name == stored.domain.model or not _STORED_NAME.fullmatch(name):
        return Runnable(name, name)
    try:
        folder = Path(_scratch().name) / name
        is_there = all((folder / each).is_file() for each in (ONNX_FILE, CARD_FILE))
        if not is_there and (files := candidates.files_of(connection, stored.id, name)):
            _write_out(files, folder, keep=candidates.names_in_any_domain(connection))
    except (OSError, RainfrontError) as error:
        logger.error("cannot write out %s: %s", name, error)
        raise MachineError("the worker cannot write to its temporary folder") from None
    return Runnable(name, str(folder))


def _write_out(files: ModelFiles, folder: Path, keep: set[str]) -> None:
    """Models that have been removed make room, or daily fine-tuning would fill the disk."""
    folder.mkdir(parents=True, exist_ok=True)
    for other in folder.parent.iterdir():
        if other.name not in keep:
            shutil.rmtree(other, ignore_errors=True)
    for file_name, content in ((ONNX_FILE, files.onnx), (CARD_FILE, files.card)):
        with published(folder / file_name) as draft:
            draft.write_bytes(content)


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="rainfront-models-", ignore_cleanup_errors=True)
