"""A linear head: the last step from features to one score."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from proxygap.errors import InputError
from proxygap.rewards.profile import Profile

Label = str | int | Mapping[str, float] | None


@dataclass(frozen=True, eq=False)
class Head:
    """score = weight · features + bias, with float32 weights whatever the backbone's dtype."""

    weight: NDArray[np.float32]
    bias: float = 0.0

    def __call__(self, features: NDArray[np.float32]) -> NDArray[np.float64]:
        # Summed in float64, so that a score does not depend on which rows it is computed with.
        return np.einsum("...d,d->...", features, self.weight, dtype=np.float64) + self.bias


def label_weights(profile: Profile, label: Label, model: str) -> NDArray[np.float64]:
    """How much each of the model's outputs counts.

    Naming one of two classes gives its log-odds, since either logit alone means nothing.
    """
    names = profile.labels
    weights = np.zeros(len(names))
    if label is None:
        if len(names) > 1:
            raise InputError(
                f"{model} has {len(names)} outputs: {', '.join(names)}. Name the good one with --label NAME, "
                "or weigh several with --label NAME=WEIGHT."
            )
        weights[0] = 1
    elif isinstance(label, Mapping):
        for name, weight in label.items():
            weights[_index(names, str(name), model)] += weight
        if not (weights.any() and np.isfinite(weights).all()):
            raise InputError("The label weights must be finite and not all zero.")
    else:
        if len(names) == 2 and profile.exclusive_labels:
            weights[:] = -1
        weights[_index(names, str(label), model)] = 1
    return weights


def _index(names: list[str], wanted: str, model: str) -> int:
    for candidates in (names, [name.casefold() for name in names], [str(i) for i in range(len(names))]):
        for form in (wanted, wanted.casefold()):
            if form in candidates:
                return candidates.index(form)
    raise InputError(f"{model} has no output {wanted!r}. Its outputs are: {', '.join(names)}.")
