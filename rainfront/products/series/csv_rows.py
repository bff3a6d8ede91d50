"""Series as flat rows, for CSV. Every row says which nowcast it is from, and if that is stale."""

from collections.abc import Iterator

import numpy as np

from rainfront.products.series.steps import Json

_ON_EVERY_ROW = ("name", "lat", "lon", "issue_time", "model", "stale", "replay", "synthetic")
_OF_EACH_PLACE = ("total_mm", "total_known_fraction", "rain_start_min")


def period_rows(reply: Json) -> Iterator[Json]:
    """A row for each step and total of a point or an area."""
    about = {name: reply[name] for name in _ON_EVERY_ROW if name in reply}
    of_rates, of_totals = _probability_names(reply)
    for kind, periods, names in (
        ("observed", reply["observed"], of_rates),
        ("forecast", reply["series"], of_rates),
        ("hour", reply["hourly_totals"], of_totals),
        ("total", [reply["total"]], of_totals),
    ):
        for period in periods:
            row = about | {"kind": kind}
            for member, value in period.items():
                if member.endswith("probabilities"):
                    prefix = member.removesuffix("probabilities")
                    chances = value or [None] * len(names)
                    row |= dict(zip([prefix + name for name in names], chances, strict=True))
                else:
                    row[member] = value
            yield row


def place_rows(reply: Json) -> Iterator[Json]:
    """A row for each of many points."""
    count = len(reply["name"])
    plain = (*_ON_EVERY_ROW, "total_start", "total_end", *_OF_EACH_PLACE)
    columns = {name: np.broadcast_to(np.array(reply[name], object), count) for name in plain}
    hours = [f"hour_{n + 1}" for n in range(reply["hourly_mm"].shape[1])]
    leads = [f"lead_{lead_min}" for lead_min in reply["leads_min"]]
    of_rates, of_totals = _probability_names(reply)
    for member, periods, names in (
        ("hourly_mm", hours, ["mm"]),
        ("hourly_known_fraction", hours, ["known_fraction"]),
        ("hourly_probabilities", hours, of_totals),
        ("rate_mm_h", leads, ["mm_h"]),
        ("rate_probabilities", leads, of_rates),
    ):
        if (values := reply[member]) is not None:
            headings = [f"{period}_{name}" for period in periods for name in names]
            decimals = 2 if values.dtype == np.float32 else 4
            flat = values.reshape(count, -1).astype(float).round(decimals)
            columns |= dict(zip(headings, flat.T.tolist(), strict=False))  # whole hours only
    for row in zip(*columns.values(), strict=True):
        yield dict(zip(columns, row, strict=True))


def _probability_names(reply: Json) -> tuple[list[str], list[str]]:
    return (
        [f"probability_{level:.12g}_mm_h" for level in reply["rate_thresholds_mm_h"]],
        [f"probability_{level:.12g}_mm" for level in reply["total_thresholds_mm"]],
    )
