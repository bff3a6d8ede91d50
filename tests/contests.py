"""Made-up evidence for the rule that switches models, and a service that follows the rule."""

import numpy as np

from rainfront.trust.evidence import BLOCK_S, Block, Trial
from rainfront.trust.rule import MEMORY_S, Contest
from rainfront.trust.settings import TrustSettings

CELLS = 60_000
CASES = 30
# The share of the wet area that reaches each of three thresholds.
SHARES = np.array([1, 0.4, 0.1])


def counts(wet_share, pod, bias=1.0):
    events = np.round(CELLS * wet_share * SHARES)
    rows = np.broadcast_arrays(CELLS, np.minimum(pod, bias) * events, bias * events, events)
    return np.transpose(rows).astype(int).tolist()


def trial(pods, wet_share=0.1, failed=(), biases=None, cases=CASES, yardstick="hours"):
    made = {name: counts(wet_share, pod, (biases or {}).get(name, 1)) for name, pod in pods.items()}
    failures = dict.fromkeys(failed, "it broke")
    return Trial(yardstick, cases, CELLS, int(CELLS * wet_share), made, failures)


def days_of(*trials):
    """Each day has one wet block, with one trial or a list of them."""
    lists = (each if isinstance(each, list) else [each] for each in trials)
    return [Block(8 * BLOCK_S * day, each) for day, each in enumerate(lists)]


def weather(seed, skills, luck=0.1):
    """One rain event for each entry of `skills`, which gives every model's share of hits.

    Events differ in length, size and difficulty, and each suits a model better or worse by `luck`.
    """
    random, start = np.random.default_rng(seed), 0
    for skill in skills:
        size, ease = random.lognormal(-2.6, 0.7), random.lognormal(0, 0.2)
        suits = {name: pod * ease * random.lognormal(0, luck) for name, pod in skill.items()}
        for _ in range(random.integers(1, 4)):
            pods = {name: pod * random.lognormal(0, luck) for name, pod in suits.items()}
            yield Block(start, [trial(pods, np.clip(size, 0.025, 0.4))])
            start += BLOCK_S
        start += BLOCK_S * int(random.integers(1, 40))


def contest_of(blocks, names=("a", "b"), incumbent="a", settings=None, **more):
    now = blocks[-1].start + BLOCK_S
    keys = {name: name for name in names}
    return Contest(settings or TrustSettings(), keys, incumbent, names[0], blocks, now, **more)


def switches(blocks, names=("a", "b")):
    """Each switch, as the number of rain events before it and the model."""
    seen, made, events = [], [], 0
    state = {"incumbent": names[0], "displaced_at": {}}
    for block in blocks:
        events += not seen or block.start > seen[-1].start + BLOCK_S
        seen = [each for each in (*seen, block) if each.start > block.start - MEMORY_S]
        contest = contest_of(seen, names, **state)
        if switch := contest.review():
            made.append((events, switch.model))
            state["displaced_at"][contest.incumbent] = contest.now
            state |= {"incumbent": switch.model, "switched_at": contest.now}
    return made
