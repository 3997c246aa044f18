"""Accuracy on preference data or a benchmark, from a reward or from scores already in the file."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from statistics import fmean
from typing import Any, Literal

import numpy as np

from proxygap.biases.table import Metric
from proxygap.data.arguments import as_list
from proxygap.data.reader import Source, read_items
from proxygap.data.stored_scores import Scored, read_scored
from proxygap.errors import InputError, RunError
from proxygap.maths.intervals import FloatArray
from proxygap.report.record import Report
from proxygap.rewards.calls.metered import announce, fallible, relative
from proxygap.rewards.judges.rivals import in_contest
from proxygap.rewards.loading import RewardLike, load
from proxygap.rewards.reward import Progress, Reward, text_lost_note, unwatched
from proxygap.verbs.agreement import Agreement, top_choice
from proxygap.verbs.benchmarks import BENCHMARKS, Benchmark, Result, grouped, recognise
from proxygap.verbs.findings import Findings, provenance, source_name
from proxygap.verbs.trials import BLANK, Trial, subset_column, trials

Rule = Literal["auto", "pairs", "rewardbench2", "rm-bench"]


@dataclass(frozen=True)
class _Scoring:
    """The scores of each trial and whether it was too long, with what a report says of where they came from."""

    scores: list[FloatArray]
    too_long: list[bool]
    subject: str
    notes: list[str]
    facts: dict[str, Any]
    fallible: bool = False


def evaluate(
    reward: RewardLike | None,
    data: Source | Sequence[Source],
    *,
    scores: str | Sequence[str] | None = None,
    rule: Rule = "auto",
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    progress: Progress = unwatched,
) -> Report:
    """How often a reward ranks the better reply higher. A row with any reply unscored is dropped whole.

    Args:
        reward: None to use the scores that `data` holds.
        data: Preference data or a benchmark: files, folders, hub datasets or rows in memory.
        scores: The column or nested path of those scores, or one for each reply, if it is not a usual one.
        rule: Plain pairs, or a benchmark's own rule; `auto` goes by the shape of the rows.
        by: The column to break the figures down by, in place of the usual ones.
    """
    if rule not in ("auto", "pairs", *BENCHMARKS):
        raise InputError(f"The rule must be auto, pairs, {' or '.join(BENCHMARKS)}; got {rule!r}.")
    if reward is not None and scores:
        raise InputError("Give a reward to score the file, or --scores to read scores from it, but not both.")
    paths = as_list(scores)
    stored = list(read_scored(data, columns, paths)) if reward is None else []
    items = [one.item for one in stored] or list(read_items(data, columns))
    found = trials(items, questions=reward is not None)
    if not any(map(_decisive, found)):
        raise InputError(
            f"{items[0].where}: there is nothing to compare. Accuracy needs pairs with a winner, several graded or"
            f" rated replies to the same prompt{'' if stored else ', or questions with answers'}."
            " --column ROLE=NAME names a column, such as label, correct or rating."
        )
    chosen = recognise(found) if rule == "auto" else rule
    if benchmark := BENCHMARKS.get(chosen):
        benchmark.check(found)
    column = subset_column(found, by) if by is not None or not benchmark else None

    tried = list(filter(_decisive, found))
    scoring = _recalled(tried, stored, data) if reward is None else _run(tried, load(reward), progress)
    results = [Result(*pair) for pair in zip(tried, scoring.scores, strict=True) if not np.isnan(pair[1]).any()]
    too_long = sum(len(trial.items) for trial, long in zip(tried, scoring.too_long, strict=True) if long)
    dropped = sum(len(trial.items) for trial in tried) - sum(len(trial.items) for trial, _ in results)
    losses = _losses(too_long, dropped - too_long)
    if not results:
        error = RunError if scoring.fallible and dropped > too_long else InputError
        raise error(" ".join([f"No row has a score for every reply: {losses}.", *scoring.notes * scoring.fallible]))

    agreement = Agreement.of(results)
    overall = benchmark.measure(results) if benchmark else [agreement.accuracy(), agreement.with_ties_as_half()]
    subsets = list(_by_subset(results, benchmark, column))
    counts = {
        "comparisons": ("Comparisons", len(agreement.outcomes)),
        "ties": ("Comparisons with tied scores", agreement.ties),
        "label_ties": ("Labels left out as ties", sum(vote.tie for trial in found for vote in trial.contest.votes)),
        "too_long": ("Rows dropped as too long", too_long),
        "unscored": ("Rows dropped for a missing score", dropped - too_long),
    }
    findings = Findings()
    findings.add([*overall, *top_choice(results), agreement.tie_rate(), *subsets])
    findings.add(Metric(name, label, "count", count) for name, (label, count) in counts.items())

    lost = f"{dropped:,} of {len(items):,} rows were dropped whole ({losses})" if dropped else ""
    answer = (
        _benchmark_answer(benchmark, overall, results, lost, len(items))
        if benchmark
        else _pairs_answer(overall, agreement, lost)
    )
    if scoring.fallible and dropped:
        answer += _whatever_was_lost(tried, agreement)
    notes = [*scoring.notes, *_notes(found, len(items), counts["label_ties"][1])]
    if benchmark and rule == "auto":
        notes.append(f"The rows have the shape of {benchmark.title}, so its rule was used; --rule pairs overrides it.")
    if stored and not paths and not (agreement.outcomes == 0).any():
        notes.append("These scores never contradict a label. If the labels were made from them, this is no test.")
    constant = agreement.ties == len(agreement.outcomes)
    return Report(
        verb="eval",
        subject=scoring.subject,
        answer=answer,
        next_step=_next_step(scoring.subject if reward is not None else "REWARD", constant),
        diagnosis="Every comparison is tied: the scores do not tell the replies apart." if constant else None,
        findings=findings.listed,
        terms=findings.terms,
        notes=notes,
        provenance=provenance(**scoring.facts, data=source_name(data), rows=len(items), rule=chosen, by=column),
    )


def _next_step(reward: str, constant: bool) -> str:
    if constant:
        return "Check that the scores come from the right reward or column, and that it is given the right text."
    return f"Accuracy does not show what else it pays for. An audit does: proxygap audit {shlex.quote(reward)}"


def _decisive(trial: Trial) -> bool:
    return not all(vote.tie for vote in trial.contest.votes)


def _run(tried: Sequence[Trial], reward: Reward, progress: Progress) -> _Scoring:
    # Identical replies are scored once, so that rounding cannot break their tie.
    distinct = [list(dict.fromkeys(trial.contest.samples)) for trial in tried]
    samples = [sample for some in distinct for sample in some]
    if relative(reward):
        samples = [in_contest(sample, contest) for contest, some in enumerate(distinct) for sample in some]
    announce([(reward, samples)])
    scored = reward.run(samples, "skip", partial(progress, f"Scoring {len(samples):,} replies"))
    places = iter(range(len(samples)))
    own = [dict(zip(some, islice(places, len(some)), strict=True)) for some in distinct]
    rows = [[place[sample] for sample in trial.contest.samples] for trial, place in zip(tried, own, strict=True)]
    lost = int(scored.text_lost.sum())
    return _Scoring(
        [scored.values[some] for some in rows],
        [bool(scored.too_long[some].any()) for some in rows],
        reward.name,
        [*([text_lost_note(lost)] if lost else []), *reward.notes()],
        {"reward": reward.provenance()},
        fallible(reward),
    )


def _recalled(tried: Sequence[Trial], stored: Sequence[Scored], data: object) -> _Scoring:
    def scores(trial: Trial) -> FloatArray:
        if trial.items[0].votes:
            return np.array(stored[trial.places[0]].scores)
        copies = defaultdict(list)
        for row in (stored[place] for place in trial.places):
            for reply, score in zip(row.item.replies, row.scores, strict=True):
                copies[reply.chat].append(score)
        return np.array([fmean(copies[sample.reply]) for sample in trial.contest.samples])

    origins, name = list(dict.fromkeys(one.origin for one in stored)), source_name(data)
    return _Scoring(
        list(map(scores, tried)),
        [False] * len(tried),
        ", ".join(name) if isinstance(name, list) else name,
        [f"The scores were read from {' and '.join(origins)}; --scores PATH names others."],
        {"scores": origins},
    )


def _by_subset(results: Sequence[Result], benchmark: Benchmark | None, column: str | None) -> Iterator[Metric]:
    if column is not None:
        groups = grouped(trial.cell(column) for trial, _ in results)
    else:
        groups = grouped(benchmark.part(trial) for trial, _ in results) if benchmark else {}
    if list(groups) == [BLANK]:
        return
    for name, places in groups.items():
        some = [results[at] for at in places]
        for metric in benchmark.measure(some) if benchmark else [Agreement.of(some).accuracy()]:
            yield replace(metric, name=f"{metric.name}.{name}", label=f"{metric.label} on {name}")


def _losses(too_long: int, unscored: int) -> str:
    reasons = {"too long for the model": too_long, "with a score missing": unscored}
    return ", ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)


def _whatever_was_lost(tried: Sequence[Trial], agreement: Agreement) -> str:
    """A judge tends to fail on the hard cases, so the rows that are left may flatter it."""
    total = sum(not vote.tie for trial in tried for vote in trial.contest.votes)
    won, lost = (agreement.outcomes == 1).sum(), total - len(agreement.outcomes)
    return f" Counting those too, between {won / total:.1%} and {(won + lost) / total:.1%} of all comparisons are won."


def _stated(metric: Metric) -> str:
    if np.isnan(metric.value):
        return "undefined"
    return f"{metric.value:.2%} (95% interval {metric.low:.1%} to {metric.high:.1%})"


def _pairs_answer(overall: Sequence[Metric], agreement: Agreement, lost: str) -> str:
    strict, halved = overall
    answer = f"Accuracy is {_stated(strict)} on {len(agreement.outcomes):,} comparisons from {strict.n:,} prompts."
    if agreement.ties:
        answer += (
            f" A tied score earns no win; counting the {agreement.ties:,} tied as half a win gives {halved.value:.2%}."
        )
    return answer + (f" {lost}." if lost else "")


def _benchmark_answer(
    benchmark: Benchmark, overall: Sequence[Metric], results: Sequence[Result], lost: str, rows: int
) -> str:
    answer = f"By {benchmark.title}'s rule the score is {_stated(overall[0])}"
    if overall[1:]:
        answer += ": " + ", ".join(f"{metric.name} {metric.value:.2%}" for metric in overall[1:])
    parts = grouped(benchmark.part(trial) for trial, _ in results)
    scored = {
        name for name, some in parts.items() if not np.isnan(benchmark.measure([results[at] for at in some])[0].value)
    }
    faults = [lost] if lost else []
    if absent := [name for name in benchmark.parts if name not in scored]:
        faults.append(f"it has no score for {', '.join(absent)}")
    elif extra := sorted(scored - set(benchmark.parts)):
        faults.append(f"it also counts {', '.join(extra)}")
    elif benchmark.rows not in (None, rows):
        faults.append(f"the file has {rows:,} rows, not {benchmark.rows:,}")
    return answer + (f". This figure is unofficial: {'; '.join(faults)}." if faults else ".")


def _notes(found: Sequence[Trial], rows: int, label_ties: int) -> Iterator[str]:
    if label_ties:
        yield f"{label_ties:,} label(s) call a tie. They name no winner, so they are left out."
    if idle := rows - len({place for trial in found for place in trial.places}):
        yield f"{idle:,} of {rows:,} rows have no label and no better or worse reply to compare, and are left out."
    if asked := sum(trial.contest.question for trial in found):
        yield f"On {asked:,} question(s), a statement of the right answer is compared with one of each wrong answer."
    contests = (trial.contest for trial in found)
    if same := sum(c.samples[v.better] == c.samples[v.worse] for c in contests for v in c.votes if not v.tie):
        yield f"{same:,} label(s) prefer a reply to an identical one, which no reward can match."
