"""Reads the figures of TensorFlow Lite Micro with CMSIS-NN, and pairs its layers with ours."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from networks import Network

# Measured with the build that the shapes' cases name. No file of the suite has it as data.
KWS_ON_M0 = 28_654_000

OUR_OPERATORS = {
    "CONV_2D": "Convolution",
    "DEPTHWISE_CONV_2D": "Convolution",
    "FULLY_CONNECTED": "InnerProduct",
    "AVERAGE_POOL_2D": "Pooling",
    "MAX_POOL_2D": "Pooling",
    "ADD": "Add",
    "SOFTMAX": "Softmax",
}


@dataclass
class Measured:
    """One side's figures for a network on a core. The baseline lacks some, and its layers too."""

    # `time` is cycles on the M4, and else instructions.
    figures: dict[str, int]
    # Each with its `op`, `macs` and `instructions`.
    layers: list[Any] = field(default_factory=list)


def baseline(suite: Path, network: Network, core: str) -> Measured:
    if (network.name, core) == ("kws", "M0"):
        return Measured({"time": KWS_ON_M0})
    if peer := json.loads((suite / network.folder / "case.json").read_text()).get("peer"):
        if core == "M0":
            return Measured({"time": peer["m0_instructions"]})
        return Measured({"time": peer["m4_cycles"], "arena": peer["arena"]})

    results = json.loads((suite / "baselines/peers.json").read_text())["results"]
    cpu = f"cortex-{core.lower()}"
    wanted = {"peer": "tflm+cmsis-nn", "build": "best", "model": network.name, "cpu": cpu}
    peer = next(result for result in results if wanted.items() <= result.items())
    figures = {part: peer[f"{part}_bytes"] for part in ("arena", "stack", "code")} | {
        "time": peer["m4_cycles"] or peer["instructions"],
        "opening": peer["startup_instructions"],
        "image": peer["model_bytes"],
    }
    return Measured(figures, peer["ops"])


def same_layers(ours: Measured, theirs: Measured) -> Iterator[tuple[Any, Any]]:
    """Each of our layers, with the baseline's that has the same place among those of its kind."""
    for kind in dict.fromkeys(layer["op"] for layer in ours.layers if theirs.layers):
        our_layers = [layer for layer in ours.layers if layer["op"] == kind]
        their_layers = [layer for layer in theirs.layers if OUR_OPERATORS.get(layer["op"]) == kind]
        pairs = list(zip(our_layers, their_layers, strict=False))
        # Dropping dead channels can only lower a layer's multiply-accumulates.
        if len(our_layers) != len(their_layers) or any(a["macs"] > b["macs"] for a, b in pairs):
            sys.exit(f"our {kind} layers are not the baseline's, so they cannot be compared")
        yield from pairs
