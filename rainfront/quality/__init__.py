"""Quality control of gauges: which minutes to disbelieve, and what to put in short gaps."""

from rainfront.quality.checking import check
from rainfront.quality.filling import FILL_CONTEXT_MIN, fill_gaps
from rainfront.quality.flags import Flag
from rainfront.quality.history import LOOKBACK_MIN

__all__ = ["FILL_CONTEXT_MIN", "LOOKBACK_MIN", "Flag", "check", "fill_gaps"]
