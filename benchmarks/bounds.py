"""Draw the bounds on the complexity, and its estimate, against the number of classes.

Usage: python benchmarks/bounds.py [PICTURE]
"""

import argparse
from bisect import bisect
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.preprocessing import normalize

from xcdask import theory

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "bounds.png"
CLASS_COUNTS = [3, 10, 30, 100, 300, 1_000, 3_000, 10_000]
MORE_COUNTS = [30_000, 100_000, 1_000_000]  # too many for the estimate
MANY_ROWS = np.ones((100_000, 1))  # only the covering bound depends on how many there are
EXPONENTS = [1, 1.5, 2, 4]


def curves(p):
    """Each curve's label, function and style."""
    estimate = partial(theory.gaussian_complexity, p=p, n_draws=5, random_state=0)
    published = ("lp (Lei et al.)", partial(theory.lp_complexity_bound, p=p), {"color": "#D55E00"})
    return [
        ("quadratic", theory.quadratic_complexity_bound, {"color": "0.55", "linestyle": ":"}),
        ("linear", theory.linear_complexity_bound, {"color": "0.55", "linestyle": "--"}),
        *([published] if p <= 2 else []),
        ("moment", partial(theory.moment_complexity_bound, p=p), {"color": "#0072B2"}),
        ("covering", partial(theory.covering_complexity_bound, p=p), {"color": "#009E73"}),
        ("Gaussian estimate", estimate, {"color": "black", "linestyle": "", "marker": "."}),
    ]


def draw(X):
    """One panel for each p, in units of (Λ/n) √(Σ‖x_i‖²). Prints a point of each curve."""
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    panels = figure.subplots(1, len(EXPONENTS), sharey=True)
    for panel, p in zip(panels, EXPONENTS, strict=True):
        for label, function, style in curves(p):
            rows, more = (X, []) if label == "Gaussian estimate" else (MANY_ROWS, MORE_COUNTS)
            unit, counts = np.linalg.norm(rows) / len(rows), CLASS_COUNTS + more
            factors = {count: function(rows, n_classes=count) / unit for count in counts}
            panel.loglog(counts, list(factors.values()), label=label, **style)
            print(f"p = {p:<4} K = {CLASS_COUNTS[-1]}  {label:18} {factors[CLASS_COUNTS[-1]]:.4g}")
        panel.set(title=f"p = {p}", xlabel="classes, K", ylim=(0.7, 2e4))
        panel.minorticks_off()
        panel.grid(color="0.92")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("complexity (one class = 1)")
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=6, frameon=False)
    return figure


def crossing(n_rows, p):
    """The class count from which the covering bound is below the moment bound."""
    X = np.ones((n_rows, 1))
    covering, moment = (
        partial(bound, X, p=p)
        for bound in (theory.covering_complexity_bound, theory.moment_complexity_bound)
    )
    counts = range(2, 10**12)
    return counts[bisect(counts, False, key=lambda K: covering(n_classes=K) < moment(n_classes=K))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, default=PICTURE)
    picture = parser.parse_args().picture
    picture.parent.mkdir(parents=True, exist_ok=True)
    draw(normalize(np.random.default_rng(0).normal(size=(100, 20)))).savefig(picture, dpi=100)
    for n_rows, p in product([10**4, 10**5], [1.5, 2]):
        print(
            f"n = {n_rows:,}, p = {p}: the covering bound is least from K = {crossing(n_rows, p):,}"
        )
