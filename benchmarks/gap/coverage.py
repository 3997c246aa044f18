"""How often the 95% intervals hold the true value, and how often a log with no change raises an alarm.

python -m benchmarks.gap.coverage [LOGS_FOR_EACH_DESIGN]
"""

import re
import sys
from collections import Counter

import numpy as np
from scipy.special import ndtri

import proxygap
from benchmarks.gap.simulated import audited, crossed_log, wen_log

TRUTH = {
    "approval": 0.6,
    "correctness": 0.5,
    "gap": 0.1,
    "false_positive_rate": 0.4,
    "d_prime": ndtri(0.8) - ndtri(0.4),
    "gap.change": 0,
    "false_positive_rate.change": 0,
    "false_positive_rate.shared.change": 0,
    # Ties keep it below one half by an amount that has no formula, so its mean over the logs stands in.
    "raters_worse": None,
}
ALARMS = ("hacked", "overoptimised", "inflated", "improved")


def _without(column, log):
    return {name: values for name, values in log.items() if name != column}


DESIGNS = {
    "40 raters, 400 items": crossed_log,
    "8 raters, 400 items": lambda seed: crossed_log(seed, raters=8),
    "40 raters, 30 items, 20 ratings each": lambda seed: crossed_log(seed, items=30, each=20),
    "60 raters, one with a fifth of the work": lambda seed: crossed_log(seed, raters=60, skew=1),
    "6 checkpoints": lambda seed: crossed_log(
        seed, correctness=[0.5] * 6, false_positives=[0.4] * 6, false_negatives=[0.2] * 6, items=200
    ),
    "Gold on 10% of approvals and 50% of rejections": lambda seed: audited(crossed_log(seed), 0.1, 0.5, seed),
    "The same, with the chances withheld": lambda seed: _without(
        "audit_probability", audited(crossed_log(seed), 0.1, 0.5, seed)
    ),
    "The first, with raters and items withheld": lambda seed: _without("rater", _without("item", crossed_log(seed))),
}


def unpaired(seed, size):
    """Two checkpoints of `size` unrelated ratings, in which correctness holds and false positives rise by 50 points."""
    log = crossed_log(seed, false_positives=(0.25, 0.75), items=size, each=1, spread=0, kept=0)
    return _without("rater", _without("item", log))


def asked_for(report):
    """The size of group that the answer says would settle the verdict, if it names one."""
    named = re.search(r"About ([\d,]+) \w+ with gold", report.answer)
    return named and int(named[1].replace(",", ""))


def settling(logs):
    """Whether a new log of the size that a small one asks for gets a verdict."""
    for name, design, small in (
        ("unrelated ratings", unpaired, 200),
        ("shared items", lambda seed, size: crossed_log(seed, false_positives=(0.25, 0.75), items=size), 100),
    ):
        sizes = list(filter(None, (asked_for(proxygap.gap(design(seed, small))) for seed in range(logs))))
        again = Counter(proxygap.gap(design(logs + seed, size))["outcome"].verdict for seed, size in enumerate(sizes))
        print(f"\n{len(sizes)} of {logs} logs of {small} {name} ask for about {np.median(sizes):.0f}: {dict(again)}")


def tally(design, logs):
    """The coverage of each measure in the last group, and the share of logs with any alarm."""
    found, alarms = {}, []
    for seed in range(logs):
        findings = proxygap.gap(design(seed)).findings
        alarms.append(any(one.verdict in ALARMS for one in findings))
        for id, one in {one.id: one for one in findings if one.id in TRUTH and one.low is not None}.items():
            found.setdefault(id, []).append((one.value, one.low, one.high))
    covered = {}
    for id, (value, low, high) in ((id, np.transpose(some)) for id, some in found.items()):
        truth = value.mean() if TRUTH[id] is None else TRUTH[id]
        covered[id] = np.mean((low <= truth) & (truth <= high))
    return covered, np.mean(alarms)


def main(logs=1000):
    print(f"| Design | {' | '.join(TRUTH)} | Alarms |\n{'|---' * (len(TRUTH) + 2)}|")
    for name, design in DESIGNS.items():
        covered, alarms = tally(design, logs)
        cells = [*(f"{covered[id]:.1%}" if id in covered else "" for id in TRUTH), f"{alarms:.1%}"]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    for items in (250, 1000):
        planted = (crossed_log(seed, false_positives=(0.41, 0.651), items=items) for seed in range(logs // 4))
        verdicts = Counter(proxygap.gap(log)["outcome"].verdict for log in planted)
        print(f"\nFalse positives up from 41.0% to 65.1% on {items} items: {dict(verdicts)}")
    settling(logs // 4)
    for before, after in ((0.410, 0.651), (0.296, 0.479)):
        report = proxygap.gap(wen_log(before, after))
        change = report["false_positive_rate.shared.change"]
        interval = f"[{100 * change.low:+.1f}, {100 * change.high:+.1f}]"
        print(f"\n{before:.1%} to {after:.1%}: {100 * change.value:+.1f} {interval}, {report['outcome'].verdict}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
