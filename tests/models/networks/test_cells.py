"""Each cell against its equations, written out in NumPy for one sample."""

from itertools import product

import numpy as np
import pytest
import torch
from numpy import tanh
from scipy.signal import correlate
from scipy.special import expit as sigmoid
from scipy.special import softmax

from models.networks.cells import make_cell

INPUTS, CHANNELS, WINDOW, SHAPE = 3, 8, 2, (4, 6)


def w(layer, *inputs, parts=1):
    """W[a, b]: a convolution plus bias over the joined channels."""
    weight, bias = (each.detach().numpy() for each in (layer.weight, layer.bias))
    edge = weight.shape[-1] // 2
    joined = np.pad(np.concatenate(inputs), [(0, 0), (edge, edge), (edge, edge)])
    out = np.concatenate([correlate(joined, kernel, "valid") for kernel in weight])
    out += bias[:, None, None]
    return out if parts == 1 else np.split(out, parts)


def lstm(module, x, h, c):
    i, f, g, o = w(module.gates, x, h, parts=4)
    p_i, p_f, p_o = module.peepholes.detach().numpy()
    c = sigmoid(f + p_f * c) * c + sigmoid(i + p_i * c) * tanh(g)
    return sigmoid(o + p_o * c) * tanh(c), c


def attention(module, h, m):
    q, k_h, v_h = np.split(w(module.from_hidden, h), [2, 4])
    k_m, v_m = np.split(w(module.from_memory, m), [2])
    z = np.zeros((2, *h.shape))
    for row, column in product(*map(range, SHAPE)):
        top, left = row - row % WINDOW, column - column % WINDOW
        around = np.s_[:, top : top + WINDOW, left : left + WINDOW]
        for half, (k, v) in zip(z, [(k_h, v_h), (k_m, v_m)], strict=True):
            weights = softmax(np.tensordot(q[:, row, column], k[around], 1))
            half[:, row, column] = (v[around] * weights).sum((1, 2))
    return w(module.merge, *z)


def convlstm(cell, x, old):
    h, c = lstm(cell.lstm, x, old["h"], old["c"])
    return {"h": h, "c": c}


def sa_convlstm(cell, x, old):
    h, c = lstm(cell.lstm, x, old["h"], old["c"])
    i, g, o = w(cell.gates, attention(cell.attention, h, old["own_m"]), h, parts=3)
    m = (1 - sigmoid(i)) * old["own_m"] + sigmoid(i) * tanh(g)
    return {"h": sigmoid(o) * m, "c": c, "own_m": m}


def forget_gate(cell, x, old):
    i, g, o, f = w(cell.cell_gates, x, old["h"], parts=4)
    return o, {"c": sigmoid(f + 1) * old["c"] + sigmoid(i) * tanh(g)}


def memory_in_memory(cell, x, old):
    i, g, o = w(cell.cell_gates, x, old["h"], parts=3)
    d = n = np.zeros_like(i)
    if "x" in old:
        d, n = lstm(cell.mim.non_stationary, x - old["x"], old["d"], old["n"])
    t, s = lstm(cell.mim.stationary, d, old["c"], old["s"])
    return o, {"c": t + sigmoid(i) * tanh(g), "x": x, "d": d, "n": n, "s": s}


def zigzag_memory(cell, x, o, c, m):
    i, g, f = w(cell.memory_gates, x, m, parts=3)
    return o, sigmoid(f + 1) * m + sigmoid(i) * tanh(g)


def samm(cell, x, o, c, m):
    h = sigmoid(o + w(cell.cell_to_hidden, c)) * tanh(c)
    i, g, f, o = w(cell.memory_gates, attention(cell.attention, h, m), h, parts=4)
    return o, sigmoid(f + 1) * m + sigmoid(i) * tanh(g)


def spatiotemporal(update_cell, update_memory):
    def equations(cell, x, old):
        o, new = update_cell(cell, x, old)
        o, m = update_memory(cell, x, o, new["c"], old["m"])
        o_of_states, merged = w(cell.output_gates, new["c"], m, parts=2)
        return new | {"h": sigmoid(o + o_of_states) * tanh(merged), "m": m}

    return equations


EQUATIONS = {
    "convlstm": convlstm,
    "sa-convlstm": sa_convlstm,
    "st-lstm": spatiotemporal(forget_gate, zigzag_memory),
    "mim": spatiotemporal(memory_in_memory, zigzag_memory),
    "samm-st": spatiotemporal(forget_gate, samm),
    "samm-mim": spatiotemporal(memory_in_memory, samm),
}


@pytest.mark.parametrize("kind", EQUATIONS)
def test_a_cell_follows_its_equations(kind):
    torch.manual_seed(0)
    cell = make_cell(kind, INPUTS, CHANNELS, WINDOW).double().requires_grad_(False)
    for weights in cell.parameters():
        weights.normal_(std=0.3)
    states = [torch.zeros(1, channels, *SHAPE).double() for channels in cell.state_channels]
    expected = dict.fromkeys(["h", "c", "own_m", "s"], np.zeros((CHANNELS, *SHAPE)))
    for _ in range(4):
        x, m = (torch.randn(1, channels, *SHAPE).double() for channels in (INPUTS, CHANNELS))
        expected = EQUATIONS[kind](cell, x[0].numpy(), expected | {"m": m[0].numpy()})
        h, states, zigzag = cell(x, states, [m] * cell.has_zigzag)
        np.testing.assert_allclose(h[0], expected["h"], atol=1e-9)
        np.testing.assert_allclose(states[1][0], expected["c"], atol=1e-9)
        if "m" in expected:
            np.testing.assert_allclose(zigzag[0][0], expected["m"], atol=1e-9)
