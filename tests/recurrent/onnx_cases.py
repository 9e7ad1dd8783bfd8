#!/usr/bin/env python3
"""Writes ONNX models of LSTM, GRU and RNN, with ONNX Runtime's answers.

Needs numpy, onnx and onnxruntime.
"""

import argparse
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
FEATURES, HIDDEN = 5, 7


@dataclass(frozen=True)
class Layer:
    operator: str
    attributes: dict[str, Any] = field(default_factory=dict)


CELLS = [
    Layer("LSTM"),
    Layer("GRU", {"linear_before_reset": 1}),
    Layer("GRU"),
    Layer("RNN"),
    Layer("RNN", {"activations": ["Relu"]}),
]
RARER = [
    Layer("LSTM", {"direction": "bidirectional", "activations": ["Sigmoid", "Relu", "Tanh"] * 2}),
    Layer("GRU", {"direction": "reverse", "activations": ["Sigmoid", "Relu"]}),
    Layer("RNN", {"direction": "bidirectional", "activations": ["Relu", "Sigmoid"]}),
]


def model_of(layers: list[Layer], shape: list[int], takes_state: bool) -> onnx.ModelProto:
    """Layer `n` reads `x`, and gives `y{n}`, `hidden{n}` and an LSTM's `cell{n}`."""
    random = np.random.default_rng(0)
    nodes, constants, outputs = [], [], []
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)]
    for number, layer in enumerate(layers):
        directions = 2 if layer.attributes.get("direction") == "bidirectional" else 1
        rows = GATES[layer.operator] * HIDDEN
        sizes = {"w": (rows, FEATURES), "r": (rows, HIDDEN), "b": (2 * rows,)}
        for name, size in sizes.items():
            values = random.uniform(-0.5, 0.5, (directions, *size)).astype(np.float32)
            constants.append(numpy_helper.from_array(values, f"{name}{number}"))
        last = [f"{part}{number}" for part in ("hidden", "cell")[: 1 + (layer.operator == "LSTM")]]
        first = [f"first_{name}" for name in last] if takes_state else []
        state = [directions, shape[1], HIDDEN]
        inputs += [helper.make_tensor_value_info(name, TensorProto.FLOAT, state) for name in first]
        read, written = ["x", *(f"{name}{number}" for name in sizes), "", *first], [f"y{number}"]
        attributes = {"hidden_size": HIDDEN, **layer.attributes}
        nodes.append(
            helper.make_node(layer.operator, read, written + last, f"cell{number}", **attributes)
        )
        outputs += [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in written + last
        ]
    graph = helper.make_graph(nodes, "cells", inputs, outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return onnx.shape_inference.infer_shapes(model)


def write(folder: Path, layers: list[Layer], shape: list[int], state: str = "") -> None:
    """`state` is "pairs" for a model that passes it, and "keep" for one that does not."""
    random = np.random.default_rng(1)
    examples = random.uniform(-2, 2, (24 if state else 4, *shape)).astype(np.float32)
    session = onnxruntime.InferenceSession(model_of(layers, shape, bool(state)).SerializeToString())
    names = [output.name for output in session.get_outputs()]
    feed = {it.name: np.zeros(it.shape, np.float32) for it in session.get_inputs()[1:]}
    runs = []
    for example in examples:
        runs.append(dict(zip(names, session.run(None, {"x": example, **feed}), strict=True)))
        feed = {name: runs[-1][name.removeprefix("first_")] for name in feed}
    flags = ["--state", "keep"] if state == "keep" else []
    if state == "pairs":
        flags = [f"--state-pair={name}={name.removeprefix('first_')}" for name in feed]
        names = [name for name in names if f"first_{name}" not in feed]

    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model_of(layers, shape, state == "pairs"), folder / "model.onnx")
    np.savez_compressed(folder / "input.npz", x=np.concatenate(list(examples)))
    expected = {name: np.concatenate([run[name] for run in runs]) for name in names}
    np.savez_compressed(folder / "expected.npz", allow_pickle=False, **expected)
    facts = {"oracle": "ONNX Runtime", "expect": "match", "flags": flags, "atol": 1e-5}
    (folder / "case.json").write_text(json.dumps(facts) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the cases go")
    folder = parser.parse_args().folder
    write(folder / "onnx-cells", CELLS, [6, 2, FEATURES])
    write(folder / "onnx-rarer-cells", RARER, [3, 2, FEATURES])
    write(folder / "onnx-state-pairs", CELLS, [1, 1, FEATURES], "pairs")
    write(folder / "onnx-state-kept", CELLS[:2], [2, 1, FEATURES], "keep")


if __name__ == "__main__":
    main()
