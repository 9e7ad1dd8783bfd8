"""What the scripts here share: comparing the command with an oracle, or keeping a case."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

Arrays = dict[str, np.ndarray]


class Case(NamedTuple):
    """A model's file, its inputs, and what the oracle made of them."""

    file: str
    model: bytes
    inputs: Arrays
    expected: Arrays
    oracle: str


Maker = Callable[[np.random.Generator], Case]


def write(case: Case, about: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / case.file).write_bytes(case.model)
    np.savez_compressed(folder / "input.npz", allow_pickle=False, **case.inputs)
    np.savez_compressed(folder / "expected.npz", allow_pickle=False, **case.expected)
    facts = {"about": about, "oracle": case.oracle, "expect": "match", "atol": 1e-5}
    (folder / "case.json").write_text(json.dumps(facts, indent=1) + "\n")


def differences(case: Case, tazzina: Path, folder: Path) -> list[str]:
    """How the command's outputs differ from the oracle's. Integers must agree exactly."""
    write(case, "", folder)
    for call in (f"build {case.file} -o net.bin", "run net.bin --input input.npz -o out.npz"):
        done = subprocess.run(
            [tazzina, *call.split()], cwd=folder, capture_output=True, check=False
        )
        if done.returncode:
            return [done.stderr.decode()]
    found, faults = np.load(folder / "out.npz"), []
    for name, want in case.expected.items():
        have = found[name]
        if (have.dtype, have.shape) != (want.dtype, want.shape):
            faults.append(f"{name}: {have.dtype}{have.shape} for {want.dtype}{want.shape}")
            continue
        agree = np.isclose(have, want, 1e-4, 1e-5) if want.dtype.kind == "f" else have == want
        if not agree.all():
            faults.append(f"{name}: {have[~agree][:4]} for {want[~agree][:4]}")
    return faults


def main(about: str | None, makers: dict[str, Maker]) -> None:
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument(
        "tazzina", type=Path, nargs="?", help="compare this command, and write none"
    )
    parser.add_argument("--seeds", type=int, default=10, help="how many times to compare each")
    args = parser.parse_args()
    if not args.tazzina:
        for name, make in makers.items():
            folder = Path(__file__).parent / "cases" / name
            write(make(np.random.default_rng(0)), make.__doc__ or "", folder)
        return
    outputs = failed = 0
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(args.seeds):
            for name, make in makers.items():
                case = make(np.random.default_rng(seed))
                outputs += len(case.expected)
                for fault in differences(case, args.tazzina.resolve(), Path(scratch)):
                    failed += 1
                    print(f"{name}, seed {seed}: {fault}")
    print(f"{outputs} output tensors, {failed} failures")
    sys.exit(failed > 0)
