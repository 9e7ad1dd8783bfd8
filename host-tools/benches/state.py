"""Measures recurrent, 16-bit and streaming models on the emulated Cortex-M4, beside the baseline.

    cargo build
    python3 host-tools/benches/state.py SUITE

It rewrites the table of docs/state.md, and exits with 1 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from tool import TAZZINA, Image, rewrite

# What each is, and the most that it may take of the baseline's cycles and of its arena.
CASES = {
    "lstm-a": ("an int8 LSTM of 20 units on 28 steps of 28, and a dense layer", 0.6, 1.0),
    "okay-nabu-step": ("one step of microWakeWord's `okay_nabu`: 30 ms of sound", 0.45, 0.5),
    "cnn-16x8-a": ("convolutions of 16, 24 and 32 channels, with int16 activations", 0.6, 1.0),
}


def main() -> int:
    parser = argparse.ArgumentParser(description="Regenerate the table of docs/state.md.")
    parser.add_argument("suite", type=Path, help="the cases and m4-cycles")
    parser.add_argument("--tazzina", type=Path, default=TAZZINA)
    args = parser.parse_args()
    rows = ["| Model | Cycles | baseline | ratio | Arena | baseline |", "|---|" + "--:|" * 5]
    missed = []
    for name, (title, most_cycles, most_arena) in CASES.items():
        case = args.suite / "corpus/recurrent-and-wide" / name
        with tempfile.TemporaryDirectory() as scratch:
            image = Image(args.tazzina, "M4", Path(scratch, "a.bin"))
            image.build(case / "model.tflite")
            image.expect_outputs_of(case)
            ours = image.cost(args.suite)
        peer = json.loads((case / "case.json").read_text())["peer"]
        cycles, arena = peer["m4_cycles"], peer["arena"]
        rows.append(
            f"| {title} | {ours.cycles:,} | {cycles:,} | {ours.cycles / cycles:.2f} "
            f"| {ours.arena:,} | {arena:,} |"
        )
        if ours.cycles > most_cycles * cycles or ours.arena > most_arena * arena:
            missed.append(f"{name} misses its target")
    rewrite("state.md", "\n".join(rows))
    print(*rows, *missed, sep="\n")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
