"""A domain: where and how often to nowcast. Domains are configured in one TOML file."""

import hashlib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from rainfront.errors import InputError
from rainfront.grid import Grid
from rainfront.readers.settings import STANDARD, Source
from rainfront.retention import RetentionSettings
from rainfront.section import AnchoredPath, Section, describe_invalid
from rainfront.times import MINUTE_S, Time
from rainfront.trust.settings import TrustSettings
from rainfront.watches.settings import AlertSettings

MAX_PERIOD_MIN = 60
MAX_VERIFY_LEVELS = 12
SMALL_GRID_CELLS = 40_000

PRESETS: dict[str, dict[str, Any]] = {
    "guizhou": {"grid": Grid(x_first=103.5, y_first=24.5, dx=0.125, dy=0.125, columns=53, rows=41)},
    "demo": {
        "grid": Grid(x_first=103.5, y_first=24.5, dx=0.025, dy=0.025, columns=261, rows=201),
        "step_min": 5,
        "cadence_min": 1,
        "synthetic": True,
    },
}


class GaugeSettings(Section):
    # For readings that do not state their own period. Where unset, each gauge's rhythm tells.
    period_min: int | None = Field(None, ge=1, le=MAX_PERIOD_MIN)
    check: bool = True
    fill: bool = True
    # A cell further than this from every reporting station is unknown.
    reach_km: float = Field(25, gt=0, le=200)


class RadarSettings(Section):
    # For scans that do not state their own period; the domain's step where unset.
    period_min: int | None = Field(None, ge=1, le=MAX_PERIOD_MIN)


_Levels = Annotated[
    tuple[Annotated[float, Field(ge=0.01, le=1000)], ...],
    Field(min_length=1, max_length=MAX_VERIFY_LEVELS),
    AfterValidator(lambda levels: tuple(sorted(set(levels)))),
]


class VerifySettings(Section):
    # Steps are also scored at the rate that gives 0.01 mm in one step.
    rate_thresholds_mm_h: _Levels = (0.1, 1.0, 5.0, 15.0)
    hourly_thresholds_mm: _Levels = (0.1, 1.0, 2.5, 8.0, 15.0, 25.0, 40.0)
    fss_scales_km: _Levels = (5.0, 10.0, 20.0, 40.0, 80.0)
    # MODE finds its objects in hourly totals.
    mode_threshold_mm: float = Field(1, ge=0.01, le=1000)
    mode_radius_km: float = Field(10, ge=0, le=200)


_Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]


def _check_sources(sources: dict[str, Source]) -> dict[str, Source]:
    if STANDARD in sources:
        raise ValueError(f"the name {STANDARD!r} is reserved")
    kinds = [source.kind for source in sources.values() if not source.files]
    if len(kinds) > len(set(kinds)):
        raise ValueError("of several sources of one kind, only one may go without `files`")
    return sources


Sources = Annotated[dict[_Name, Source], AfterValidator(_check_sources)]


class Domain(Section):
    name: _Name
    grid: Grid
    step_min: int = Field(6, ge=1, le=60)
    horizon_min: int = Field(120, ge=1, le=360)
    cadence_min: int = Field(default_factory=lambda known: known.get("step_min", 6), ge=1)
    offset_s: int = Field(0, ge=0, lt=3600)
    replay: bool = False
    # The rain is made up, and every reply says so.
    synthetic: bool = False
    model: str = "auto"
    grace_min: float = Field(2, ge=0, le=60)
    settle_min: float = Field(60, ge=0, le=1440)
    stale_after_min: float = Field(
        default_factory=lambda known: max(15, 3 * known.get("step_min", 6)), gt=0, le=1440
    )
    drop_folder: AnchoredPath | None = None
    # Files or globs of other gridded variables, for networks that take them.
    covariates: tuple[AnchoredPath, ...] = ()
    gauges: GaugeSettings = GaugeSettings()
    radar: RadarSettings = RadarSettings()
    verify: VerifySettings = VerifySettings()
    trust: TrustSettings = TrustSettings()
    alerts: AlertSettings = AlertSettings()
    retention: RetentionSettings = RetentionSettings()
    sources: Sources = Field(default_factory=dict)

    @field_validator("model")
    @classmethod
    def _anchor_model_folder(cls, model: str, info: ValidationInfo) -> str:
        """A path starts from the TOML file, wherever each process was started."""
        folder = (info.context or {}).get("config_folder")
        return str(folder.absolute() / model) if folder and Path(model).name != model else model

    @model_validator(mode="after")
    def _check_rhythm(self) -> Self:
        if 60 % self.step_min:
            raise ValueError("step_min must divide an hour")
        if self.step_min % self.cadence_min:
            raise ValueError("cadence_min must divide step_min")
        if self.horizon_min % self.step_min:
            raise ValueError("horizon_min must be a multiple of step_min")
        return self

    @property
    def version(self) -> str:
        """Changes with whatever gives stored frames their meaning."""
        grid = self.grid
        meaning = (grid.crs, grid.x_first, grid.y_first, grid.dx, grid.dy, grid.shape)
        rhythm = (self.step_min, self.offset_s, self.replay, self.synthetic)
        return hashlib.sha256(repr((meaning, rhythm)).encode()).hexdigest()[:12]

    @property
    def step_s(self) -> int:
        return self.step_min * MINUTE_S

    @property
    def cadence_s(self) -> int:
        return self.cadence_min * MINUTE_S

    @property
    def lead_steps(self) -> int:
        return self.horizon_min // self.step_min

    @property
    def history_steps(self) -> int:
        """How many frames a forecaster is given: an hour and at least ten, or three hours where
        the grid is small, as those of gauges are."""
        small = self.grid.rows * self.grid.columns <= SMALL_GRID_CELLS
        return max(10, (180 if small else 60) // self.step_min)

    def tick_at_or_before(self, time: float) -> Time:
        """Ticks are the times at which frames end and nowcasts are issued."""
        return int(time - (time - self.offset_s) % self.cadence_s)

    def ticks(self, after: Time, until: Time) -> range:
        """The ticks in (`after`, `until`]."""
        return range(self.tick_at_or_before(after) + self.cadence_s, until + 1, self.cadence_s)

    def history_times(self, issue_time: Time) -> range:
        """The times of the frames behind a nowcast, oldest first and one step apart."""
        oldest = issue_time - (self.history_steps - 1) * self.step_s
        return range(oldest, issue_time + 1, self.step_s)

    def forecast_times(self, issue_time: Time, lead_steps: int) -> range:
        return range(
            issue_time + self.step_s, issue_time + lead_steps * self.step_s + 1, self.step_s
        )


def make_domain(name: str, config_folder: Path | None = None, **settings: Any) -> Domain:
    """Validate a domain's settings, which may start from a `preset`."""
    preset = settings.pop("preset", None)
    if preset is not None and str(preset) not in PRESETS:
        raise InputError(f"domain {name}: no preset {preset!r}; there is {', '.join(PRESETS)}")
    try:
        return Domain.model_validate(
            {**PRESETS.get(preset, {}), **settings, "name": name},
            context={"config_folder": config_folder},
        )
    except ValidationError as error:
        raise InputError(f"domain {name}: {describe_invalid(error)}") from None
