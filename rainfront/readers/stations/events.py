"""Regular readings from a logger that writes a row only when its bucket tips."""

import numpy as np

from rainfront.readers.plausible import nearest_minute
from rainfront.readers.stations.columns import check_row_count
from rainfront.readers.stations.rows import Rows, changes, join_rows
from rainfront.times import HOUR_S, MINUTE_S


def with_dry_spells(rows: Rows, *, is_counter: bool) -> Rows:
    """Adds dry rows between the events, which are sorted by name and time, as the result is.

    They end on each hour and in the minute before each event, so two downloads that overlap
    give the same readings. The time beside an unknown value stays unknown.
    """
    minutes = nearest_minute(rows.time)
    after = np.flatnonzero(~changes(rows.name)[1:] & (np.diff(minutes) > MINUTE_S))
    after = after[~np.isnan(rows.value[after]) & ~np.isnan(rows.value[after + 1])]
    starts, ends = minutes[after], minutes[after + 1] - MINUTE_S
    counts = -(-ends // HOUR_S) - starts // HOUR_S
    check_row_count(int(counts.sum()) + len(minutes))
    spell = np.repeat(np.arange(len(after)), counts)
    hours = starts[spell] // HOUR_S + np.arange(len(spell)) - (counts.cumsum() - counts)[spell]
    times = np.minimum((hours + 1) * HOUR_S, ends[spell])
    periods_min = (times - np.maximum(hours * HOUR_S, starts[spell])) // MINUTE_S
    dry = rows.select(after[spell])._replace(time=times, period_min=periods_min.astype(np.int16))
    if not is_counter:
        dry = dry._replace(value=np.zeros(len(spell)))
    rows = join_rows([rows._replace(period_min=np.ones_like(rows.period_min)), dry])
    return rows.select(np.lexsort((rows.time, rows.name)))
