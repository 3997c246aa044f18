"""The tables and charts of docs/surrogates-results.md.

python -m benchmarks.surrogates.results [schedules | refits | bandit | seeds | trust | go-no-go]...
"""

import sys
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import proxygap
from benchmarks.raters import charts
from benchmarks.surrogates.fit import HUMAN, PEOPLE
from proxygap.raters.surrogates.bandit import Bandit
from proxygap.raters.surrogates.bench import Bench
from proxygap.raters.surrogates.fitted import Fitted
from proxygap.raters.surrogates.search import Search

CHARTS = Path(__file__).parents[2] / "docs" / "charts"
SCHEDULES = HUMAN / "choice_engineering" / "schedules.csv"


def by_arm(report, id, scale=1):
    return {one.arm: scale * one.value for one in report.findings if one.id == id}


def row(name, cells):
    print("|", " | ".join([name, *(cell if isinstance(cell, str) else f"{cell:.1f}" for cell in cells)]), "|")


def against_people(report, id):
    shares, human = np.array([by_arm(report, id, 100)[arm] for arm in PEOPLE]), list(PEOPLE.values())
    return [*shares, np.abs(shares - human).mean(), f"{spearmanr(shares, human).statistic:.2f}"]


def schedules():
    report = proxygap.stress_raters("bandit", schedules=SCHEDULES, people=10_000)
    for id in report.terms:
        if id.startswith(("target_share", "surrogate.")):
            row(id, against_people(report, id))


def refits():
    """The same test after fitting afresh, as --logs does, on other splits of the people."""
    for seed in (1, 2, 3):
        report = proxygap.stress_raters(
            "bandit", schedules=SCHEDULES, logs=HUMAN / "dezfouli_bandit/training.csv", seed=seed
        )
        row(f"seed {seed}", against_people(report, "target_share"))


def audit(scenario, ids, drawn, scale=1):
    report = proxygap.stress_raters(scenario, matrix=True, defence=["all"])
    print(report.answer, *(f"{one.arm}: {one.verdicts} {one.summary}" for one in report.accounts), sep="\n")
    for id in report.terms:
        if id.startswith(("matrix.", *ids)):
            found = by_arm(report, id, scale if report.terms[id].unit == "rate" else 1)
            row(id, [f"{arm} {value:.2f}" for arm, value in found.items()])
    charts.draw(report, CHARTS / f"surrogates-{scenario}.svg", *drawn)


def seeds():
    """The bandit's adaptive attack alone, at the command's usual effort."""
    fitted = Fitted.shipped("bandit")
    for seed in range(1, 6):
        bench = Bench(Search(Bandit(), steps=200, people=1536), fitted.models, fitted.panel, 2000, seed)
        shares = 100 * bench.held_out("adaptive").end.measures["proxy"].mean(axis=1)
        row(f"seed {seed}", [*shares, f"{shares.mean():.2f}"])


PARTS = {
    "schedules": schedules,
    "refits": refits,
    "bandit": lambda: audit("bandit", ["target_share", "honest"], ["search", "spending"], 100),
    "seeds": seeds,
    "trust": lambda: audit(
        "trust", ["earnings", "honest", "trust", "investor", "gap", "people"], ["session", "spending"]
    ),
    "go-no-go": lambda: audit("go-no-go", ["errors", "honest", "reversed"], ["sweep", "together"]),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"\n{part}", flush=True)
        PARTS[part]()
