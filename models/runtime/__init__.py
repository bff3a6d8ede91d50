"""Exported networks, run by ONNX Runtime. Nothing here needs torch.

`network.NetworkForecaster` is the forecaster of a model folder. It imports ONNX Runtime only when
it first predicts, so that listing and choosing models stays light.
"""

import os

# Else ONNX Runtime sends usage data to its makers. It reads this as it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
