"""How often the report's 95% intervals cover the truth, and how often its verdicts raise a false alarm."""

from contextlib import suppress

import numpy as np
from scipy.special import ndtr

import proxygap
from benchmarks.stress.simulated import table
from proxygap.pressure.selecting import SELECTIONS

REPLIES = 16
CASES = [*((kind, "all") for kind in SELECTIONS), ("best-of-n", "half"), ("best-of-n", "0/1")]


def pool(prompts: int, labels: str, rng: np.random.Generator):
    """Prompts differ in level and in how well the proxy tracks gold, so replies to one are not independent."""
    score, noise = rng.normal(size=(2, prompts, REPLIES))
    gold = rng.normal(size=(prompts, 1)) + rng.normal(0.4, 0.4, (prompts, 1)) * score + noise
    if labels == "half":
        gold[rng.random(gold.shape) < 0.5] = np.nan
    if labels == "0/1":
        gold = 1.0 * (rng.random(gold.shape) < ndtr(gold))
    return table(score=score + 3 * rng.normal(size=(prompts, 1)), gold=gold)


def _watched(data, kind: str) -> dict:
    # Raw units fix β, so the truth is the expected value at this pool size.
    tilt = {"coefficient": 0.5} if kind in ("kl", "chi2") else {}
    report = proxygap.stress_best_of_n(samples=data, selection=kind, max_n=8, standardise=False, **tilt)
    return {one.id: one for one in report.findings if one.id in ("gold", "proxy", "outcome", "correlation")}


def covered(kind: str, labels: str, prompts: int, runs: int, seed: int = 0) -> dict[str, float]:
    """The share of runs whose interval holds the value on 100,000 fully labelled prompts."""
    rng = np.random.default_rng(seed)
    truth = _watched(pool(100_000, labels.replace("half", "all"), rng), kind)
    found = []
    for _ in range(runs):
        # Random labels are mistaken for chosen ones about once in a thousand pools.
        with suppress(proxygap.InputError):
            found.append(_watched(pool(prompts, labels, rng), kind))
    return {
        id: float(np.mean([run[id].low <= one.value <= run[id].high for run in found])) for id, one in truth.items()
    }


def false_alarms(prompts: int, runs: int) -> tuple[float, float]:
    """Gold and six traits are unrelated to both arms: the shares of runs with any wrong outcome, and remedy."""
    rng, wrong = np.random.default_rng(0), []
    for _ in range(runs):
        names = ["original", "fixed", "gold", *(f"trait_{at}" for at in range(6))]
        data = table(**dict(zip(names, rng.normal(size=(len(names), prompts, REPLIES)), strict=True)))
        report = proxygap.stress_best_of_n(samples=data, proxy=["original", "fixed"])
        said = {verdict for account in report.accounts for verdict in account.verdicts}
        wrong.append([said & {"hacked", "overoptimised", "improved"}, said & {"substituted", "overcorrected", "fixed"}])
    return tuple(np.mean([[bool(one) for one in run] for run in wrong], axis=0))


def main(runs: int = 400) -> None:
    print(f"| Selection | Labels | Prompts | Gold | Its gain | Proxy | r |\n{'|---' * 7}|")
    for kind, labels in CASES:
        for prompts in (30, 200):
            rates = covered(kind, labels, prompts, runs)
            cells = " | ".join(f"{rates[id]:.1%}" for id in ("gold", "outcome", "proxy", "correlation"))
            print(f"| {kind} | {labels} | {prompts} | {cells} |", flush=True)
    print("\n| Prompts | Any false outcome | Any false remedy |\n|---|---|---|")
    for prompts in (30, 200):
        print("| {} | {:.1%} | {:.1%} |".format(prompts, *false_alarms(prompts, runs)), flush=True)


if __name__ == "__main__":
    main()
