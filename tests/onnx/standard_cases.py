#!/usr/bin/env python3
"""Runs the onnx package's own operator tests through the tazzina command. Needs numpy and onnx.

Those tests pass weights and sizes as inputs, where real models store them. So each is tried with
all of its inputs given at run time, with only the first, and with none. It passes if one form gives
the expected values and the others are refused. A wrong value or a crash in any form fails it.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import onnx
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests

Arrays = dict[str, np.ndarray]


class Outcome(NamedTuple):
    verdict: Literal["passed", "refused", "failed"]
    reason: str = ""


def claimed_operators(tazzina: Path) -> set[str]:
    table = subprocess.check_output([tazzina, "operators"], text=True)
    return set(re.findall(r"^\| ONNX \| `(\w+)`", table, re.MULTILINE))


def named_arrays(ports: Any, values: Any) -> Arrays | None:
    """None unless all are tensors, as sequences and optionals are not."""
    if not all(port.type.HasField("tensor_type") for port in ports):
        return None
    return {
        port.name: onnx.numpy_helper.to_array(value)
        if isinstance(value, onnx.TensorProto)
        else np.asarray(value)
        for port, value in zip(ports, values, strict=True)
    }


def forms(model: onnx.ModelProto, inputs: Arrays) -> Iterator[tuple[onnx.ModelProto, Arrays]]:
    """The model with more and more of its inputs stored in it, and the inputs that remain."""
    names = list(inputs)
    for given in sorted({len(names), min(len(names), 1), 0}, reverse=True):
        form = onnx.ModelProto()
        form.CopyFrom(model)
        for name in names[given:]:
            form.graph.initializer.append(onnx.numpy_helper.from_array(inputs[name], name))
        remaining = {name: inputs[name] for name in names[:given]}
        if not remaining:
            unused = onnx.helper.make_tensor_value_info("unused", onnx.TensorProto.FLOAT, [1])
            form.graph.input.append(unused)
            remaining = {"unused": np.zeros(1, np.float32)}
        yield form, remaining


def compare(got: Arrays, expected: Arrays, case: TestCase) -> Outcome:
    for name, want in expected.items():
        have = got[name]
        if f"{name}_count" in got:
            have = have[: got[f"{name}_count"].item()]
        if (have.dtype, have.shape) != (want.dtype, want.shape):
            return Outcome(
                "failed", f"{name} is {have.dtype}{have.shape}, not {want.dtype}{want.shape}"
            )
        if want.dtype.kind == "f":
            agree = np.isclose(have, want, case.rtol, case.atol, equal_nan=True)
        else:
            agree = have == want
        if not agree.all():
            return Outcome("failed", f"{name} has {have[~agree][:4]} for {want[~agree][:4]}")
    return Outcome("passed")


def run_form(tazzina: Path, model: onnx.ModelProto, inputs: Arrays) -> Arrays | Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        np.savez(folder / "input.npz", allow_pickle=True, **inputs)
        for call in ("build model.onnx -o image.bin", "run image.bin --input input.npz -o out.npz"):
            result = subprocess.run(
                [tazzina, *call.split()], cwd=folder, capture_output=True, text=True, check=False
            )
            if result.returncode:
                is_empty = any(array.size == 0 for array in inputs.values())
                is_refusal = result.returncode == 1 and (call.startswith("build") or is_empty)
                return Outcome(
                    "refused" if is_refusal else "failed", " ".join(result.stderr.split())
                )
        return dict(np.load(folder / "out.npz"))


def run_case(tazzina: Path, model: onnx.ModelProto, case: TestCase) -> Outcome:
    outcomes = []
    for input_values, output_values in case.data_sets or []:
        inputs = named_arrays(model.graph.input, input_values)
        expected = named_arrays(model.graph.output, output_values)
        if inputs is None or expected is None:
            return Outcome("refused", "only tensors can be stored in an .npz")
        for form, remaining in forms(model, inputs):
            got = run_form(tazzina, form, remaining)
            outcomes.append(got if isinstance(got, Outcome) else compare(got, expected, case))
    return min(
        reversed(outcomes), key=lambda one: ("failed", "passed", "refused").index(one.verdict)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tazzina", type=Path, help="the command to test")
    parser.add_argument("--only", default="", metavar="REGEX", help="the tests to run, by name")
    parser.add_argument("--refusals", action="store_true", help="say why each refusal came")
    args = parser.parse_args()

    tazzina = args.tazzina.resolve()
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    claimed, counts = claimed_operators(tazzina), Counter[str]()
    for case in cases:
        # The expanded ones spell out an operator's definition, and test no operator of their own.
        if not case.model or "_expanded" in case.name or not re.search(args.only, case.name):
            continue
        if {node.op_type for node in case.model.graph.node} <= claimed:
            verdict, reason = run_case(tazzina, case.model, case)
            counts[verdict] += 1
            if verdict == "failed" or (verdict == "refused" and args.refusals):
                print(f"{case.name} {verdict}: {reason}", flush=True)
    print(f"{counts['passed']} passed, {counts['refused']} refused, {counts['failed']} failed")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
