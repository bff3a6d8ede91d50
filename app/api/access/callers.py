"""Who is asking. The guard finds out, and leaves the answer in the request for the routes."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from workers.backend import Backend


@dataclass(frozen=True, slots=True)
class Caller:
    key_name: str | None  # None for all but the keys of `rainfront keys`
    scopes: frozenset[str]
    backend: Backend  # holds only the domains that this caller may know of
    all_domains: bool = True


async def _caller(request: Request) -> Caller:
    return request.scope["caller"]


TheCaller = Annotated[Caller, Depends(_caller)]
