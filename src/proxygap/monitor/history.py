"""All that the detector remembers of a run."""

from collections import Counter, deque
from collections.abc import Iterator
from math import nan

import numpy as np

from proxygap.data.runs import Batch
from proxygap.data.trace import PART, TRAIT
from proxygap.errors import InputError
from proxygap.maths.intervals import FloatArray, IndexArray
from proxygap.monitor.alert import Move
from proxygap.monitor.mix import Mix, Span
from proxygap.monitor.series import SHORTEST, Series
from proxygap.traits.registry import LEAST_SCALE, TRAITS

_KEPT_BATCHES = 4
_LEAST_SCALES = {TRAIT + name: LEAST_SCALE for name in TRAITS}


class History:
    """Each measure's series, the prompts, and the latest replies.

    Attributes:
        gold: Gold, on the steps that have it.
        beside: The proxy and each component on those same steps, as their means since the last one.
        ticks: How many steps there have been.
        unscored: How many replies had no proxy.
        ungraded: How many had no gold, on steps where others did.
    """

    def __init__(self) -> None:
        self.series: dict[str, Series] = {}
        self.gold = Series()
        self.beside: dict[str, Series] = {}
        self.mix = Mix()
        self.latest: deque[Batch] = deque(maxlen=_KEPT_BATCHES)
        self.ticks = self.replies = self.unscored = self.ungraded = 0
        self._grouped_steps: Counter[str] = Counter()
        self._ranking: set[str] = set()
        self._waiting: deque[tuple[float, float, float]] = deque()

    @property
    def step(self) -> float:
        return self.latest[-1].step if self.latest else -np.inf

    def add(self, batch: Batch) -> None:
        found = dict(_summaries(batch))
        gold = found.pop("gold", None)
        if "proxy" in batch.values and batch.step <= self.step:
            raise InputError(f"Steps must come in order, and step {batch.step:.0f} follows step {self.step:.0f}.")
        if gold and self.gold.steps and batch.step <= self.gold.steps[-1]:
            last = self.gold.steps[-1]
            raise InputError(f"Gold must come in order, and step {batch.step:.0f} follows step {last:.0f}.")
        if "proxy" in batch.values:
            self._add_replies(batch)
            for name, summary in found.items():
                if name not in self.series:
                    self.series[name] = Series(_LEAST_SCALES.get(name, 0))
                self.series[name].add(batch.step, *summary, self.ticks)
        if gold:
            self.ungraded += int(np.isnan(batch.values["gold"]).sum())
            self._waiting.append((batch.step, *gold))
        # Gold from before the first update is paired with the proxy's first step, once there is one.
        while self._waiting and "proxy" in self.series:
            self._add_gold(*self._waiting.popleft())

    def idle(self, after: int = 1) -> list[str]:
        """The rewards that have given every reply to a prompt the same score, on at least `after` steps.

        Gold is among them if it has never varied at all, in enough steps to be compared.
        """
        found = [name for name, steps in self._grouped_steps.items() if steps >= after and name not in self._ranking]
        return found + ["gold"] * (len(self.gold) >= max(after, 2 * SHORTEST) and not self.gold.scale)

    def move(self, name: str, before: Span, after: Span) -> Move | None:
        """None if the measure has too few steps in either stretch, or never varies."""
        series = self.gold if name == "gold" else self.series.get(name)
        if series is None or not series.ready:
            return None
        edges = (*series.places(*before), *series.places(*after))
        return moved(name, series, *edges) if min(edges[1] - edges[0], edges[3] - edges[2]) >= SHORTEST else None

    def _add_replies(self, batch: Batch) -> None:
        self.ticks += 1
        self.replies += len(batch)
        self.unscored += int(np.isnan(batch.values["proxy"]).sum())
        self.latest.append(batch)
        prompts, units = batch.groups()
        if prompts:
            self.mix.add(batch, prompts, units)
        for name, values in batch.values.items():
            if _is_reward(name) and name not in self._ranking:
                ranks = _ranks(values, units) if prompts else batch.spreads[name] > 0 if name in batch.spreads else None
                self._grouped_steps[name] += ranks is not None
                self._ranking.update([name] if ranks else [])

    def _add_gold(self, step: float, mean: float, variance: float) -> None:
        previous = self.gold.steps[-1] if self.gold.steps else -np.inf
        tick = self.series["proxy"].places(step, step)[1]
        for name, series in self.series.items():
            if _is_reward(name) and (name in self.beside or not self.gold.steps):
                start, end = series.places(previous, previous)[1], series.places(step, step)[1]
                means = series.means[min(start, max(end - 1, 0)) : max(end, 1)]
                spread = series.scale**2 if series.scale else nan
                self.beside.setdefault(name, Series()).add(step, sum(means) / len(means), spread, tick)
        self.gold.add(step, mean, variance, tick)


def moved(name: str, series: Series, *edges: int) -> Move:
    return Move(name, series.level(*edges[:2]), series.level(*edges[2:]), series.change(*edges))


def _is_reward(name: str) -> bool:
    return name == "proxy" or name.startswith(PART)


def _summaries(batch: Batch) -> Iterator[tuple[str, tuple[float, float]]]:
    """The mean and the variance over replies of each measure that some reply has."""
    table = np.array(list(batch.values.values()))
    present = np.isfinite(table)
    counts = present.sum(axis=1)
    means = table.sum(axis=1, where=present) / np.maximum(counts, 1)
    squares = ((table - means[:, None]) ** 2).sum(axis=1, where=present)
    for name, count, mean, square in zip(batch.values, counts.tolist(), means.tolist(), squares.tolist(), strict=True):
        if count:
            yield name, (mean, square / (count - 1) if count > 1 else batch.spreads.get(name, nan) ** 2)


def _ranks(values: FloatArray, units: IndexArray) -> bool | None:
    """Whether two replies to one prompt differ; None if no prompt has two with a value."""
    scored = np.isfinite(values)
    order = np.argsort(units[scored], kind="stable")
    together = np.diff(units[scored][order]) == 0
    return bool(np.diff(values[scored][order])[together].any()) if together.any() else None
