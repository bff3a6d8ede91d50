"""Limits on the slow requests that run at once. The rest wait their turn without a thread.

All routes share 40 threads. The lanes add up to fewer, so that a crowd that wants maps cannot hold
up uploads, alerts or `latest`.
"""

from collections.abc import AsyncIterator

from fastapi import Depends, params


def _lane(width: int) -> params.Depends:
    async def take_turn() -> AsyncIterator[None]:
        yield

    # The turn ends before the reply is sent, so a slow reader holds none.
    return Depends(take_turn, scope="function", max_concurrency=width)


BIG_GRIDS = _lane(2)  # a composite's nowcast is hundreds of MB when unpacked
MAPS = _lane(12)
SERIES = _lane(12)
REPORTS = _lane(4)
