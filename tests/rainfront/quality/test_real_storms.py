import numpy as np

from benchmarks.quality_faults import Findings, Record, study
from tests.support import real_data


def test_monsoon_and_winter_storms_keep_their_rain_and_show_their_faults():
    path = real_data("gauges/phoenix/validation/phoenix_2010.nc")
    findings, random = Findings(), np.random.default_rng(0)
    for days in (slice("2010-01-21", "2010-01-23"), slice("2010-07-28", "2010-08-01")):
        study(Record(path, times=days), findings, random)
    assert findings.sums["bursts kept"] == findings.sums["bursts"] >= 5
    assert findings.share("discarded mm", "rain mm") <= 0.001
    assert findings.share("dry hours flagged", "dry hours") <= 0.01
    assert min(findings.caught("spike", 1), findings.caught("reset", 1)) >= 0.95
    assert min(findings.caught("stuck", 60), findings.caught("ticking", 60)) >= 0.9
    assert findings.caught("zeroed") >= 0.8  # these days give 84 %, less than whole years do
    assert findings.sums["filled"] <= findings.sums["left out"]
