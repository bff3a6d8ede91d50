"""What an operator does to a domain's models: add, remove, pin and unpin."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple, get_args

from sqlalchemy import Connection

from models.card import CARD_FILE, ONNX_FILE, Card, read_card, read_onnx
from models.catalog import AUTO, BASELINES, shipped
from rainfront.domain import Domain
from rainfront.errors import InputError, NotFoundError, TooLargeError
from rainfront.frames import ObservedBy
from rainfront.storage import candidates, domains, frames
from rainfront.storage.candidates import Action, Candidate, Choice, ModelFiles
from rainfront.storage.domains import StoredDomain
from rainfront.times import MINUTE_S, Time, parse_time
from workers.trust.lineup import blank_frames, built_in_names

MAX_CANDIDATES = 8
MAX_MODEL_BYTES = 200_000_000
MAX_NOTE_CHARACTERS = 200

_FOLDER_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)
_STAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")


class Entry(NamedTuple):
    """A model that is about to be added."""

    name: str
    card: Card | None = None
    files: ModelFiles | None = None


def entry_named(domain: Domain, name: str) -> Entry:
    """For a name from outside: a built-in model, or a folder right inside `trust.folder`."""
    if name in built_in_names():
        _check_fit(domain, name, [each.card for each in shipped() if each.name == name])
        return Entry(name)
    shelf = domain.trust.folder
    if shelf and _FOLDER_NAME.fullmatch(name) and (shelf / name).is_dir():
        try:
            return entry_of_folder(domain, shelf / name)
        except InputError as error:
            raise type(error)(str(error).replace(str(shelf / name), name)) from None
    folders = "name a model folder in" if shelf else "for a model folder, set"
    raise InputError(
        f"no model {name[:64]!r}; choose from {', '.join(built_in_names())}, or {folders} the "
        "domain's trust.folder"
    )


def entry_of_folder(domain: Domain, folder: Path) -> Entry:
    """A copy of the folder as it is now, named for its contents."""
    card, files = _read(folder)
    _check_fit(domain, str(folder), [card])
    stem = "-".join(re.findall(r"\w+", folder.absolute().name, re.ASCII))[:55] or "model"
    digest = hashlib.sha256(files.card).hexdigest()  # the card holds the weights' own
    return Entry(f"{stem}-{digest[:8]}", card, files)


def add(connection: Connection, stored: StoredDomain, entry: Entry) -> bool:
    """False if it is a candidate already."""
    known = _locked_candidates(connection, stored)
    if entry.name in (*known, *BASELINES):
        return False
    if len(known) >= MAX_CANDIDATES:
        raise InputError(f"a domain has at most {MAX_CANDIDATES} added models; remove one first")
    candidate = Candidate(entry.name, None, frames.newest_time(connection, stored.id))
    if (card := entry.card) and card.graph:
        seen = _seen_in_training(stored.domain, card)
        candidate = Candidate(entry.name, card.graph.sha256[:12], candidate.added_time, *seen)
    candidates.add(connection, stored.id, candidate, entry.files)
    _log(connection, stored, "added", entry.name)
    return True


def remove(connection: Connection, stored: StoredDomain, name: str) -> None:
    known = _locked_candidates(connection, stored)
    if name not in known:
        others = f"there is {', '.join(known)}" if known else "none has been"
        raise NotFoundError(f"no model {name[:64]!r} has been added; {others}")
    if candidates.pinned(connection, stored.id) == name:
        raise InputError(f"{name} is pinned; unpin it first")
    candidates.remove(connection, stored.id, name)
    _log(connection, stored, "removed", name)
    if any(each.model == name for each in candidates.switches(connection, stored.id)[:1]):
        reason = f"{name} was removed, so the default is served again"
        back = Choice("switched", AUTO, reason, _next_issue_time(connection, stored))
        candidates.log(connection, stored.id, back)


def pin(connection: Connection, stored: StoredDomain, name: str, note: str = "") -> None:
    """A built-in model is added first, if need be."""
    if len(note) > MAX_NOTE_CHARACTERS or not note.isprintable():
        raise InputError(f"a note is one line of at most {MAX_NOTE_CHARACTERS} characters")
    known = _locked_candidates(connection, stored)
    if name not in (choices := dict.fromkeys([*built_in_names(), *known])):
        raise InputError(f"cannot pin {name[:64]!r}; choose from {', '.join(choices)}")
    if name not in known:
        add(connection, stored, entry_named(stored.domain, name))
    if note or candidates.pinned(connection, stored.id) != name:
        _log(connection, stored, "pinned", name, note)


def unpin(connection: Connection, stored: StoredDomain) -> None:
    _locked_candidates(connection, stored)
    if name := candidates.pinned(connection, stored.id):
        _log(connection, stored, "unpinned", name)


def _locked_candidates(connection: Connection, stored: StoredDomain) -> dict[str, Candidate]:
    domains.lock(connection, stored)
    return candidates.by_name(connection, stored.id)


def _next_issue_time(connection: Connection, stored: StoredDomain) -> Time:
    newest = frames.newest_time(connection, stored.id)
    return newest and newest + stored.domain.cadence_s


def _log(
    connection: Connection, stored: StoredDomain, action: Action, name: str, note: str = ""
) -> None:
    reason = f"An operator {action} {name}" + (f": {note}" if note else "")
    choice = Choice(action, name, reason, _next_issue_time(connection, stored))
    candidates.log(connection, stored.id, choice)


def _read(folder: Path) -> tuple[Card, ModelFiles]:
    try:
        for path in (folder / CARD_FILE, folder / ONNX_FILE):
            if path.stat().st_size > MAX_MODEL_BYTES:
                raise TooLargeError(f"{path}: is over the limit of {MAX_MODEL_BYTES / 1e6:g} MB")
        card = read_card(folder)
        card_json = card.model_dump_json(exclude_unset=True).encode()
        return card, ModelFiles(card_json, read_onnx(folder, card))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{folder}: {error}") from None


def _check_fit(domain: Domain, name: str, cards: list[Card]) -> None:
    """Against the grid, step and horizon. The kind of input can change from hour to hour."""
    objections = [
        card.fit.objection(blank_frames(domain, kind), domain.lead_steps)
        for card in cards
        for kind in get_args(ObservedBy)
        if kind in card.fit.observed_by
    ]
    if objections and all(objections):
        raise InputError(f"{name} does not fit {domain.name}: {objections[0]}")


def _seen_in_training(domain: Domain, card: Card) -> tuple[Time, ...]:
    """The first and the last issue time whose case may share rain with the card's data."""
    data = [card.training.get(part) for part in ("data", "validation_data")]
    issue_times = [parse_time(stamp) for stamp in _STAMP.findall(str(data))]
    if not issue_times:
        return ()
    before_s = domain.history_steps * domain.step_s + domain.horizon_min * MINUTE_S
    return min(issue_times) - before_s, max(issue_times) + card.fit.horizon_min * MINUTE_S
