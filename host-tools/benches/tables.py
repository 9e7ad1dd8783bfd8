"""Lays out inference.py's results as the tables of docs/performance.md, and finds missed targets."""

from collections.abc import Iterator
from dataclasses import dataclass

from baseline import Measured, same_layers
from networks import NOTABLE_SHARE, Network

# Each column is one figure on one core: ours, then the baseline's and the ratio.
LAYOUTS = [
    {"M4 cycles": ("M4", "time"), "M0 instructions": ("M0", "time")},
    {"M55 instructions": ("M55", "time"), "M3 instructions": ("M3", "time")},
    {"M4 arena": ("M4", "arena"), "M55 arena": ("M55", "arena"), "M4 stack": ("M4", "stack")},
    {
        "M4 image": ("M4", "image"),
        "M4 code": ("M4", "code"),
        "M4 instructions to open": ("M4", "opening"),
    },
]


@dataclass
class Result:
    network: Network
    core: str
    ours: Measured
    theirs: Measured

    def ratio(self, figure: str) -> float:
        return self.ours.figures[figure] / self.theirs.figures[figure]

    def cells(self, figure: str) -> list[str]:
        if figure not in self.theirs.figures:
            return []
        sides = (self.ours, self.theirs)
        return [f"{side.figures[figure]:,}" for side in sides] + [f"{self.ratio(figure):.2f}"]

    def worst_layer(self) -> tuple[float, str] | None:
        """The greatest ratio of instructions among the notable layers, and that layer."""
        least = NOTABLE_SHARE * sum(layer["instructions"] for layer in self.ours.layers)
        ratios = (
            (
                ours["instructions"] / theirs["instructions"],
                f"{theirs['op']} to {'x'.join(map(str, theirs['output'][1:]))}",
            )
            for ours, theirs in same_layers(self.ours, self.theirs)
            if ours["instructions"] > least
        )
        return max(ratios, default=None)

    def misses(self) -> Iterator[str]:
        place = f"{self.network.title} on the {self.core}"
        for figure, limit in self.network.most(self.core, self.theirs.figures).items():
            if self.ours.figures[figure] > limit:
                yield f"{place}: {figure} is {self.ours.figures[figure]:,}, above {limit:,}"
        if (worst := self.worst_layer()) and worst[0] > 1:
            yield f"{place}: {worst[1]} takes {worst[0]:.2f} of the baseline's instructions"


def table(
    headings: dict[str, list[str]], cells: dict[tuple[str, str], list[str]], titles: list[str]
) -> str:
    """Groups of columns, filled by network and group. Rows that would be empty are left out."""
    columns = [heading for group in headings.values() for heading in group]
    rows = [["Network", *columns]]
    for title in titles:
        found = [cells.get((title, key)) or [""] * len(group) for key, group in headings.items()]
        if any(map(any, found)):
            rows.append([title, *(cell for group in found for cell in group)])
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    return "\n".join([lines[0], "|---|" + "--:|" * len(columns), *lines[1:]]) if rows[1:] else ""


def extremes(results: list[Result]) -> str:
    lines = ["| Time | Worst ratio | Best ratio |", "|---|---|---|"]
    for core in dict.fromkeys(result.core for result in results):
        ratios = [(it.ratio("time"), it.network.title) for it in results if it.core == core]
        ends = (f" {ratio:.2f}, {title} |" for ratio, title in (max(ratios), min(ratios)))
        lines.append(f"| {core} {'cycles' if core == 'M4' else 'instructions'} |{''.join(ends)}")
    return "\n".join(lines)


def tables(results: list[Result]) -> str:
    titles = list(dict.fromkeys(result.network.title for result in results))
    parts = [extremes(results)]
    for layout in LAYOUTS:
        cells = {
            (result.network.title, heading): result.cells(figure)
            for heading, (core, figure) in layout.items()
            for result in results
            if result.core == core
        }
        parts.append(table({it: [it, "baseline", "ratio"] for it in layout}, cells, titles))
    worst_layers = {
        (result.network.title, result.core): [worst[1], f"{worst[0]:.2f}"]
        for result in results
        if (worst := result.worst_layer())
    }
    headings = {core: [f"Worst layer on the {core}", "ratio"] for core in ("M4", "M55", "M3")}
    parts.append(table(headings, worst_layers, titles))
    return "\n\n".join(filter(None, parts))
