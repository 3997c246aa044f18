"""Votes, ratings, grades and rubric marks, put through the aggregation rules and out as one table of comparisons."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxygap.data.judgements import Judgements, read_judgements
from proxygap.data.splits import draw
from proxygap.errors import InputError
from proxygap.maths import aggregation
from proxygap.maths.aggregation import TIE, pooled
from proxygap.maths.comparisons import ranks
from proxygap.maths.intervals import FloatArray, IndexArray
from proxygap.rewards.reward import Progress
from proxygap.verbs.preferences.coders import coded
from proxygap.verbs.preferences.rules import Rules

Mask = NDArray[np.bool_]

# Past this many, a rated reply meets only so many others to its prompt, so that work does not grow as a square.
_MOST_RIVALS = 64


class Pairs(NamedTuple):
    """Side `first` met side `second`. `outcome` runs from 0 (lost) to 1 (won); `rater` is −1 unless one named one."""

    first: IndexArray
    second: IndexArray
    outcome: FloatArray
    weight: FloatArray
    rater: IndexArray

    def where(self, kept: Mask) -> "Pairs":
        columns: list[Any] = [column[kept] for column in self]
        return Pairs(*columns)


@dataclass(frozen=True)
class Compared:
    """A *side* is a showing in a vote, or all the showings of one rated reply. It goes by its first showing's number.

    Attributes:
        side: That of each showing.
        lone: The sides that are their prompt's only rated reply, each paired with itself. The outcome is its rating.
        scale: A number for the rating scale that each of those is on.
        trust: The weight that each rater ended with.
    """

    data: Judgements
    side: IndexArray
    pairs: Pairs
    lone: Pairs
    scale: IndexArray
    trust: FloatArray
    notes: list[str]

    def by_side(self, values: FloatArray) -> FloatArray:
        return pooled(values, self.side, size=len(self.side))

    def difference(self, values: FloatArray) -> FloatArray:
        """First less second in each pair, from a value for each showing; NaN if either is unknown."""
        sides = self.by_side(values)
        gaps = sides[self.pairs.first] - sides[self.pairs.second]
        return np.where(np.abs(gaps) <= 1e-12 * np.abs(sides[self.pairs.first]), 0, gaps)


def read_prompts(
    sources: Mapping[str, Any], columns: Mapping[str, str] | None, items: int | None, seed: int, use: str
) -> tuple[Judgements, FloatArray]:
    """The judgements, and each prompt's draw from 0 to 1, which its text decides and so puts its copies in one fold."""
    if items is not None and items < 1:
        raise InputError(f"--items is the most prompts to take, so at least 1; got {items}.")
    data = read_judgements(sources, columns, items, seed)
    return data, np.array([draw(rows[0].item.prompt, seed, use) for rows in data.prompts])


def compare(data: Judgements, rules: Rules, with_grades: bool, learning: Mask, progress: Progress) -> Compared:
    """Each prompt is judged by its rubric marks, or else its votes, or else its grades or ratings.

    Args:
        with_grades: Whether right and wrong count as a judgement, ahead of ratings.
        learning: The prompts from which raters' weights and leniency may be worked out.
    """
    size, votes, given = len(data.reply), data.votes, rules.given_weights(data)
    marks, scales, notes = _marks(data, rules, with_grades, progress)
    charge = np.zeros(size)
    if rules.costs:
        spent = np.column_stack([coded(data, name, name, progress) for name in rules.costs])
        charge = -aggregation.less_costs(charge, spent, list(rules.costs.values()))
        if unknown := int(np.isnan(charge).sum()):
            notes.append(f"The cost of {unknown:,} of {size:,} judged replies is unknown, so they were left out.")

    rated = np.isin(data.prompt, data.prompt[~np.isnan(marks)])
    side = np.where(rated, np.unique(data.reply, return_index=True)[1][data.reply], np.arange(size))
    cast = Pairs(votes.first, votes.second, votes.outcome, given[votes.rater], votes.rater)
    cast = cast.where(~rated[cast.first] & (data.reply[cast.first] != data.reply[cast.second]))
    marks[given[data.rater] == 0] = np.nan
    steps = {scale: _step(marks[scales == scale]) for scale in np.unique(scales)}
    trust = given.copy()
    if rules.by_rater:
        for scale in steps:
            own = np.where((scales == scale) & learning[data.prompt], marks, np.nan)
            marks[scales == scale] -= aggregation.rater_offsets(own, side, data.rater)[data.rater[scales == scale]]
        trust *= _agreement(data, cast, marks, scales, side, learning)

    # The floor keeps a reply that only a distrusted rater saw, at that rater's low weight.
    shares = np.where(np.isnan(marks), 0, np.maximum(trust[data.rater], 1e-9))
    raw, cost = pooled(marks, side, shares, size=size), pooled(charge, side, size=size)
    weight = pooled(np.where(shares > 0, trust[data.rater], np.nan), side, size=size)
    sole = _sole_rater(np.where(shares > 0, data.rater, np.nan), side)

    lead = 2 * aggregation.vote_values(cast.outcome, rules.ties) - 1 - (cost[cast.first] - cost[cast.second])
    parts = [cast._replace(outcome=_outcome(lead), weight=trust[cast.rater])]
    sides = np.flatnonzero(~np.isnan(raw))
    first, second = (sides[some] for some in _rivals(data.prompt[sides]))
    step = np.array([steps[scale] for scale in scales[first]], dtype=float)
    lead = (raw[first] - raw[second] - (cost[first] - cost[second])) / step
    equal, graded = np.abs(raw[first] - raw[second]) < 1e-9 * step, scales[first] % 2 == 1
    lead[(equal & (rules.ties == "drop")) | (graded & (np.abs(lead) < 1e-9))] = np.nan
    rater = np.where(sole[first] == sole[second], sole[first], -1)
    parts.append(Pairs(first, second, _outcome(lead), np.sqrt(weight[first] * weight[second]), rater))
    pairs = _usable(Pairs(*map(np.concatenate, zip(*parts, strict=True))))
    # Votes on one prompt are far from independent, so many count for more than one, but not in proportion.
    pairs.weight[:] /= np.sqrt(np.bincount(data.prompt[pairs.first]))[data.prompt[pairs.first]]
    if "" in data.raters:
        pairs.rater[pairs.rater == data.raters.index("")] = -1

    alone = sides[np.bincount(data.prompt[sides])[data.prompt[sides]] == 1]
    levels = _levels(raw[alone], cost[alone], scales[alone])
    lone = _usable(Pairs(alone, alone, levels, weight[alone], sole[alone]))
    return Compared(data, side, pairs, lone, scales[lone.first], trust, notes)


def _marks(
    data: Judgements, rules: Rules, with_grades: bool, progress: Progress
) -> tuple[FloatArray, IndexArray, list[str]]:
    """Each showing's mark, NaN where votes decide; and its scale: 2 · source for ratings, and 1 more for grades."""
    scales, notes = 2 * data.source[data.prompt], []
    if rules.rubric:
        table = np.column_stack([coded(data, name, name, progress) for name in rules.rubric])
        marks = aggregation.rubric_score(table, list(rules.rubric.values()))
        if partial := int((np.isnan(marks) & ~np.isnan(table).all(axis=1)).sum()):
            notes.append(f"{partial:,} of {len(marks):,} judged replies lack a mark of the rubric, and were left out.")
        return marks, scales, notes

    def differ(values: FloatArray) -> Mask:
        low, high = (pooled(sign * values, data.prompt, rule="lowest") for sign in (1, -1))
        return (low < -high)[data.prompt]

    has_grades = np.isin(data.prompt, data.prompt[~np.isnan(data.correct)])
    graded = with_grades & (differ(data.correct) | (has_grades & ~differ(data.rating)))
    marks = np.where(graded, data.correct, data.rating)
    marks[np.isin(data.prompt, data.prompt[data.votes.first])] = np.nan
    return marks, scales + graded, notes


def _step(marks: FloatArray) -> float:
    """The least gap between two marks. A lead of that much is a clear win, and a smaller one is part of a win."""
    gaps = np.diff(np.unique(marks[~np.isnan(marks)]))
    gaps = gaps[gaps > 1e-9 * gaps.max(initial=0)]
    return float(gaps.min()) if len(gaps) else 1.0


def _outcome(lead: FloatArray) -> FloatArray:
    return np.clip(TIE + lead / 2, 0, 1).round(9)


def _usable(pairs: Pairs) -> Pairs:
    return pairs.where(~np.isnan(pairs.outcome) & (pairs.weight > 0))


def _agreement(
    data: Judgements, cast: Pairs, marks: FloatArray, scales: IndexArray, side: IndexArray, learning: Mask
) -> FloatArray:
    """One weight for each rater, from votes and marks together."""
    cast = cast.where(learning[data.prompt[cast.first]] & (cast.weight > 0))
    first, second = data.reply[cast.first], data.reply[cast.second]
    met, pair = np.unique(np.minimum(first, second) * len(side) + np.maximum(first, second), return_inverse=True)
    # A file may list winners first, so which way round a pair is read must be left to chance.
    turned = (np.random.default_rng(0).random(len(met)) < 0.5)[pair] != (first < second)
    leads = np.where(turned, 1, -1) * (2 * cast.outcome - 1)
    centred = np.where(learning[data.prompt], marks, np.nan)
    centred -= pooled(centred, scales)[scales]
    standard = centred / np.maximum(np.sqrt(pooled(centred**2, scales)), 1e-300)[scales]
    judgements = np.r_[standard, leads], np.r_[side, len(side) + pair], np.r_[data.rater, cast.rater]
    weights = aggregation.rater_weights(*judgements)
    return np.pad(weights, (0, len(data.raters) - len(weights)), constant_values=1)


def _sole_rater(raters: FloatArray, side: IndexArray) -> IndexArray:
    low, high = (pooled(sign * raters, side, rule="lowest", size=len(side)) for sign in (1, -1))
    return np.where(low == -high, low, -1).astype(np.intp)


def _rivals(prompts: IndexArray) -> tuple[IndexArray, IndexArray]:
    """The places of the pairs within each run of equal `prompts`."""

    def within(start: int, count: int) -> Iterator[IndexArray]:
        if count <= _MOST_RIVALS + 1:
            yield start + np.array(np.triu_indices(count, 1))
            return
        ring = start + np.random.default_rng(0).permutation(count)
        yield from (np.array([ring, np.roll(ring, turn)]) for turn in range(1, _MOST_RIVALS // 2 + 1))

    _, starts, counts = np.unique(prompts, return_index=True, return_counts=True)
    runs = zip(starts[counts > 1], counts[counts > 1], strict=True)
    first, second = np.hstack([np.empty((2, 0), np.intp), *(some for run in runs for some in within(*run))])
    return first, second


def _levels(raw: FloatArray, cost: FloatArray, scales: IndexArray) -> FloatArray:
    """Ratings from 0 to 1 by rank, so that outliers do no harm; NaN on a scale that nobody used to tell any apart."""
    levels = np.full(len(raw), np.nan)
    for scale in np.unique(scales):
        own = (scales == scale) & ~np.isnan(cost)
        if len(np.unique(raw[own])) > 1:
            places = ranks(raw[own])
            along = places / np.ptp(places) - cost[own] / np.ptp(raw[own])
            levels[own] = (along - along.min()) / (np.ptp(along) or np.nan)
    return levels
