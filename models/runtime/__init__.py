"""Exported networks, run by ONNX Runtime. Nothing here needs torch.

`network.NetworkForecaster` is the forecaster of a model folder. It imports ONNX Runtime only when
it first predicts, so that listing and choosing models stays light.
"""
