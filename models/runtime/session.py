"""ONNX Runtime sessions, and the device that they run on."""

import ctypes
import os
import sys

import onnxruntime as ort

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
# These networks are too small to gain from more.
_MOST_THREADS = 4


def open_session(onnx_bytes: bytes, *, use_gpu: bool) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = min(_MOST_THREADS, _cores())
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # errors are raised as well, and reported by the caller
    if use_gpu:
        ort.preload_dlls()
    providers = [_CUDA, _CPU] if use_gpu else [_CPU]
    return ort.InferenceSession(onnx_bytes, options, providers, enable_fallback=0)


def device_of(session: ort.InferenceSession) -> str:
    """Read from the session, because one that was asked for CUDA may still run on the CPU."""
    return "cuda" if session.get_providers()[0] == _CUDA else "cpu"


def may_have_cuda() -> bool:
    """The GPU build offers CUDA on every machine, and prints errors where there is no driver."""
    try:
        ctypes.CDLL(_DRIVER)
    except OSError:
        return False
    return _CUDA in ort.get_available_providers()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
