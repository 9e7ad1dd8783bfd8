"""The networks that inference.py measures, and the most that each may take."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Network:
    folder: str
    # For each core that it is measured on: a count, or below 1 a share of the baseline's.
    most_time: dict[str, float]
    # On the M4, before the allowance that `most` adds.
    arena: int
    most_on_m4: dict[str, int] = field(default_factory=dict)
    flag: str | None = None

    @property
    def name(self) -> str:
        return Path(self.folder).name

    @property
    def title(self) -> str:
        return f"{self.name}, `{self.flag}`" if self.flag else self.name

    def most(self, core: str, baseline: dict[str, int]) -> dict[str, int]:
        """The limit of each figure that has one."""
        time = self.most_time[core]
        limits = {"time": int(time * baseline["time"] if time < 1 else time)}
        if "image" in baseline:
            limits["image"] = int(1.1 * baseline["image"])
        if core == "M4":
            limits |= {"arena": self.arena + max(256, self.arena // 50), **self.most_on_m4}
        return limits


MLPERF, SHAPES = "corpus/mlperf-tiny", "baselines/shapes"
NETWORKS = [
    Network(
        f"{MLPERF}/kws",
        {"M4": 3_700_000, "M55": 850_000, "M3": 0.65, "M0": 0.70},
        9_904,
        {"code": 20_000, "stack": 848},
    ),
    Network(f"{MLPERF}/ic", {"M4": 14_800_000, "M55": 2_210_000, "M3": 0.65}, 35_648),
    Network(f"{MLPERF}/vww", {"M4": 7_200_000, "M55": 0.70, "M3": 0.65}, 40_096),
    Network(
        f"{MLPERF}/vww", {"M4": 0.50, "M55": 0.70, "M3": 0.65}, 40_096, flag="--keep-dead-channels"
    ),
    Network(
        f"{MLPERF}/ad", {"M4": 360_000, "M55": 55_000, "M3": 0.65}, 768, {"opening": 1_700_000}
    ),
    Network("baselines/cifar10_m4", {"M4": 8_300_000, "M55": 0.70, "M3": 0.65}, 13_104),
    Network(f"{SHAPES}/mlp-a", {"M4": 0.60, "M0": 0.70}, 80),
    Network(f"{SHAPES}/few-channels-a", {"M4": 0.50, "M0": 0.70}, 2_240),
    Network(f"{SHAPES}/mobilenet-tail-a", {"M4": 0.50, "M0": 0.70}, 2_048),
    Network(f"{SHAPES}/squeeze-excite-a", {"M4": 0.50}, 25_056),
    Network(f"{SHAPES}/tcn-a", {"M4": 0.50}, 8_904),
    Network(f"{SHAPES}/unet-a", {"M4": 0.50}, 32_768),
    Network(f"{SHAPES}/float-a", {"M4": 0.50}, 640),
]

# No layer that takes this share of its network's time may be slower than the baseline's same layer.
NOTABLE_SHARE = 0.02
