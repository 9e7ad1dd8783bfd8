"""What the benchmarks share: running `tazzina` on an emulated board, and rewriting a page."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy

ROOT = Path(__file__).resolve().parents[2]
TAZZINA = ROOT / "target/debug/tazzina"
BOARDS = {
    "M0": str(ROOT / "tests/device/cortex-m0.toml"),
    "M3": "mps2-an385",
    "M4": "mps2-an386",
    "M55": "mps3-an547",
}


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def rewrite(page: str, figures: str) -> None:
    """Puts the figures between a page's marks."""
    path = ROOT / "docs" / page
    between_marks = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end -->)", re.DOTALL)
    path.write_text(between_marks.sub(f"\n{figures}\n\n", path.read_text()))


@dataclass(frozen=True)
class Cost:
    """Of an inference, or of a stream's answer, on the M4. Sizes are bytes."""

    cycles: int
    arena: int
    image: int = 0


@dataclass(frozen=True)
class Image:
    """A flash image, and the core that it was built for."""

    tazzina: Path
    core: str
    path: Path

    def build(self, *source: str | Path) -> None:
        board = BOARDS[self.core]
        output_of(self.tazzina, "build", *source, "--board", board, "-o", self.path)

    def on_board(self, command: str, *arguments: str | Path) -> str:
        return output_of(self.tazzina, command, self.path, "--qemu", BOARDS[self.core], *arguments)

    def bench(self, *arguments: str | Path) -> Any:
        return json.loads(self.on_board("bench", "--json", *arguments))

    def timed(self, suite: Path) -> tuple[int, Any]:
        """Cycles on the M4, and else instructions; and all that `bench` says."""
        program = self.path.with_suffix(".elf")
        bench = self.bench("--elf", program)
        if self.core != "M4":
            return bench["instructions"], bench
        return json.loads(output_of(suite / "tools/m4-cycles", "--json", program))["cycles"], bench

    def cost(self, suite: Path) -> Cost:
        cycles, bench = self.timed(suite)
        return Cost(cycles, bench["arena_bytes"], bench["image_bytes"])

    def expect_outputs_of(self, case: Path) -> None:
        """On the board. Integers must be the same, and floats near."""
        outputs = self.path.with_suffix(".npz")
        self.on_board("run", "--input", case / "input.npz", "-o", outputs)
        with numpy.load(outputs) as found, numpy.load(case / "expected.npz") as wanted:
            ours, theirs = found[found.files[0]], wanted[wanted.files[0]]
        is_float = theirs.dtype.kind == "f"
        if ours.shape != theirs.shape or not numpy.allclose(
            ours, theirs, rtol=1e-4 * is_float, atol=1e-6 * is_float
        ):
            sys.exit(f"{case.name} gives wrong outputs on the {self.core}")
