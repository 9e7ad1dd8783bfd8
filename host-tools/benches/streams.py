"""Measures one answer of some streams on the emulated Cortex-M4, preparation included.

    cargo build
    python3 host-tools/benches/streams.py SUITE

It rewrites the table of docs/streams.md, and exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tool import TAZZINA, Cost, Image, rewrite

CAMERA = '[camera]\nwidth = 320\nheight = 240\nformat = "rgb565"\n'


@dataclass(frozen=True)
class Row:
    title: str
    ours: Cost
    other_title: str
    other: Cost
    most_cycles: float = float("inf")
    most_arena: float = float("inf")

    def __str__(self) -> str:
        ours, other = self.ours, self.other
        return (
            f"| {self.title} | {ours.cycles:,} | {ours.arena:,} | {self.other_title} "
            f"| {other.cycles:,} | {other.arena:,} | {ours.cycles / other.cycles:.2f} |"
        )

    def is_missed(self) -> bool:
        return self.ours.cycles > self.most_cycles or self.ours.arena > self.most_arena


def rows(tazzina: Path, suite: Path, scratch: Path) -> list[Row]:
    def cost(*source: str | Path) -> Cost:
        image = Image(tazzina, "M4", scratch / "a.bin")
        image.build(*source)
        return image.cost(suite)

    def window(title: str, case: Path, most_share: float) -> Row:
        model = case / "model.tflite"
        ours, whole = cost(model, "--prep", case / "prep.toml"), cost(model)
        return Row(title, ours, "our whole window", whole, most_share * whole.cycles)

    cases, vww = suite / "corpus/prep", suite / "corpus/mlperf-tiny/vww/model.tflite"
    (scratch / "camera.toml").write_text(CAMERA)
    micro = cost("--prep", cases / "micro/prep.toml")
    wake_word = cost(cases / "real-okay-nabu/model.json")
    camera = cost(vww, "--prep", scratch / "camera.toml", "--ram", "min")
    return [
        Row("`micro` features, 10 ms", micro, "TFLite Micro", Cost(101_422, 11_520), 60_000),
        Row(
            "okay_nabu, 30 ms of sound",
            wake_word,
            "TFLite Micro",
            Cost(563_844, 30_788),
            0.55 * 563_844,
            15_000,
        ),
        window("str_ww, 1 new frame of 30, no padding", cases / "real-window-valid", 0.15),
        window("kws, 4 new frames of 49, padded", cases / "real-window-padded", 0.75),
        Row(
            "vww from a 320x240 RGB565 camera, `--ram min`",
            camera,
            "TFLite Micro, the model alone",
            Cost(26_580_077, 100_708),
            most_arena=20_000,
        ),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description="Regenerate the table of docs/streams.md.")
    parser.add_argument("suite", type=Path, help="the cases and m4-cycles")
    parser.add_argument("--tazzina", type=Path, default=TAZZINA)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measured = rows(args.tazzina, args.suite, Path(scratch))
    head = "| One answer | Cycles | Arena | Beside | Cycles | Arena | Ratio of cycles |"
    table = "\n".join([head, "|---|--:|--:|---|--:|--:|--:|", *map(str, measured)])
    rewrite("streams.md", table)
    missed = [f"{row.title} misses its target" for row in measured if row.is_missed()]
    print(table, *missed, sep="\n")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
