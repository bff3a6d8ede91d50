"""What a watch looks for, and what is found."""

from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias, get_args

from pydantic import AfterValidator, Field, model_validator

from rainfront.section import Section
from rainfront.times import Time

MAX_RULES = 8
MAX_WINDOW_MIN = 72 * 60
# An alert holds while the total is at least this share of its threshold.
HOLD_SHARE = 0.8

# Controls, spaces, and ASCII's punctuation but for _ . and -. Every script's letters are welcome.
NOT_IN_ID = r"\x00-\x2c/:-@\[-^`{-\xa0"
ID_PATTERN = rf"^[^{NOT_IN_ID}.-][^{NOT_IN_ID}]{{0,63}}$"

Severity: TypeAlias = Literal["minor", "moderate", "severe", "extreme"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


def _rising(thresholds_mm: dict[Severity, float]) -> dict[Severity, float]:
    """Rounded as totals are."""
    ordered = {name: round(thresholds_mm[name], 2) for name in SEVERITIES if name in thresholds_mm}
    if list(ordered.values()) != sorted(set(ordered.values())):
        raise ValueError(f"each must exceed the one before, in the order {', '.join(SEVERITIES)}")
    return ordered


def _usual_ahead_min(known: dict[str, Any]) -> int:
    if known.get("rain") == "forecast":
        return max(60, known.get("window_min", 0))
    return 0 if known.get("rain") == "observed" else 60


def _usual_id(known: dict[str, Any]) -> str:
    """Without the thresholds, so that an alert stands through a change of them."""
    chance = f"-p{known['probability']:g}" if known.get("probability") else ""
    return f"{known.get('rain')}-{known.get('statistic')}-{known.get('window_min')}min{chance}"


class Rule(Section):
    window_min: int = Field(ge=1, le=MAX_WINDOW_MIN, examples=[60])
    thresholds_mm: Annotated[
        dict[Severity, Annotated[float, Field(ge=0.1, le=10_000)]],
        Field(min_length=1, examples=[{"moderate": 30, "severe": 50}]),
        AfterValidator(_rising),
    ]
    rain: Literal["both", "observed", "forecast"] = "both"
    statistic: Literal["mean", "max"] = "mean"
    probability: float | None = Field(None, ge=0.01, le=0.99, examples=[0.4])
    ahead_min: int = Field(default_factory=_usual_ahead_min, ge=0, le=360, examples=[60])
    id: str = Field(default_factory=_usual_id, pattern=ID_PATTERN, examples=["flash-flood"])

    @model_validator(mode="after")
    def _check_outlook(self) -> Self:
        if self.rain == "observed" and (self.probability or self.ahead_min):
            raise ValueError("a rule on observed rain takes neither probability nor ahead_min")
        if self.rain != "observed" and not self.ahead_min:
            raise ValueError('a rule with an ahead_min of 0 is one with rain = "observed"')
        if self.rain == "forecast" and self.window_min > self.ahead_min:
            raise ValueError("a rule on forecast rain must look at least window_min ahead")
        return self

    @property
    def lowest_mm(self) -> float:
        return next(iter(self.thresholds_mm.values()))

    def severity_of(self, total_mm: float, share: float = 1) -> Severity | None:
        """The highest whose threshold, or that `share` of it, the total reaches."""
        for name, threshold_mm in reversed(self.thresholds_mm.items()):
            if total_mm + 1e-9 >= share * threshold_mm:
                return name
        return None

    def in_hindsight(self) -> Self:
        """The same totals, of rain that fell."""
        return self.model_copy(update={"rain": "observed", "probability": None, "ahead_min": 0})


def _distinct(rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
    if len({rule.id for rule in rules}) < len(rules):
        raise ValueError("two rules are alike: put both thresholds in one, or give each an id")
    return rules


Rules: TypeAlias = Annotated[
    tuple[Rule, ...], Field(max_length=MAX_RULES), AfterValidator(_distinct)
]


class Finding(NamedTuple):
    """A rule's rain. Totals count what is known; the peak is given for totals that can alert."""

    total_mm: float  # of the wettest window
    observed_mm: float  # of the window that ends now
    known_fraction: float  # of the least known window, in area and time
    onset_time: Time | None = None  # when the lowest threshold is reached
    peak_time: Time | None = None  # the end of the wettest window's heaviest step
    peak_mm_h: float | None = None
    gauges: tuple[str, ...] = ()  # where gauges found it: those that bear it out, wettest first
