#!/usr/bin/env python3
"""Makes the cases with uint8, int4, hybrid and sparse weights. Needs tensorflow and tflite-micro.

Most are layers side by side, written table by table, so that one small model reaches every kernel
of its kind. Other seeds give other shapes, for a wider trial outside the repository.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import tensorflow as tf
from micro_cases import Shape, options
from tflite_micro.python.tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

Arrays = dict[str, np.ndarray]

TYPES = {"float32": 0, "int32": 2, "uint8": 3, "int8": 9}
INT4 = 17
RUNS = 3


class Net:
    """A model of one input map, and perhaps tokens.

    `kind` says how its weights are stored. A `twin` has the same weights in the nearest form that
    the oracle computes exactly: floats for hybrid layers, and bytes where it has no int4 kernel.
    """

    def __init__(self, kind: str, seed: int, twin: bool = False) -> None:
        self.kind, self.twin, self.random = kind, twin, np.random.default_rng(seed)
        self.dtype = {"uint8": "uint8", "int4": "int8"}.get(kind, "float32")
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs = [], []
        self.inputs: Arrays = {}
        self.map = self.activation((1, self.between(6, 9), self.between(6, 9), self.between(5, 11)))
        shape = (RUNS, *self.shape(self.map))
        bytes_ = self.random.integers(0, 256, shape).astype(np.uint8).view(np.int8)
        self.feed(
            self.map, bytes_ / np.float32(64) if "hybrid" in kind else bytes_.view(self.dtype)
        )

    def between(self, least: int, greatest: int) -> int:
        return int(self.random.integers(least, greatest + 1))

    def shape(self, tensor: int) -> Shape:
        return tuple(self.graph.tensors[tensor].shape)

    def grid(self, tensor: int) -> tuple[float, int]:
        found = self.graph.tensors[tensor].quantization
        return (found.scale[0], found.zeroPoint[0]) if found else (1.0, 0)

    def feed(self, tensor: int, runs: np.ndarray) -> None:
        self.graph.inputs.append(tensor)
        self.inputs[f"t{tensor}"] = runs

    def tensor(
        self, shape: Shape, dtype: str, scales: Any = (), zero: int = 0, axis: int = 0
    ) -> int:
        tensor = schema.TensorT()
        tensor.name, tensor.shape = f"t{len(self.graph.tensors)}", list(shape)
        tensor.type = TYPES[dtype]
        if len(scales):
            tensor.quantization = grid = schema.QuantizationParametersT()
            grid.scale, grid.zeroPoint = [float(it) for it in scales], [zero] * len(scales)
            grid.quantizedDimension = axis
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def activation(self, shape: Shape, grid: tuple[float, int] | None = None) -> int:
        middle = 128 if self.dtype == "uint8" else 0
        scale, zero = grid or (self.random.uniform(0.02, 0.04), middle + self.between(-40, 40))
        scales = [] if self.dtype == "float32" else [np.float32(scale)]
        return self.tensor(shape, self.dtype, scales, zero)

    def constant(self, values: np.ndarray, *grid: Any, packed: bool = False) -> int:
        index = self.tensor(values.shape, values.dtype.name, *grid)
        data = np.frombuffer(values.tobytes(), np.uint8)
        if packed:
            nibbles = np.append(data, [0] * (data.size % 2)).astype(np.uint8) & 15
            self.graph.tensors[index].type, data = (
                INT4,
                nibbles[0::2] | nibbles[1::2] * np.uint8(16),
            )
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = data
        return index

    def weights(
        self, shape: Shape, axis: int | None, oracle_unpacks: bool = True
    ) -> tuple[int, Any]:
        """Weights with a scale for each position of `axis`, or one for all, and those scales."""
        reach = 8 if "int4" in self.kind else 128
        integers = self.random.integers(-reach + ("hybrid" in self.kind), reach, shape)
        count = 1 if axis is None or self.kind == "uint8" else shape[axis]
        depth = integers.size / shape[axis or 0]
        scales = (self.random.uniform(0.5, 1.5, count) / reach / depth**0.5).astype(np.float32)
        if self.kind == "uint8":
            zero = self.between(90, 160)
            return self.constant((integers + 128).astype(np.uint8), scales, zero), scales
        if self.twin and "hybrid" in self.kind:
            lengths = [count if at == axis else 1 for at in range(len(shape))]
            return self.constant(integers.astype(np.float32) * scales.reshape(lengths)), scales
        packed = reach == 8 and (oracle_unpacks or not self.twin)
        return self.constant(integers.astype(np.int8), scales, 0, axis or 0, packed=packed), scales

    def filters(self, shape: Shape, axis: int, oracle_unpacks: bool = True) -> list[int]:
        """Weights and biases for the input map."""
        weights, scales = self.weights(shape, axis, oracle_unpacks)
        bias = self.random.uniform(-0.5, 0.5, shape[axis]).astype(np.float32)
        if self.dtype == "float32":
            return [weights, self.constant(bias)]
        scales = scales * np.float32(self.grid(self.map)[0])
        return [weights, self.constant((bias / scales).astype(np.int32), scales)]

    def layer(self, operator: str, inputs: list[int], output: int, table: Any = None) -> int:
        code, layer = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, operator)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        layer.opcodeIndex = len(self.model.operatorCodes)
        layer.inputs, layer.outputs = inputs, [output]
        if table:
            name = type(table).__name__.removesuffix("T")
            layer.builtinOptions = table
            layer.builtinOptionsType = getattr(schema.BuiltinOptions, name)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(layer)
        self.graph.outputs = [it for it in self.graph.outputs if it not in inputs] + [output]
        return output

    def file(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def window(kind: str, stride: int, **fields: Any) -> Any:
    return options(kind, strideH=stride, strideW=stride, **fields)


def strided(net: Net, stride: int, channels: int, grid: tuple[float, int] | None = None) -> int:
    """The output of a window with SAME padding on the input map."""
    _, height, width, _ = net.shape(net.map)
    return net.activation((1, -(-height // stride), -(-width // stride), channels), grid)


def weighted_layers(net: Net) -> None:
    _, height, width, channels = net.shape(net.map)
    for size, stride, outputs in ((3, 2, net.between(1, 9)), (1, 1, 7), (2, 1, net.between(4, 9))):
        inputs = [net.map, *net.filters((outputs, size, size, channels), 0)]
        table = window("Conv2D", stride, fusedActivationFunction=size % 2)
        last = net.layer("CONV_2D", inputs, strided(net, stride, outputs), table)
    pool = window("Pool2D", 2, filterHeight=2, filterWidth=2)
    net.layer("MAX_POOL_2D", [last], strided(net, 2, outputs, net.grid(last)), pool)

    for sides, stride, copies in (((3, 3), 1, 1), ((3, 3), 2, 2), ((5, 5), 2, 1), ((1, 4), 3, 1)):
        inputs = [net.map, *net.filters((1, *sides, copies * channels), 3)]
        table = window("DepthwiseConv2D", stride, depthMultiplier=copies)
        net.layer("DEPTHWISE_CONV_2D", inputs, strided(net, stride, copies * channels), table)

    shape = (1, 2 * height, 2 * width, net.between(1, 5))
    weights, bias = net.filters((shape[3], 3, 3, channels), 0, oracle_unpacks=False)
    inputs = [net.constant(np.array(shape, np.int32)), weights, net.map, bias]
    net.layer("TRANSPOSE_CONV", inputs, net.activation(shape), window("TransposeConv", 2))

    outputs = net.between(5, 11)
    inputs = [net.map, *net.filters((outputs, width * channels), 0, oracle_unpacks=False)]
    net.layer(
        "FULLY_CONNECTED", inputs, net.activation((height, outputs)), options("FullyConnected")
    )


def uint8_operators(net: Net) -> None:
    shape, own = net.shape(net.map), net.grid(net.map)
    pool = window("Pool2D", 2, filterHeight=2, filterWidth=3, fusedActivationFunction=3)
    net.layer("AVERAGE_POOL_2D", [net.map], strided(net, 2, shape[3], own), pool)
    net.layer("LOGISTIC", [net.map], net.activation(shape, (1 / 256, 0)))
    softmax = options("Softmax", beta=1.0)
    net.layer("SOFTMAX", [net.map], net.activation(shape, (1 / 256, 0)), softmax)
    tanh = net.layer("TANH", [net.map], net.activation(shape, (1 / 128, 128)))
    product = net.layer("MUL", [net.map, tanh], net.activation(shape), options("Mul"))
    term = net.constant(net.random.integers(0, 256, shape[3]).astype(np.uint8), [0.01], 100)
    total = net.layer("ADD", [product, term], net.activation(shape), options("Add"))
    joined = net.activation((*shape[:3], 2 * shape[3]))
    net.layer("CONCATENATION", [total, net.map], joined, options("Concatenation", axis=3))
    borders = net.constant(np.array([[0, 0], [1, 0], [0, 2], [0, 0]], np.int32))
    padded = net.activation((1, shape[1] + 1, shape[2] + 2, shape[3]), own)
    net.layer("PAD", [net.map, borders], padded)


def embeddings(net: Net) -> None:
    tokens = net.tensor((5,), "int32")
    net.feed(tokens, net.random.integers(0, 130, (RUNS, 5)).astype(np.int32))
    for axis in (None, 0) if "hybrid" in net.kind else (None,):
        table, scales = net.weights((130, net.between(16, 19)), axis, oracle_unpacks=False)
        rows = net.activation((5, net.shape(table)[1]), (scales[0], 0))
        net.layer("EMBEDDING_LOOKUP", [tokens, table], rows)


def fake_quantisation(net: Net) -> None:
    for bits in (4, 8, 12):
        table = options("FakeQuant", min=-1.31, max=1.73, numBits=bits)
        net.layer("FAKE_QUANT", [net.map], net.activation(net.shape(net.map)), table)


def run_lite(model: bytes, inputs: Arrays) -> Arrays:
    kernels = tf.lite.experimental.OpResolverType.BUILTIN_REF
    lite = tf.lite.Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    lite.allocate_tensors()
    runs = []
    for run in range(RUNS):
        for port in lite.get_input_details():
            lite.set_tensor(port["index"], inputs[port["name"]][run])
        lite.invoke()
        runs.append({it["name"]: lite.get_tensor(it["index"]) for it in lite.get_output_details()})
    return {name: np.stack([run[name] for run in runs]) for name in runs[0]}


def run_micro(net: Net) -> Arrays:
    micro = runtime.Interpreter.from_bytes(net.file(), arena_size=1 << 20)
    runs = []
    for run in range(RUNS):
        for position, values in enumerate(net.inputs.values()):
            micro.set_input(values[run], position)
        micro.invoke()
        runs.append([micro.get_output(at).copy() for at in range(len(net.graph.outputs))])
    return {
        f"t{it}": np.stack([run[at] for run in runs]) for at, it in enumerate(net.graph.outputs)
    }


def save(folder: Path, model: bytes, arrays: tuple[Arrays, Arrays], **facts: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.tflite").write_bytes(model)
    for name, contents in zip(("input.npz", "expected.npz"), arrays, strict=True):
        joined = {key: np.concatenate(runs) for key, runs in contents.items()}
        np.savez_compressed(folder / name, allow_pickle=False, **joined)
    (folder / "case.json").write_text(json.dumps({**facts, "expect": "match"}, indent=1) + "\n")


def write(folder: Path, kind: str, seed: int, parts: list[Callable[[Net], None]]) -> None:
    net, twin = Net(kind, seed), Net(kind, seed, twin=True)
    for part in parts:
        part(net)
        part(twin)
    oracle = "tflite-micro" if kind == "int4" else "TensorFlow Lite"
    outputs = run_micro(twin) if kind == "int4" else run_lite(twin.file(), net.inputs)
    about = f"{kind}: {', '.join(part.__name__.replace('_', ' ') for part in parts)}."
    save(
        folder,
        net.file(),
        (net.inputs, outputs),
        about=about,
        oracle=f"{oracle}, reference kernels",
    )


def write_sparse(folder: Path, seed: int, is_int8: bool) -> None:
    """The converter stores pruned weights element by element, or in blocks where those are empty."""
    random = np.random.default_rng(seed)
    runs = random.uniform(-1, 1, (RUNS, 1, 4, 4, 8)).astype(np.float32)

    def pruned(shape: Shape, block: int) -> Any:
        kept = random.uniform(size=(shape[0] // block, *shape[1:])) < 0.25
        return tf.constant(random.normal(0, 0.3, shape) * kept.repeat(block, 0), tf.float32)

    filters, blocks, scattered = pruned((1, 1, 8, 8), 1), pruned((128, 16), 16), pruned((16, 6), 1)

    def net(x: Any) -> Any:
        features = tf.reshape(tf.nn.relu(tf.nn.conv2d(x, filters, 1, "SAME")), (1, 128))
        return tf.nn.relu(features @ blocks) @ scattered

    traced = tf.function(net).get_concrete_function(tf.TensorSpec(runs.shape[1:], name="x"))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced])
    converter.optimizations = [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]
    if is_int8:
        converter.optimizations.append(tf.lite.Optimize.DEFAULT)
        converter.representative_dataset = lambda: ([run] for run in runs)
    model = converter.convert()
    assert any(it.sparsity for it in schema.ModelT.InitFromPackedBuf(model, 0).subgraphs[0].tensors)
    arrays = {"x": runs}, run_lite(model, {"x": runs})
    about = "Pruned weights, converted with EXPERIMENTAL_SPARSITY."
    save(folder, model, arrays, about=about, oracle="TensorFlow Lite, reference kernels")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    for seed in range(arguments.seeds):
        folder = arguments.folder / str(seed) if seed else arguments.folder
        write(folder / "uint8-layers", "uint8", seed, [weighted_layers, uint8_operators])
        write(folder / "int4-layers", "int4", seed, [weighted_layers, embeddings])
        write(folder / "hybrid-layers", "hybrid", seed, [weighted_layers, embeddings])
        write(folder / "hybrid-int4-layers", "hybrid int4", seed, [weighted_layers, embeddings])
        write(folder / "fake-quantisation", "hybrid", seed, [fake_quantisation])
    write_sparse(arguments.folder / "sparse-float", 0, is_int8=False)
    write_sparse(arguments.folder / "sparse-int8", 0, is_int8=True)


if __name__ == "__main__":
    main()
