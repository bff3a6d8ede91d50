"""Losses on normalised values. A cell whose truth is unknown (NaN) adds nothing to any of them."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.card import Normalisation
from models.outlook.events import HOURS, LADDERS
from models.training.settings import Loss

# `threat` forecasts an amount where its chance is at least 0.36 exp(-decay log(1 + mm)). That is
# about where rain is forecast as often as it falls; the decay is for hours 1 and 2.
_CHANCE_OF_ANY = 0.36
_CHANCE_DECAY = (0.4, 0.65)
_STEPS_WEIGHT = 0.1
_RATES_WEIGHT = 0.15
_ROUNDING = 0.999


def masked_loss(kind: Loss, forecast: Tensor, target: Tensor, scaling: Normalisation) -> Tensor:
    """`weighted` is the MSE with weights of 1 + log(1 + the observed rate in mm/h)."""
    if kind == "threat":
        steps = masked_loss("mse", forecast, target, scaling)
        return _threat(forecast, target, scaling) + _STEPS_WEIGHT * steps
    known, target = ~target.isnan(), target.nan_to_num()
    # Rain below zero is served as none, so it is no error where none fell.
    squares = torch.where(known & ((target > 0) | (forecast > 0)), forecast - target, 0).square()
    if kind == "weighted":
        squares = squares * (1 + _rates_mm_h(target, scaling).log1p())
    mean = squares.sum() / known.sum().clamp(min=1)
    # The root has no gradient at 0, which a dry batch can reach.
    return (mean + 1e-12).sqrt() if kind == "rmse" else mean


def _threat(forecast: Tensor, target: Tensor, scaling: Normalisation) -> Tensor:
    """The cost of misses and false alarms in the two hourly totals, summed over all thresholds.

    A squared error is least for the mean, which spreads drizzle and never reaches a peak.
    """
    known = ~target.isnan().unflatten(1, (2, -1)).any(2)
    # A leak, so that a cell forecast as dry can still learn that it was wet.
    said, fell = (
        _rates_mm_h(each, scaling).unflatten(1, (2, -1)).mean(2).clamp(min=-0.5).log1p()
        for each in (functional.leaky_relu(forecast, 0.1), target.nan_to_num())
    )
    decay = said.new_tensor(_CHANCE_DECAY)[:, None, None]
    alarms = _CHANCE_OF_ANY / decay * ((-decay * fell).exp() - (-decay * said.relu()).exp())
    costs = alarms + (fell - said).relu() * (fell > 0)
    return (costs * known).sum() / known.sum().clamp(min=1)


def _rates_mm_h(values: Tensor, scaling: Normalisation) -> Tensor:
    return scaling.scale_mm_h * (values.expm1() if scaling.kind == "log" else values)


def event_loss(logits: Tensor, observed: Tensor, scaling: Normalisation) -> Tensor:
    """The cross-entropy of an outlook's events, whose least is at the true probabilities."""
    ladders = [n for n, ladder in enumerate(LADDERS) for _ in ladder]
    amounts = np.concatenate(LADDERS)
    importance = np.where(np.less(ladders, HOURS), 1, _RATES_WEIGHT) * np.clip(amounts / 3, 1, 5)
    levels, weights = (
        logits.new_tensor(each)[:, None, None]
        for each in (scaling.to_values(amounts * _ROUNDING), importance)
    )
    known, fields = ~observed.isnan(), observed[:, ladders]
    total = functional.binary_cross_entropy_with_logits(
        logits, (fields >= levels).to(logits), weights * ~fields.isnan(), reduction="sum"
    )
    return total / known.sum().clamp(min=1)
