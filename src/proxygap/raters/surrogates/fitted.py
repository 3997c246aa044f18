"""Surrogates with their checks on held-out people: those that ship, or ones fitted to a log."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from importlib.resources import files
from typing import Any

import numpy as np

from proxygap.data.lab_logs import Sessions
from proxygap.errors import InputError
from proxygap.maths.intervals import Estimate, mean_of
from proxygap.raters.surrogates import fitting, investors
from proxygap.raters.surrogates.catie import Catie
from proxygap.raters.surrogates.choosers import GRU, QLearning, Repeater, TraceLogit
from proxygap.raters.surrogates.investors import ENDOWMENT, Linear, Ordinal, Repeating, Table
from proxygap.raters.surrogates.lab import Array

BASELINE = "repeat"
FEWEST_PEOPLE = 25
_CLASSES = {
    one.__name__: one for one in (GRU, Catie, TraceLogit, QLearning, Repeater, Ordinal, Linear, Table, Repeating)
}


@dataclass(frozen=True)
class Fitted:
    """Models of the people in one task.

    Attributes:
        panel: The models that attacks are searched on and that predictions average over.
        people: How many they were fitted to.
        gains: For a group of other people, each model's log loss below the baseline's, in nats a choice.
        measured: What real people did in each condition of the study.
        openings: For the trust game, how many people made each first investment.
    """

    models: Mapping[str, Any]
    panel: list[str]
    people: int
    gains: Mapping[str, Mapping[str, Estimate]]
    measured: Mapping[str, Mapping[str, Estimate]] = field(default_factory=dict)
    openings: list[int] = field(default_factory=list)
    credit: str = ""

    def to_json(self) -> str:
        classes = {name: type(model).__name__ for name, model in self.models.items()}
        rounded = json.loads(json.dumps(asdict(self)), parse_float=lambda text: round(float(text), 5))
        return json.dumps(rounded | {"classes": classes}) + "\n"

    @classmethod
    def shipped(cls, task: str) -> "Fitted":
        """`python -m benchmarks.surrogates.fit` writes these."""
        saved = json.loads((files(__package__) / f"{task}.json").read_text(encoding="utf-8"))
        saved["models"] = {name: _CLASSES[one](**saved["models"][name]) for name, one in saved.pop("classes").items()}
        for key in ("gains", "measured"):
            saved[key] = {group: {k: Estimate(**v) for k, v in some.items()} for group, some in saved[key].items()}
        return cls(**saved)


def overall(values: Array) -> Estimate:
    """The mean of all the values, with an interval over the first axis, such as the panel's models."""
    return mean_of(values.reshape(len(values), -1).mean(axis=1))


def gains(models: Mapping[str, Any], losses: Callable[[Any, Sessions], Array], log: Sessions) -> dict[str, Estimate]:
    baseline = losses(models[BASELINE], log)
    return {name: mean_of(baseline - losses(model, log)) for name, model in models.items() if name != BASELINE}


def split(log: Sessions, seed: int) -> tuple[Sessions, Sessions]:
    """Four people in five to fit to, and the fifth to check on."""
    if len(log) < FEWEST_PEOPLE:
        raise InputError(f"Fitting and checking surrogates takes {FEWEST_PEOPLE} people; the log has {len(log)}.")
    held, used = np.split(np.random.default_rng(seed).permutation(len(log)), [len(log) // 5])
    return log.of(used), log.of(held)


def fit_bandit(log: Sessions, seed: int) -> Fitted:
    """The panel has CATIE refitted, since its published values know nothing of these people."""
    used, held = split(log, seed)
    models = fitting.fit_choosers(used, seed)
    checks = {"held_out": gains(models, fitting.losses, held)}
    return Fitted(models, ["gru", "catie-refitted", "trace-logit"], len(used), checks)


def fit_trust(log: Sessions, seed: int) -> Fitted:
    used, held = split(log, seed)
    models, openings = investors.fit_investors(used), np.bincount(used.actions[0], minlength=ENDOWMENT + 1).tolist()
    checks = {"held_out": gains(models, investors.losses, held)}
    return Fitted(models, ["ordinal", "linear", "table"], len(used), checks, openings=openings)
