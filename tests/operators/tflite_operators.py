#!/usr/bin/env python3
"""Writes the TFLite cases here, or compares a command with TFLite Micro on more like them.

Each model has many operators side by side, with random shapes and scales. Needs numpy,
flatbuffers and tflite-micro.
"""

from typing import Any

import flatbuffers
import numpy as np
from flatbuffers import flexbuffers
from oracle import Arrays, Case, main
from tflite_micro.python.tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

Shape = tuple[int, ...]
Scale = tuple[float, int] | None

TYPES = {"float32": 0, "int32": 2, "uint8": 3, "int64": 4, "bool": 6, "int16": 7, "int8": 9}
DETECTION = "TFLite_Detection_PostProcess"


class Net:
    """A model in which every operator's outputs are the model's."""

    def __init__(self, random: np.random.Generator, dtype: str) -> None:
        self.random, self.dtype = random, dtype
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs = [], []
        self.inputs: Arrays = {}

    def size(self, least: int, greatest: int) -> int:
        return int(self.random.integers(least, greatest + 1))

    def scale(self, reach: float) -> Scale:
        """One whose integers cover about `reach` on each side."""
        if self.dtype == "float32":
            return None
        step = reach * self.random.uniform(0.5, 2) / np.iinfo(self.dtype).max
        return float(np.float32(step)), self.size(-100, 100) if self.dtype == "int8" else 0

    def values(self, shape: Shape) -> np.ndarray:
        if self.dtype == "float32":
            return self.random.uniform(-4, 4, shape).astype(np.float32)
        limits = np.iinfo(self.dtype)
        return self.random.integers(limits.min, limits.max + 1, shape).astype(self.dtype)

    def tensor(self, name: str, shape: Shape, dtype: str, scale: Scale) -> int:
        tensor = schema.TensorT()
        tensor.name, tensor.shape = f"{name}_{len(self.graph.tensors)}", list(shape)
        tensor.type = TYPES[dtype]
        if scale:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.zeroPoint = [scale[0]], [scale[1]]
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, values: Any, scale: Scale = None) -> int:
        array = values if isinstance(values, np.ndarray) else np.array(values, np.int32)
        index = self.tensor("constant", array.shape, array.dtype.name, scale)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        return index

    def given(self, values: np.ndarray, scale: Scale = None) -> int:
        index = self.tensor("input", values.shape, values.dtype.name, scale)
        self.graph.inputs.append(index)
        self.inputs[self.graph.tensors[index].name] = values
        return index

    def input(self, shape: Shape, scale: Scale = None) -> int:
        return self.given(self.values(shape), scale or self.scale(4))

    def operator(self, name: str, inputs: list[int], outputs: list[int]) -> Any:
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.customCode = None if hasattr(schema.BuiltinOperator, name) else name
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, operator.outputs = inputs, outputs
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return operator

    def add(
        self,
        name: str,
        inputs: list[int],
        shape: Shape,
        scale: Scale,
        dtype: str = "",
        /,
        **options: Any,
    ) -> None:
        """`name` is the operator's, and then that of its table of options."""
        name, _, kind = name.partition(" ")
        output = self.tensor(name.lower(), shape, dtype or self.dtype, scale)
        self.graph.outputs.append(output)
        operator = self.operator(name, inputs, [output])
        if kind:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{kind}Options")
            operator.builtinOptions = getattr(schema, f"{kind}OptionsT")()
            vars(operator.builtinOptions).update(options)

    def file(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def case(self) -> Case:
        file = self.file()
        micro = runtime.Interpreter.from_bytes(file, arena_size=1 << 22)
        for position, values in enumerate(self.inputs.values()):
            micro.set_input(values, position)
        micro.invoke()
        names = [self.graph.tensors[index].name for index in self.graph.outputs]
        expected = {name: micro.get_output(position) for position, name in enumerate(names)}
        return Case("model.tflite", file, self.inputs, expected, "tflite-micro, reference kernels")


def products(net: Net) -> None:
    """Depths on both sides of each tuned loop's step, and every kind of batch and operand."""
    batches: list[tuple[Shape, Shape]] = [((2,), (2,)), ((1,), (3,)), ((2, 1), (2,)), ((2,), ())]
    for index, depth in enumerate([net.size(1, 3), 4, 8, *(net.size(5, 40) for _ in range(5))]):
        rows, columns = net.size(1, 19), net.size(1, 11)
        (own, other), (flip_x, flip_y) = batches[index % 4], net.random.integers(0, 2, 2)
        left = net.input(own + ((depth, rows) if flip_x else (rows, depth)))
        shape = other + ((columns, depth) if flip_y else (depth, columns))
        if index < 6:
            right = net.input(shape)
        else:
            scale = net.scale(4)
            right = net.constant(net.values(shape), scale and (scale[0], 0))
        output = (*np.broadcast_shapes(own, other), rows, columns)
        reach = net.scale(25 * depth**0.5)
        net.add("BATCH_MATMUL BatchMatMul", [left, right], output, reach, adjX=flip_x, adjY=flip_y)


def in_both_widths(net: Net) -> None:
    shape = (2, net.size(3, 9), net.size(3, 12))
    x, mask = net.input(shape), net.random.random(shape[1:]) < 0.5
    net.add("ABS", [x], shape, net.scale(4))
    for other in (shape, (2, shape[1], 1)):
        net.add("SQUARED_DIFFERENCE", [x, net.input(other)], shape, net.scale(60))
    shared = net.scale(4)
    for condition in (net.constant(mask), net.given(mask)):
        choices = [net.input(shape, shared), net.input((1,), shared)]
        net.add("SELECT_V2", [condition, *choices], shape, shared)
    products(net)


def moves(net: Net) -> None:
    shape, shared = (3, 5, 4), net.scale(4)
    x = net.input(shape, shared)
    for part in ((3, 2, 4), (2, 3, 1)):
        starts = net.given(net.random.integers(-1, 5, 3).astype(np.int32))
        net.add("DYNAMIC_UPDATE_SLICE", [x, net.input(part, shared), starts], shape, shared)
    starts = net.given(np.array([0, net.size(0, 3), net.size(0, 1)], np.int32))
    net.add("SLICE", [x, starts, net.constant([3, 2, 3])], (3, 2, 3), shared)
    places = net.random.integers(0, 3, (3, 2)).astype(np.int32)
    for indices in (net.constant(places), net.given(places)):
        net.add("GATHER_ND", [x, indices], (3, 4), shared)
        net.add("GATHER Gather", [x, indices], (3, 5, 2), shared, axis=2, batchDims=1)
    for axis, exclusive, reverse in ((0, False, False), (1, True, False), (-1, True, True)):
        inputs, flags = [x, net.constant(axis)], {"exclusive": exclusive, "reverse": reverse}
        net.add("CUMSUM Cumsum", inputs, shape, net.scale(12), **flags)
    net.add("ADD_N", [x, net.input(shape, shared), net.input(shape, shared)], shape, net.scale(12))


def compressed(net: Net) -> None:
    """A dense layer for each of TFLM_DECODE's three codes."""

    def packed(codes: list[str]) -> np.ndarray:
        return np.packbits([int(bit) for bit in "".join(codes) + "0" * 32])

    picks, symbols = net.random.integers(0, 4, 24), net.values((8,)).view(np.uint8)
    leaves = [
        0x8000 | used << 11 | int(symbols[at])
        for used, at in ((1, 0), (1, 0), (2, 1), (1, 2), (1, 3))
    ]
    tables = np.array([*leaves[:3], 1, *leaves[3:]], "<u2").view(np.uint8)
    codes = [
        ([0, 1, 0, 0, 1, 3, 8], packed([f"{pick + 2:03b}" for pick in picks]), net.values((32,))),
        (
            [1, 1, 0, 0, 1, 0x10],
            packed([("0", "10", "110", "111")[pick] for pick in picks]),
            tables,
        ),
        ([2, 1, 0, 0, 1], packed([str(pick % 2) for pick in picks]), net.values((24,))),
    ]
    for header, bits, table in codes:
        ancillary = np.array(
            header + [0] * (16 - len(header)) + list(table.view(np.uint8)), np.uint8
        )
        weights = net.tensor("weights", (4, 6), "int8", (0.01, 0))
        scales = net.graph.tensors[weights].quantization
        scales.scale, scales.zeroPoint = [0.01, 0.02, 0.03, 0.015], [0] * 4
        net.operator("TFLM_DECODE", [net.constant(bits), net.constant(ancillary)], [weights])
        inputs = [net.input((2, 6)), weights, -1]
        net.add("FULLY_CONNECTED FullyConnected", inputs, (2, 4), net.scale(30))


def int8(random: np.random.Generator) -> Case:
    """The int8 operators that have arithmetic of their own, and indexing with tensors."""
    net = Net(random, "int8")
    every = random.permutation(np.arange(-128, 128, dtype=np.int8)).reshape(16, 16)
    x = net.given(every, net.scale(4))
    net.add("ELU", [x], every.shape, net.scale(3))
    positive = net.given(every, (float(np.float32(random.uniform(1e-4, 0.1))), -128))
    net.add("RSQRT", [positive], every.shape, net.scale(20))
    for _ in range(2):
        shape = (net.size(2, 9), net.size(1, 60))
        row = net.input(shape, net.scale(10 ** random.uniform(-0.5, 1.8)))
        net.add("L2_NORMALIZATION L2Norm", [row], shape, (1 / 128, 0))
        net.add("LOG_SOFTMAX", [row], shape, (1 / 16, 127))
    scale = net.scale(4)
    assert scale
    divisors = np.setdiff1d(every, scale[1]).astype(np.int8)
    for activation, other in ((0, (16, 16)), (3, (16,))):
        divisor = net.given(random.choice(divisors, other), scale)
        # With smaller dividends TFLite Micro shifts by more than 31 bits.
        inputs = [
            net.given(random.choice(every[abs(every // 2) >= 20], (16, 16)), (0.03, 5)),
            divisor,
        ]
        net.add("DIV Div", inputs, (16, 16), net.scale(6), fusedActivationFunction=activation)
    fine = [net.input((16, 16), net.scale(0.2)), net.input((16,), net.scale(0.2))]
    for name in ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"):
        net.add(name, fine, (16, 16), None, "bool")
    ties = net.given(random.choice(np.array([-128, -127, 5, 127], np.int8), (3, 5, 4)), scale)
    for name in ("ARG_MAX", "ARG_MIN"):
        net.add(name, [ties, net.constant([1])], (3, 4), None, "int32")
        net.add(name, [x, net.constant([1])], (16,), None, "int32")
    net.add("CAST", [x], (16, 16), None, "float32")
    net.add("CAST", [x], (16, 16), (0.5, 0), "int16")
    small = [
        net.input((5, 2), (1.0, 3)),
        net.given(np.array([[-7, 1], [-8, -7]], np.int8), (1.0, -7)),
    ]
    net.add("BATCH_MATMUL BatchMatMul", small, (5, 2), (0.75, 1))
    weights = net.input((5, 16), (0.03, 0))
    net.add("FULLY_CONNECTED FullyConnected", [x, weights, -1], (16, 5), net.scale(99))
    real, squares = (net.tensor("real", (16, 16), "float32", None) for _ in range(2))
    net.operator("DEQUANTIZE", [x], [real])
    net.operator("SQUARE", [real], [squares])
    net.add("QUANTIZE", [squares], (16, 16), net.scale(20))
    in_both_widths(net)
    moves(net)
    compressed(net)
    return net.case()


def int16(random: np.random.Generator) -> Case:
    """ABS, RSQRT, SQUARED_DIFFERENCE, SELECT_V2 and BATCH_MATMUL in int16."""
    net = Net(random, "int16")
    positive = net.given(
        np.abs(net.values((200,)) // 2) >> random.integers(0, 15, 200, np.int16), net.scale(4)
    )
    net.add("RSQRT", [positive], (200,), net.scale(60))
    in_both_widths(net)
    return net.case()


def float32(random: np.random.Generator) -> Case:
    """SIN, COS, L2_POOL_2D, running sums and indexing with tensors, in float."""
    net = Net(random, "float32")
    x = net.given(net.values((64,)) * np.logspace(-3, 30, 64, dtype=np.float32))
    for name in ("SIN", "COS"):
        net.add(name, [x], (64,), None)
    window = {"filterHeight": 3, "filterWidth": 2, "strideH": 2, "strideW": 1}
    net.add("L2_POOL_2D Pool2D", [net.input((1, 5, 4, 3))], (1, 3, 4, 3), None, **window)
    net.add("BROADCAST_ARGS", [net.constant([3, 1, 2]), net.constant([4, 1])], (3,), None, "int32")
    moves(net)
    return net.case()


def detections(random: np.random.Generator) -> Case:
    """Fast and regular suppression, on float scores and on int8 ones with many ties."""
    net = Net(random, "float32")
    counts = []
    for index in range(6):
        boxes, classes, background = net.size(1, 70), net.size(1, 5), net.size(0, 1)
        shape, most = (1, boxes, classes + background), net.size(1, 24)
        if index < 2:
            scores = net.given(random.random(shape, np.float32))
        else:
            levels = net.given(
                (random.integers(-8, 8, shape) * 16).astype(np.int8), (1 / 256, -128)
            )
            scores = net.tensor("scores", shape, "float32", None)
            net.operator("DEQUANTIZE", [levels], [scores])
        anchors = net.constant(random.uniform(0.3, 0.6, (boxes, 4)).astype(np.float32))
        shapes = {"boxes": (1, most, 4), "classes": (1, most), "scores": (1, most), "count": (1,)}
        outputs = [net.tensor(name, own, "float32", None) for name, own in shapes.items()]
        net.graph.outputs += outputs
        counts.append([net.graph.tensors[output].name for output in outputs])
        options = {
            "max_detections": most,
            "max_classes_per_detection": 1,
            "detections_per_class": net.size(1, min(most, boxes)),
            "use_regular_nms": index % 2 == 1,
            "nms_score_threshold": net.size(0, 14) / 16,
            "nms_iou_threshold": random.uniform(0.2, 0.7),
            "num_classes": classes,
            **{f"{axis}_scale": random.uniform(5, 12) for axis in "yxhw"},
        }
        offsets = net.input((1, boxes, net.size(4, 6)))
        operator = net.operator(DETECTION, [offsets, scores, anchors], outputs)
        operator.customOptions = list(flexbuffers.Dumps(options))
    case = net.case()
    # The fast suppression leaves its unused rows as it finds them.
    for *columns, count in counts:
        for name in columns:
            case.expected[name][:, int(case.expected[count][0]) :] = 0
    return case


if __name__ == "__main__":
    makers = {"int8": int8, "int16": int16, "float": float32, "detections": detections}
    main(__doc__, {f"tflite-{name}": make for name, make in makers.items()})
