"""The evidence as released versions stored it. It must always read the same: never edit it."""

import json

from sqlalchemy import insert

from rainfront.storage import trials
from rainfront.storage.tables import model_trials
from rainfront.trust.evidence import BLOCK_S, Block
from rainfront.trust.rule import MEMORY_S
from rainfront.trust.standing import standing_of
from tests.contests import trial

TRIALS_1 = """[{"yardstick": "hourly [60] [1.0]", "cases": 2, "cells": 1000, "wet_cells": 200,
"counts": {"persistence": [[1000, 120, 200, 200]], "net 0123456789ab": [[1000, 200, 200, 200]]},
"failures": {"other": "it broke"}}]"""


def test_released_trials_are_read_until_they_are_too_old(start_sqlite):
    service = start_sqlite()
    domain_id = service.stored.id
    with service.backend.database.write() as connection:
        row = {"domain_id": domain_id, "start_time": 0, "resting": {}}
        connection.execute(insert(model_trials), row | {"trials": json.loads(TRIALS_1)})
        trials.save(connection, domain_id, Block(MEMORY_S, [trial({"a": 1}, cases=1)]))
        blocks = trials.between(connection, domain_id, 0, 0)
        trials.save(connection, domain_id, Block(MEMORY_S + BLOCK_S, [trial({"a": 1}, cases=1)]))
        assert trials.between(connection, domain_id, 0, 0) == []
    standing = standing_of("persistence", "net 0123456789ab", [blocks])
    assert (standing.cases, standing.rain_events) == (2, 1)
    assert (standing.mean_ets, standing.reference_mean_ets) == ((120 - 40) / (280 - 40), 1)
