#!/usr/bin/env python3
"""Writes the cases of the Signal operators, with TFLite Micro's results.

Usage: make_operators.py FOLDER [SEED]. Needs numpy, flatbuffers and tflite-micro.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from flatbuffers import flexbuffers
from tflite_micro.python.tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

Declared = tuple[str, Sequence[int]]

STEPS = 8
VALID: Declared = ("bool", [])


class Model:
    """A model of custom operators, and its inputs for each step."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.file, self.graph = schema.ModelT(), schema.SubGraphT()
        self.file.version, self.file.subgraphs = 3, [self.graph]
        self.file.buffers, self.file.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs = [], []
        self.steps: list[np.ndarray] = []

    def tensor(self, dtype: str, shape: Sequence[int]) -> int:
        tensor = schema.TensorT()
        tensor.name, tensor.shape = f"t{len(self.graph.tensors)}", list(shape)
        tensor.type = getattr(schema.TensorType, dtype.upper())
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, dtype: str, shape: Sequence[int]) -> int:
        """Noise that fills the type in the first step, and is fainter in each one after it."""
        if dtype == "float32":
            steps = self.random.normal(size=(STEPS, *shape))
        else:
            limits = np.iinfo(dtype)
            full = self.random.integers(limits.min, limits.max, (STEPS, *shape), np.dtype(dtype))
            full.flat[1:3] = limits.min, limits.max
            steps = np.stack([row >> (at * limits.bits // STEPS) for at, row in enumerate(full)])
        self.steps.append(steps.astype(dtype))
        self.graph.inputs.append(self.tensor(dtype, shape))
        return int(self.graph.inputs[-1])

    def table(self, values: Any) -> int:
        table = np.asarray(values, np.int16)
        index = self.tensor("int16", table.shape)
        self.graph.tensors[index].buffer = len(self.file.buffers)
        self.file.buffers.append(schema.BufferT())
        self.file.buffers[-1].data = np.frombuffer(table.tobytes(), np.uint8)
        return index

    def add(self, name: str, inputs: list[int], *outputs: Declared, **options: Any) -> list[int]:
        """Adds an operator, whose outputs are also the model's."""
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.CUSTOM
        code.customCode = f"Signal{name}"
        operator.opcodeIndex, operator.inputs = len(self.file.operatorCodes), inputs
        results = [self.tensor(*declared) for declared in outputs]
        operator.outputs, operator.customOptions = results, list(flexbuffers.Dumps(options))
        self.file.operatorCodes.append(code)
        self.graph.operators.append(operator)
        self.graph.outputs += results
        return results

    def save(self, folder: Path) -> None:
        builder = flatbuffers.Builder()
        builder.Finish(self.file.Pack(builder), b"TFL3")
        model = bytes(builder.Output())
        micro = runtime.Interpreter.from_bytes(model, arena_size=1 << 22)
        results: dict[str, list[np.ndarray]] = {f"t{index}": [] for index in self.graph.outputs}
        for step in range(STEPS):
            for position, steps in enumerate(self.steps):
                micro.set_input(steps[step], position)
            micro.invoke()
            for position, outputs in enumerate(results.values()):
                outputs.append(np.atleast_1d(micro.get_output(position)).copy())

        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.tflite").write_bytes(model)
        inputs = {f"t{index}": self.steps[at] for at, index in enumerate(self.graph.inputs)}
        for file, arrays in (("input", inputs), ("expected", results)):
            joined = {name: np.concatenate(list(steps)) for name, steps in arrays.items()}
            np.savez_compressed(folder / f"{file}.npz", allow_pickle=False, **joined)
        facts = {"oracle": "tflite-micro", "expect": "match", "atol": 1e-5, "rtol": 1e-5}
        (folder / "case.json").write_text(json.dumps(facts, indent=1) + "\n")


def transforms(model: Model) -> None:
    """Every radix, both ways, and an input of odd length that is padded."""
    for dtype in ("int16", "int32", "float32"):
        code = getattr(schema.TensorType, dtype.upper())
        for length, given in ((4, 4), (64, 64), (128, 101), (120, 120)):
            x, spectra = model.input(dtype, [1, given]), model.input(dtype, [1, length + 2])
            model.add("Rfft", [x], (dtype, [1, length + 2]), T=code, fft_length=length)
            model.add("Irfft", [spectra], (dtype, [1, length]), T=code, fft_length=length)


def front_end(model: Model) -> None:
    """Each stage on noise of its own, which reaches further than a real front end's numbers."""
    random, samples = model.random, model.input("int16", [24])
    taper = model.table(random.integers(-9000, 9000, 12))
    model.add("Window", [model.input("int16", [2, 12]), taper], ("int16", [2, 12]), shift=12)
    _, bits = model.add("FftAutoScale", [samples], ("int16", [24]), ("int32", []))
    model.add("Energy", [samples], ("uint32", [12]), start_index=0, end_index=12)

    words, bands = model.input("uint32", [64]), ("uint32", [64])
    weights = [model.table(random.integers(0, 4097, 24)) for _ in range(2)]
    runs = [model.table(run) for run in ([2, 4, 4, 20], [0, 4, 12, 16], [4, 8, 4, 8])]
    model.add("FilterBank", [words, *weights, *runs], ("uint64", [3]), num_channels=3)
    model.add("FilterBankSquareRoot", [model.input("uint64", [64]), bits], bands)
    for clamping in (False, True):
        signal, noise = model.add(
            "FilterBankSpectralSubtraction",
            [words],
            bands,
            bands,
            alternate_one_minus_smoothing=9000,
            alternate_smoothing=7384,
            clamping=clamping,
            min_signal_remaining=819,
            num_channels=64,
            one_minus_smoothing=15975,
            smoothing=409,
            smoothing_bits=4,
            spectral_subtraction_bits=14,
        )
    gains = model.table(random.integers(-300, 9000, 125))
    model.add("PCAN", [signal, noise, gains], bands, snr_shift=6)
    model.add("FilterBankLog", [words], ("int16", [64]), input_correction_bits=1, output_scale=1500)


def buffers(model: Model) -> None:
    """Only outputs that are valid in every step, since TFLite Micro leaves the others unwritten."""
    samples, frame = model.input("int16", [2, 6]), model.input("int16", [3])
    for delay in (0, 4, 15):
        model.add("Delay", [samples], ("int16", [2, 6]), delay_length=delay)
    for size, hop, prefill in ((7, 3, True), (6, 6, False)):
        frames = ("int16", [2, 6 // hop, size])
        model.add(
            "Framer", [samples], frames, VALID, frame_size=size, frame_step=hop, prefill=prefill
        )
    for size, hop in ((8, 3), (15, 6)):
        frames = ("int16", [2, 6 // hop, size])
        late, _ = model.add(
            "Framer", [samples], frames, VALID, frame_size=size, frame_step=hop, prefill=False
        )
        model.graph.outputs.remove(late)
    for left, right, every in ((2, 0, 1), (0, 0, 1), (1, 2, 3)):
        stacked, _ = model.add(
            "Stacker",
            [frame],
            ("int16", [3 * (left + right + 1)]),
            VALID,
            num_channels=3,
            stacker_left_context=left,
            stacker_right_context=right,
            stacker_step=every,
        )
        if right > 0:
            model.graph.outputs.remove(stacked)
    for dtype, hop in (("int16", 2), ("float32", 4), ("int16", 7)):
        overlapping, code = model.input(dtype, [2, 3, 7]), getattr(schema.TensorType, dtype.upper())
        model.add("OverlapAdd", [overlapping], (dtype, [2, 3 * hop]), T=code, frame_step=hop)


def main() -> None:
    for fill in (transforms, front_end, buffers):
        model = Model(int(sys.argv[2]) if len(sys.argv) > 2 else 0)
        fill(model)
        model.save(Path(sys.argv[1]) / f"signal-{fill.__name__.replace('_', '-')}")


if __name__ == "__main__":
    main()
