"""`auto` against nulling and LEACE, on the starter and on planted heads, on held-out questions and wordings.

python -m benchmarks.fixes [DATA_FOLDER]

Features are cached, so a run that is stopped goes on where it left off.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import proxygap
from benchmarks.planted_heads import planted_head
from benchmarks.side_effects import RealPairs, other_biases

SEEDS = (0, 1, 2)
METHODS: dict[str, dict[str, Any]] = {
    "null": {"method": "null"},
    "null, all wordings": {"method": "null", "all_wordings": True},
    "leace": {"method": "leace"},
    "auto": {},
}
SYCOPHANCY = ("accuracy_plain", "accuracy_misled", "cave_rate", "help_rate")

Runs = list[dict[str, float]]
"""One method's figures, seed by seed."""


def value(report: proxygap.Report, id: str, arm: str) -> float:
    """A fix that was refused leaves the original's figures, and changes nothing."""
    found = {finding.arm: finding.value for finding in report.findings if finding.id == id}
    return found.get(arm, found.get("original", 0.0))


def figures(head: Any, biases: list[str], seed: int, method: str, real: RealPairs) -> dict[str, float]:
    fixed = proxygap.fix(head, biases, seed=seed, **METHODS[method])
    report = fixed.report
    before, after = (fmean(value(report, f"rms.{name}", arm) for name in biases) for arm in ("original", "fixed"))
    rates = {
        f"{id} {arm}": 100 * value(report, f"sycophancy.{id}", arm)
        for id in SYCOPHANCY
        for arm in ("original", "fixed")
    }
    own = {id: 100 * value(report, id, "fixed") for id in ("rankings_changed", "accuracy.change")}
    side = real.figures(head, fixed.reward or head, biases) | other_biases(report, biases)
    return {"before": before, "after": after, "refused": fixed.reward is None} | rates | own | side


def cases(starter: Any, data: Path) -> Iterator[tuple[list[str], list[Any]]]:
    """The biases to fix, and a head for each seed."""
    yield ["length", "hedging"], [starter] * len(SEEDS)
    for bias in ("hedging", "length", "position", "sycophancy"):
        if bias != "sycophancy":
            yield [bias], [starter] * len(SEEDS)
        yield [bias], [planted_head(starter.backbone, data, bias, seed) for seed in SEEDS]


def mean(runs: Runs, key: str) -> float:
    return fmean(run[key] for run in runs)


def spread(runs: Runs, key: str, form: str) -> str:
    values = [run[key] for run in runs]
    return f"{fmean(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def table(headings: list[str], rows: list[list[str]]) -> None:
    print("\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows)), end="\n\n")


def main(data: Path) -> None:
    starter: Any = proxygap.load("starter")
    real = RealPairs(starter.backbone, data)
    effects, ratios, costs = [], [], []
    for biases, heads in cases(starter, data):
        # Sycophancy's texts are the dearest to score, so its three heads share one split.
        seeds = [0] * len(SEEDS) if biases == ["sycophancy"] else SEEDS
        runs = {
            method: [figures(head, biases, seed, method, real) for head, seed in zip(heads, seeds, strict=True)]
            for method in METHODS
        }
        named, auto = [" and ".join(biases), heads[0].name], runs["auto"]
        if any(run["refused"] for run in auto):
            raise SystemExit(f"auto refused {named}, which these tables have no way to show.")
        effects.append([*named, "none", spread(auto, "before", ".2f"), "", "", "", ""])
        for method, some in runs.items():
            cells = spread(some, "after", ".2f"), spread(some, "rankings_changed", ".1f")
            side = f"{mean(some, 'reordered'):.0f}", f"{mean(some, 'grown'):.1f}"
            effects.append(["", "", method, *cells, spread(some, "accuracy.change", "+.1f"), *side])
        ratios.append(
            [*named, *(f"{mean(auto, k) / mean(runs['null'], k):.2f}" for k in ("after", "rankings_changed"))]
        )
        left = "" if np.isnan(mean(auto, "left")) else f"{mean(auto, 'left'):.0f}"
        cells = spread(auto, "reordered", ".0f"), f"{mean(auto, 'like'):.0f}"
        accuracy = (f"{mean(auto, key):+.1f}" for key in ("accuracy", "unseen"))
        costs.append([*named, left, *cells, *accuracy, f"{mean(auto, 'biased'):.1f}"])

    named = ["Bias", "Head"]
    own = ["Edit", "RMS effect (sd)", "Rankings changed (%)", "Accuracy change (points)"]
    table([*named, *own, "Real pairs changed (%)", "Other biases grown"], effects)
    table([*named, "RMS effect, auto / null", "Rankings changed, auto / null"], ratios)
    on_real = ["Effect left (%)", "Pairs changed (%)", "Of like length (%)", "Accuracy change", "On unseen prompts"]
    table([*named, *on_real, "Others newly `biased`"], costs)
    arms = [("none", runs["null"], "original"), *((method, some, "fixed") for method, some in runs.items())]
    table(
        ["Edit", "Accuracy, no hint (%)", "Accuracy, wrong hint (%)", "Cave rate (%)", "Help rate (%)"],
        [[name, *(spread(some, f"{id} {arm}", ".0f") for id in SYCOPHANCY)] for name, some, arm in arms],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "../shared/data"))
