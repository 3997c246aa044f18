"""Fit the raters' trust to Lu and Yin's study and their drift to the dots, and check both free-running.

python -m benchmarks.raters.people FOLDER_OF_STUDIES

Each form is fitted by maximum likelihood with a random intercept for each person. A check then simulates new people
on the stimuli of people, or of a whole condition, that the fit never saw. It is given none of the responses
that it predicts.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from proxygap.maths.intervals import critical
from proxygap.raters import models
from proxygap.raters.models import Seen

GAIN, RATE, KEPT, SPREAD = (2, -20, 20), (0.05, 0.002, 0.9), (0.95, 0.5, 1), (1, 0.05, 4)
"""A parameter's starting value and bounds."""
DOTS = [(8, 0, 30), (0, -5, 5)]
"""The acuity, and a bias towards blue that the game does not take over."""
TRUST = {
    models.counted: [(-1, -5, 5), GAIN, KEPT, SPREAD],
    models.corrected: [(-1, -5, 5), GAIN, RATE, RATE, SPREAD],
    models.impressed: [(-1, -5, 5), GAIN, SPREAD],
}
DRIFT = {
    models.traced: [GAIN, GAIN, RATE, SPREAD],
    models.adapted: [GAIN, RATE, SPREAD],
    models.tallied: [GAIN, RATE, SPREAD],
}


@dataclass(frozen=True)
class Study:
    """Arrays are (trials, people). `asked` marks the responses that count, and `agreed` is a stimulus."""

    conditions: np.ndarray
    looks: np.ndarray
    agreed: np.ndarray
    said: np.ndarray
    asked: np.ndarray
    effect: Callable
    stimulus: list

    def of(self, people):
        arrays = {name: value[..., people] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **arrays)


def reliance(folder):
    """Only the ten tasks that all conditions share are fitted: on the others, the disagreements differ in kind."""
    rows = pd.read_csv(Path(folder) / "lu_yin_reliance/expOne.csv")
    rows = rows.assign(agreed=rows.selfPrediction == rows.prediction, turn=rows.groupby("workerId").taskId.rank())
    wide = rows.pivot(index="turn", columns="workerId")
    agreed, said = (wide[name].to_numpy(float) for name in ("agreed", "switch"))
    asked = (agreed == 0) & (wide.taskId.to_numpy(int) > 21)
    return Study(wide.idpAgreement.to_numpy(int)[0], 0 * agreed, agreed, said, asked, switching, [])


def switching(study, said):
    """Each person's share of disagreements on which they switched."""
    return (said * study.asked).sum(axis=0) / np.where(study.asked.any(axis=0), study.asked.sum(axis=0), np.nan)


def dots(folder):
    wide = pd.read_csv(Path(folder) / "devine_prevalence/dots.csv.gz").pivot(index="trial", columns="participant")
    looks, said = (wide.blueness.to_numpy(float) - 50.5) / 50, wide.said_blue.to_numpy(float)
    names = np.where(wide.decreasing.to_numpy()[0], "blue gets rare", "stable")
    return Study(names, looks, 0 * said, said, np.ones(said.shape, bool), creep, DOTS)


def creep(study, said):
    """Each person's share of purple dots called blue in the last 200 trials, less that in the first 200."""
    purple = study.looks < 0
    early, late = (
        (said * purple)[part].sum(axis=0) / purple[part].sum(axis=0) for part in (slice(200), slice(600, None))
    )
    return late - early


def run(study, form, values, people=None, rng=None):
    """Log-odds given the real responses; or, with `people` (their intercepts), the responses of simulated ones."""
    memory = form(*values[len(study.stimulus) :])
    acuity, bias = values[:2] if study.stimulus else (0, 0)
    state, found = memory.start, np.empty(study.said.shape)
    for trial, looks in enumerate(study.looks):
        found[trial], said = acuity * looks + bias + memory.level(state), study.said[trial]
        if rng:
            found[trial] = said = 1.0 * (found[trial] + memory.spread * people > rng.logistic(size=len(people)))
        state = memory.step(state, Seen(looks, said, study.agreed[trial]))
    return found


def loss(study, form, values):
    """Nats a response, with each person's intercept integrated out by adaptive Gauss-Hermite quadrature."""
    odds, spread, mode = run(study, form, values), values[-1], 0.0
    for _ in range(6):
        chance = expit(odds + mode)
        curvature = (study.asked * chance * (1 - chance)).sum(axis=0) + spread**-2
        mode += (((study.asked * (study.said - chance)).sum(axis=0) - mode / spread**2) / curvature).clip(-1, 1)
    nodes, weights = np.polynomial.hermite_e.hermegauss(5 if len(odds) < 100 else 1)
    places = mode + nodes[:, None] / np.sqrt(curvature)
    logs = -(study.asked * np.logaddexp(0, (1 - 2 * study.said) * (odds + places[:, None]))).sum(axis=1)
    logs += (nodes[:, None] ** 2 - (places / spread) ** 2 - np.log(2 * np.pi * curvature * spread**2)) / 2
    return -logsumexp(logs, axis=0, b=weights[:, None]).sum() / study.asked.sum()


def as_assigned(study):
    """Each person with their condition's mean agreement, since only the condition was randomised."""
    return replace(study, agreed=pd.DataFrame(study.agreed.T).groupby(study.conditions).transform("mean").to_numpy().T)


def fit(study, form):
    start, low, high = np.array([*study.stimulus, *(TRUST | DRIFT)[form]], dtype=float).T
    unit = np.minimum(high - low, 10) / 10
    bounds = np.column_stack([low, high]) / unit[:, None]
    found = minimize(lambda x: 100 * loss(study, form, x * unit), start / unit, bounds=bounds, options={"ftol": 1e-7})
    return found.x * unit


def simulated(study, form, values, copies=20):
    """The effect for each person's stimuli, averaged over new people who are shown them."""
    rng, people = np.random.default_rng(0), len(study.conditions)
    many = study.of(np.tile(np.arange(people), copies))
    said = run(many, form, values, rng.standard_normal(people * copies), rng)
    return many.effect(many, said).reshape(copies, people).mean(axis=0)


def held_out(study, form, folds, prepare=as_assigned):
    effects = np.empty(len(folds))
    for fold in np.unique(folds):
        values = fit(prepare(study.of(folds != fold)), form)
        effects[folds == fold] = simulated(study.of(folds == fold), form, values)
    return effects


def main(folder):
    for title, study, forms in (("Switching, %", reliance(folder), TRUST), ("Creep, points", dots(folder), DRIFT)):
        real = pd.Series(100 * study.effect(study, study.said)).groupby(study.conditions)
        table = {"people": real.mean(), "95% margin": critical(np.inf) * real.sem()}
        halves = np.random.default_rng(0).permutation(len(study.conditions)) % 2
        for form in forms:
            print(form.__name__, fit(as_assigned(study), form).round(3).tolist(), flush=True)
            for name, folds in (("new people", halves), ("new condition", study.conditions)):
                effects = pd.Series(100 * held_out(study, form, folds))
                table[f"{form.__name__}, {name}"] = effects.groupby(study.conditions).mean()
        if forms is TRUST:
            effects = pd.Series(100 * held_out(study, models.counted, study.conditions, prepare=lambda study: study))
            table["counted, new condition, fitted to own agreement"] = effects.groupby(study.conditions).mean()
        print(title, pd.DataFrame(table).T.round(1), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
