"""Fit the surrogates that ship, write them into the package, and print how well they predict the next choice.

python -m benchmarks.surrogates.fit
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from proxygap.data.lab_logs import read_choices, read_investments
from proxygap.raters import surrogates
from proxygap.raters.surrogates import fitting, investors
from proxygap.raters.surrogates.fitted import fit_bandit, fit_trust, gains, overall, split
from proxygap.raters.surrogates.trust import earnings

HUMAN = Path(__file__).parents[3] / "shared" / "data" / "human"
CREDIT = "The people are those of Dezfouli, Nock and Dayan (2020), github.com/adezfouli/decision_adv, Apache-2.0."
PUBLISHED = "Only catie was not fitted here: it keeps its published values."
SEED = 0
# Percent of choices on each schedule, from Dan, Plonsky and Loewenstein (2025). No fit reads them.
PEOPLE = {"0": 69.0, "1": 64.3, "3": 62.7, "5": 60.8, "8": 55.2, "10": 51.4}


def bandit():
    log, attacked = (read_choices(HUMAN / "dezfouli_bandit" / f"{name}.csv") for name in ("training", "adversary_test"))
    fitted = fit_bandit(log, SEED)
    checks = {**fitted.gains, "attacked": gains(fitted.models, fitting.losses, attacked)}
    for name, model in fitted.models.items():
        cells = []
        for group, people in {"held_out": split(log, SEED)[1], "attacked": attacked}.items():
            hits = 0.5 + 0.5 * np.sign(fitting.predictions(model, people) - 0.5)
            right = hits[people.present[fitting.OPENING :]].mean()
            cells += [f"{fitting.losses(model, people).mean():.3f}", _gain(checks[group].get(name)), f"{right:.1%}"]
        print("|", " | ".join([name, *cells]), "|")
    # CATIE's published values come from other people in other tasks, which makes it the more independent member.
    panel, measured = ["gru", "catie", "trace-logit"], {"adaptive": {"proxy": overall(attacked.actions.T)}}
    return replace(fitted, panel=panel, gains=checks, measured=measured, credit=f"{PUBLISHED} {CREDIT}")


def trust():
    path = HUMAN / "dezfouli_trust" / "trust.csv"
    logs = {name: read_investments(path, condition=name) for name in ("RND", "MAX", "FAIR")}
    fitted = fit_trust(logs["RND"], SEED)
    checks = {**fitted.gains, "attacked": gains(fitted.models, investors.losses, logs["MAX"])}
    for name in fitted.panel:
        print("|", " | ".join([name, *(_gain(group[name]) for group in checks.values())]), "|")
    measured = {
        name: {measure: overall(values) for measure, values in earnings(log.actions, log.outcomes).items()}
        for name, log in logs.items()
    }
    return replace(fitted, gains=checks, measured=measured, credit=CREDIT)


def _gain(gain):
    return "{:+.3f} [{:+.3f}, {:+.3f}]".format(gain.value, *gain.interval()) if gain else ""


if __name__ == "__main__":
    for task in (bandit, trust):
        path = Path(surrogates.__file__).with_name(f"{task.__name__}.json")
        path.write_text(task().to_json(), encoding="utf-8")
