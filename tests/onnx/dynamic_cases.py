#!/usr/bin/env python3
"""Makes the cases with dynamic quantisation and int4 weights. Needs onnx and onnxruntime."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, numpy_helper, parser
from onnxruntime import quantization
from onnxruntime.quantization import QuantType

Arrays = dict[str, np.ndarray]

RANDOM = np.random.default_rng(0)
HEADER = '<ir_version: 10, opset_import: ["": 21]>'
RUNS = 4

CONVOLUTIONS = """net (float[1, 3, 6, 6] x) => (float[1, 5] y) {
    a = Conv <pads = [1, 1, 1, 1]> (x, filters, bias)
    b = Relu (a)
    c = Conv <group = 8, strides = [2, 2]> (b, depthwise)
    d = Flatten (c)
    y = Gemm (d, matrix, offsets)
}"""
CONVOLUTIONS_WEIGHTS = {
    "filters": (8, 3, 3, 3),
    "bias": (8,),
    "depthwise": (8, 1, 3, 3),
    "matrix": (32, 5),
    "offsets": (5,),
}

SEQUENCE = """net (int64[6, 1] x) => (float[2, 1, 4] y) {
    a = Gather (table, x)
    every, last = LSTM <hidden_size = 8, direction = "bidirectional"> (a, inputs, recurrent, bias)
    y = MatMul (last, matrix)
}"""
SEQUENCE_WEIGHTS = {
    "table": (200, 16),
    "inputs": (2, 32, 16),
    "recurrent": (2, 32, 8),
    "bias": (2, 64),
    "matrix": (8, 4),
}

INTEGERS = """net (float[1, 2, 4, 300] x)
    => (uint8[1, 2, 4, 300] q, float scale, uint8 zero, int32[1, 3, 3, 3] map, int32[1, 2, 4, 3] sums) {
    q, scale, zero = DynamicQuantizeLinear (x)
    map = ConvInteger <strides = [1, 100]> (q, filters, zero, filter_zero)
    sums = MatMulInteger (q, matrix, zero, matrix_zeros)
}"""

CHOICE = """net (float[1, 3, 6, 6] x) => (float[1, 3, 6, 6] y) {
    a = Mul (x, gains)
    is_less = Less (a, x)
    y = Where (is_less, a, x)
}"""


def model_of(text: str, weights: Arrays) -> onnx.ModelProto:
    model = parser.parse_model(HEADER + text)
    model.graph.initializer.extend(
        numpy_helper.from_array(it, name) for name, it in weights.items()
    )
    return model


def normal(shapes: dict[str, tuple[int, ...]]) -> Arrays:
    return {name: RANDOM.normal(0, 0.3, it).astype(np.float32) for name, it in shapes.items()}


def session_of(model: onnx.ModelProto, fused: Path | None = None) -> onnxruntime.InferenceSession:
    """With `fused`, the optimiser runs and saves the model there."""
    settings, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    settings.graph_optimization_level = levels.ORT_DISABLE_ALL
    if fused:
        settings.graph_optimization_level = levels.ORT_ENABLE_EXTENDED
        settings.optimized_model_filepath = str(fused)
    return onnxruntime.InferenceSession(model.SerializeToString(), settings)


def save(folder: Path, model: onnx.ModelProto, runs: np.ndarray, **facts: Any) -> None:
    session = session_of(model)
    results = zip(*(session.run(None, {"x": run}) for run in runs), strict=True)
    ports = zip(session.get_outputs(), results, strict=True)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    np.savez_compressed(folder / "input.npz", x=np.concatenate(runs))
    outputs = {port.name: np.concatenate(np.atleast_1d(*result)) for port, result in ports}
    np.savez_compressed(folder / "expected.npz", allow_pickle=False, **outputs)
    oracle = f"onnxruntime {onnxruntime.__version__}, graph optimisations off"
    facts = {**facts, "oracle": oracle, "expect": "match"}
    (folder / "case.json").write_text(json.dumps(facts, indent=1) + "\n")


class Examples(quantization.CalibrationDataReader):
    def __init__(self, runs: np.ndarray) -> None:
        self.left = [{"x": run} for run in runs]

    def get_next(self) -> Any:
        return self.left.pop() if self.left else None


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path)
    folder = arguments.parse_args().folder
    maps = RANDOM.uniform(-1, 1, (RUNS, 1, 3, 6, 6)).astype(np.float32)
    tokens = RANDOM.integers(0, 200, (RUNS, 6, 1))
    convolutions, sequence = normal(CONVOLUTIONS_WEIGHTS), normal(SEQUENCE_WEIGHTS)
    # ONNX Runtime rounds each layer's input to 8 bits, and tazzina does not.
    dynamic = {"atol": 0.02}

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        model = model_of(CONVOLUTIONS, convolutions)
        quantization.quantize_dynamic(model, path, weight_type=QuantType.QUInt8)
        about = "quantize_dynamic with uint8 weights."
        save(folder / "ort-dynamic-convolutions", onnx.load(path), maps, about=about, **dynamic)

        session_of(onnx.load(path), fused=path)
        about = "The same after ONNX Runtime's optimiser."
        save(folder / "ort-dynamic-fused", onnx.load(path), maps, about=about, **dynamic)

        quantization.quantize_dynamic(model_of(SEQUENCE, sequence), path, per_channel=True)
        about = "quantize_dynamic on an embedding, an LSTM and a matrix, per channel."
        save(folder / "ort-dynamic-sequence", onnx.load(path), tokens, about=about, **dynamic)

        model = model_of(CONVOLUTIONS, convolutions)
        quantization.quantize_static(model, path, Examples(maps), weight_type=QuantType.QInt4)
        model = onnx.load(path)
        assert any(it.data_type == TensorProto.INT4 for it in model.graph.initializer)
        save(folder / "ort-qdq-int4", model, maps, about="quantize_static with int4 weights.")

        model = model_of(CHOICE, normal({"gains": (6,)}))
        operators = quantization.QuantFormat.QOperator
        forced = {"ForceQuantizeNoInputCheck": True}
        quantization.quantize_static(model, path, Examples(maps), operators, extra_options=forced)
        model = onnx.load(path)
        assert any(node.op_type == "QLinearWhere" for node in model.graph.node)
        save(folder / "ort-qoperator-where", model, maps, about="Where between quantised tensors.")

    integers = {
        "filters": RANDOM.integers(0, 256, (3, 2, 2, 2)).astype(np.uint8),
        "filter_zero": np.array(120, np.uint8),
        "matrix": RANDOM.integers(0, 256, (300, 3)).astype(np.uint8),
        "matrix_zeros": np.array([0, 100, 255], np.uint8),
    }
    runs = RANDOM.integers(-20, 40, (2, 1, 2, 4, 300)).astype(np.float32) / 7
    about = "The integers of dynamic quantisation as outputs, so that they must be exact."
    save(folder / "integer-layers", model_of(INTEGERS, integers), runs, about=about)


if __name__ == "__main__":
    main()
