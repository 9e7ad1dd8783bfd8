"""Measures five int8 networks under QEMU, beside TensorFlow Lite Micro with CMSIS-NN.

    cargo build
    python3 host-tools/benches/inference.py SUITE

It rewrites the tables of docs/performance.md, which gives the method and says what SUITE holds.
It exits with 1 if an output byte is wrong or a target is missed.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/performance.md"
M4, M55, M3 = "mps2-an386", "mps3-an547", "mps2-an385"
MOST_IMAGE_GROWTH, MOST_KWS_CODE, MOST_KWS_STACK = 1.1, 24 * 1024, 1024


@dataclass(frozen=True)
class Network:
    folder: str
    most_time: tuple[int, int, int]  # M4 cycles, M55 instructions, M3 instructions
    most_arena: int
    flag: str | None = None

    @property
    def name(self) -> str:
        return Path(self.folder).name

    @property
    def title(self) -> str:
        return f"{self.name}, `{self.flag}`" if self.flag else self.name


MLPERF = "corpus/mlperf-tiny"
NETWORKS = [
    Network(f"{MLPERF}/kws", (5_200_000, 1_190_000, 8_000_000), 12_000),
    Network(f"{MLPERF}/ic", (19_900_000, 3_100_000, 29_300_000), 38_000),
    Network(f"{MLPERF}/vww", (10_700_000, 4_200_000, 24_300_000), 45_000),
    Network(f"{MLPERF}/vww", (15_000_000, 4_200_000, 24_300_000), 45_000, "--keep-dead-channels"),
    Network(f"{MLPERF}/ad", (480_000, 55_000, 755_000), 2_400),
    Network("baselines/cifar10_m4", (11_000_000, 1_720_000, 15_600_000), 20_000),
]


@dataclass
class Figures:
    time: int
    opening: int
    arena: int
    stack: int
    code: int
    model: int


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def first_array(path: Path) -> Any:
    with numpy.load(path) as arrays:
        return arrays[arrays.files[0]]


def measure(tazzina: Path, suite: Path, network: Network, board: str) -> Figures:
    """Builds one image, checks its outputs on the board, and times it there."""
    case, device = suite / network.folder, ("--qemu", board)
    with tempfile.TemporaryDirectory() as folder:
        image, program, outputs = (Path(folder, name) for name in ("a.bin", "a.elf", "a.npz"))
        flags = [network.flag] if network.flag else []
        output_of(tazzina, "build", case / "model.tflite", *flags, "--board", board, "-o", image)
        output_of(tazzina, "run", image, "--input", case / "input.npz", "-o", outputs, *device)
        if not numpy.array_equal(first_array(outputs), first_array(case / "expected.npz")):
            sys.exit(f"{network.title} gives wrong outputs on {board}")
        bench = json.loads(output_of(tazzina, "bench", image, *device, "--elf", program, "--json"))
        time = bench["instructions"]
        if board == M4:
            time = json.loads(output_of(suite / "tools/m4-cycles", "--json", program))["cycles"]
    sizes = (bench[f"{part}_bytes"] for part in ("arena", "stack", "code", "image"))
    return Figures(time, bench["opening_instructions"], *sizes)


def baseline(suite: Path, network: Network, board: str) -> Figures:
    results = json.loads((suite / "baselines/peers.json").read_text())["results"]
    wanted = {"peer": "tflm+cmsis-nn", "build": "best", "model": network.name, "board": board}
    peer = next(result for result in results if wanted.items() <= result.items())
    sizes = (peer[f"{part}_bytes"] for part in ("arena", "stack", "code", "model"))
    return Figures(peer["m4_cycles"] or peer["instructions"], peer["startup_instructions"], *sizes)


def misses(network: Network, board: str, ours: Figures, theirs: Figures) -> list[str]:
    limits = {
        "time": network.most_time[(M4, M55, M3).index(board)],
        "arena": network.most_arena,
        "model": int(MOST_IMAGE_GROWTH * theirs.model),
    }
    if (network.name, board) == ("kws", M4):
        limits |= {"code": MOST_KWS_CODE, "stack": MOST_KWS_STACK}
    return [
        f"{network.title} on {board}: {figure} is {getattr(ours, figure):,}, above {limit:,}"
        for figure, limit in limits.items()
        if getattr(ours, figure) > limit
    ]


Results = dict[tuple[Network, str], tuple[Figures, Figures]]


def table(results: Results, columns: dict[str, tuple[str, str]]) -> str:
    """Each column is one figure on one board: ours, then the baseline's and the ratio."""
    lines = [
        "| Network |" + "".join(f" {heading} | baseline | ratio |" for heading in columns),
        "|---|" + "--:|" * 3 * len(columns),
    ]
    for network in NETWORKS:
        line = f"| {network.title} |"
        for board, figure in columns.values():
            ours, theirs = (getattr(side, figure) for side in results[network, board])
            line += f" {ours:,} | {theirs:,} | {ours / theirs:.2f} |"
        lines.append(line)
    return "\n".join(lines)


def tables(results: Results) -> str:
    layouts = [
        {"M4 cycles": (M4, "time"), "M4 instructions to open": (M4, "opening")},
        {"M55 instructions": (M55, "time"), "M3 instructions": (M3, "time")},
        {"M4 arena": (M4, "arena"), "M55 arena": (M55, "arena"), "M4 stack": (M4, "stack")},
        {"M4 image": (M4, "model"), "M4 code": (M4, "code")},
    ]
    return "\n\n".join(table(results, columns) for columns in layouts)


def main() -> int:
    parser = argparse.ArgumentParser(description="Regenerate the tables of docs/performance.md.")
    parser.add_argument("suite", type=Path, help="the networks, the baseline and m4-cycles")
    parser.add_argument("--tazzina", type=Path, default=ROOT / "target/debug/tazzina")
    args = parser.parse_args()
    results: Results = {}
    missed = []
    for board in (M4, M55, M3):
        for network in NETWORKS:
            ours = measure(args.tazzina, args.suite, network, board)
            theirs = baseline(args.suite, network, board)
            print(f"{board} {network.title}: {ours}", file=sys.stderr)
            results[network, board] = ours, theirs
            missed += misses(network, board, ours, theirs)

    between_marks = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end -->)", re.DOTALL)
    PAGE.write_text(between_marks.sub(f"\n{tables(results)}\n\n", PAGE.read_text()))
    print(tables(results), *missed, sep="\n")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
