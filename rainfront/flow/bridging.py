"""Carries radar rain over the frames that only gauges saw.

Radar usually arrives later than gauges. A few dry gauges would otherwise wipe out a storm that
the radar saw between them minutes ago.
"""

from dataclasses import replace

import numpy as np

from rainfront.flow.advection import advect
from rainfront.flow.motion import estimate_motion
from rainfront.frames import MAX_AGE_MIN, Frames

# What a gauge must report in a step before it overrules the radar: one tip of a coarse bucket.
_TIP_MM = 1.0


def bridged(past: Frames) -> Frames:
    """Each gauge-only frame shortly after a radar one, replaced by that radar rain moved on.

    The gauges still stand where the radar did not see, and where they show clearly more rain.
    """
    if not past.gauges_only or past.observed_by == "gauges":
        return past
    radar_mm_h = past.rates_mm_h.copy()
    radar_mm_h[list(past.gauges_only)] = np.nan
    radar = replace(past, rates_mm_h=radar_mm_h)
    seen = radar.observed_indices().tolist()
    motion = estimate_motion(radar)
    for index in past.gauges_only:
        earlier = max((each for each in seen if each < index), default=None)
        if earlier is None or (age_min := (index - earlier) * past.step_min) > MAX_AGE_MIN:
            radar_mm_h[index] = past.rates_mm_h[index]
            continue
        moved, gauged = advect(radar_mm_h[earlier], motion, age_min), past.rates_mm_h[index]
        raised = np.fmax(moved, gauged - _TIP_MM * 60 / past.step_min)
        radar_mm_h[index] = np.where(np.isnan(moved), gauged, raised)
    return replace(past, rates_mm_h=radar_mm_h, gauges_only=())
