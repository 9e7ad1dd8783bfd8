#!/usr/bin/env python3
"""Writes ONNX models of LSTM, GRU, RNN and a sliding buffer, with ONNX Runtime's answers.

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


def window_of(shape: list[int]) -> onnx.ModelProto:
    """An int8 depthwise layer over its last inputs. Its scales make many results ties."""
    random, taps, channels = np.random.default_rng(0), 9, shape[1]
    arrays = {
        "integers": random.integers(-8, 8, (channels, 1, taps)).astype(np.int8),
        "step": np.float32(1 / 16),
        "zero": np.int8(0),
        "one": np.array([1]),
        "taps": np.array([taps]),
        "time": np.array([2]),
    }

    def rounded(source: str, name: str) -> list[onnx.NodeProto]:
        return [
            helper.make_node("QuantizeLinear", [source, "step", "zero"], [f"{name}_int8"]),
            helper.make_node("DequantizeLinear", [f"{name}_int8", "step", "zero"], [name]),
        ]

    nodes = [
        helper.make_node("Concat", ["first_past", "x"], ["joined"], axis=2),
        helper.make_node("Slice", ["joined", "one", "taps", "time"], ["past"]),
        *rounded("joined", "window"),
        helper.make_node("DequantizeLinear", ["integers", "step", "zero"], ["weights"]),
        helper.make_node("Conv", ["window", "weights"], ["sums"], group=channels),
        *rounded("sums", "y"),
    ]
    past = [1, channels, taps - 1]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, size) for name, size in ports]
        for ports in ([("x", shape), ("first_past", past)], [("y", shape), ("past", past)])
    )
    constants = [numpy_helper.from_array(np.asarray(it), name) for name, it in arrays.items()]
    graph = helper.make_graph(nodes, "window", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def write(folder: Path, layers: list[Layer], shape: list[int], state: str = "") -> None:
    """`state` is "pairs" for a model that passes it, and "keep" for one that does not."""

    def model(takes_state: bool) -> onnx.ModelProto:
        return model_of(layers, shape, takes_state) if layers else window_of(shape)

    # Its fused int8 kernels do not round as ONNX defines.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    random = np.random.default_rng(1)
    examples = random.uniform(-2, 2, (24 if state else 4, *shape)).astype(np.float32)
    session = onnxruntime.InferenceSession(model(bool(state)).SerializeToString(), options)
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
    onnx.save(model(state == "pairs"), folder / "model.onnx")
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
    write(folder / "onnx-window", [], [1, 8, 1], "pairs")


if __name__ == "__main__":
    main()
