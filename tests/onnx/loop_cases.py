#!/usr/bin/env python3
"""Writes the cases in `loops` and `dialects` beside it. Needs numpy, onnx and onnxruntime.

ONNX Runtime gives each answer, without its optimiser. It does not run opsets before 7, so there
it runs a twin that says the same in a later opset.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime

RUNS = 6
FOLDER = Path(__file__).parent
random = np.random.default_rng(14)


def model(text: str, opset: int = 17, **weights: tuple[int, ...]) -> onnx.ModelProto:
    """A graph in ONNX's own syntax, with random weights of these shapes."""
    header = f'<ir_version: 8, opset_import: ["" : {opset}, "com.microsoft" : 1]>'
    parsed = onnx.parser.parse_model(f"{header} net {text}")
    for name, shape in weights.items():
        values = random.normal(0, 0.5, shape).astype(np.float32)
        parsed.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return parsed


def session(source: onnx.ModelProto, optimised_to: Path | None = None) -> Any:
    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    options.log_severity_level = 3
    options.graph_optimization_level = levels.ORT_DISABLE_ALL
    if optimised_to:
        options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(optimised_to)
    return onnxruntime.InferenceSession(source.SerializeToString(), options)


def optimised(source: onnx.ModelProto) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as scratch:
        session(source, Path(scratch) / "model.onnx")
        return onnx.load(Path(scratch) / "model.onnx")


def start(name: str, source: onnx.ModelProto, facts: dict[str, Any]) -> Path:
    folder = FOLDER / name
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(source, folder / "model.onnx")
    (folder / "case.json").write_text(json.dumps(facts, indent=1) + "\n")
    return folder


def refusal(name: str, about: str, source: onnx.ModelProto, mentions: list[str]) -> None:
    start(name, source, {"about": about, "expect": "refuse", "mentions": mentions})


def case(
    name: str, about: str, source: onnx.ModelProto, constants: tuple[str, ...] = (), twin: str = ""
) -> None:
    """Each run's inputs are on another scale, so that they take other branches and turns."""
    flags = [word for it in constants for word in ("--constant", f"{it}=constants.npz")]
    oracle = f"onnxruntime {onnxruntime.__version__}"
    facts = {"about": about, "oracle": oracle, "expect": "match", "flags": flags}
    folder = start(name, source, facts)
    if twin:
        weights, source = source.graph.initializer, model(twin)
        source.graph.initializer.extend(weights)
    runtime = session(source)

    def values(port: Any, scale: float) -> np.ndarray:
        if "int" in port.type:
            return random.integers(-1, 9, port.shape).astype(port.type[7:-1])
        return random.normal(0, scale, port.shape).astype(np.float32)

    ports = runtime.get_inputs()
    fixed = {it.name: values(it, 0.5) for it in ports if it.name in constants}
    runs = [
        {it.name: values(it, 0.3 * 1.6**run) for it in ports if it.name not in fixed}
        for run in range(RUNS)
    ]
    names = [port.name for port in runtime.get_outputs()]
    answers = [dict(zip(names, runtime.run(None, run | fixed), strict=True)) for run in runs]
    for file, parts in {"input": runs, "expected": answers, "constants": [fixed]}.items():
        if parts[0]:
            joined = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
            np.savez_compressed(folder / f"{file}.npz", allow_pickle=False, **joined)


def loops() -> None:
    case(
        "loops/scan-both-ways",
        "Scan over another axis than the first, with one input and one output reversed.",
        model(
            """(float[2,5,3] x, float[2,4] h0) => (float[2,4] h, float[2,4,5] all, float[5,2,3] d) {
              h, all, d = Scan(h0, x, x) <num_scan_inputs = 2, scan_input_axes = [1, -2],
                scan_input_directions = [0, 1], scan_output_axes = [-1, 0],
                scan_output_directions = [1, 0], body = step (float[2,4] s, float[2,3] a, float[2,3] b)
                => (float[2,4] next, float[2,4] old, float[2,3] gap) {
                  gap = Sub(a, b)  both = Concat <axis = 1> (s, gap)  sums = MatMul(both, w)
                  next = Softsign(sums)  old = Identity(s)
                }>
            }""",
            w=(7, 4),
        ),
    )
    case(
        "loops/variables-swap-and-slide",
        "Variables that take each other's values, and one that is a part of its own concatenation.",
        model(
            """(float[1,4] x, float[1,4] z) => (float[1,4] a, float[1,4] b, float[1,4] line)
            <int64 n = {5}, int64[1] one = {1}, int64[1] two = {2}, int64[1] six = {6}> {
              a, b, line = Loop(n, , x, z, x) <body = step (int64 i, bool c, float[1,4] p,
                float[1,4] q, float[1,4] l) => (bool d, float[1,4] p2, float[1,4] q2, float[1,4] l2) {
                  d = Identity(c)  p2 = Identity(q)  q2 = Identity(p)
                  t = Cast <to = 1> (i)  fresh = Add(p, t)  long = Concat <axis = 1> (l, fresh)
                  l2 = Slice(long, two, six, one)
                }>
            }"""
        ),
    )
    case(
        "loops/early-exit",
        "The condition depends on the data, and the trip count is an input with a ceiling.",
        model(
            """(float[1,4] x, int64[1] n) => (float[1,4] y, int32[1] turns)
            <int64 most = {7}, float limit = {6}, float gain = {1.5}, int32[1] zero = {0}, int32[1] one = {1}> {
              bounded = Min(n, most)  size = ReduceL2 <keepdims = 0> (x)  starts = Less(size, limit)
              y, turns = Loop(bounded, starts, x, zero) <body = step (int64 i, bool c, float[1,4] v,
                int32[1] k) => (bool d, float[1,4] v2, int32[1] k2) {
                  v2 = Mul(v, gain)  s = ReduceL2 <keepdims = 0> (v2)  d = Less(s, limit)  k2 = Add(k, one)
                }>
            }"""
        ),
    )
    case(
        "loops/bound-in-the-condition",
        "No trip count: the body's condition has the bound, beside a test of the data.",
        model(
            """(float[1,4] x) => (float[1,4] y) <bool go = {1}, int64 last = {4}, float limit = {5}> {
              y = Loop(, go, x) <body = step (int64 i, bool c, float[1,4] v) => (bool d, float[1,4] v2) {
                m = MatMul(v, w)  v2 = Add(v, m)  s = ReduceL1 <keepdims = 0> (v2)
                small = Less(s, limit)  early = Less(i, last)  d = And(small, early)
              }>
            }""",
            w=(4, 4),
        ),
    )
    case(
        "loops/branches-three-deep",
        "If within If within a Loop, whose sides have initialisers of one name.",
        model(
            """(float[6,3] x) => (float[6,3] y) <int64 n = {6}, bool go = {1}, float zero = {0}, float one = {1}> {
              y = Loop(n, go) <body = step (int64 i, bool c) => (bool d, float[3] out) {
                d = Identity(c)  row = Gather(x, i)  s = ReduceSum <keepdims = 0> (row)  up = Greater(s, zero)
                out = If(up) <then_branch = high () => (float[3] h) {
                  far = Greater(s, one)
                  h = If(far) <then_branch = a () => (float[3] t) { t = Tanh(row) },
                    else_branch = b () => (float[3] u) <float k = {3}> { u = Mul(row, k) }>
                }, else_branch = low () => (float[3] l) <float k = {-2}> { l = Mul(row, k) }>
              }>
            }"""
        ),
    )
    case(
        "loops/branch-of-convolutions",
        "A dear side and a cheap one, with a float and an integer result.",
        model(
            """(float[1,2,5,5] x) => (float[1,2,5,5] y, int64[1] side) <float limit = {30}> {
              size = ReduceL1 <keepdims = 0> (x)  loud = Greater(size, limit)
              y, side = If(loud) <then_branch = dear () => (float[1,2,5,5] a, int64[1] i) {
                c = Conv <pads = [1, 1, 1, 1]> (x, w)  r = Relu(c)  a = Conv(r, v)
                i = Constant <value = int64[1] {5000000001}> ()
              }, else_branch = cheap () => (float[1,2,5,5] b, int64[1] j) {
                b = Identity(x)  j = Constant <value = int64[1] {-1}> ()
              }>
            }""",
            w=(4, 2, 3, 3),
            v=(2, 4, 1, 1),
        ),
    )
    case(
        "loops/list-of-windows",
        "As TorchScript writes a loop: a moving slice, and a list that is appended to. Only the "
        "last three steps are read.",
        model(
            """(float[1,82,2] x) => (float[1,3,8] y)
            <int64 n = {40}, int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2},
             int64[1] four = {4}, int64[1] tail = {-3}, int64[1] end = {99}> {
              none = SequenceEmpty()
              items, last = Loop(n, , none, h0) <body = step (int64 i, bool c, seq(float[1,8]) l,
                float[1,8] h) => (bool d, seq(float[1,8]) longer, float[1,8] h2) {
                  d = Identity(c)  k = Unsqueeze(i, zero)  first = Mul(k, two)  stop = Add(first, four)
                  window = Slice(x, first, stop, one)  flat = Flatten(window)  m = Mul(flat, h)
                  sums = Gemm(m, w, flat)  h2 = Sigmoid(sums)  longer = SequenceInsert(l, h2)
                }>
              all = ConcatFromSequence <axis = 1, new_axis = 1> (items)
              y = Slice(all, tail, end, one)
            }""",
            w=(8, 8),
            h0=(1, 8),
        ),
    )
    growing = """(float[1,2] x) => (float[1,N] y) <int64 n = {3}> {
      y = Loop(n, , x) <body = step (int64 i, bool c, float[1,M] v) => (bool d, float[1,K] v2) {
        d = Identity(c)  t = Tanh(v)  v2 = Concat <axis = 1> (v, t)
      }>
    }"""
    case("loops/growing-is-unrolled", "A variable whose shape changes.", model(growing))
    counted = """(float[1] x, int64 n) => (float[1] y) {
      y = Loop(n, , x) <body = step (int64 i, bool c, float[1] v) => (bool d, float[1] v2) {
        d = Identity(c)  v2 = Tanh(v)
      }>
    }"""
    refusal("loops/refuse-unbounded", "Any trip count.", model(counted), ["bounds", "trip count"])
    refusal(
        "loops/refuse-all-at-once",
        "Unsupported operators in a loop and in both sides of a branch after it.",
        model(
            """(float[2,2] x, bool p) => (float y) <int64 n = {3}> {
              z = Loop(n, , x) <body = step (int64 i, bool c, float[2,2] v) => (bool d, float[2,2] v2) {
                d = Identity(c)  v2 = Bernoulli(v)
              }>
              y = If(p) <then_branch = a () => (float t) { t = Det(z) },
                else_branch = b () => (float u) { u = RandomNormalLike(z) }>
            }"""
        ),
        ["Bernoulli", "Det", "RandomNormalLike"],
    )


def dialects() -> None:
    case(
        "dialects/opset-6",
        "Broadcasting from an axis, and attributes that later opsets dropped.",
        model(
            """(float[1,3,3,3] x) => (float[1,2] y) {
              c = Conv <pads = [1, 1, 1, 1]> (x, w)  s = Mul <broadcast = 1, axis = 1> (c, gain)
              t = Add <broadcast = 1> (s, gain)  v = Abs(gain)
              n = BatchNormalization <is_test = 1> (t, gain, gain, gain, v)
              d = Dropout <is_test = 1> (n)  f = Flatten(d)  y = Gemm <broadcast = 1, transB = 1> (f, m, b)
            }""",
            opset=6,
            w=(3, 3, 3, 3),
            gain=(3,),
            m=(2, 27),
            b=(2,),
        ),
        twin="""(float[1,3,3,3] x) => (float[1,2] y) <int64[2] axes = {1, 2}> {
          c = Conv <pads = [1, 1, 1, 1]> (x, w)  g = Unsqueeze(gain, axes)  s = Mul(c, g)
          t = Add(s, gain)  v = Abs(gain)  n = BatchNormalization(t, gain, gain, gain, v)
          f = Flatten(n)  y = Gemm <transB = 1> (f, m, b)
        }""",
    )
    case(
        "dialects/opset-1",
        "The first forms of operators that move elements, and a slope for each channel.",
        model(
            """(float[1,2,2,2] x) => (double[1,192] y) <float two = {2}, float three = {3}> {
              p = PRelu <consumed_inputs = [0, 0]> (x, slope)  c = Concat(p, x)
              b = Pad <paddings = [0, 0, 1, 0, 0, 0, 0, 0]> (c)  t = Tile(b, two, three)
              u = Upsample <height_scale = 2.0, width_scale = 2.0> (t)
              r = Reshape <shape = [0, -1]> (u)  y = Cast <to = "DOUBLE"> (r)
            }""",
            opset=1,
            slope=(2,),
        ),
        twin="""(float[1,2,2,2] x) => (double[1,192] y) <int64[2] axes = {1, 2}, int64[2] flat = {0, -1},
          int64[8] pads = {0, 0, 1, 0, 0, 0, 0, 0}, int64[4] times = {1, 1, 1, 2}, float[4] scales = {1, 1, 2, 2}> {
          s = Unsqueeze(slope, axes)  p = PRelu(x, s)  c = Concat <axis = 1> (p, x)
          b = Pad(c, pads)  t = Tile(b, times)  u = Resize(t, , scales)  r = Reshape(u, flat)
          y = Cast <to = 11> (r)
        }""",
    )
    case(
        "dialects/experimental",
        "The experimental operators of opsets before 10.",
        model(
            """(float[1,3,5,6] x) => (float[1,3,2,3] y) {
              s = ImageScaler <scale = 0.5, bias = [0.1, -0.2, 0.3]> (x)
              c = Crop <border = [1, 2, 2, 1]> (s)  a = Affine <alpha = 2.0, beta = -0.5> (c)
              t = ScaledTanh <alpha = 1.7, beta = 0.6> (a)
              p = ParametricSoftplus <alpha = 0.5, beta = 2.0> (t)  y = Scale <scale = 3.0> (p)
            }""",
            opset=8,
        ),
    )
    convolutional = model(
        """(float[1,2,5,5] x) => (float[1,3] y) <float low = {0}, float high = {6}> {
          a = Conv(x, w)  b = Clip(a, low, high)  c = Conv(b, u)  d = HardSigmoid <alpha = 0.3> (c)
          e = Conv(d, u)  f = LeakyRelu <alpha = 0.2> (e)  g = Flatten(f)
          h = Gemm(g, m)  i = Selu(h)  j = Gemm(i, n)  k = Softsign(j)  l = Gemm(k, n)  y = Elu <alpha = 0.7> (l)
        }""",
        w=(4, 2, 3, 3),
        u=(4, 4, 1, 1),
        m=(36, 3),
        n=(3, 3),
    )
    case("dialects/optimised-cnn", "Saved by ONNX Runtime's optimiser.", optimised(convolutional))
    attention = model(
        """(float[1,4,6] x) => (float[1,4,6] y)
        <float root = {1.4142135}, float one = {1}, float half = {0.5}, float gain = {1.702}> {
          q = MatMul(x, w)  t = Transpose <perm = [0, 2, 1]> (x)  s = MatMul(q, t)  z = Mul(s, half)
          p = Softmax(z)  a = MatMul(p, x)  r = Add(a, x)  n = LayerNormalization(r, g, b)
          m = MatMul(n, w)  h = Add(m, b)
          d = Div(h, root)  e = Erf(d)  f = Add(e, one)  k = Mul(h, f)  l = Mul(k, half)
          u = Mul(l, gain)  v = Sigmoid(u)  y = Mul(l, v)
        }""",
        w=(6, 6),
        g=(6,),
        b=(6,),
    )
    case("dialects/optimised-attention", "Saved by its optimiser.", optimised(attention))
    case(
        "dialects/contrib",
        "The other fused operators, node by node.",
        model(
            """(float[2,3,4] x) => (float[2,3,4] y, float[2,3,4] sum, float[3,4,4] products) {
              a = com.microsoft.Gelu(x)  c = com.microsoft.FastGelu(a, b)
              n, , , sum = com.microsoft.SkipLayerNormalization <epsilon = 1e-3> (c, x, g, b, g)
              s = com.microsoft.SkipSimplifiedLayerNormalization(n, x, g, b)
              y = SimplifiedLayerNormalization(s, b)
              products = com.microsoft.FusedMatMul <alpha = 0.5, transA = 1, transBatchA = 1,
                transBatchB = 1> (x, a)
            }""",
            g=(4,),
            b=(4,),
        ),
    )
    case(
        "dialects/weights-as-inputs",
        "As PyTorch writes it with export_params=False.",
        model(
            """(float[1,2,4,4] x, float[3,2,3,3] w, float[3] b) => (float[1,3,2,2] y) {
              c = Conv(x, w, b)  y = Relu(c)
            }"""
        ),
        constants=("w", "b"),
    )


if __name__ == "__main__":
    loops()
    dialects()
