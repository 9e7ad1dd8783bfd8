"""Fits a kernel's cost as a sum of its calls' quantities, each times a rate that is not negative."""

from collections import defaultdict
from statistics import fmean

import numpy

Quantities = dict[str, float]
Sample = tuple[Quantities, float]

# A kernel with fewer distinct calls than this is fitted to only these quantities.
FEW_QUANTITIES = {5: {"call", "work"}, 12: {"call", "steered", "work", "outputs", "units"}}
SWEEPS = 400
# Errors count nearly as ratios, with a little more weight on the calls that take the time.
WEIGHT_POWER = -0.85


def cost(rates: Quantities, quantities: Quantities) -> float:
    return sum(rate * quantities.get(name, 0) for name, rate in rates.items())


def rates_of(samples: list[Sample], empty_call: float) -> Quantities:
    """`empty_call` is what a call usually costs beside its work."""
    alike = defaultdict(list)
    for quantities, spent in samples:
        alike[tuple(quantities.items())].append(spent)
    rows = [(dict(key), max(fmean(spent), 1)) for key, spent in alike.items()]
    names = {name for quantities, _ in rows for name, amount in quantities.items() if amount}
    few = next((few for count, few in FEW_QUANTITIES.items() if len(rows) < count), None)
    if few:
        # Small calls alone cannot tell the call's cost from the work's.
        rows.append(({"call": 1}, min(empty_call, 0.7 * min(spent for _, spent in rows))))
    order = sorted(names & (few or names))

    costs = numpy.array([spent for _, spent in rows])
    weights = costs**WEIGHT_POWER
    matrix = numpy.array([[row.get(name, 0) for name in order] for row, _ in rows])
    matrix = matrix * weights[:, None]
    lengths = numpy.linalg.norm(matrix, axis=0)
    matrix /= lengths
    gram, aims = matrix.T @ matrix, matrix.T @ (costs * weights)
    # Coordinate descent, which keeps each rate at zero or above.
    rates = numpy.zeros(len(order))
    for _ in range(SWEEPS):
        for at in range(len(order)):
            rates[at] = max(0, rates[at] + aims[at] - gram[at] @ rates)
    named = zip(order, rates / lengths, strict=True)
    return {name: float(f"{rate:.4g}") for name, rate in named if rate}
