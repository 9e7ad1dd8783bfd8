"""Measures networks under QEMU, beside TensorFlow Lite Micro with CMSIS-NN.

    cargo build
    python3 host-tools/benches/inference.py SUITE [--core CORE]... [--network NAME]...

Results are kept until the tool changes, so the parts add up. Once all are there, it rewrites the
tables of docs/performance.md, which gives the method and says what SUITE holds. It exits with 1 if
an output byte is wrong or a target is missed.
"""

import argparse
import hashlib
import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from baseline import Measured, baseline
from networks import NETWORKS, Network
from tables import Result, tables
from tool import BOARDS, ROOT, TAZZINA, Image, rewrite

KEPT = ROOT / "target/inference"


def measure(tazzina: Path, suite: Path, network: Network, core: str) -> Measured:
    """Builds one image, checks its outputs on the board, and times it there."""
    case = suite / network.folder
    with tempfile.TemporaryDirectory() as folder:
        image = Image(tazzina, core, Path(folder, "a.bin"))
        image.build(case / "model.tflite", *filter(None, [network.flag]))
        image.expect_outputs_of(case)
        time, bench = image.timed(suite)
    sizes = {part: bench[f"{part}_bytes"] for part in ("arena", "stack", "code", "image")}
    return Measured(
        {"time": time, "opening": bench["opening_instructions"], **sizes}, bench["layers"]
    )


def main() -> int:
    names = sorted({network.name for network in NETWORKS})
    parser = argparse.ArgumentParser(description="Regenerate the tables of docs/performance.md.")
    parser.add_argument("suite", type=Path, help="the networks, the baseline and m4-cycles")
    parser.add_argument("--core", action="append", choices=BOARDS, help="only these cores")
    parser.add_argument("--network", action="append", choices=names, help="only these networks")
    parser.add_argument("--tazzina", type=Path, default=TAZZINA)
    args = parser.parse_args()
    kept = KEPT / hashlib.sha256(args.tazzina.read_bytes()).hexdigest()[:16]
    kept.mkdir(parents=True, exist_ok=True)

    runs = [(network, core) for network in NETWORKS for core in network.most_time]
    results = []
    for network, core in runs:
        file = kept / f"{network.name}{network.flag or ''}-{core}.json"
        is_wanted = core in (args.core or BOARDS) and network.name in (args.network or names)
        if is_wanted and not file.exists():
            print(f"measuring {network.title} on the {core}", file=sys.stderr)
            file.write_text(json.dumps(asdict(measure(args.tazzina, args.suite, network, core))))
        if file.exists():
            ours = Measured(**json.loads(file.read_text()))
            results.append(Result(network, core, ours, baseline(args.suite, network, core)))

    if len(results) == len(runs):
        rewrite("performance.md", tables(results))
    missed = [miss for result in results for miss in result.misses()]
    print(tables(results), "", *missed, sep="\n")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
