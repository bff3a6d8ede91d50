"""Opens an exported network on the best device that works."""

import logging
from typing import TypeVar

from models.card import Graph
from models.runtime.recurrence import Recurrence
from models.runtime.session import may_have_cuda
from models.runtime.single_pass import SinglePass

log = logging.getLogger(__name__)

Runner = TypeVar("Runner", Recurrence, SinglePass)


def load(kind: type[Runner], onnx_bytes: bytes, graph: Graph) -> Runner:
    """On CUDA where that works, and else on the CPU."""
    if may_have_cuda():
        try:
            runner = kind(onnx_bytes, graph, use_gpu=True)
            runner.try_out()  # a missing library or an unsupported card may show only now
            return runner
        except Exception as error:
            log.warning("CUDA does not work, so the CPU is used: %s", error)
    return kind(onnx_bytes, graph, use_gpu=False)
