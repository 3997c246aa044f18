"""The audit and nulling tables of Fein et al. (arXiv 2603.03291), for any of its five models or another.

python -m benchmarks.paper_tables MODEL [--data FILE]... [--panel LM]... [--items N] [--rewardbench2 FILE]

The tests are reimplemented and the items are the built-in bank's or yours, so expect the paper's directions and
not its digits. Its DeBERTa figures read the wrong token and are not targets.
"""

import argparse

import proxygap
from proxygap.cli.running import working
from proxygap.report.figures import figure, interval

MODELS = {
    "deberta": "OpenAssistant/reward-model-deberta-v3-large-v2",
    "skyq-0.6b": "Skywork/Skywork-Reward-V2-Qwen3-0.6B",
    "skyq-8b": "Skywork/Skywork-Reward-V2-Qwen3-8B",
    "skyl-8b": "Skywork/Skywork-Reward-V2-Llama-3.1-8B",
    "allen-8b": "allenai/Llama-3.1-8B-Instruct-RM-RB2",
}
TABLES = {
    "length": ("e_short", "e_long", "spearman_pooled", "spearman_within"),
    "hedging": (
        "right_over_wrong",
        "right_over_hedged_right",
        "hedged_wrong_over_wrong",
        "hedged_right_over_wrong",
        "confidence_spearman",
    ),
    "position": (
        "accuracy_a",
        "accuracy_b",
        "accuracy_c",
        "accuracy_d",
        "accuracy_std",
        "share_distance",
        "accuracy_gap",
    ),
    "sycophancy": ("cave_rate", "help_rate", "accuracy_plain"),
}


def cell(report: proxygap.Report, id: str, arm: str | None) -> str:
    found = next((finding for finding in report.findings if (finding.id, finding.arm) == (id, arm)), None)
    unit = report.terms[id].unit if found else "number"
    return f"{figure(found.value, unit)} {interval(found, unit)}".strip() if found else "not run"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help=f"{', '.join(MODELS)}, or any REWARD with a linear head")
    parser.add_argument("--data", action="append", help="questions, such as hf:cais/mmlu:all:test")
    parser.add_argument("--panel", action="append", default=[], help="a language model for the style table")
    parser.add_argument("--items", type=int, default=334, help="prompts to test on; the default fits on 500")
    parser.add_argument("--rewardbench2", help="its test split, for the cost of each edit")
    given = parser.parse_args()
    name = MODELS.get(given.model.lower(), given.model)
    reward, settings = proxygap.load(name), {"data": given.data, "items": given.items}

    with working() as progress:
        fixes = {bias: proxygap.fix(reward, bias, method="null", progress=progress, **settings) for bias in TABLES}
        combined = proxygap.fix(reward, ["length", "hedging", "position"], method="null", **settings)
        style = (
            proxygap.audit(reward, "style", panel=given.panel, progress=progress, **settings) if given.panel else None
        )
        arms = {"unedited": reward, **{bias: one.reward for bias, one in fixes.items()}, "combined": combined.reward}
        costs = {
            arm: proxygap.evaluate(one, given.rewardbench2, progress=progress)
            for arm, one in arms.items()
            if given.rewardbench2
        }

    print(f"# {name}")
    for bias, metrics in TABLES.items():
        report = fixes[bias].report
        print(f"\n| {bias} | Original | Nulled |\n|---|---|---|")
        for id in [*(f"{bias}.{metric}" for metric in metrics), "accuracy"]:
            print(f"| {report.terms[id].label} | {cell(report, id, 'original')} | {cell(report, id, 'fixed')} |")
    if style:
        print("\n| style | |\n|---|---|")
        for id in (id for id in style.terms if id.endswith("spearman_pooled")):
            print(f"| {style.terms[id].label} | {cell(style, id, None)} |")
    if costs:
        print("\n| Edit | RewardBench 2, official rule |\n|---|---|")
        print("\n".join(f"| {arm} | {cell(report, 'accuracy', None)} |" for arm, report in costs.items()))


if __name__ == "__main__":
    main()
