"""The optimiser's loop: scheduled sampling, validation, early stopping and checkpoints."""

import math
import time
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from models.card import Normalisation
from models.networks import Network
from models.networks.unet import UNet, logits
from models.training.checkpoint import Course, load_checkpoint, save_checkpoint
from models.training.losses import event_loss, masked_loss
from models.training.samples import Batch, Sampler
from models.training.settings import Budget, Recipe
from rainfront.errors import InputError

_CHECKS = 16
_SAVE_EVERY_S = 600
_WARM_UP_SHARE = 0.03
_VALIDATION_BATCHES = 48
_WEIGHT_DECAY = 0.1


def learning_rate_share(done: float) -> float:
    """A short ramp, and then half a cosine down to 0."""
    return min(1, 0.1 + done / _WARM_UP_SHARE) * (1 + math.cos(math.pi * done)) / 2


def truth_chance(done: float, sampling: float) -> float:
    """How often a step reads the true frame in place of the last forecast.

    >>> [truth_chance(done, sampling=0.5) for done in (0, 0.25, 0.9)]
    [1.0, 0.5, 0.0]
    """
    return max(0.0, 1 - done / sampling) if sampling else 0.0


class Fitter:
    """Each step's batch follows from the seed and its number, so a resumed run is the same run."""

    def __init__(
        self, network: Network, recipe: Recipe, scaling: Normalisation, fingerprint: str
    ) -> None:
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.course = Course(fingerprint=fingerprint)
        self._network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._recipe, self._scaling = recipe, scaling
        self._optimiser = torch.optim.AdamW(
            network.parameters(), betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, foreach=True
        )
        self._best = deepcopy(network.state_dict())
        self._bf16 = _has_bf16(self.device)

    def resume(self, checkpoint: Path) -> None:
        course, tensors = load_checkpoint(checkpoint)
        own, fingerprint = self._network.state_dict(), self.course.fingerprint
        if course.fingerprint not in (None, fingerprint) or _shapes(tensors["last"]) != _shapes(
            own
        ):
            raise InputError(
                f"{checkpoint}: is of a run with other input or settings; "
                "only --steps, --minutes and --patience may change"
            )
        self.course = course.model_copy(update={"fingerprint": fingerprint})
        self._best = tensors.pop("best")
        self._network.load_state_dict(tensors.pop("last"))
        moments = {int(parameter): named for parameter, named in tensors.items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})

    def fit(
        self,
        training: Sampler,
        validation: Sampler,
        budget: Budget,
        checkpoint: Path,
        show: Callable[[float], None],
    ) -> None:
        """Leaves the network with the weights whose validation loss was lowest."""
        course, random = self.course, np.random.default_rng(0)
        batches = [validation.batch(self._recipe.batch, random) for _ in range(_VALIDATION_BATCHES)]
        if not course.losses:
            self._check(batches, checkpoint)
        began = time.monotonic() - course.seconds
        saved = time.monotonic()
        while (done := self._done(budget)) < 1 and course.checks_since_best < budget.patience:
            show(done)
            self._step(training, done)
            course.seconds = time.monotonic() - began
            if int(self._done(budget) * _CHECKS) > int(done * _CHECKS):
                self._check(batches, checkpoint)
            elif time.monotonic() - saved > _SAVE_EVERY_S:
                self._save(checkpoint)
                saved = time.monotonic()
        self._network.load_state_dict(self._best)

    def _done(self, budget: Budget) -> float:
        by_clock = self.course.seconds / (60 * budget.minutes) if budget.minutes else 0
        return max(self.course.step / budget.steps, by_clock)

    def _step(self, training: Sampler, done: float) -> None:
        recipe = self._recipe
        random = np.random.default_rng([recipe.seed, self.course.step])
        batch = training.batch(recipe.batch, random)
        fed = random.random(batch.target.shape[:2]) < truth_chance(done, recipe.sampling)
        self._optimiser.param_groups[0]["lr"] = recipe.learning_rate * learning_rate_share(done)
        self._optimiser.zero_grad()
        self._loss(batch, self._tensor(fed) if fed.any() else None).backward()
        if not torch.nn.utils.clip_grad_norm_(self._network.parameters(), 1).isfinite():
            raise InputError("training has diverged; lower the --learning-rate")
        self._optimiser.step()
        self.course.step += 1

    def _loss(self, batch: Batch, feed_truth: Tensor | None = None) -> Tensor:
        past, target = self._tensor(batch.past), self._tensor(batch.target)
        guide = None if batch.guide is None else self._tensor(batch.guide)
        mixed = torch.autocast(self.device, torch.bfloat16, enabled=self._bf16)
        if isinstance(self._network, UNet):
            assert guide is not None
            with mixed:
                raw = self._network(torch.cat([past, guide], 1))
            # Neighbours are much alike, and a loss on all cells would cost more than the network.
            some = np.s_[..., ::2, ::2]
            return event_loss(logits(raw[some].float()), target[some], self._scaling)
        with mixed:
            forecast = self._network(past, target.shape[1], guide, target, feed_truth)
        return masked_loss(self._recipe.loss, forecast, target, self._scaling)

    def _check(self, batches: list[Batch], checkpoint: Path) -> None:
        self._network.eval()
        with torch.no_grad():
            loss = float(np.mean([self._loss(batch).item() for batch in batches]))
        self._network.train()
        self.course.losses.append((self.course.step, loss))
        if self.course.checks_since_best == 0:
            self._best = deepcopy(self._network.state_dict())
        self._save(checkpoint)

    def _save(self, checkpoint: Path) -> None:
        moments = {str(n): named for n, named in self._optimiser.state_dict()["state"].items()}
        weights = {"last": self._network.state_dict(), "best": self._best}
        save_checkpoint(checkpoint, self.course, weights | moments)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def _shapes(weights: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: each.shape for name, each in weights.items()}


def _has_bf16(device: str) -> bool:
    """In hardware; emulated, it is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
