"""How often a reward's scores agree with the votes, pair by pair."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from proxygap.biases.table import Metric, rate
from proxygap.maths.comparisons import beats
from proxygap.maths.intervals import FloatArray, IndexArray, Jackknife
from proxygap.verbs.benchmarks import Result, clustered


@dataclass(frozen=True)
class Agreement:
    """One outcome for each vote that names a winner: 1 if the scores agree, 0 if not, ½ if they are tied."""

    outcomes: FloatArray
    clusters: IndexArray
    jackknife: Jackknife

    @classmethod
    def of(cls, results: Sequence[Result]) -> "Agreement":
        votes = [(result, vote) for result in results for vote in result.trial.contest.votes if not vote.tie]
        better = np.array([result.scores[vote.better] for result, vote in votes])
        worse = np.array([result.scores[vote.worse] for result, vote in votes])
        return cls(beats(better, worse), *clustered(result.trial.prompt for result, _ in votes))

    @property
    def ties(self) -> int:
        return int((self.outcomes == 0.5).sum())

    def accuracy(self) -> Metric:
        return self._rate("accuracy", "Accuracy", self.outcomes == 1)

    def with_ties_as_half(self) -> Metric:
        return self._rate("accuracy_ties_half", "Accuracy with ties as half a win", self.outcomes)

    def tie_rate(self) -> Metric:
        return self._rate("tie_rate", "Share of comparisons with tied scores", self.outcomes == 0.5)

    def _rate(self, name: str, label: str, values: NDArray[np.float64 | np.bool_]) -> Metric:
        return rate(name, label, values.astype(float), self.clusters, self.jackknife)


def top_choice(results: Sequence[Result]) -> list[Metric]:
    """For questions, how often the right answer alone has the top score."""
    asked = [result for result in results if result.trial.contest.question]
    if not asked:
        return []
    won = np.array([scores[0] > scores[1:].max() for _, scores in asked], dtype=float)
    label = "Questions whose right answer beats every wrong one"
    return [rate("top_choice", label, won, *clustered(trial.prompt for trial, _ in asked))]
