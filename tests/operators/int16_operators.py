#!/usr/bin/env python3
"""Writes the 16x8 cases here, or compares a command with their oracles on more like them.

Needs numpy, flatbuffers, tflite-micro and, for the operators that that lacks, tensorflow.
"""

import numpy as np
import tensorflow as tf
from oracle import Case, main
from tflite_operators import Net, Shape

UNIT = (1 / 32768, 0)


def filters(net: Net, x: int, shape: Shape, axis: int, bias_type: str, reach: int) -> list[int]:
    """Weights up to `reach` with a scale for each output, and biases. Sums are about as large as x."""
    outputs, input_scale = shape[axis], net.graph.tensors[x].quantization.scale[0]
    integers = net.random.integers(-reach, reach + 1, shape).astype(np.int8)
    spread = reach * (integers.size / outputs) ** 0.5
    scales = (net.random.uniform(0.5, 1.5, outputs) / spread).astype(np.float32)
    bias = (net.random.uniform(-1, 1, outputs) / scales / input_scale).astype(bias_type)
    tensors = [net.constant(integers, (1, 0)), net.constant(bias, (1, 0))]
    for tensor, gain, along in zip(tensors, (1, input_scale), (axis, 0), strict=True):
        grid = net.graph.tensors[tensor].quantization
        grid.scale, grid.zeroPoint = list(scales * np.float32(gain)), [0] * outputs
        grid.quantizedDimension = along
    return tensors


def layers(random: np.random.Generator) -> Case:
    """Each 16x8 layer with weights, with and without fused requantisation, and pooling."""
    net = Net(random, "int16")
    height, width, channels = net.size(3, 6), net.size(3, 7), net.size(9, 13)
    x = net.input((1, height, width, channels))
    halved = (1, -(-height // 2), width)
    # Weights of one step have multipliers too large to fuse. Signed 32-bit sums round twice.
    for bias, reach, activation in (
        ("int64", 127, 3),
        ("int32", 127, 1),
        ("int32", 127, 0),
        ("int64", 1, 0),
    ):
        window = {"strideH": 2, "strideW": 1, "fusedActivationFunction": activation}
        outputs, scale = net.size(1, 7), net.scale(4 if reach > 1 else 0.5)
        inputs = [x, *filters(net, x, (outputs, 3, 2, channels), 0, bias, reach)]
        net.add("CONV_2D Conv2D", inputs, (*halved, outputs), scale, **window)
        inputs = [x, *filters(net, x, (outputs, channels), 0, bias, reach)]
        dense = {"fusedActivationFunction": activation}
        net.add("FULLY_CONNECTED FullyConnected", inputs, (height * width, outputs), scale, **dense)
        if bias == "int32":
            continue
        inputs = [x, *filters(net, x, (1, 3, 3, channels), 3, bias, reach)]
        depthwise = {**window, "depthMultiplier": 1}
        net.add(
            "DEPTHWISE_CONV_2D DepthwiseConv2D", inputs, (*halved, channels), scale, **depthwise
        )
        doubled = (1, 2 * height, width, outputs)
        weights, biases = filters(net, x, (outputs, 3, 2, channels), 0, bias, reach)
        inputs = [net.constant(doubled), weights, x, biases]
        net.add("TRANSPOSE_CONV TransposeConv", inputs, doubled, scale, **window)
    own = (net.graph.tensors[x].quantization.scale[0], 0)
    for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
        for activation in (0, 2):
            window = {"strideH": 2, "strideW": 1, "fusedActivationFunction": activation}
            size = {"filterHeight": 3, "filterWidth": 2}
            net.add(f"{name} Pool2D", [x], (*halved, channels), own, **window, **size)
    return net.case()


def activations(random: np.random.Generator) -> Case:
    """The int16 operators without weights, and the conversions from and to int16."""
    net = Net(random, "int16")
    rows, columns, channels = net.size(2, 4), net.size(3, 5), net.size(3, 11)
    shape, own = (1, rows, columns, channels), net.scale(8)
    x, row = net.input(shape, own), net.input((channels,), own)
    for name, activation in (("ADD", 0), ("SUB", 1), ("MUL", 0)):
        for other in (net.input(shape), row):
            fused = {"fusedActivationFunction": activation}
            net.add(f"{name} {name.title()}", [x, other], shape, net.scale(16), **fused)
    for name in ("MAXIMUM", "MINIMUM"):
        net.add(name, [x, row], shape, own)
    slopes = net.constant(random.integers(-127, 128, channels).astype(np.int8), (0.005, 0))
    net.add("PRELU", [x, slopes], shape, net.scale(8))
    net.add("LEAKY_RELU LeakyRelu", [x], shape, net.scale(8), alpha=0.3)
    net.add("RELU", [x], shape, net.scale(8))
    for source in (x, net.input(shape, (2**-12, 0)), net.input(shape, (2**-11, 0))):
        for name in ("LOGISTIC", "TANH"):
            net.add(name, [source], shape, UNIT)
    net.add("SOFTMAX Softmax", [x], shape, UNIT, beta=0.7)
    narrow = net.given(random.integers(-128, 128, shape).astype(np.int8), (0.04, 9))
    net.add("SOFTMAX Softmax", [narrow], shape, (1 / 65536, -32768), beta=1.0)
    for name in ("MEAN", "SUM"):
        net.add(f"{name} Reducer", [x, net.constant([1, 2])], (1, channels), net.scale(8))

    borders = net.constant([[0, 0], [1, 0], [0, 2], [0, 0]])
    net.add("PAD", [x, borders], (1, rows + 1, columns + 2, channels), own)
    net.add("CONCATENATION Concatenation", [x, x], (1, rows, 2 * columns, channels), own, axis=2)
    resize = "RESIZE_NEAREST_NEIGHBOR ResizeNearestNeighbor"
    net.add(resize, [x, net.constant([5, 2])], (1, 5, 2, channels), own)

    real = net.given(random.uniform(-4, 4, shape).astype(np.float32))
    wide = net.given(random.integers(-(2**27), 2**27, shape).astype(np.int32), (3e-8, 0))
    for source in (x, narrow, real, wide):
        net.add("QUANTIZE", [source], shape, net.scale(4))
    net.add("QUANTIZE", [x], shape, (0.05, -7), "int8")
    net.add("QUANTIZE", [x], shape, (1e-6, 0), "int32")
    net.add("DEQUANTIZE", [x], shape, None, "float32")
    return net.case()


def beyond_micro(random: np.random.Generator) -> Case:
    """The int16 operators that only TensorFlow Lite proper has."""
    net = Net(random, "int16")
    own = net.scale(4)
    x = net.input((1, net.size(2, 5), net.size(2, 5), 3), own)
    for corners, centres in ((False, False), (True, False), (False, True)):
        size, grid = (net.size(2, 9), 7), {"alignCorners": corners, "halfPixelCenters": centres}
        inputs = [x, net.constant(size)]
        net.add("RESIZE_BILINEAR ResizeBilinear", inputs, (1, *size, 3), own, **grid)
    net.add("EXP", [x], tuple(net.graph.tensors[x].shape), net.scale(20))
    for name in ("REDUCE_MAX", "REDUCE_MIN"):
        net.add(f"{name} Reducer", [x, net.constant([1, 2])], (1, 3), own)

    file, reference = net.file(), tf.lite.experimental.OpResolverType.BUILTIN_REF
    lite = tf.lite.Interpreter(model_content=file, experimental_op_resolver_type=reference)
    lite.allocate_tensors()
    lite.set_tensor(x, *net.inputs.values())
    lite.invoke()
    expected = {it["name"]: lite.get_tensor(it["index"]) for it in lite.get_output_details()}
    return Case("model.tflite", file, net.inputs, expected, "TensorFlow Lite, reference kernels")


if __name__ == "__main__":
    makers = {"layers": layers, "activations": activations, "beyond-micro": beyond_micro}
    main(__doc__, {f"tflite-16x8-{name}": make for name, make in makers.items()})
