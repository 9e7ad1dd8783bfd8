#!/usr/bin/env python3
"""Writes the ONNX cases here, or compares a command with ONNX Runtime on more like them.

Needs numpy, onnx and onnxruntime.
"""

from typing import Any

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper
from oracle import Arrays, Case, main


class Net:
    def __init__(self) -> None:
        self.inputs: Arrays = {}
        self.constants: Arrays = {}
        self.nodes: list[Any] = []

    def input(self, values: np.ndarray) -> str:
        name = f"input_{len(self.inputs)}"
        self.inputs[name] = values
        return name

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """An input that is no name becomes a constant."""
        names = []
        for item in inputs:
            names.append(item if isinstance(item, str) else f"constant_{len(self.constants)}")
            if not isinstance(item, str):
                self.constants[names[-1]] = np.asarray(item)
        output = f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def case(self, outputs: list[str]) -> Case:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(it.dtype), it.shape)
            for name, it in self.inputs.items()
        ]
        constants = [numpy_helper.from_array(it, name) for name, it in self.constants.items()]
        ends = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", inputs, ends, constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        file = model.SerializeToString()
        results = onnxruntime.InferenceSession(file, settings).run(None, self.inputs)
        expected = dict(zip(outputs, results, strict=True))
        return Case("model.onnx", file, self.inputs, expected, "onnxruntime, without its optimiser")


def detections(random: np.random.Generator) -> Case:
    """NonMaxSuppression of corners and of centres, a gather of the boxes, and TopK."""
    net, rooms = Net(), {}
    for index in range(4):
        count, classes, most = (int(random.integers(1, limit)) for limit in (50, 4, 12))
        boxes = net.input(random.uniform(0.1, 1, (1, count, 4)).astype(np.float32))
        scores = net.input((random.integers(0, 16, (1, classes, count)) / 16).astype(np.float32))
        limits = np.array([random.uniform(0.1, 0.6), random.integers(0, 15) / 16], np.float32)
        settings = [[most], limits[:1], limits[1:]][: 2 + index // 2]
        rows = net.add("NonMaxSuppression", boxes, scores, *settings, center_point_box=index % 2)
        rooms[rows] = classes * min(most, count)
    chosen = net.add("Gather", boxes, net.add("Gather", rows, 2, axis=1), axis=1)
    best = net.add("TopK", scores, [min(count, 3)])
    net.nodes[-1].output.append("positions")
    case = net.case([*rooms, chosen, best, "positions"])
    for name, room in rooms.items():
        used = case.expected[name]
        case.expected[name] = np.vstack([used, np.tile([0, -1, -1], (room - len(used), 1))])
        case.expected[f"{name}_count"] = np.array([len(used)], np.int64)
    case.expected[chosen] = net.inputs[boxes][:, case.expected[rows][:, 2]]
    return case


def arithmetic(random: np.random.Generator) -> Case:
    """Sin, Cos, CumSum, and a quantised MatMul of two inputs whose results have ties."""
    net = Net()
    x = net.input(random.uniform(-9, 9, (2, 5, 3)).astype(np.float32))
    mask = net.add("Cast", net.add("Greater", x, np.float32(0)), to=7)
    outputs = [net.add("Sin", x), net.add("Cos", x), net.add("CumSum", mask, -1)]
    outputs.append(net.add("CumSum", x, 1, exclusive=1, reverse=1))

    def scale(step: float) -> tuple[np.float32, np.int8]:
        return np.float32(step), np.int8(random.integers(-5, 5))

    rows, depth, columns = random.integers(3, 14, 3)
    factors = [
        net.add("DequantizeLinear", net.input(random.integers(-9, 9, shape, np.int8)), *scale(0.25))
        for shape in ((2, rows, depth), (2, depth, columns))
    ]
    outputs.append(net.add("QuantizeLinear", net.add("MatMul", *factors), *scale(0.25)))
    return net.case(outputs)


if __name__ == "__main__":
    main(__doc__, {"onnx-detections": detections, "onnx-arithmetic": arithmetic})
