"""Measures the figures from which `tazzina build` estimates code, stack and time.

    cargo build
    python3 host-tools/benches/record/record.py SUITE
    cargo build

It rewrites host-tools/src/estimate/recorded and the table of docs/estimates.md, which gives the
method. It exits with 1 if a baseline's estimate is over 15% off, or if any image takes more stack
than its bound.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from fit import Quantities, Sample, cost, rates_of

ROOT = Path(__file__).resolve().parents[3]
PAGE = ROOT / "docs/estimates.md"
BASELINES = ["corpus/mlperf-tiny", "baselines"]
OTHERS = [
    f"corpus/{group}"
    for group in ("field", "onnx", "prep", "recurrent-and-wide", "tflite", "zoo", "zoo-signal")
]
MOST_ERROR = 0.15
# Only baselines may have more multiply-accumulates, since floats take long on an emulated M0.
MOST_WORK = 2e6
# Under -icount, an instruction takes two to this power of nanoseconds.
ICOUNT_SHIFT = 2


@dataclass(frozen=True)
class Machine:
    gcc: str
    qemu: str = "mps2-an386"
    clock_hz: int = 25_000_000
    large_ram: int = 0x2100_0000


M4, M55 = "cortex-m4", "cortex-m55"
MACHINES = {
    "cortex-m0": Machine("-mcpu=cortex-m0"),
    "cortex-m3": Machine("-mcpu=cortex-m3"),
    M4: Machine("-mcpu=cortex-m4 -mfloat-abi=hard"),
    M55: Machine("-mcpu=cortex-m33 -mfloat-abi=hard", "mps3-an547", 32_000_000, 0x6000_0000),
}


@dataclass
class Image:
    file: str
    model: str
    core: str | None
    is_baseline: bool
    period: int
    kernels: list[str]
    calls: list[tuple[str, Quantities]]


# What each call of each image took.
Timings = list[tuple[Image, list[float]]]


@dataclass
class Recorder:
    tazzina: Path
    suite: Path
    work: Path

    def run(self, *command: str | Path) -> str:
        done = subprocess.run(command, cwd=self.work, check=False, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def images(self, cores: list[str]) -> list[Image]:
        """Baselines are built for each core, and in chains too. Others get either packing."""
        made: list[tuple[str, str, str | None, bool]] = []
        for group in BASELINES + OTHERS:
            for case in sorted((self.suite / group).rglob("case.json")):
                builds: list[tuple[str, str | None]] = [("", None), (f"--core {M55}", M55)]
                if group in BASELINES:
                    builds = [(f"--core {core}", core) for core in cores] + [("--ram min", None)]
                for flags, core in builds:
                    file = f"{len(made)}.bin"
                    if self.builds(case, flags.split(), file):
                        made.append((file, case.parent.name, core, group in BASELINES))
        for frozen in sorted((ROOT / "tests/frozen/images").glob("*.bin")):
            shutil.copy(frozen, self.work)
            made.append((frozen.name, frozen.stem, None, False))

        found = json.loads(self.run(self.tazzina, "record", *(it[0] for it in made)))
        images = [Image(*it, **facts) for it, facts in zip(made, found, strict=True) if facts]
        return [it for it in images if it.is_baseline or work_of(it) < MOST_WORK]

    def builds(self, case: Path, flags: list[str], file: str) -> bool:
        models = [it for it in case.parent.glob("model.*") if it.suffix in (".tflite", ".onnx")]
        if (case.parent / "prep.toml").exists():
            flags += ["--prep", "prep.toml"]
        flags += json.loads(case.read_text()).get("flags", [])
        command: list[str | Path] = [self.tazzina, "build", "-o", self.work / file]
        command += [*models[:1], *flags]
        done = subprocess.run(command, cwd=case.parent, check=False, capture_output=True)
        return not done.returncode

    def link(self, core: str, image: Image) -> None:
        machine, examples = MACHINES[core], ROOT / "tests/embedding/c"
        self.run(self.tazzina, "export", image.file, "--core", core, "--all-kernels", "-o", ".")
        self.run("arm-none-eabi-objcopy", "--globalize-symbol=chosen_kernels", "libtazzina.a")
        self.run(
            *f"arm-none-eabi-gcc {machine.gcc} -O2 -I. -DLARGE_RAM={machine.large_ram}".split(),
            *(Path(__file__).with_name("harness.c"), examples / "startup.c", "libtazzina.a"),
            *("--specs=rdimon.specs", "-Wl,--defsym=FLASH=0,--defsym=RAM=0x20000000"),
            *("-T", examples / "link.ld", "-o", "harness.elf"),
        )

    def measure(self, core: str, images: list[Image], library: Any) -> dict[str, Timings]:
        """By unit. One image is also timed whole, to learn what `tazzina_step` adds to a call."""
        gauge = min((it for it in images if it.is_baseline and it.core), key=work_of)
        self.link(core, gauge)
        with (self.work / "jobs.txt").open("w") as jobs:
            for image, is_whole in [(gauge, 1), (gauge, 0), *((it, 0) for it in images)]:
                places = [library["order"].index(name) for name in sorted(set(image.kernels))]
                print(image.file, image.period, is_whole, len(places), *places, file=jobs)

        machine, windows = MACHINES[core], []
        if core == M4:
            flags = ["--json", "--windows", "0", "--timeout", "900", "harness.elf"]
            windows = json.loads(self.run(self.suite / "tools/m4-cycles", *flags))["windows"]
        else:
            qemu = f"qemu-system-arm -machine {machine.qemu} -icount shift={ICOUNT_SHIFT}"
            self.run(*qemu.split(), "-display", "none", "-semihosting", "-kernel", "harness.elf")
        lines = [line.split() for line in (self.work / "ticks.txt").read_text().splitlines()]
        for image, line in zip([gauge, gauge, *images], lines, strict=True):
            bounds = [library["sizes"]["kernels"][name]["stack"] for name in image.kernels]
            if (stack := int(line.pop())) > max(bounds, default=stack):
                sys.exit(f"{image.model} takes {stack} bytes of stack on a {core}, above its bound")
        per_tick = 1e9 / machine.clock_hz / 2**ICOUNT_SHIFT
        windows = windows or [{"instructions": int(it) * per_tick} for row in lines for it in row]

        timings = {}
        for unit in windows[0]:
            counts = (window[unit] for window in windows)
            (whole,), steps, *rows = ([next(counts) for _ in line] for line in lines)
            added = (sum(steps) - whole) / (len(steps) - 1)
            # A loop that depends on its data may turn another number of times here.
            timings[unit] = [
                (image, [spent - added for spent in row])
                for image, row in zip(images, rows, strict=True)
                if len(row) == len(image.calls)
            ]
        return timings


def work_of(image: Image) -> float:
    return (image.period + 1) * sum(quantities.get("work", 0) for _, quantities in image.calls)


def fitted(timings: Timings, kernels: set[str] | None = None) -> dict[str, Quantities]:
    """The rates of these kernels, or of all; and under `*`, those for any other."""
    samples: dict[str, list[Sample]] = defaultdict(list)
    for image, spent in timings:
        for (kernel, quantities), amount in zip(image.calls, spent, strict=True):
            samples[kernel].append((quantities, amount))
    cheapest = sorted(min(spent for _, spent in its) for its in samples.values())
    empty_call = cheapest[len(cheapest) // 10]
    rates = {it: rates_of(samples[it], empty_call) for it in kernels or samples if it in samples}
    worked = [it["work"] for it in rates.values() if it.keys() == {"call", "work"}]
    return rates | {"*": {"call": round(empty_call), "work": median(worked or [1])}}


def error_of(rates: dict[str, Quantities], image: Image, spent: list[float]) -> float:
    costs = (cost(rates.get(kernel, rates["*"]), its) for kernel, its in image.calls)
    return sum(costs) / sum(spent) - 1


def report(core: str, unit: str, timings: Timings, rates: dict[str, Quantities]) -> bool:
    """Prints each baseline's error, also with it left out of the fit. The page gets the worst."""
    print(f"{core}, {unit}")
    errors = []
    for image, spent in timings:
        if image.is_baseline and image.core == core:
            unseen = fitted([it for it in timings if it[0].model != image.model], {*image.kernels})
            error, held_out = (error_of(it, image, spent) for it in (rates, unseen))
            print(f"  {image.model:20}{sum(spent):14,.0f}{error:+8.1%}{held_out:+8.1%} unseen")
            errors.append((abs(error), abs(held_out)))
    worst, worst_unseen = map(max, zip(*errors, strict=True))
    most = sorted(abs(error_of(rates, *it)) for it in timings)[len(timings) * 9 // 10]
    start = f"| {core} | {unit} |"
    row = f"{start} {worst:.0%} | {worst_unseen:.0%} | {most:.0%} |"
    PAGE.write_text(re.sub(f"{re.escape(start)}.*", row, PAGE.read_text()))
    return bool(worst <= MOST_ERROR)


def write(core: str, sizes: dict[str, Any], rates: dict[str, dict[str, Quantities]]) -> None:
    """A line for each kernel, so that a change is easy to read."""
    rows = sizes["kernels"]
    code, stack = ([row[key] for row in rows.values()] for key in ("code", "stack"))
    rows["*"] = {"code": 2 * sum(code) // len(code), "stack": max(stack)}
    for name, row in rows.items():
        rows[name] = {key: row[key] for key in ("code", "stack")}
        rows[name] |= {unit: its[name] for unit, its in rates.items() if name in its}

    def text(value: Any) -> str:
        return json.dumps(value, separators=(",", ":"))

    kernels = ",\n".join(f"{text(name)}:{text(rows[name])}" for name in sorted(rows))
    (ROOT / f"host-tools/src/estimate/recorded/{core}.json").write_text(
        f'{{"runtime":{text(sizes["runtime"])},\n"stream":{text(sizes["stream"])},\n'
        f'"kernels":{{\n{kernels}\n}},\n"shared_code":{text(sizes["shared_code"])}}}\n'
    )


def main() -> int:
    parser = argparse.ArgumentParser(description="Record each kernel's code, stack and time.")
    parser.add_argument("suite", type=Path, help="the networks and m4-cycles")
    parser.add_argument("--core", action="append", choices=MACHINES, help="in place of all four")
    parser.add_argument("--tazzina", type=Path, default=ROOT / "target/debug/tazzina")
    args = parser.parse_args()
    cores, is_close = args.core or list(MACHINES), True
    with tempfile.TemporaryDirectory() as folder:
        recorder = Recorder(args.tazzina.resolve(), args.suite.resolve(), Path(folder))
        images = recorder.images(cores)
        for core in cores:
            library = json.loads(recorder.run(recorder.tazzina, "record", "--core", core))
            chosen = [it for it in images if it.core in (core, None)]
            timings = recorder.measure(core, chosen, library)
            rates = {unit: fitted(its) for unit, its in timings.items()}
            write(core, library["sizes"], rates)
            for unit, its in rates.items():
                is_close &= report(core, unit, timings[unit], its)
    return int(not is_close)


if __name__ == "__main__":
    sys.exit(main())
