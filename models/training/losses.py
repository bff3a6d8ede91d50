"""Losses on normalised values. A cell whose truth is unknown (NaN) adds nothing to any of them."""

import torch
from torch import Tensor

from models.card import Normalisation
from models.training.settings import Loss


def masked_loss(kind: Loss, forecast: Tensor, target: Tensor, scaling: Normalisation) -> Tensor:
    """`weighted` is the MSE with weights of 1 + log(1 + the observed rate in mm/h)."""
    known, target = ~target.isnan(), target.nan_to_num()
    # Rain below zero is served as none, so it is no error where none fell.
    squares = torch.where(known & ((target > 0) | (forecast > 0)), forecast - target, 0).square()
    if kind == "weighted":
        rates_mm_h = scaling.scale_mm_h * (target.expm1() if scaling.kind == "log" else target)
        squares = squares * (1 + rates_mm_h.log1p())
    mean = squares.sum() / known.sum().clamp(min=1)
    # The root has no gradient at 0, which a dry batch can reach.
    return (mean + 1e-12).sqrt() if kind == "rmse" else mean
