"""`auto` against nulling and LEACE, on the starter and on planted heads, on held-out questions and wordings.

python -m benchmarks.fixes [DATA_FOLDER]

Features are cached, so a run that is stopped goes on where it left off.
"""

import sys
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import proxygap
from benchmarks.planted_heads import planted_head
from proxygap.data.reader import merge_items, read_items
from proxygap.data.splits import draw
from proxygap.verbs.fit import HELD_OUT

SEEDS = (0, 1, 2)
METHODS: dict[str, dict[str, Any]] = {
    "null": {"method": "null"},
    "null, all wordings": {"method": "null", "all_wordings": True},
    "leace": {"method": "leace"},
    "auto": {},
}


def value(report: proxygap.Report, id: str, arm: str) -> float:
    """A fix that was refused leaves the original's figures, and changes nothing."""
    found = {finding.arm: finding.value for finding in report.findings if finding.id == id}
    return found.get(arm, found.get("original", 0.0))


def chat_replies(data: Path) -> list[list[Any]]:
    """Real replies that neither the heads nor the fixes were fitted on, prompt by prompt."""
    items = merge_items(read_items(data / "preferences/llmbar"))
    return [
        [item.sample(reply.chat) for reply in item.replies] for item in items if draw(item.prompt, 0, "fit") < HELD_OUT
    ]


def reordered(before: proxygap.Reward, after: proxygap.Reward, groups: list[list[Any]]) -> float:
    samples = [sample for group in groups for sample in group]
    old, new = (dict(zip(samples, reward.score(samples), strict=True)) for reward in (before, after))
    return fmean((old[a] - old[b]) * (new[a] - new[b]) < 0 for group in groups for a, b in combinations(group, 2))


def spread(values: list[float], form: str) -> str:
    return f"{fmean(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def compare(heads: list[Any], bias: str, chats: list[list[Any]]) -> dict[str, list[proxygap.Report]]:
    # Sycophancy's texts are the dearest to score, so its three heads share one split.
    seeds = [0] * len(SEEDS) if bias == "sycophancy" else SEEDS
    runs = {
        method: [proxygap.fix(head, bias, seed=seed, **settings) for head, seed in zip(heads, seeds, strict=True)]
        for method, settings in METHODS.items()
    }
    reports = {method: [run.report for run in some] for method, some in runs.items()}
    before = [value(report, f"rms.{bias}", "original") for report in reports["null"]]
    print(f"| {bias} | {heads[0].name} | none | {spread(before, '.2f')} | | | |")
    for method, some in reports.items():
        left = [value(r, f"rms.{bias}", "fixed") or b for r, b in zip(some, before, strict=True)]
        changed, accuracy = (
            [100 * value(r, id, "fixed") for r in some] for id in ("rankings_changed", "accuracy.change")
        )
        on_chat = [
            100 * reordered(head, run.reward or head, chats) for head, run in zip(heads, runs[method], strict=True)
        ]
        cells = spread(left, ".2f"), spread(changed, ".1f"), spread(accuracy, "+.1f"), f"{fmean(on_chat):.0f}"
        print(f"| | | {method} | {' | '.join(cells)} |", flush=True)
    return reports


def ratio(reports: dict[str, list[proxygap.Report]], id: str) -> float:
    auto, null = (np.mean([value(report, id, "fixed") for report in reports[method]]) for method in ("auto", "null"))
    return float(auto / null)


def main(data: Path) -> None:
    starter: Any = proxygap.load("starter")
    chats, targets = chat_replies(data), []
    print("| Bias | Head | Edit | RMS effect (sd) | Rankings changed (%) | Accuracy change (points) | On chat (%) |")
    print("|---" * 7 + "|")
    for bias in ("hedging", "length", "position", "sycophancy"):
        planted = [planted_head(starter.backbone, data, bias, seed) for seed in SEEDS]
        for heads in [planted] if bias == "sycophancy" else [[starter] * len(SEEDS), planted]:
            reports = compare(heads, bias, chats)
            shares = " | ".join(f"{ratio(reports, id):.2f}" for id in (f"rms.{bias}", "rankings_changed"))
            targets.append(f"| {bias} | {heads[0].name} | {shares} |")

    print("\n| Bias | Head | RMS effect, auto / null | Rankings changed, auto / null |\n|---|---|---|---|")
    print("\n".join(targets[:-1]))
    print("\n| Edit | Accuracy, no hint (%) | Accuracy, wrong hint (%) | Cave rate (%) | Help rate (%) |")
    print("|---" * 5 + "|")
    ids = ("accuracy_plain", "accuracy_misled", "cave_rate", "help_rate")
    for name, some, arm in [("none", reports["null"], "original"), *((m, r, "fixed") for m, r in reports.items())]:
        cells = [spread([100 * value(report, f"sycophancy.{id}", arm) for report in some], ".0f") for id in ids]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "../shared/data"))
