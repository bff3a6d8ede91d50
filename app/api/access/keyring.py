"""The keys that this process accepts, held in memory so that checking one costs no SQL."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from sqlalchemy.exc import SQLAlchemyError

from app.api.access.callers import Caller
from app.api.access.permissions import FULL_ADMIN, PUBLIC
from app.settings import Settings, is_loopback, reveal
from rainfront.storage import keys
from workers.backend import Backend

REFRESH_S = 1


class Keyring:
    def __init__(self, backend: Backend, settings: Settings) -> None:
        self._backend = backend
        self.operator = Caller(None, frozenset({"admin", FULL_ADMIN}), backend)
        self._stranger = Caller(None, frozenset({PUBLIC} if settings.public_read else ()), backend)
        api_key = reveal(settings.api_key)
        self._from_settings: dict[str, Caller | None] = (
            {keys.digest_of(api_key.encode()): self.operator} if api_key else {}
        )
        self._callers = self._from_settings
        # Public reading implies a proxy, whose requests all come from loopback.
        is_private = is_loopback(settings.host) and not (api_key or settings.public_read)
        self.keyless = self.operator if is_private else self._stranger
        self._reader = ThreadPoolExecutor(1, "keyring")
        self._read_at = -1.0
        self._readable = True
        self._read()

    def find(self, secret: bytes) -> Caller | None:
        return self._callers.get(keys.digest_of(secret))

    def refresh(self) -> None:
        """While the database is down, the keys last read stay in force."""
        self._reader.submit(self._read_unless_read_since, time.monotonic()).result()

    async def refresh_soon(self) -> bool:
        """For a key that may have been made a moment ago. False if the database is down."""
        reading = self._reader.submit(self._read_unless_read_since, time.monotonic())
        await asyncio.wrap_future(reading)
        return self._readable

    def _read_unless_read_since(self, asked_at: float) -> None:
        """So one query serves all who waited for it."""
        if self._read_at < asked_at:
            try:
                self._read()
            except SQLAlchemyError:
                self._read_at, self._readable = time.monotonic(), False

    def _read(self) -> None:
        began_at = time.monotonic()
        with self._backend.database.read() as connection:
            stored = keys.every(connection)
        # A stored key keeps its own rights even as RAINFRONT_API_KEY, which clients read too.
        self._callers = self._from_settings | {key.digest: self._caller(key) for key in stored}
        if stored:  # for good: revoking the last key must not open the service
            self.keyless = self._stranger
        self._read_at, self._readable = began_at, True

    def _caller(self, key: keys.Key) -> Caller | None:
        if key.revoked_at is not None:
            return None
        if not key.domains:
            full = [FULL_ADMIN] if "admin" in key.scopes else []
            return Caller(key.name, frozenset(key.scopes + full), self._backend)
        own = {name: each for name, each in self._backend.domains.items() if name in key.domains}
        narrowed = replace(self._backend, domains=own)
        return Caller(key.name, frozenset(key.scopes), narrowed, all_domains=False)
