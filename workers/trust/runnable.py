"""Where a model's files are on this machine, which no reply may show."""

import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection

from models.card import CARD_FILE, ONNX_FILE
from rainfront.publishing import published
from rainfront.storage import candidates
from rainfront.storage.domains import StoredDomain
from rainfront.storage.nowcasts import Order, Provenance
from workers.trust.lineup import meant_by

# The name of a model folder that was added: its own, and the start of its files' digest.
_STORED_NAME = re.compile(r"[\w.-]+-[0-9a-f]{8}", re.ASCII)


@dataclass(frozen=True)
class Runnable:
    """A model's name in the service, and what the catalog calls it on this machine."""

    name: str
    location: str

    def located(self, order: Order) -> Order:
        return replace(order, requested_model=self.location)

    def named(self, ran: Provenance) -> Provenance:
        reason = ran.fallback_reason and self.without_location(ran.fallback_reason)
        return replace(ran, model=self.without_location(ran.model), fallback_reason=reason)

    def without_location(self, text: str) -> str:
        return text.replace(self.location, self.name)


def runnable_for(connection: Connection, stored: StoredDomain, order: Order) -> Runnable:
    name = meant_by(connection, stored, order.requested_model, order.issue_time)
    return runnable(connection, stored, name)


def runnable(connection: Connection, stored: StoredDomain, name: str) -> Runnable:
    """An added folder is written out from the database. One that has been removed fails to run."""
    if name == stored.domain.model or not _STORED_NAME.fullmatch(name):
        return Runnable(name, name)
    folder = Path(_scratch().name) / name
    is_there = all((folder / each).is_file() for each in (ONNX_FILE, CARD_FILE))
    if not is_there and (files := candidates.files_of(connection, stored.id, name)):
        folder.mkdir(parents=True, exist_ok=True)
        for file_name, content in ((ONNX_FILE, files.onnx), (CARD_FILE, files.card)):
            with published(folder / file_name) as draft:
                draft.write_bytes(content)
    return Runnable(name, str(folder))


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="rainfront-models-", ignore_cleanup_errors=True)
