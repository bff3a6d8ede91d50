"""One run of training, from recordings to a model folder."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from pydantic import JsonValue

from models.architectures import OWN
from models.card import Card, Fit, Normalisation, Validation, View
from models.catalog import FALLBACK
from models.export import write_model_folder
from models.networks import Network, build_for
from models.runtime.network import NetworkForecaster
from models.training.channels import with_channels
from models.training.checkpoint import load_exported
from models.training.cutoffs import find_cutoffs
from models.training.fitting import Fitter
from models.training.inputs import Progress
from models.training.outlook_samples import OutlookSampler
from models.training.recordings import Recording
from models.training.samples import Sampler
from models.training.selection import (
    WET_SHARE,
    Windows,
    all_windows,
    apart_from,
    cases_among,
    latest,
    thinned,
)
from models.training.settings import CHECKPOINT_FILE, Budget, Design, Recipe
from models.training.validation import calibrate, outcomes, scores, sums_of
from rainfront.errors import InputError
from rainfront.frames import ObservedBy
from rainfront.times import format_time

HORIZON_MIN = 120

# A network that corrects optical flow needs no finer steps than these, and so runs few of them.
_MOVING = View(moving=True, step_min=15, past_steps=4)
# An outlook needs half an hour of frames, and reads more where there are.
_OUTLOOK = View(
    moving=True,
    outlook=True,
    step_min=15,
    past_steps=2,
    normalisation=Normalisation(scale_mm_h=0.25),
)
_OUTLOOK_CELL_KM = 2
_MOVING_EVERY_MIN = 10
_MOST_MOVING_CASES = 12_000  # of a recording; each costs an optical flow
_MOST_CASES = 1000
_MOST_CALIBRATION_CASES = 3000
_CELL_LEEWAY = 1.25
# Cells that are merged before the network sees them may be this many times finer still.
_MERGED_LEEWAY = 4


@dataclass(frozen=True)
class Run:
    start: Design | NetworkForecaster
    recipe: Recipe
    budget: Budget
    out: Path
    cache: Path
    progress: Progress
    command: str = ""
    # Its heaviest rain comes from more storms than that of a short validation period.
    calibrate_on_training: bool = False
    channels: Sequence[str] = ()

    def train(self, recordings: Sequence[Recording], validation: Sequence[Recording]) -> Card:
        """With no `validation`, the latest rain is held out. A checkpoint in `out` is resumed."""
        training, held_out = self._split(recordings, validation)
        network, card = self._untrained(training)
        fitter = self.fit(network, card.view, training, held_out)
        course: dict[str, JsonValue] = {
            "data": _describe(training),
            "validation_data": _describe(held_out),
            "started_from": None if isinstance(self.start, Design) else self.start.weights,
            "recipe": self.recipe.model_dump(mode="json"),
            "parameters": sum(each.numel() for each in network.parameters()),
            "device": fitter.device,
            "steps": fitter.course.step,
            "validation_loss": {str(step): round(loss, 6) for step, loss in fitter.course.losses},
        }
        card = card.model_copy(update={"command": self.command, "training": course})
        card = self._validated(network, card, training, held_out)
        return write_model_folder(network, card, self.out)

    def fit(
        self, network: Network, view: View, training: list[Windows], held_out: list[Windows]
    ) -> Fitter:
        """The optimiser's part of `train`."""
        if view.moving:
            training = [each.favouring_heavy(_MOST_MOVING_CASES) for each in training]
        fingerprint = self._fingerprint([*training, *held_out])
        fitter = Fitter(network, self.recipe, view.normalisation, fingerprint)
        self.out.mkdir(parents=True, exist_ok=True)
        if (checkpoint := self.out / CHECKPOINT_FILE).exists():
            fitter.resume(checkpoint)
        kind = OutlookSampler if view.outlook else Sampler
        samplers = [kind(each, view, self.recipe, self.cache) for each in (training, held_out)]
        with self.progress(f"Training on the {fitter.device.upper()}") as show:
            fitter.fit(samplers[0], samplers[1], self.budget, checkpoint, show)
        return fitter

    def _fingerprint(self, sets: list[Windows]) -> str:
        """Of what the frames hold, so that a run outlives an upgrade or a move of its files."""
        start = self.start if isinstance(self.start, Design) else self.start.weights
        digest = hashlib.sha256(repr((start, self.recipe)).encode())
        for each in sets:
            digest.update(each.recording.grid.model_dump_json().encode())
            digest.update(each.times.tobytes() + each.recording.wet_shares.tobytes())
        return digest.hexdigest()

    @property
    def _view(self) -> View:
        if not isinstance(self.start, Design):
            return self.start.card.view
        view = _OUTLOOK if self.start.arch == OWN else View() if self.start.plain else _MOVING
        return view.model_copy(update={"cell_km": self.start.cell_km})

    def _split(
        self, recordings: Sequence[Recording], validation: Sequence[Recording]
    ) -> tuple[list[Windows], list[Windows]]:
        view = self._view
        every_min = _MOVING_EVERY_MIN if view.moving else 1
        sets = [all_windows(each, view, HORIZON_MIN).every(every_min) for each in recordings]
        held_out = [cases_among(all_windows(each, view, HORIZON_MIN)) for each in validation]
        held_out = held_out or latest([cases_among(each) for each in sets])
        if not any(held_out):
            raise InputError(
                f"{(validation or recordings)[0].name}: nothing to validate on; a case needs rain "
                f"on {WET_SHARE:.0%} of the grid, {sets[0].past_steps} frames up to then, and "
                f"{HORIZON_MIN} min of frames after"
            )
        sets = [apart_from(each, held_out) for each in sets]
        if self.recipe.selection == "hea-p":
            sets = [each.in_months(self.recipe.wet_months).wet() for each in sets]
        if not any(each.wet() for each in sets):
            raise InputError(
                f"{recordings[0].name}: no rain is left to train on, in the wet months and apart "
                "from the times of validation; give more input"
            )
        return list(filter(None, sets)), thinned(held_out, _MOST_CASES)

    def _untrained(self, training: list[Windows]) -> tuple[Network, Card]:
        start, view = self.start, self._view
        if view.outlook:
            cell_km = view.cell_km or _OUTLOOK_CELL_KM
            channels = with_channels(view.channels, self.channels, training)
            view = view.model_copy(update={"cell_km": cell_km, "channels": channels})
        fit = _fit([each.recording for each in training], view)
        torch.manual_seed(self.recipe.seed)
        if isinstance(start, Design):
            if not view.outlook:
                view = view.model_copy(update={"normalisation": _normalisation(start, training)})
            card = Card(architecture=start.arch, sizes=start.sizes, view=view, fit=fit)
        else:
            card = Card(
                architecture=start.card.architecture, sizes=start.card.sizes, view=view, fit=fit
            )
        network = build_for(card)
        if not isinstance(start, Design):
            load_exported(network, start.folder, start.card)
        return network, card

    def _validated(
        self, network: Network, card: Card, training: list[Windows], held_out: list[Windows]
    ) -> Card:
        """Through ONNX, as it will be served."""
        alike = self._calibration_sets(training, held_out)
        with TemporaryDirectory() as draft:
            card = write_model_folder(network, card, Path(draft))
            served = NetworkForecaster(card.architecture, Path(draft), card)
            found: dict[str, object]
            with self.progress("Calibrating") as show:
                if card.view.outlook:
                    found = {"cutoffs": find_cutoffs(served, alike, show)}
                else:
                    found = {"calibration": calibrate(outcomes(served, alike, show))}
            served.card = card = card.model_copy(update=found)
            with self.progress("Validating") as show:
                cases = outcomes(served, held_out, lambda done: show(done / 2))
                flow = outcomes(FALLBACK, held_out, lambda done: show((1 + done) / 2))
        # Calibration alone raises a threat score, so optical flow may have one too.
        flows = [scores(sums_of(flow, each)) for each in ((), calibrate(flow))]
        validation = Validation(
            cases=len(cases),
            network=scores(sums_of(cases)),
            optical_flow=max(flows, key=lambda each: each["mean_ets"] or 0),
        )
        return card.model_copy(update={"validation": validation})

    def _calibration_sets(self, training: list[Windows], held_out: list[Windows]) -> list[Windows]:
        if not self.calibrate_on_training:
            return held_out
        grids = {each.recording.grid for each in held_out}
        alike = [cases_among(each) for each in training if each.recording.grid in grids]
        return thinned(alike, _MOST_CALIBRATION_CASES) or held_out


def _normalisation(design: Design, training: list[Windows]) -> Normalisation:
    if design.normalise != "max":
        return Normalisation(kind="log" if design.normalise == "log" else "linear")
    peaks_mm_h = (
        np.nanmax(each.recording.rates_mm_h(index))
        for each in training
        for index in each.wet().issues
    )
    return Normalisation(kind="linear", scale_mm_h=float(max(peaks_mm_h)))


def _fit(recordings: list[Recording], view: View) -> Fit:
    kinds: set[ObservedBy] = {each.observed_by for each in recordings}
    if kinds & {"radar", "both"}:  # merged frames are radar wherever there is radar
        kinds |= {"radar", "both"}
    steps_min = [each.step_min for each in recordings]
    if view.step_min:  # shorter steps are averaged to the network's
        steps_min += [1, view.step_min]
    cells_km = [each.cell_km for each in recordings] + ([view.cell_km] if view.cell_km else [])
    finest_km = min(cells_km) / (_MERGED_LEEWAY if view.cell_km else _CELL_LEEWAY)
    return Fit(
        observed_by=tuple(sorted(kinds)),
        step_min=(min(steps_min), max(steps_min)),
        cell_km=(float(f"{finest_km:.3g}"), float(f"{max(cells_km) * _CELL_LEEWAY:.3g}")),
        horizon_min=HORIZON_MIN,
    )


def _describe(sets: list[Windows]) -> JsonValue:
    return [
        f"{each.recording.name}: {len(each):,} issue times from {format_time(each.time(0))} to "
        f"{format_time(each.time(-1))}, {each.recording.cell_km:.3g} km, "
        f"{each.recording.step_min} min"
        for each in sets
    ]
