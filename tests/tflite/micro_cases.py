#!/usr/bin/env python3
"""Compares the tazzina command with TFLite Micro on models of one operator, in float and in int8.

Inputs, weights and scales are random. Integers must agree exactly. Needs numpy, flatbuffers and
tflite-micro.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from tflite_micro.python.tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

Shape = tuple[int, ...]
Scale = tuple[float, int]

TYPES = {"float32": 0, "int32": 2, "bool": 6, "int8": 9}
FIXED_SCALES = {"LOGISTIC": (1 / 256, -128), "SOFTMAX": (1 / 256, -128), "TANH": (1 / 128, 0)}
MAP = (1, 6, 4, 4)


class Filters(NamedTuple):
    """Random weights, whose outputs lie along `axis`, and their biases."""

    shape: Shape
    axis: int = 0


class Use(NamedTuple):
    """One use of an operator. Among its inputs, a tuple is a shape and a list is a constant."""

    operator: str
    inputs: list[Any]
    outputs: list[Shape]
    options: Any = None
    # How it is tried in int8: with the inputs' one scale, with another, or not at all.
    scale: str | None = None
    result: str | None = None
    positive: bool = False


def options(kind: str, **fields: Any) -> Any:
    table = getattr(schema, f"{kind}OptionsT")()
    for name, value in fields.items():
        assert hasattr(table, name), name
        setattr(table, name, value)
    return table


def elementwise() -> Iterator[Use]:
    for name in ("CEIL", "ELU", "EXP", "FLOOR", "NEG", "ROUND", "SQUARE", "ABS", "LOG_SOFTMAX"):
        yield Use(name, [(3, 8)], [(3, 8)])
    for name in ("LOG", "RSQRT", "SQRT"):
        yield Use(name, [(3, 8)], [(3, 8)], positive=True)
    for name in ("HARD_SWISH", "LOGISTIC", "RELU", "TANH"):
        yield Use(name, [(16, 32)], [(16, 32)], scale="own")
    yield Use("RELU6", [MAP], [MAP], scale="shared")
    yield Use("LEAKY_RELU", [MAP], [MAP], options("LeakyRelu", alpha=0.3), "own")
    yield Use("SOFTMAX", [(9, 7)], [(9, 7)], options("Softmax", beta=0.7), "own")
    yield Use("L2_NORMALIZATION", [(3, 8)], [(3, 8)], options("L2Norm"))
    yield Use("CAST", [MAP], [MAP], result="int32")
    for name in ("ADD", "SUB", "MUL"):
        for other, activation in ((MAP, 0), ((4,), 1), ((1, 6, 1, 1), 3)):
            fused = options(name.title(), fusedActivationFunction=activation)
            yield Use(name, [MAP, other], [MAP], fused, "own")
    yield Use("PRELU", [MAP, (1, 1, 4)], [MAP], scale="own")
    yield Use("ZEROS_LIKE", [MAP], [MAP])
    yield Use("ADD_N", [MAP, MAP, MAP], [MAP])
    yield Use("DIV", [MAP, (4,)], [MAP], options("Div"))
    for name in ("FLOOR_DIV", "FLOOR_MOD", "SQUARED_DIFFERENCE"):
        yield Use(name, [MAP, (4,)], [MAP])
    for name in ("MAXIMUM", "MINIMUM"):
        yield Use(name, [MAP, (4,)], [MAP], scale="shared")
    for name in ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"):
        yield Use(name, [MAP, (4,)], [MAP], result="bool")


def reductions() -> Iterator[Use]:
    scales = {"MEAN": "own", "SUM": "own", "REDUCE_MAX": "shared", "REDUCE_MIN": "shared"}
    for name, scale in scales.items():
        yield Use(name, [MAP, [1, 2]], [(1, 1, 1, 4)], options("Reducer", keepDims=True), scale)
        yield Use(name, [MAP, [-1]], [(1, 6, 4)], options("Reducer"), scale)
    for name in ("ARG_MAX", "ARG_MIN"):
        yield Use(name, [MAP, [1]], [(1, 4, 4)], result="int32")
    yield Use("FULLY_CONNECTED", [(3, 4), (5, 4), (5,)], [(3, 5)], options("FullyConnected"))
    yield Use(
        "BATCH_MATMUL", [(2, 3, 4), (2, 5, 4)], [(2, 3, 5)], options("BatchMatMul", adjY=True)
    )


def layers() -> Iterator[Use]:
    def window(kind: str, **fields: Any) -> Any:
        return options(kind, **{"strideH": 2, "strideW": 1, **fields})

    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        for padding, output in ((0, (1, 3, 4, 4)), (1, (1, 2, 3, 4))):
            pool = window("Pool2D", filterHeight=3, filterWidth=2, padding=padding)
            yield Use(name, [MAP], [output], pool, "shared")
    dilated = window("Conv2D", dilationWFactor=2, fusedActivationFunction=3)
    yield Use("CONV_2D", [MAP, Filters((5, 3, 2, 4))], [(1, 3, 4, 5)], dilated, "own")
    doubled = window("DepthwiseConv2D", depthMultiplier=2, fusedActivationFunction=2)
    yield Use("DEPTHWISE_CONV_2D", [MAP, Filters((1, 2, 3, 8), 3)], [(1, 3, 4, 8)], doubled, "own")
    for padding, output in ((0, (1, 12, 4, 3)), (1, (1, 13, 5, 3))):
        inputs = [list(output), Filters((3, 3, 2, 4)), MAP]
        yield Use(
            "TRANSPOSE_CONV", inputs, [output], window("TransposeConv", padding=padding), "own"
        )
    yield Use(
        "FULLY_CONNECTED", [MAP, Filters((5, 16))], [(6, 5)], options("FullyConnected"), "own"
    )
    for corners, centres in ((False, False), (True, False), (False, True)):
        for name, kind in (("BILINEAR", "Bilinear"), ("NEAREST_NEIGHBOR", "NearestNeighbor")):
            grid = options(f"Resize{kind}", alignCorners=corners, halfPixelCenters=centres)
            yield Use(f"RESIZE_{name}", [MAP, [13, 3]], [(1, 13, 3, 4)], grid, "shared")


def movements() -> Iterator[Use]:
    def moving(
        name: str, inputs: list[Any], output: Shape, table: Any = None, parts: int = 1
    ) -> Use:
        return Use(name, inputs, [output] * parts, table, "shared")

    borders = [[0, 0], [1, 2], [2, 0], [0, 0]]
    yield moving("PAD", [MAP, borders], (1, 9, 6, 4))
    for mode in (0, 1):
        yield moving("MIRROR_PAD", [MAP, borders], (1, 9, 6, 4), options("MirrorPad", mode=mode))
    # TFLite Micro does not pad this one with the zero point, so in int8 it is no oracle for padding.
    yield Use("SPACE_TO_BATCH_ND", [MAP, [3, 2], borders[1:3]], [(6, 3, 3, 4)])
    yield moving("SPACE_TO_BATCH_ND", [MAP, [3, 2], [[0, 0], [0, 0]]], (6, 2, 2, 4))
    yield moving("BATCH_TO_SPACE_ND", [(6, 3, 3, 4), [3, 2], borders[1:3]], MAP)
    yield moving("DEPTH_TO_SPACE", [MAP], (1, 12, 8, 1), options("DepthToSpace", blockSize=2))
    yield moving("SPACE_TO_DEPTH", [MAP], (1, 3, 2, 16), options("SpaceToDepth", blockSize=2))
    yield moving("BROADCAST_TO", [(6, 1, 4), list(MAP)], MAP)
    yield moving("CONCATENATION", [MAP, MAP], (1, 6, 8, 4), options("Concatenation", axis=-2))
    yield moving("PACK", [(3, 2), (3, 2)], (3, 2, 2), options("Pack", valuesCount=2, axis=1))
    yield moving("UNPACK", [(3, 2, 4)], (3, 4), options("Unpack", num=2, axis=1), parts=2)
    yield moving("SPLIT", [[1], MAP], (1, 2, 4, 4), options("Split", numSplits=3), parts=3)
    yield moving("SPLIT_V", [MAP, [3, -1], [1]], (1, 3, 4, 4), options("SplitV", numSplits=2), 2)
    yield moving("EXPAND_DIMS", [(3, 2), [-1]], (3, 2, 1))
    yield moving("SQUEEZE", [MAP], (6, 4, 4), options("Squeeze", squeezeDims=[0]))
    yield moving("RESHAPE", [MAP, [-1, 8]], (12, 8))
    yield moving("GATHER", [MAP, [[3, 0], [1, 1]]], (1, 6, 2, 2, 4), options("Gather", axis=2))
    yield moving("REVERSE_V2", [MAP, [1]], MAP)
    yield moving("SLICE", [MAP, [0, 1, 2, 0], [1, 3, -1, 2]], (1, 3, 2, 2))
    yield moving("TRANSPOSE", [MAP, [2, 0, 3, 1]], (4, 1, 4, 6))
    masks = options("StridedSlice", beginMask=1, endMask=3, shrinkAxisMask=4)
    ranges = [[0, -2, 1, 1], [0, 0, 2, 4], [1, -2, 1, 2]]
    yield moving("STRIDED_SLICE", [MAP, *ranges], (1, 3, 2), masks)


class Trial:
    """The model for one use, and random inputs for it."""

    def __init__(self, use: Use, is_int8: bool, random: np.random.Generator) -> None:
        self.use, self.is_int8, self.random = use, is_int8, random
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.graph.tensors, self.graph.inputs = [schema.BufferT()], [], []
        self.inputs: dict[str, np.ndarray] = {}
        self.first_scale = self.any_scale()

    def any_scale(self) -> Scale:
        return float(np.float32(self.random.uniform(0.02, 0.1))), int(self.random.integers(-60, 60))

    def next_scale(self) -> Scale:
        is_first = not self.inputs
        return self.first_scale if is_first or self.use.scale == "shared" else self.any_scale()

    def values(self, shape: Shape) -> np.ndarray:
        if self.is_int8:
            return self.random.integers(-127, 128, shape).astype(np.int8)
        return self.random.uniform(0.1 if self.use.positive else -4, 4, shape).astype(np.float32)

    def tensor(self, like: np.ndarray, scales: list[Scale], stored: bool, axis: int = 0) -> int:
        tensor = schema.TensorT()
        tensor.name, tensor.shape = f"t{len(self.graph.tensors)}", list(like.shape)
        tensor.type = TYPES[like.dtype.name]
        if self.is_int8 and scales:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = [scale for scale, _ in scales]
            tensor.quantization.zeroPoint = [zero for _, zero in scales]
            tensor.quantization.quantizedDimension = axis
        if stored:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT())
            self.model.buffers[-1].data = np.frombuffer(like.tobytes(), np.uint8)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def operands(self) -> Iterator[int]:
        biases = []
        for item in self.use.inputs:
            if isinstance(item, Filters):
                outputs = item.shape[item.axis]
                scales = self.random.uniform(0.0005, 0.002, outputs).astype(np.float32)
                yield self.tensor(
                    self.values(item.shape), [(s, 0) for s in scales], True, item.axis
                )
                bias = self.values((outputs,)).astype(np.int32 if self.is_int8 else np.float32)
                biases.append(
                    self.tensor(bias, [(s * self.first_scale[0], 0) for s in scales], True)
                )
            elif isinstance(item, list):
                yield self.tensor(np.array(item, np.int32), [], True)
            else:
                values = self.values(item)
                index = self.tensor(values, [self.next_scale()], False)
                self.graph.inputs.append(index)
                self.inputs[f"t{index}"] = values
                yield index
        yield from biases

    def file(self) -> bytes:
        use, code, operator = self.use, schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, use.operator)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator.inputs = list(self.operands())
        dtype = use.result or ("int8" if self.is_int8 else "float32")
        scales = [FIXED_SCALES.get(use.operator) or self.next_scale()]
        operator.outputs = [
            self.tensor(np.zeros(shape, dtype), scales, False) for shape in use.outputs
        ]
        if use.options:
            kind = type(use.options).__name__.removesuffix("T")
            operator.builtinOptions = use.options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
        self.graph.outputs, self.graph.operators = operator.outputs, [operator]
        self.model.operatorCodes = [code]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def differences(self, tazzina: Path, folder: Path) -> str:
        """How tazzina's results differ from TFLite Micro's, if they do."""
        model = self.file()
        micro = runtime.Interpreter.from_bytes(model, arena_size=1 << 20)
        for position, values in enumerate(self.inputs.values()):
            micro.set_input(values, position)
        micro.invoke()

        (folder / "net.tflite").write_bytes(model)
        np.savez(folder / "in.npz", allow_pickle=False, **self.inputs)
        for call in ("build net.tflite -o net.bin", "run net.bin --input in.npz -o out.npz"):
            done = subprocess.run(
                [tazzina, *call.split()], cwd=folder, capture_output=True, check=False
            )
            if done.returncode:
                return done.stderr.decode()
        for position, index in enumerate(self.graph.outputs):
            have, want = np.load(folder / "out.npz")[f"t{index}"], micro.get_output(position)
            if (have.dtype, have.shape) != (want.dtype, want.shape):
                return f"{have.dtype}{have.shape} for {want.dtype}{want.shape}"
            agree = np.isclose(have, want, 1e-4, 1e-5) if want.dtype.kind == "f" else have == want
            if not agree.all():
                return f"{have[~agree][:4]} for {want[~agree][:4]}"
        return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tazzina", type=Path, help="the command to test")
    parser.add_argument("--seeds", type=int, default=1, help="how many times to try each")
    args = parser.parse_args()
    uses = [*elementwise(), *reductions(), *layers(), *movements()]
    trials = [(use, False) for use in uses] + [(use, True) for use in uses if use.scale]
    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(args.seeds):
            random = np.random.default_rng(seed)
            for use, is_int8 in trials:
                if how := Trial(use, is_int8, random).differences(
                    args.tazzina.resolve(), Path(folder)
                ):
                    failed += 1
                    print(f"{use.operator} in {'int8' if is_int8 else 'float'}, seed {seed}: {how}")
    operators = len({use.operator for use in uses})
    print(f"{operators} operators: {len(trials) * args.seeds - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
