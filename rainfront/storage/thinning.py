"""Old scores keep their sums by the hour and longer, and lose the finer ones.

Every case is in its hour's sum too, so totals over whole hours stay exact.
"""

from sqlalchemy import Connection

from rainfront.storage import scores
from rainfront.storage.retention_marks import read_marks, save_marks
from rainfront.times import HOUR_S, Time

FINE_SPANS_S = [span_s for span_s in scores.SPANS_S["tally"] if span_s < HOUR_S]


def thinned_times(connection: Connection, domain_id: int) -> range:
    marks = read_marks(connection, domain_id)
    return range(marks.thinned_start_time or 0, marks.thinned_stop_time or 0)


def whole_sums(connection: Connection, domain_id: int, issued: range) -> range:
    """`issued`, with each end that cuts a thinned hour moved out to the end of that hour."""
    thinned = thinned_times(connection, domain_id)
    if not issued:
        return issued
    return range(
        _hour_before(issued.start) if issued.start in thinned else issued.start,
        _hour_after(issued[-1]) if issued[-1] in thinned else issued.stop,
    )


def allow_thinning(connection: Connection, domain_id: int, after: Time, before: Time) -> None:
    """Spares the hours of the first and the last case, which tell the period that was scored."""
    first, last = scores.scored_period(connection, domain_id) or (0, 0)
    start, stop = _hour_after(max(first, after)), _hour_before(min(last, before))
    if start >= stop:
        return
    if thinned := thinned_times(connection, domain_id):
        start, stop = min(start, thinned.start), max(stop, thinned.stop)
    save_marks(connection, domain_id, thinned_start_time=start, thinned_stop_time=stop)


def _hour_before(time: Time) -> Time:
    return time - time % HOUR_S


def _hour_after(time: Time) -> Time:
    return _hour_before(time) + HOUR_S
