"""Fails if an instruction count under QEMU has grown by 2% since it was recorded.

    cargo build
    python3 host-tools/benches/counts.py [--record]

It counts each layer, the whole inference and the opening of a few small models of this repository.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tool import ROOT, TAZZINA, Image, output_of

RECORD = Path(__file__).parent / "counted/counts.json"

# Each pair of a model and a core builds a program, so the int8 layers all share one model.
MODELS = {
    "host-tools/benches/counted/layers.tflite": ["M0", "M3", "M4", "M55"],
    "tests/tflite/cases/float32-classifier/model.tflite": ["M4"],
    "tests/recurrent/cases/lstm-int8/model.tflite": ["M4"],
}

MOST_GROWTH = 0.02

# The timer ticks once in 40 instructions, so a count can move by that much at each end.
RESOLUTION = 80

Counts = dict[str, dict[str, int]]


def count(tazzina: Path, model: str, core: str) -> dict[str, int]:
    with tempfile.TemporaryDirectory() as folder:
        image = Image(tazzina, core, Path(folder, "a.bin"))
        image.build(ROOT / model)
        bench = image.bench()
    layers = {f"{n} {it['op']}": it["instructions"] for n, it in enumerate(bench["layers"])}
    return {"opening": bench["opening_instructions"], "inference": bench["instructions"], **layers}


def complaints(recorded: Counts, found: Counts) -> Iterator[str]:
    for run, counts in found.items():
        before = recorded.get(run, {})
        if before.keys() != counts.keys():
            yield f"{run}: its layers are not those recorded"
            continue
        for part, now in counts.items():
            if now - before[part] > max(MOST_GROWTH * before[part], RESOLUTION):
                yield f"{run}: {part} grew from {before[part]:,} to {now:,}"


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare instruction counts with those recorded.")
    parser.add_argument("--record", action="store_true", help="record the present counts instead")
    parser.add_argument("--tazzina", type=Path, default=TAZZINA)
    args = parser.parse_args()
    compiler = output_of("rustc", "--version").strip()
    found = {
        f"{model} on the {core}": count(args.tazzina, model, core)
        for model, cores in MODELS.items()
        for core in cores
    }
    if args.record:
        RECORD.write_text(json.dumps({"compiler": compiler, "counts": found}, indent=1) + "\n")
        return 0

    record = json.loads(RECORD.read_text())
    if grown := list(complaints(record["counts"], found)):
        print(*grown, sep="\n")
        print(f"Recorded with {record['compiler']}, and counted with {compiler}.")
        print("If this is meant, run host-tools/benches/counts.py --record")
        return 1
    print(f"None of {sum(map(len, found.values()))} counts has grown by {MOST_GROWTH:.0%}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
