"""Times an amat file's way into an image, beside numpy.loadtxt merely reading it.

    cargo build --release
    python3 host-tools/benches/amat.py [--tazzina PATH] [--amat FILE]

Times are the least of several runs, in seconds of CPU, so other work on the machine counts for little.
It exits with 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

RUNS = 5
LEAST_SPEED_UP, MOST_MEGABYTES, MOST_GROWTH = 2, 200, 12

# Python's start-up is not counted against numpy.
LOADTXT = """
import sys, time, numpy
start = time.process_time()
numpy.loadtxt(sys.argv[1])
print(time.process_time() - start)
"""


@dataclass(order=True)
class Cost:
    seconds: float
    megabytes: float


def measure(command: list[str | Path]) -> tuple[Cost, str]:
    """What one run of a command took, and what it printed."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        _, status, usage = os.wait4(process.pid, 0)
        printed, _ = process.communicate()
    if status:
        sys.exit(f"{command} failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime, peak_bytes / 1e6), printed


def build(tazzina: Path, amat: Path, image: Path) -> Cost:
    return min(measure([tazzina, "build", "--data", amat, "-o", image])[0] for _ in range(RUNS))


def loadtxt(amat: Path) -> Cost:
    runs = (measure([sys.executable, "-c", LOADTXT, amat]) for _ in range(RUNS))
    return min(Cost(float(printed), cost.megabytes) for cost, printed in runs)


def write_ten_times(amat: Path, longer: Path) -> None:
    with longer.open("wb") as copy:
        for _ in range(10):
            with amat.open("rb") as lines:
                copy.writelines(line for line in lines if not line.startswith(b"#"))


def main() -> int:
    parser = argparse.ArgumentParser(description="Time an amat file's way into an image.")
    parser.add_argument("--tazzina", type=Path, default=Path("target/release/tazzina"))
    parser.add_argument("--amat", type=Path, help="in place of a generated Shapeset training file")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        amat, longer, image = (
            args.amat or folder / "train.amat",
            folder / "longer.amat",
            folder / "out.bin",
        )
        if not args.amat:
            measure([args.tazzina, "shapeset", "-o", amat])
        write_ten_times(amat, longer)
        numpy, once, tenfold = (
            loadtxt(amat),
            build(args.tazzina, amat, image),
            build(args.tazzina, longer, image),
        )

    for what, cost in {
        "numpy.loadtxt": numpy,
        "tazzina build": once,
        "ten times the rows": tenfold,
    }.items():
        print(f"{what:20}{cost.seconds:7.3f} s{cost.megabytes:6.0f} MB")
    speed_up, growth = numpy.seconds / once.seconds, tenfold.seconds / once.seconds
    print(
        f"{speed_up:.1f} times as fast as numpy; ten times the rows take {growth:.1f} times as long"
    )
    return int(
        speed_up < LEAST_SPEED_UP or once.megabytes >= MOST_MEGABYTES or growth > MOST_GROWTH
    )


if __name__ == "__main__":
    sys.exit(main())
