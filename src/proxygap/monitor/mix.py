"""Whether a change comes from the policy, or from its being given other prompts."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from scipy.special import ndtri

from proxygap.data.chat import Chat
from proxygap.data.runs import Batch
from proxygap.maths.intervals import FloatArray, IndexArray, mean_of

Span = tuple[float, float]
"""A first and a last step."""

_NUMBER = attrgetter("number")
_COMPARED = ("proxy", "gold")
_KEPT_TEXTS, _KEPT_CHARACTERS, _READ_TEXTS = 16, 200, 1000
_FEWEST_SHARED, _FEWEST_STEPS = 12, 32
_CLEAR = 3
# A wrong "the prompts changed" hides a hack, so it takes a large and unmistakable change.
_CHANCE, _LEAST_WORD_SHIFT, _LEAST_NOVELTY = 1e-4, 0.1, 0.3
# Words with digits in them are serial numbers, which differ from step to step in any run.
_WORD = re.compile(r"\b[^\W\d_]+(?=\b|_)")


@dataclass(frozen=True)
class _Step:
    number: float
    keys: list[int]
    texts: list[str]
    units: IndexArray
    values: Mapping[str, FloatArray]


class Mix:
    """Remembers each step's prompts. Nothing is worked out until a change needs explaining."""

    def __init__(self) -> None:
        self._steps: list[_Step] = []
        self._first_seen: dict[int, float] = {}

    def add(self, batch: Batch, prompts: Sequence[Chat], units: IndexArray) -> None:
        keys = [hash(prompt) for prompt in prompts]
        for key in keys:
            self._first_seen.setdefault(key, batch.step)
        texts = [_ends(prompt[-1].content) for prompt in prompts[:: -(-len(prompts) // _KEPT_TEXTS)]]
        values = {name: batch.values[name] for name in _COMPARED if name in batch.values}
        self._steps.append(_Step(batch.step, keys, texts, units, values))

    def explains(self, before: Span, after: Span, changes: Mapping[str, float]) -> bool:
        """Whether other prompts could account for `changes` in the proxy or gold, which are in raw units.

        Prompts that were asked in both stretches settle it. Failing that, any clear change in the prompts counts.
        """
        earlier, later = self._within(before), self._within(after)
        if not (earlier and later):
            return False
        # A short stretch shares too few prompts with the next.
        end = bisect_right(self._steps, before[1], key=_NUMBER)
        earlier = self._steps[max(end - max(len(earlier), _FEWEST_STEPS), 0) : end]
        settled = [_on_shared(earlier, later, name, change) for name, change in changes.items()]
        if False in settled or (settled and all(settled)):
            return False in settled
        return self._renewed(earlier, later) or _reworded(earlier, later)

    def _within(self, span: Span) -> list[_Step]:
        return self._steps[
            bisect_left(self._steps, span[0], key=_NUMBER) : bisect_right(self._steps, span[1], key=_NUMBER)
        ]

    def _renewed(self, earlier: list[_Step], later: list[_Step]) -> bool:
        """Whether prompts used to come round again, and the later ones are new."""
        novelty = self._familiar(earlier[len(earlier) // 2 :]) - self._familiar(later)
        return novelty > _LEAST_NOVELTY and len({key for one in later for key in one.keys}) >= _FEWEST_SHARED

    def _familiar(self, steps: list[_Step]) -> float:
        """The share of a stretch's prompts that were asked before it. Staying for a few steps is not coming round."""
        return float(np.mean([self._first_seen[key] < steps[0].number for step in steps for key in step.keys]))


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _KEPT_CHARACTERS else f"{text[:_KEPT_CHARACTERS]} {text[-_KEPT_CHARACTERS:]}"


def _on_shared(earlier: list[_Step], later: list[_Step], name: str, change: float) -> bool | None:
    """Whether the change holds on the same prompts; None if they cannot say."""
    before, after = _by_prompt(earlier, name), _by_prompt(later, name)
    shares = np.array([after[key] - before[key] for key in after if key in before]) / change
    if len(shares) < _FEWEST_SHARED:
        return None
    found = mean_of(shares)
    share, margin = found.value, _CLEAR * found.error
    if share > 0.5:
        return True if share > margin else None
    return False if share + margin < 1 else None


def _by_prompt(steps: list[_Step], name: str) -> dict[int, float]:
    found: dict[int, list[float]] = {}
    for step in steps:
        for unit, value in zip(
            step.units.tolist(), step.values[name].tolist() if name in step.values else (), strict=False
        ):
            if value == value:
                found.setdefault(step.keys[unit], []).append(value)
    return {key: sum(values) / len(values) for key, values in found.items()}


def _reworded(earlier: list[_Step], later: list[_Step]) -> bool:
    """Whether some word is in a clearly different share of the distinct prompts."""
    counts, sizes = [], []
    for steps in (earlier, later):
        texts = [text for step in steps for text in step.texts]
        texts = list(dict.fromkeys(texts[:: -(-len(texts) // _READ_TEXTS)]))
        counts.append(Counter(word for text in texts for word in set(_WORD.findall(text.lower()))))
        sizes.append(len(texts))
    words = list(counts[0] | counts[1])
    if not words:
        return False
    seen = np.array([[count[word] for word in words] for count in counts])
    shifts, pooled = np.abs(seen[1] / sizes[1] - seen[0] / sizes[0]), seen.sum(axis=0) / sum(sizes)
    margins = -ndtri(_CHANCE / len(words)) * np.sqrt(pooled * (1 - pooled) * (1 / sizes[0] + 1 / sizes[1]))
    # The normal approximation needs a word to be expected a few times in the smaller stretch.
    common = np.minimum(pooled, 1 - pooled) * min(sizes) >= 3
    return bool((common & (shifts > np.maximum(margins, _LEAST_WORD_SHIFT))).any())
