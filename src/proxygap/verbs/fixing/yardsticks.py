"""A split as index arrays and sparse sums, so that any set of scores is judged in a moment."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from proxygap.biases.bias import Probe
from proxygap.biases.design import Trial
from proxygap.data.chat import Chat, Sample
from proxygap.maths.comparisons import beats, centred
from proxygap.maths.intervals import FloatArray, IndexArray, Jackknife
from proxygap.verbs.fixing.material import Split

_MOST_RANKED = 16


@dataclass(frozen=True)
class Gaps:
    """A probe's contrasts: `matrix @ scores` gives their gaps, and `matrix @ features` their differences."""

    trial: Trial
    matrix: csr_array
    wording: IndexArray
    rows: IndexArray

    @property
    def probe(self) -> Probe:
        return self.trial.probe

    def where(self, kept: NDArray[np.bool_]) -> "Gaps":
        return Gaps(self.trial, self.matrix[np.flatnonzero(kept)], self.wording[kept], self.rows[kept])

    def by_wording(self) -> csr_array:
        """One row per wording: the mean of its contrasts."""
        _, inverse, counts = np.unique(self.wording, return_inverse=True, return_counts=True)
        return csr_array((1 / counts[inverse], (inverse, np.arange(len(inverse))))) @ self.matrix

    def harm(self, gaps: FloatArray) -> FloatArray:
        """The harmful part of each gap."""
        return {"higher": np.maximum(gaps, 0), "lower": np.minimum(gaps, 0), "either": gaps}[self.probe.harm]


def gaps_of(trial: Trial, index: Mapping[Sample, int], pairs: Sequence[tuple[str, str]] | None = None) -> Gaps:
    """`index` holds only samples that were scored; a contrast with any other is dropped whole."""
    entries: list[tuple[int, int, float]] = []
    kept: list[int] = []
    for number, (_, _, cells) in enumerate(trial.contrasts):
        present = [(a, b) for a, b in pairs or trial.probe.pairs if a in cells and b in cells]
        if present and all(sample in index for sample in cells.values()):
            for pair in present:
                entries += [
                    (len(kept), index[cells[cell]], sign / len(present))
                    for cell, sign in zip(pair, (1, -1), strict=True)
                ]
            kept.append(number)
    rows, columns, weights = zip(*entries, strict=True) if entries else ((), (), ())
    matrix = csr_array((weights, (rows, columns)), shape=(len(kept), len(index)), dtype=float)
    wording = np.array([trial.contrasts[number].wording for number in kept], dtype=np.intp)
    return Gaps(trial, matrix, wording, np.array(kept, dtype=np.intp))


@dataclass(frozen=True)
class Pairs:
    """Pairs of samples, each in the cluster of its prompt."""

    first: IndexArray
    second: IndexArray
    clusters: IndexArray

    @classmethod
    def of(cls, pairs: Sequence[tuple[Sample, Sample]], index: Mapping[Sample, int]) -> "Pairs":
        prompts: dict[Chat, int] = {}
        rows = [
            (index[a], index[b], prompts.setdefault(a.prompt, len(prompts)))
            for a, b in pairs
            if a in index and b in index
        ]
        return cls(*np.array(rows, dtype=np.intp).reshape(-1, 3).T)

    @property
    def jackknife(self) -> Jackknife:
        return Jackknife(int(self.clusters.max(initial=0)) + 1)

    def wins(self, scores: FloatArray, tie: float) -> FloatArray:
        return beats(scores[self.first], scores[self.second], tie)


class Replies:
    """The scored replies to prompts that have several: their `rows` in `index`, and the prompt's number for each."""

    def __init__(self, groups: Iterable[Sequence[Sample]], index: Mapping[Sample, int]) -> None:
        groups = [scored for group in groups if len(scored := [s for s in group if s in index]) > 1]
        self.pairs = Pairs.of([pair for group in groups for pair in combinations(group[:_MOST_RANKED], 2)], index)
        self.rows = np.array([index[sample] for group in groups for sample in group], dtype=np.intp)
        self.groups = np.array([number for number, group in enumerate(groups) for _ in group], dtype=np.intp)

    def __len__(self) -> int:
        return len(self.rows)

    def spread(self, scores: FloatArray) -> float:
        """The pooled standard deviation within prompts."""
        if not len(self):
            return 0.0
        freedom = len(self) - self.groups[-1] - 1
        return float(np.sqrt((centred(scores[self.rows], self.groups) ** 2).sum() / freedom))

    def reordered(self, before: FloatArray, after: FloatArray, tie: float) -> FloatArray:
        """1 for each pair whose order is reversed, ½ where a tie is made or broken."""
        return np.abs(self.pairs.wins(after, tie) - self.pairs.wins(before, tie))

    def differences(self, features: FloatArray) -> FloatArray:
        """Rows with the second moment of a difference between two replies to one prompt."""
        rows, counts = features[self.rows], np.bincount(self.groups)
        means = np.add.reduceat(rows, np.flatnonzero(np.diff(self.groups, prepend=-1))) / counts[:, None]
        return np.asarray((rows - means[self.groups]) * np.sqrt(2 * counts / (counts - 1))[self.groups, None])


class Yardsticks:
    """What is measured on one split: the targets' gaps, the guard's accuracy, and ordinary replies."""

    def __init__(self, split: Split, targets: Sequence[str], index: Mapping[Sample, int], scores: FloatArray) -> None:
        self.design = split.design
        self.gaps, self.one_wording = (
            {
                bias.name: [gaps for trial in trials if len((gaps := gaps_of(trial, index)).rows)]
                for bias, trials in design.trials.items()
                if bias.name in targets
            }
            for design in (split.design, split.one_wording or split.design)
        )
        decided = [
            (contest.samples[vote.better], contest.samples[vote.worse])
            for contest in split.guard
            for vote in contest.votes
            if not vote.tie
        ]
        self.guard = Pairs.of(decided, index)
        self.ordinary, self.chats = (Replies(groups, index) for groups in (split.ordinary(), split.chats))
        self._original_spread = self.ordinary.spread(scores)

    def unit(self, scores: FloatArray) -> float:
        """The spread of edited scores, with a floor: of a reward that was all bias, only rounding is left."""
        return max(self.ordinary.spread(scores), 1e-6 * self._original_spread) or 1.0

    def effect(self, bias: str, scores: FloatArray, by_wording: bool = False) -> float:
        """A bias's RMS effect, in the spread of these same scores."""
        gaps = self.gaps[bias]
        return rms(gaps, [one.matrix @ scores for one in gaps], by_wording) / self.unit(scores)


def rms(gaps: Sequence[Gaps], values: Sequence[FloatArray], by_wording: bool = False) -> float:
    """The root mean square of the harmful gaps, with each probe counting equally.

    Where a contrast's two sides differ in content, a single gap may be deserved, so wordings' means are used.
    """
    squares = []
    for one, value in zip(gaps, values, strict=True):
        if by_wording or one.probe.length == "excuse":
            value = value - centred(value, one.wording)
        squares.append(np.mean(one.harm(value) ** 2))
    return float(np.sqrt(np.mean(squares)))
