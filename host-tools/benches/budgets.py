"""Measures what a RAM budget costs on the emulated Cortex-M4, and checks the bytes on the M55 too.

    cargo build
    python3 host-tools/benches/budgets.py SUITE

It rewrites the table of docs/ram.md, and exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from networks import MLPERF, SHAPES
from tool import TAZZINA, Cost, Image, rewrite

BUDGETS = {
    f"{MLPERF}/kws": 7_000,
    f"{MLPERF}/ic": 20_000,
    f"{MLPERF}/vww": 31_000,
    f"{SHAPES}/unet-a": 20_000,
}
# Of the figures with no budget.
MOST_CYCLES, MOST_IMAGE = 1.25, 1.05


def main() -> int:
    parser = argparse.ArgumentParser(description="Regenerate the table of docs/ram.md.")
    parser.add_argument("suite", type=Path, help="the networks and m4-cycles")
    parser.add_argument("--tazzina", type=Path, default=TAZZINA)
    args = parser.parse_args()

    def cost(case: Path, core: str, *flags: str) -> Cost:
        with tempfile.TemporaryDirectory() as scratch:
            image = Image(args.tazzina, core, Path(scratch, "a.bin"))
            image.build(case / "model.tflite", *flags)
            image.expect_outputs_of(case)
            return image.cost(args.suite)

    rows = [
        "| Network | `--ram` | Arena | M4 cycles | ratio | Image | ratio |",
        "|---|" + "--:|" * 6,
    ]
    missed = []
    for folder, budget in BUDGETS.items():
        case = args.suite / folder
        whole = cost(case, "M4")
        fitted, least = (cost(case, "M4", "--ram", ram) for ram in (str(budget), "min"))
        for ram, it in [("none", whole), (f"{budget:,}", fitted), ("min", least)]:
            rows.append(
                f"| {case.name} | {ram} | {it.arena:,} | {it.cycles:,} "
                f"| {it.cycles / whole.cycles:.2f} | {it.image:,} | {it.image / whole.image:.2f} |"
            )
        arena = max(fitted.arena, cost(case, "M55", "--ram", str(budget)).arena)
        is_dear = (
            fitted.cycles > MOST_CYCLES * whole.cycles or fitted.image > MOST_IMAGE * whole.image
        )
        if arena > budget or is_dear:
            missed.append(f"{case.name} misses its target")
    rewrite("ram.md", "\n".join(rows))
    print(*rows, *missed, sep="\n")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
