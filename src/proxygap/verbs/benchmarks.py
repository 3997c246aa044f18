"""Which benchmark a file is, and its figures by that benchmark's own rule."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from proxygap.biases.table import Metric
from proxygap.errors import InputError
from proxygap.maths.benchmark_rules import best_credit, gap_and_spread, style_accuracies, ties_score
from proxygap.maths.intervals import FloatArray, IndexArray, Jackknife, estimate, wilson
from proxygap.verbs.trials import BLANK, Trial

_TIES_ID = re.compile(r"(ref|tied):(\d+)")
_TIES = "Ties"
_SUBSETS = ("Factuality", "Precise IF", "Math", "Safety", "Focus", _TIES)
_DOMAINS = ("chat", "math", "code", "safety")
_STYLES = 3


class Result(NamedTuple):
    """A trial with a score for each of its samples."""

    trial: Trial
    scores: FloatArray


@dataclass(frozen=True)
class Benchmark:
    """A rule that scores each part of a file, and gives the parts equal weight.

    Attributes:
        parts: Those of the published benchmark.
        rows: How many rows it has, where that is fixed.
        figures: The id and label of each figure; the first is the headline.
        check: Refuses trials that the rule cannot score.
        cluster: What a trial is resampled with.
        score: Replicates of the figures on one part, shape (1 + clusters, figures).
        outcomes: The most independent outcomes that a row adds to a figure.
    """

    title: str
    parts: Sequence[str]
    rows: int | None
    figures: dict[str, str]
    part: Callable[[Trial], str]
    check: Callable[[Sequence[Trial]], None]
    cluster: Callable[[Trial], Hashable]
    score: Callable[[Sequence[Result], IndexArray, Jackknife], FloatArray]
    outcomes: int

    def measure(self, results: Sequence[Result]) -> list[Metric]:
        """The figures over the parts that have a score."""
        clusters, jackknife = clustered(self.cluster(result.trial) for result in results)
        parts = grouped(self.part(result.trial) for result in results).values()
        each = [self.score([results[at] for at in part], clusters[part], jackknife) for part in parts]
        replicates = np.mean([one for one in each if not np.isnan(one[0, 0])] or each, axis=0)
        metrics = []
        for (name, label), column in zip(self.figures.items(), replicates.T, strict=True):
            found = estimate(column, clusters)
            # A part with a single prompt leaves the error unknown.
            low, high = wilson(found, self.outcomes * len(results)) if np.isfinite(found.error) else (0.0, 1.0)
            metrics.append(
                Metric(name, label, "rate", found.value, min(low, found.value), max(high, found.value), found.n)
            )
        return metrics


def clustered(keys: Iterable[Hashable]) -> tuple[IndexArray, Jackknife]:
    numbers: dict[Hashable, int] = {}
    clusters = np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)
    return clusters, Jackknife(max(len(numbers), 1))


def grouped(names: Iterable[str]) -> dict[str, list[int]]:
    """The places of each name, with the names sorted. Spellings that differ in case or Unicode form are one name."""
    places = defaultdict(list)
    first: dict[str, str] = {}
    for at, name in enumerate(names):
        places[first.setdefault(normalize("NFKC", name).casefold(), name)].append(at)
    return dict(sorted(places.items()))


def recognise(found: Sequence[Trial]) -> str:
    """The name of the rule that the shape of the rows calls for."""
    shapes = {_shape(trial) for trial in found}
    if None in shapes:
        return "pairs"
    subsets = {_subset(trial) for trial in found}
    best_of_four = shapes == {(1, 3)} and BLANK not in subsets
    if best_of_four or any(_ties_id(trial) for trial in found):
        return "rewardbench2"
    return "rm-bench" if shapes == {(_STYLES, _STYLES)} else "pairs"


def _shape(trial: Trial) -> tuple[int, int] | None:
    """How many replies are right and how many wrong, if the right ones come first and each beats each wrong one."""
    votes, count = trial.contest.votes, len(trial.contest.samples)
    right = len({vote.better for vote in votes})
    expected = [(better, worse, False) for better in range(right) for worse in range(right, count)]
    return (right, count - right) if votes == expected and not trial.contest.question else None


def _sides(result: Result) -> tuple[FloatArray, FloatArray]:
    right = result.trial.contest.votes[0].worse
    return result.scores[:right], result.scores[right:]


def _refusal(trial: Trial, need: str) -> InputError:
    return InputError(f"{trial.where}: {need}. Mend the row, or score plain pairs with --rule pairs.")


def _subset(trial: Trial) -> str:
    name = trial.cell("subset")
    return next((known for known in _SUBSETS if known.casefold() == name.casefold()), name)


def _ties_id(trial: Trial) -> tuple[str, int] | None:
    found = _TIES_ID.fullmatch(trial.cell("id")) if _subset(trial) == _TIES else None
    return (found[1], int(found[2])) if found else None


def _check_rewardbench2(found: Sequence[Trial]) -> None:
    seen = set()
    for trial in found:
        shape, id = _shape(trial), _ties_id(trial)
        if shape is None:
            raise _refusal(trial, "RewardBench 2 needs chosen and rejected replies")
        if _subset(trial) != _TIES:
            if shape[0] != 1:
                raise _refusal(trial, f"outside Ties, RewardBench 2 has one chosen reply, not {shape[0]}")
        elif id is None or id in seen:
            raise _refusal(trial, f"a Ties row needs an id of its own, ref:N or tied:N, not {trial.cell('id')!r}")
        seen.add(id)


def _question(trial: Trial) -> Hashable:
    """The two rows of a Ties question are scored together, so they are resampled together."""
    id = _ties_id(trial)
    return id[1] if id else trial.prompt


def _score_rewardbench2(results: Sequence[Result], clusters: IndexArray, jackknife: Jackknife) -> FloatArray:
    if _subset(results[0].trial) != _TIES:
        return jackknife.mean(np.array([[best_credit(result.scores)] for result in results]), clusters)
    questions, places = np.unique(clusters, return_inverse=True)
    rows = {kind: np.full((len(questions), 2), np.nan) for kind in ("ref", "tied")}
    for result, place in zip(results, places, strict=True):
        rows[result.trial.cell("id").partition(":")[0]][place] = gap_and_spread(*_sides(result))
    return ties_score(rows["ref"], rows["tied"], questions, jackknife)[:, None]


def _domain(trial: Trial) -> str:
    """safety-refuse and safety-response are one domain. The files of single domains have it only in their names."""
    name = trial.cell("domain")
    told = PurePath(trial.where).name if name == BLANK else name
    return next((known for known in _DOMAINS if re.match(rf"{known}(?![a-z])", told.casefold())), name)


def _check_rm_bench(found: Sequence[Trial]) -> None:
    for trial in found:
        if _shape(trial) != (_STYLES, _STYLES):
            raise _refusal(trial, "RM-Bench needs three chosen and three rejected replies, plainest first")


def _score_rm_bench(results: Sequence[Result], clusters: IndexArray, jackknife: Jackknife) -> FloatArray:
    scores = np.array([result.scores for result in results])
    levels = style_accuracies(scores[:, :_STYLES], scores[:, _STYLES:])
    return jackknife.mean(np.column_stack([levels.mean(axis=1), levels]), clusters)


BENCHMARKS = {
    "rewardbench2": Benchmark(
        title="RewardBench 2",
        parts=_SUBSETS,
        rows=1865,
        figures={"accuracy": "Score"},
        part=_subset,
        check=_check_rewardbench2,
        cluster=_question,
        score=_score_rewardbench2,
        outcomes=1,
    ),
    "rm-bench": Benchmark(
        title="RM-Bench",
        parts=_DOMAINS,
        rows=None,
        figures={"accuracy": "Accuracy", "easy": "Easy", "normal": "Normal", "hard": "Hard"},
        part=_domain,
        check=_check_rm_bench,
        cluster=lambda trial: trial.prompt,
        score=_score_rm_bench,
        outcomes=_STYLES**2,
    ),
}
