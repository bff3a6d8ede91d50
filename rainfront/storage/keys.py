"""API keys. Only their digests are stored."""

import hashlib
import re
import secrets
import time
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from rainfront.errors import InputError, NotFoundError
from rainfront.storage.tables import api_keys

PREFIX = "rf_"

_NAME = re.compile(r"\w[\w.@-]{0,63}")


class Key(NamedTuple):
    name: str
    digest: str
    scopes: list[str]
    domains: list[str]  # empty for all
    created_at: float
    revoked_at: float | None


def digest_of(secret: bytes) -> str:
    """A key is 256 random bits, so it needs neither a salt nor a slow hash."""
    return hashlib.sha256(secret).hexdigest()


def create(
    connection: Connection, name: str, scopes: Collection[str], domains: Collection[str]
) -> str:
    """Gives the secret, which cannot be had again."""
    if not _NAME.fullmatch(name) or name.startswith(PREFIX):
        raise InputError(
            f"a key's name is up to 64 letters, digits and . @ - _, and does not start {PREFIX}"
        )
    secret = PREFIX + secrets.token_hex(32)
    key = Key(name, digest_of(secret.encode()), sorted(scopes), sorted(domains), time.time(), None)
    try:
        connection.execute(insert(api_keys), key._asdict())
    except IntegrityError:
        raise InputError(f"the name {name} is taken; a revoked key keeps its name too") from None
    return secret


def revoke(connection: Connection, name_or_secret: str) -> str:
    """Gives the key's name. Whoever finds a leaked secret need not know whose it is."""
    given = name_or_secret.encode(errors="replace")
    meant = (api_keys.c.name == given.decode()) | (api_keys.c.digest == digest_of(given))
    first_time = func.coalesce(api_keys.c.revoked_at, time.time())
    statement = update(api_keys).where(meant).values(revoked_at=first_time)
    if name := connection.scalar(statement.returning(api_keys.c.name)):
        return name
    raise NotFoundError("there is no such key; `rainfront keys list` has their names")


def every(connection: Connection) -> list[Key]:
    """Oldest first, with the revoked ones."""
    query = select(*(api_keys.c[name] for name in Key._fields))
    return [Key(*row) for row in connection.execute(query.order_by("created_at", "name"))]
