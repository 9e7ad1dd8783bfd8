#!/usr/bin/env python3
"""Writes TFLite models of recurrent operators and state, with their oracles' answers.

A model has several layers side by side, each with an input of its own. With --random, sizes and
forms are drawn at random. Needs numpy, flatbuffers, tflite-micro and ai-edge-litert.
"""

import argparse
import copy
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter
from flatbuffers import flexbuffers
from tflite_micro.python.tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

TYPES = {"float32": 0, "int32": 2, "int64": 4, "int16": 7, "int8": 9, "resource": 13}
NONE, RELU, RELU6, TANH = 0, 1, 3, 4
RUNS = 7


@dataclass(frozen=True)
class Sequence:
    """An LSTM, or with one gate a plain RNN. `dtype` is that of its input, or "hybrid"."""

    dtype: str
    steps: int
    features: int
    hidden: int
    batch: int = 1
    gates: int = 4
    time_major: bool = False
    clip: float = 0.0
    activation: int = TANH
    cell_bits: int = 11
    # How large the weights and the biases are.
    gain: float = 1.0
    bias_gain: float = 1.0
    # The first step that is read, and whether the input is reversed first.
    first_read: int = 0
    reverse: bool = False
    # For a bidirectional layer, whether its outputs are merged.
    merge: bool | None = None


@dataclass(frozen=True)
class Svdf:
    state: str
    features: int
    outputs: int
    rank: int
    memory: int
    batch: int = 1


@dataclass(frozen=True)
class Window:
    """An int8 depthwise layer over the last `rows` inputs, in a variable or a CIRCULAR_BUFFER."""

    rows: int
    channels: int
    is_circular: bool = False


Layer = Sequence | Svdf | Window


class Writer:
    """A model that grows layer by layer, and inputs for it."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs = [], []
        self.inputs: list[np.ndarray] = []

    def tensor(self, shape: Any, dtype: str, scale: float = 0.0, zero: int = 0) -> int:
        tensor = schema.TensorT()
        tensor.name, tensor.shape = f"t{len(self.graph.tensors)}", list(shape)
        tensor.type = TYPES[dtype]
        if dtype != "float32" and scale:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.zeroPoint = [scale], [zero]
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, reals: Any, dtype: str, scale: float = 0.0) -> int:
        values = np.asarray(reals if dtype == "float32" or not scale else np.round(reals / scale))
        index = self.tensor(values.shape, dtype, scale)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(values.astype(dtype).tobytes(), np.uint8)
        return index

    def weights(self, shape: tuple[int, int], dtype: str, gain: float) -> tuple[int, float]:
        reals = self.random.uniform(-2, 2, shape) * gain / np.sqrt(shape[1])
        scale = float(np.float32(np.abs(reals).max() / (32767 if dtype == "int16" else 127)))
        return self.constant(reals, dtype, scale), scale

    def variable(self, shape: Any, dtype: str, scale: float, zero: int = 0) -> int:
        index = self.tensor(shape, dtype, scale, zero)
        self.graph.tensors[index].isVariable = True
        return index

    def encoding(self, dtype: str, reach: float) -> tuple[float, int]:
        scale = self.random.uniform(0.7, 1.3) * reach / (32768 if dtype == "int16" else 128)
        zero = int(self.random.integers(-40, 40)) if dtype == "int8" else 0
        return float(np.float32(scale)), zero

    def input(self, shape: Any, dtype: str, encoding: tuple[float, int]) -> int:
        reach = {"float32": 2, "int8": 128, "int16": 32768}[dtype]
        self.inputs.append(self.random.uniform(-reach, reach, (RUNS, *shape)).astype(dtype))
        self.graph.inputs.append(self.tensor(shape, dtype, *encoding))
        return int(self.graph.inputs[-1])

    def operation(
        self, name: str, inputs: list[int], outputs: list[int], kind: str, **fields: Any
    ) -> None:
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, operator.outputs = inputs, list(outputs)
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{kind}Options")
        operator.builtinOptions = getattr(schema, f"{kind}OptionsT")()
        for field, value in fields.items():
            assert hasattr(operator.builtinOptions, field), field
            setattr(operator.builtinOptions, field, value)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)

    def direction(self, layer: Sequence, input_scale: float) -> list[int]:
        """One direction's weights and biases, in the operator's order."""
        dtype = "float32" if layer.dtype == "float32" else "int8"
        bias_type = {"int8": "int32", "int16": "int64"}.get(layer.dtype, "float32")
        of_input, of_hidden = (
            [self.weights((layer.hidden, depth), dtype, layer.gain) for _ in range(layer.gates)]
            for depth in (layer.features, layer.hidden)
        )
        reals = self.random.uniform(-1, 1, (layer.gates, layer.hidden)) * layer.bias_gain
        biases = [
            self.constant(bias, bias_type, input_scale * scale)
            for bias, (_, scale) in zip(reals, of_input, strict=True)
        ]
        weights = [index for index, _ in of_input + of_hidden]
        return weights + biases if layer.gates == 1 else [*weights, -1, -1, -1, *biases, -1, -1]

    def sequence(self, layer: Sequence) -> None:
        dtype = "float32" if layer.dtype == "hybrid" else layer.dtype
        axis = 0 if layer.time_major else 1

        def shape(steps: int, last: int) -> list[int]:
            return [steps, layer.batch, last] if layer.time_major else [layer.batch, steps, last]

        given, hidden = self.encoding(dtype, 2), self.encoding(dtype, 0.8)
        source = self.input(shape(layer.steps, layer.features), dtype, given)
        if layer.reverse:
            forwards, source = source, self.tensor(self.inputs[-1].shape[1:], dtype, *given)
            axes = self.constant([axis], "int32")
            self.operation("REVERSE_V2", [forwards, axes], [source], "ReverseV2")

        def state() -> list[int]:
            size, cell = (layer.batch, layer.hidden), "float32" if dtype == "float32" else "int16"
            first = [self.variable(size, dtype, *hidden)]
            if layer.gates == 1:
                return first
            return [*first, self.variable(size, cell, 2.0**-layer.cell_bits)]

        def direction() -> list[int]:
            return self.direction(layer, given[0])

        cell = "RNN" if layer.gates == 1 else "LSTM"
        fields = {"fusedActivationFunction": layer.activation, "timeMajor": layer.time_major}
        options: dict[str, Any] = fields if cell == "RNN" else {"cellClip": layer.clip, **fields}
        width, count = (2 * layer.hidden, 1) if layer.merge else (layer.hidden, 1)
        if layer.merge is None:
            name = f"UNIDIRECTIONAL_SEQUENCE_{cell}"
            kind = "SequenceRNN" if cell == "RNN" else "UnidirectionalSequenceLSTM"
            inputs = [source, *direction(), *state(), *([] if cell == "RNN" else [-1] * 4)]
        else:
            name, kind = f"BIDIRECTIONAL_SEQUENCE_{cell}", f"BidirectionalSequence{cell}"
            options["mergeOutputs"], count = layer.merge, 1 if layer.merge else 2
            if cell == "RNN":
                inputs = [source, *direction(), *state(), *direction(), *state(), *[-1] * 3]
            else:
                inputs = [source, *direction(), *direction(), *state(), *state(), *[-1] * 9]
        outputs = [self.tensor(shape(layer.steps, width), dtype, *hidden) for _ in range(count)]
        self.operation(name, inputs, outputs, kind, **options)
        if layer.first_read:
            size, start = shape(layer.steps - layer.first_read, width), [0, 0, 0]
            start[axis] = layer.first_read
            bounds = [self.constant(numbers, "int32") for numbers in (start, size)]
            whole, outputs[0] = outputs[0], self.tensor(size, dtype, *hidden)
            self.operation("SLICE", [whole, *bounds], outputs[:1], "Slice")
        self.graph.outputs += outputs

    def svdf(self, layer: Svdf) -> None:
        dtype = "float32" if layer.state == "float32" else "int8"
        filters, state = layer.outputs * layer.rank, self.encoding(layer.state, 3)
        source = self.input((layer.batch, layer.features), dtype, self.encoding(dtype, 2))
        features, _ = self.weights((filters, layer.features), dtype, 1)
        # Sums of 16-bit products must not overflow, so those weights keep ten bits.
        reals = self.random.uniform(-1, 1, (filters, layer.memory)) / np.sqrt(layer.memory)
        scale = float(np.abs(reals).max() / (500 if layer.state == "int16" else 127))
        times = self.constant(reals, layer.state, scale)
        bias_type = "float32" if dtype == "float32" else "int32"
        bias = self.constant(self.random.uniform(-1, 1, layer.outputs), bias_type, state[0] * scale)
        kept = self.variable((layer.batch, filters * layer.memory), layer.state, *state)
        output = self.tensor((layer.batch, layer.outputs), dtype, *self.encoding(dtype, 3))
        inputs = [source, features, times, bias, kept]
        self.operation(
            "SVDF", inputs, [output], "SVDF", rank=layer.rank, fusedActivationFunction=RELU
        )
        self.graph.outputs.append(output)

    def window(self, layer: Window) -> None:
        encoding = self.encoding("int8", 2)

        def rows(count: int) -> int:
            return self.tensor((1, count, 1, layer.channels), "int8", *encoding)

        new, whole = self.input((1, 1, 1, layer.channels), "int8", encoding), rows(layer.rows)
        if layer.is_circular:
            self.graph.tensors[whole].isVariable = True
            self.operation("CUSTOM", [new], [whole], "Slice")
            self.model.operatorCodes[-1].customCode = "CIRCULAR_BUFFER"
            operator = self.graph.operators[-1]
            operator.builtinOptionsType, operator.builtinOptions = 0, None
            operator.customOptions = list(flexbuffers.Dumps({"cycles_max": 1}))
        else:
            handle, old, kept = self.tensor((), "resource"), *map(rows, [layer.rows - 1] * 2)
            size = [1, layer.rows - 1, 1, layer.channels]
            bounds = [self.constant(numbers, "int32") for numbers in ([0, 1, 0, 0], size)]
            self.operation("VAR_HANDLE", [], [handle], "VarHandle", sharedName=f"v{handle}")
            self.operation("READ_VARIABLE", [handle], [old], "ReadVariable")
            self.operation("CONCATENATION", [old, new], [whole], "Concatenation", axis=1)
            self.operation("SLICE", [whole, *bounds], [kept], "Slice")
            self.operation("ASSIGN_VARIABLE", [handle, kept], [], "AssignVariable")
        reals = self.random.uniform(-1, 1, (1, layer.rows, 1, layer.channels))
        weights = self.constant(reals, "int8", 1 / 127)
        bias = self.constant(self.random.uniform(-1, 1, layer.channels), "int32", encoding[0] / 127)
        output = self.tensor((1, 1, 1, layer.channels), "int8", *self.encoding("int8", 4))
        options = {"padding": 1, "strideW": 1, "strideH": 1, "depthMultiplier": 1}
        inputs = [whole, weights, bias]
        self.operation("DEPTHWISE_CONV_2D", inputs, [output], "DepthwiseConv2D", **options)
        self.graph.outputs.append(output)

    def file(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


Oracle = Callable[[Writer, bool], Iterator[list[np.ndarray]]]


def micro(writer: Writer, keeps_state: bool) -> Iterator[list[np.ndarray]]:
    """TFLite Micro"""
    engine = runtime.Interpreter.from_bytes(writer.file(), arena_size=1 << 22)
    for run in range(RUNS):
        if not keeps_state:
            engine.reset()
        for position, values in enumerate(writer.inputs):
            engine.set_input(values[run], position)
        engine.invoke()
        yield [engine.get_output(position) for position in range(len(writer.graph.outputs))]


def litert(writer: Writer, keeps_state: bool) -> Iterator[list[np.ndarray]]:
    """LiteRT"""
    kernels = interpreter.OpResolverType.BUILTIN_REF
    engine = interpreter.Interpreter(
        model_content=writer.file(), experimental_op_resolver_type=kernels
    )
    engine.allocate_tensors()
    for run in range(RUNS):
        if not keeps_state:
            engine.reset_all_variables()
        for index, values in zip(writer.graph.inputs, writer.inputs, strict=True):
            engine.set_tensor(index, values[run])
        engine.invoke()
        yield [engine.get_tensor(index) for index in writer.graph.outputs]


def litert_in_float(writer: Writer, keeps_state: bool) -> Iterator[list[np.ndarray]]:
    """LiteRT, with the weights dequantised"""
    writer = copy.deepcopy(writer)
    for tensor in (it for it in writer.graph.tensors if it.type == TYPES["int8"]):
        buffer = writer.model.buffers[tensor.buffer]
        reals = buffer.data.view(np.int8) * np.float32(tensor.quantization.scale[0])
        buffer.data, tensor.type, tensor.quantization = reals.view(np.uint8), TYPES["float32"], None
    return litert(writer, keeps_state)


@dataclass(frozen=True)
class Case:
    layers: list[Layer]
    keeps_state: bool = False
    flags: tuple[str, ...] = ()
    oracle: Oracle = micro
    atol: float = 1e-5

    def write(self, folder: Path, seed: int) -> None:
        writer = Writer(seed)
        for layer in self.layers:
            if isinstance(layer, Svdf):
                writer.svdf(layer)
            elif isinstance(layer, Window):
                writer.window(layer)
            else:
                writer.sequence(layer)
        answers = self.oracle(writer, self.keeps_state)
        outputs = [np.stack(runs) for runs in zip(*answers, strict=True)]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.tflite").write_bytes(writer.file())
        for name, indices, arrays in (
            ("input", writer.graph.inputs, writer.inputs),
            ("expected", writer.graph.outputs, outputs),
        ):
            named = {f"t{i}": np.concatenate(a) for i, a in zip(indices, arrays, strict=True)}
            np.savez_compressed(folder / f"{name}.npz", allow_pickle=False, **named)
        facts = {"oracle": self.oracle.__doc__, "expect": "match", "flags": self.flags}
        (folder / "case.json").write_text(json.dumps({**facts, "atol": self.atol}) + "\n")


def forms(dtype: str) -> list[Layer]:
    return [
        Sequence(dtype, 5, 19, 7, clip=0.6, cell_bits=14),
        Sequence(dtype, 4, 3, 9, batch=2, first_read=3, reverse=True, cell_bits=9),
        Sequence(dtype, 3, 6, 2, batch=3, time_major=True, first_read=1, gain=20),
        Sequence(dtype, 3, 1, 5, cell_bits=15),
    ]


CASES = {
    "lstm-float": Case(forms("float32")),
    "lstm-int8": Case([*forms("int8"), Sequence("int8", 2, 33, 35, cell_bits=12)]),
    # The last layer's biases take more than 32 bits.
    "lstm-int16": Case([*forms("int16"), Sequence("int16", 3, 5, 6, gain=1e-4, bias_gain=4)]),
    "lstm-one-step": Case(
        [Sequence(dtype, 1, 5, 6, batch=2) for dtype in ("float32", "int8", "int16")], True
    ),
    "lstm-one-step-reset": Case([Sequence("int8", 1, 5, 6)], False, ("--state", "reset")),
    "lstm-sequence-kept": Case([Sequence("int8", 3, 5, 6)], True, ("--state", "keep")),
    "svdf": Case(
        [
            Svdf("float32", 5, 3, 2, 4, batch=2),
            Svdf("int8", 9, 35, 1, 3),
            Svdf("int16", 6, 5, 3, 5, batch=2),
        ],
        True,
    ),
    "beyond-micro": Case(
        [
            Sequence("float32", 4, 3, 5, activation=RELU),
            # With a larger batch, LiteRT would read beyond this layer's state.
            Sequence("float32", 4, 3, 5, merge=True, clip=0.5),
            Sequence("float32", 4, 3, 2, batch=2, merge=False, time_major=True),
            Sequence("float32", 4, 3, 5, gates=1, activation=RELU6, first_read=3),
            Sequence("float32", 3, 2, 3, gates=1, batch=2, merge=True, activation=NONE),
        ],
        oracle=litert,
    ),
    # With int8 weights LiteRT rounds each step's inputs to int8 as well, and we do not.
    "hybrid": Case(
        [Sequence("hybrid", 4, 9, 6), Sequence("hybrid", 3, 4, 5, gates=1)],
        oracle=litert_in_float,
    ),
    "variables-int8": Case([Window(13, 8), Window(3, 5)], True),
    "circular-buffer": Case([Window(5, 4, is_circular=True)], True),
}


def random_case(seed: int) -> Case:
    random = np.random.default_rng(seed)

    def upto(most: int) -> int:
        return int(random.integers(1, most + 1))

    def layer(dtype: str) -> Layer:
        if seed % 3 == 2:
            return Svdf(dtype, upto(40), upto(40), upto(3), upto(9), upto(2))
        steps = upto(6)
        return Sequence(
            *(dtype, steps, upto(70), upto(45), upto(3)),
            time_major=upto(2) == 1,
            clip=float(random.choice([0, 0.5, 10])),
            cell_bits=7 + upto(8),
            gain=1 if dtype == "float32" else float(10 ** random.uniform(-3, 2)),
            first_read=upto(steps) - 1,
            reverse=upto(3) == 1,
        )

    layers = [layer(dtype) for dtype in ["float32", *["int8", "int16"] * 3]]
    return Case(layers, seed % 3 > 0, ("--state", "keep" if seed % 3 else "reset"), atol=1e-4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the cases go")
    parser.add_argument("--random", type=int, default=0, help="how many random cases to write")
    args = parser.parse_args()
    cases = {f"random-{seed}": random_case(seed) for seed in range(args.random)} or CASES
    for seed, (name, case) in enumerate(cases.items()):
        case.write(args.folder / name, seed)


if __name__ == "__main__":
    main()
