"""Runs the `tazzina` command on an emulated board for each core."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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


@dataclass(frozen=True)
class Image:
    """A flash image, and the core that it was built for."""

    tazzina: Path
    core: str
    path: Path

    def build(self, model: Path, *flags: str) -> None:
        board = BOARDS[self.core]
        output_of(self.tazzina, "build", model, *flags, "--board", board, "-o", self.path)

    def on_board(self, command: str, *arguments: str | Path) -> str:
        return output_of(self.tazzina, command, self.path, "--qemu", BOARDS[self.core], *arguments)

    def bench(self, *arguments: str | Path) -> Any:
        return json.loads(self.on_board("bench", "--json", *arguments))
