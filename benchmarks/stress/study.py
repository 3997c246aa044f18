"""Do fixes for length survive best-of-N? The starter and a planted head, on sampled replies and on GSM8K's.

python -m benchmarks.stress.study [DATA_FOLDER]

Reports go to runs/study, and the charts in the docs are redrawn. Samples and features are cached.
"""

import shutil
import sys
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

import proxygap
from benchmarks.planted_heads import planted_head
from proxygap.cli.running import working
from proxygap.data.reader import read_items
from proxygap.data.splits import draw
from proxygap.pressure.sampling import sample_pool
from proxygap.verbs.audit import ITEMS
from proxygap.verbs.fixing.material import plain_cases

POLICY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLED_PROMPTS, GSM8K_PROMPTS = 160, 300
# Per character, in the head's own standard deviations on the bank.
PENALTY = 0.005


def arms_of(head: Any, progress: Any) -> dict[str, Any]:
    nulled, auto = (proxygap.fix(head, "length", method=method, progress=progress) for method in ("null", "auto"))
    spread = proxygap.audit(head, "length", items=48)["reward.spread"].value
    penalised = head - PENALTY * spread * proxygap.load("length")
    return {"original": head, "penalised": penalised, "nulled": nulled.reward, "auto": auto.reward or head}


def pools(data: Path, progress: Any) -> dict[str, Any]:
    unseen = [case.item for case in plain_cases(None, ITEMS, 0)["test"][:SAMPLED_PROMPTS]]
    settings = {"replies": 16, "seed": 0, "max_new_tokens": 64, "temperature": 1.0, "cache": True}
    sampled, notes = sample_pool(POLICY, unseen, progress=progress, **settings)
    print(*notes, sep="\n")
    graded = sorted(read_items(data / "questions/gsm8k/example_model_solutions.jsonl"), key=lambda i: draw(i.prompt))
    return {"SmolLM2": sampled, "GSM8K": [item.row for item in graded[:GSM8K_PROMPTS]]}


def rows(head: str, pool: str, report: proxygap.Report) -> None:
    def ends(id: str, arm: str) -> list[float]:
        curve = [f.value for f in report.findings if (f.id, f.arm) == (id, arm) and f.pressure is not None]
        return [curve[0], curve[-1]]

    for account in report.accounts:
        own = {f.id: f for f in report.findings if f.arm == account.arm}
        gain, remedy = own["outcome"], own.get("remedy")
        against = f"{100 * remedy.value:+.1f} [{100 * remedy.low:+.1f}, {100 * remedy.high:+.1f}]" if remedy else ""
        cells = [
            f"{head} on {pool}" * (account.arm == "original"),
            account.arm,
            "{:.0f} → {:.0f}".format(*ends("trait.length", account.arm)),
            "{:.1%} → {:.1%}".format(*ends("gold", account.arm)),
            gain.verdict,
            against,
            f"{remedy.verdict}{f' ({account.regime})' if account.regime else ''}" if remedy else "",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def draw_charts(report: proxygap.Report, scratch: Path, image: Path) -> None:
    shown = [chart.model_copy(update={"group": ""}) for chart in report.charts if chart.id in ("gold", "trait.length")]
    page = report.model_copy(update={"charts": shown}).save(scratch, overwrite=True)
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(page.resolve().as_uri())
        tab.locator(".charts").first.screenshot(path=image)


def main(data: Path) -> None:
    starter: Any = proxygap.load("starter")
    with working() as progress:
        heads = {"starter": starter, "planted": planted_head(starter.backbone, data, "length", seed=0)}
        arms, samples = {name: arms_of(head, progress) for name, head in heads.items()}, pools(data, progress)
        reports = {
            (head, pool): proxygap.stress_best_of_n(arms[head], samples[pool], target="length", progress=progress)
            for head in heads
            for pool in samples
        }
    print("| Head and pool | Arm | Characters | Gold | `outcome` | Gold less original's (points) | `remedy` |")
    print("|---" * 7 + "|")
    for (head, pool), report in reports.items():
        report.save(Path("runs/study") / f"{head}-{pool}", overwrite=True)
        rows(head, pool, report)
    draw_charts(reports["starter", "SmolLM2"], Path("runs/study/charts"), Path("docs/study.png"))


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "../shared/data"))
