"""The limit on how often one caller may ask."""

import time

DEFAULT_PER_S = 200
BURST_S = 10

_FORGET_EVERY_S = 10


class RateLimit:
    """A token bucket for each caller, kept as one number: the time at which it is full again."""

    def __init__(self, per_s: float) -> None:
        self.per_s = per_s
        self._full_at: dict[str, float] = {}
        self._forget_at = 0.0

    def take(self, caller: str) -> float:
        """0 if the request may go ahead, or else the seconds until one may."""
        now = time.monotonic()
        if now > self._forget_at:
            self._full_at = {name: at for name, at in self._full_at.items() if at > now}
            self._forget_at = now + _FORGET_EVERY_S
        owed_s = max(self._full_at.get(caller, now) - now, 0) + 1 / self.per_s
        if owed_s > BURST_S:
            return owed_s - BURST_S
        self._full_at[caller] = now + owed_s
        return 0
