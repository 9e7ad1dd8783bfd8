"""Writes the cases of this folder that have `producer` set, with ONNX Runtime's answers.

Needs numpy, onnx and onnxruntime. Run it from anywhere, with no arguments.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

Arrays = dict[str, np.ndarray]

CASES = Path(__file__).parent / "cases"
RANDOM = np.random.default_rng(1)
CHAIN = """a = MatMul(x, w1) ra = Relu(a) [second] b = Gemm(ra, w2, b2) [third] c = Gemm(b, w3, b3)
           rc = Relu(c) [fourth] y = MatMul(rc, w4)"""


def write(
    name: str, about: str, graph: str, constants: Arrays, inputs: Arrays, **facts: Any
) -> None:
    """`graph` is in ONNX's text syntax, and `calibration` among the facts is a file of examples."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18]> graph {graph}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, key) for key, array in constants.items()
    )
    session = onnxruntime.InferenceSession(model.SerializeToString())
    count = len(next(iter(inputs.values())))
    runs = [
        session.run(None, {key: array[i : i + 1] for key, array in inputs.items()})
        for i in range(count)
    ]
    expected: dict[str, Any] = {
        output.name: np.concatenate(parts)
        for output, parts in zip(session.get_outputs(), zip(*runs, strict=True), strict=True)
    }

    folder = CASES / name
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    files: dict[str, Any] = {"input": inputs, "expected": expected}
    if "calibration" in facts:
        files["calibration"] = facts.pop("calibration")
        facts["flags"] = ["--calibrate", "calibration.npz"]
    for stem, arrays in files.items():
        np.savez_compressed(folder / f"{stem}.npz", **arrays)
    oracle = f"onnxruntime {onnxruntime.__version__}"
    case = {
        "about": about,
        "oracle": oracle,
        "producer": Path(__file__).name,
        "expect": "match",
        **facts,
    }
    (folder / "case.json").write_text(json.dumps(case, indent=1) + "\n")


def floats(values: Any) -> np.ndarray:
    return np.asarray(values, np.float32)


def weights(*shape: int) -> np.ndarray:
    return floats(RANDOM.normal(size=shape) / np.sqrt(shape[0]))


def beyond_calibration(
    name: str, side: int, output: str, last: str, constants: Arrays, atol: float
) -> None:
    """Two channels are almost equal in calibration and independent later, and the output is their difference."""
    alike = RANDOM.uniform(0.1, 0.9, (12, 1, side, side)) + RANDOM.uniform(
        -0.03, 0.03, (12, 2, side, side)
    )
    mix = floats(np.eye(2).reshape(2, 2, 1, 1))
    write(
        name,
        "Its output passes the range seen in calibration, while every other value stays within its own.",
        f"(float[1,2,{side},{side}] x) => (float[{output}] y) {{ h = Conv(x, mix) r = Relu(h) {last} }}",
        {"mix": mix, **constants},
        {"x": floats(RANDOM.uniform(0.15, 0.85, (2, 2, side, side)))},
        calibration={"x": floats(alike)},
        atol=atol,
    )


def float_outputs() -> None:
    difference = floats([1, -1])
    taps = floats(RANDOM.uniform(0.2, 0.4, (5, 1, 3, 3))) * difference.reshape(1, 2, 1, 1)
    convolution = "c = Conv<pads = [1, 1, 1, 1]>(r, w, b) y = Relu(c)"
    beyond_calibration(
        "last-convolution", 6, "1,5,6,6", convolution, {"w": taps, "b": floats(range(5)) / 10}, 0.02
    )
    spread = floats(RANDOM.uniform(0.5, 1, (1, 3, 3, 3))) * difference.reshape(2, 1, 1, 1)
    beyond_calibration(
        "last-deconvolution",
        4,
        "1,3,9,9",
        "y = ConvTranspose<strides = [2, 2]>(r, w)",
        {"w": spread},
        0.02,
    )
    grouped = {"w": floats([[[[1, -1]]], [[[-1, 1]]]])}
    beyond_calibration("last-depthwise", 4, "1,2,4,3", "y = Conv<group = 2>(r, w)", grouped, 0.02)
    swap = {"w": floats([[0, 1], [1, 0]]).reshape(2, 2, 1, 1), "axes": np.array([1, 2, 3])}
    score = "d = Conv(r, w) e = Sub(x, d) s = Mul(e, e) y = ReduceMean<keepdims = 0>(s, axes)"
    beyond_calibration("anomaly-score", 4, "1", score, swap, 0.003)

    wide = {"w": floats(RANDOM.uniform(0.5, 1, (16, 2, 1, 1)))}
    write(
        "mean-of-a-large-map",
        "Maps average about the same in calibration, and later do not. They are too large to keep as floats.",
        "(float[1,2,8,8] x) => (float[1,16,1,1] y) { h = Conv(x, w) y = GlobalAveragePool(h) }",
        wide,
        {"x": floats(RANDOM.uniform(0.7, 0.9, (2, 2, 8, 8)))},
        calibration={"x": floats(RANDOM.uniform(0, 1, (16, 2, 8, 8)))},
        atol=0.01,
    )


def exact_in_int8() -> None:
    """Inputs are bytes and every filter's largest weight is 127, so int8 rounds nothing."""

    def filters(*shape: int) -> np.ndarray:
        rows = RANDOM.integers(-127, 128, (shape[0], int(np.prod(shape[1:]))))
        rows[:, 0] = 127
        return floats(rows.reshape(shape))

    examples = floats(RANDOM.integers(0, 256, (4, 2, 3, 3)))
    examples[0, :, 0, :2] = [0, 255]
    constants = {
        "w": filters(5, 2, 3, 3),
        "b": floats(range(5)),
        "t": filters(2, 2, 2, 2).swapaxes(0, 1),
    }
    constants |= {
        "m": filters(7, 18),
        "copies": floats(np.tile(np.eye(2), (16, 1)).reshape(32, 2, 1, 1)),
    }
    write(
        "exact-in-int8",
        "Each kernel that gives floats from its accumulators, on numbers that int8 holds exactly.",
        """(float[1,2,3,3] x) => (convolved, spread, multiplied, mean) {
           c = Conv<pads = [1, 1, 1, 1]>(x, w, b) convolved = Relu(c) spread = ConvTranspose(x, t)
           f = Flatten(x) multiplied = Gemm<transB = 1>(f, m) h = Conv(x, copies) mean = GlobalAveragePool(h) }""",
        constants,
        {"x": examples[:1]},
        calibration={"x": examples},
        rtol=1e-6,
        atol=0,
    )


def widening() -> None:
    """The second layer gives a constant of 1000 beside small features, and only the third reads them."""
    constants = {f"w{index}": weights(8, 8) for index in range(1, 5)}
    constants["b2"] = floats([1000] * 8)
    constants["b3"] = floats(-1000 * constants["w3"].astype(np.float64).sum(0))
    examples = floats(RANDOM.uniform(-1, 1, (108, 8)))
    write(
        "widened",
        "One layer reads small differences between large numbers, which int8 cannot hold.",
        f"(float[1,8] x) => (float[1,8] y) {{ {CHAIN} }}",
        constants,
        {"x": examples[:8]},
        calibration={"x": examples},
        atol=0.03,
    )
    write(
        "widened-for-the-second-output",
        "The first output is as good in int8 as in float. The second is not.",
        f"(float[1,8] x) => (float[1,8] first, float[1,8] y) {{ {CHAIN} first = MatMul(ra, w4) }}",
        constants,
        {"x": examples[:8]},
        calibration={"x": examples},
        atol=0.03,
    )


def widening_to_int16() -> None:
    """As `widening`, with a constant of 50, which leaves the features ten bits of sixteen."""
    constants = {f"w{index}": weights(8, 8) for index in range(1, 5)}
    constants["b2"] = floats([50] * 8)
    constants["b3"] = floats(-50 * constants["w3"].astype(np.float64).sum(0))
    examples = floats(RANDOM.uniform(-1, 1, (108, 8)))
    write(
        "widened-to-int16",
        "One layer reads differences between large numbers, which int16 holds and int8 does not.",
        f"(float[1,8] x) => (float[1,8] y) {{ {CHAIN} }}",
        constants,
        {"x": examples[:8]},
        calibration={"x": examples},
        atol=0.03,
    )


def labels() -> None:
    examples = floats(np.eye(4)[RANDOM.integers(0, 4, 60)] + RANDOM.uniform(0, 0.2, (60, 4)))
    constants = {"w": floats(np.eye(4)), "codes": np.array([2**62 + 1, -(2**24) - 1, 2**24 + 1, 7])}
    write(
        "large-labels",
        "Labels that a float cannot hold, from a model that is made int8.",
        """(float[1,4] x) => (int64[1] label) { h = MatMul(x, w) r = Relu(h) s = MatMul(r, w)
           best = ArgMax<axis = 1, keepdims = 0>(s) label = Gather(codes, best) }""",
        constants,
        {"x": examples[:12]},
        calibration={"x": examples},
    )


def integers(name: str, dtype: type[np.integer], formulas: list[str]) -> None:
    """Each formula gives an output, from `a` and `b`, which span the type."""
    limits, kind = np.iinfo(dtype), np.dtype(dtype).name
    a, b = RANDOM.integers(limits.min + 1, limits.max, (2, 3, 2, 4), dtype, endpoint=True)
    a[0, 0], b[0, 0] = (
        limits.max - np.array([0, 1, 2, 1], dtype),
        limits.max - np.array([1, 1, 1, 3], dtype),
    )
    b[1] = RANDOM.integers(max(limits.min, -100), 100, (2, 4), dtype) | 1
    constants = {
        "large": np.array(limits.max // 3 + 1, dtype),
        "matrix": RANDOM.integers(0, 100, (4, 3), dtype),
        "last": np.array([2]),
        "two": np.array([2]),
        "picks": np.array([3, 0, -2]),
        "pads": np.array([0, 1, 1, 0, 0, 2]),
    }
    constants = {
        key: array
        for key, array in constants.items()
        if any(key in formula for formula in formulas)
    }
    nodes = " ".join(formula.replace("$", f"y{index}") for index, formula in enumerate(formulas))
    untyped = ", ".join(f"y{index}" for index in range(len(formulas)))
    graph = f"({kind}[1,2,4] a, {kind}[1,2,4] b) => ({untyped}) {{ {nodes} }}"
    write(
        name,
        f"Arithmetic and movement over the whole range of {kind}.",
        graph,
        constants,
        {"a": a, "b": b},
    )


def exact_integers() -> None:
    common = [
        f"$ = {operator}(a, b)"
        for operator in ["Add", "Sub", "Mul", "Max", "Min", "Greater", "Equal"]
    ]
    common += ["$ = Clip(a, large)", "$ = Concat<axis = 2>(a, b)", "$ = Gather<axis = 2>(a, picks)"]
    common += ["$ = Transpose<perm = [0, 2, 1]>(a)", "$ = Pad(a, pads, large)"]
    common += [f"$ = Cast<to = {code}>(a)" for code in (2, 3, 5, 6, 7, 9, 12)]
    dividing = ["$ = Div(a, b)", "$ = Mod(a, b)"]
    choosing = ["$c = Less(a, b) $ = Where($c, a, large)", "$ = ReduceMax(a, last)"]
    choosing += ["$ = ArgMax<axis = 2>(a)", "$ = ArgMin<axis = 2>(a)"]
    signed = [
        "$ = Neg(a)",
        "$ = Abs(a)",
        "$ = Sign(a)",
        "$ = MatMul(a, matrix)",
        "$, $i = TopK<largest = 0>(a, two)",
    ]
    signed += ["$n = Div(a, large) $m = Mul($n, $n) $ = ReduceSum($m, last)"]
    integers("integers-i64", np.int64, common + dividing + choosing + signed)
    integers("integers-i32", np.int32, common + dividing + choosing + signed)
    integers("integers-u8", np.uint8, common + dividing + choosing)
    integers("integers-u64", np.uint64, common)


if __name__ == "__main__":
    float_outputs()
    widening()
    labels()
    exact_integers()
    exact_in_int8()
    widening_to_int16()
