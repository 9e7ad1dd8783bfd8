"""Makes two small channels-first models, and each oracle's outputs for every window of series.csv."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from tflite_micro.python.tflite_micro import runtime

here = Path(__file__).parent
random = np.random.default_rng(1)
series = np.loadtxt(here / "series.csv", np.float32, delimiter=",", skiprows=1, usecols=(3, 2, 1))


def convolutions(name: str, shape: list[int], strides: list[int]) -> None:
    """Unpadded convolutions of three taps, then the mean of each channel."""
    nodes, weights, value, channels = [], [], "x", shape[1]
    axes = len(shape) - 2
    for index, (stride, outputs) in enumerate(zip(strides, [8, 4], strict=True)):
        array = random.normal(0, 0.3, [outputs, channels] + [3] * axes).astype(np.float32)
        weights.append(numpy_helper.from_array(array, f"w{index}"))
        inputs = [value, f"w{index}"]
        nodes.append(helper.make_node("Conv", inputs, [f"c{index}"], strides=[stride] * axes))
        nodes.append(helper.make_node("Relu", [f"c{index}"], [f"r{index}"]))
        value, channels = f"r{index}", outputs
    nodes.append(helper.make_node("GlobalAveragePool", [value], ["mean"]))
    nodes.append(helper.make_node("Flatten", ["mean"], ["y"]))
    x, y = (
        helper.make_tensor_value_info(port, onnx.TensorProto.FLOAT, lengths)
        for port, lengths in [("x", shape), ("y", [1, channels])]
    )
    graph = helper.make_graph(nodes, name, [x], [y], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, here / name)


def windows(frames: int) -> list[np.ndarray]:
    return [series[None, start : start + frames] for start in range(len(series) - frames + 1)]


convolutions("series.onnx", [1, 3, 16], [1, 1])
# Its layers never read the picture's last row.
convolutions("picture.onnx", [1, 3, 24, 20], [2, 1])

session = onnxruntime.InferenceSession(here / "series.onnx")
floats = [session.run(None, {"x": window.transpose(0, 2, 1)})[0] for window in windows(16)]

micro = runtime.Interpreter.from_file(str(here / "series.tflite"))
levels = micro.get_input_details(0)["quantization_parameters"]
answers = []
for window in windows(61):
    steps = window / levels["scales"][0]
    rounded = np.trunc(steps + np.copysign(0.5, steps)) + levels["zero_points"][0]
    micro.set_input(rounded.clip(-128, 127).astype(np.int8), 0)
    micro.invoke()
    answers.append([micro.get_output(index).copy() for index in range(2)])
scores, maps = (np.concatenate(output) for output in zip(*answers, strict=True))
np.savez_compressed(here / "windows.npz", scores=scores, maps=maps, floats=np.concatenate(floats))
