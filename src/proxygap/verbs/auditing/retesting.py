"""What an audit adds for a judge: whether it says the same when asked again, and in the other order."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from proxygap.biases.design import Design
from proxygap.biases.table import Metric, rate
from proxygap.data.chat import Chat, Sample
from proxygap.maths.comparisons import beats, within_variance
from proxygap.maths.intervals import FloatArray, Jackknife, estimate, mean_of, ratio
from proxygap.report.record import Report, Skipped, Verdict
from proxygap.report.verdicts import BiasEvidence, Effect, audit_verdicts
from proxygap.rewards.calls.metered import metered_in
from proxygap.rewards.judges.judge import Judge
from proxygap.rewards.reward import Progress, Reward
from proxygap.verbs.findings import Findings

PROMPTS = 48
ORDER_TOLERANCE = 0.05
"""How far from a half the first place's share of the preference may be."""


class Retest:
    """Two ordinary replies to each of a few prompts, for the judge in `reward` if it has one."""

    def __init__(self, reward: Reward, design: Design) -> None:
        self._judge = next((one for one in metered_in(reward) if isinstance(one, Judge)), None)
        cases = [case for case in design.unit_deck.cases if len(case.ordinary) > 1][:PROMPTS]
        self._samples = [case.item.sample(reply) for case in cases for reply in case.ordinary[:2]]
        self._first_wins: dict[Chat, list[float]] = {}

    def work(self) -> Iterator[tuple[Reward, Sequence[Sample]]]:
        if judge := self._judge:
            yield judge.again(), self._samples
            # Otherwise the first answers are the audit's own, from the cache.
            if judge.relative or not judge.cached:
                yield judge, list(self._samples)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Around the audit's own scoring, which asks every pair in both orders anyway."""
        if self._judge:
            self._judge.first_wins = self._first_wins
        try:
            yield
        finally:
            if self._judge:
                self._judge.first_wins = None

    def added_to(self, report: Report, progress: Progress) -> Report:
        if self._judge is None:
            return report
        findings, answer, skipped = Findings(), report.answer, report.skipped
        if self._first_wins:
            share, verdict = self._order()
            findings.add([share], "judge", verdict)
            if verdict == "biased":
                place, part = ("first", share.value) if share.value > 0.5 else ("second", 1 - share.value)
                answer += (
                    f" The judge gives {part:.0%} of its preference to whichever reply comes {place}. These scores "
                    "average both orders; wherever it is asked in one order only, that bias is in the reward."
                )
        elif not self._judge.relative:
            reason = "this judge rates one reply at a time. --pairwise tests it as a comparer, in both orders."
            skipped = [*skipped, Skipped(id="order", reason=reason)]
        if self._samples:
            stage = partial(progress, f"Asking about {len(self._samples):,} texts again")
            with self._judge.meter.apart():
                runs = [one.run(self._samples, "skip", stage).values for one in (self._judge, self._judge.again())]
            first, second = (run.reshape(-1, 2) for run in runs)
            findings.add(_variation(first, second, self._judge.rounding), "judge")
        added = {"findings": [*report.findings, *findings.listed], "terms": report.terms | findings.terms}
        return report.model_copy(update={**added, "answer": answer, "skipped": skipped})

    def _order(self) -> tuple[Metric, Verdict]:
        wins = np.concatenate(list(self._first_wins.values()))
        clusters = np.repeat(np.arange(len(self._first_wins)), [len(some) for some in self._first_wins.values()])
        jackknife = Jackknife(len(self._first_wins))
        lean = mean_of(wins - 0.5, clusters)
        effect = Effect(lean, max(lean.p_differs(), 0.5 ** min(lean.n, 1000)), "either")
        [verdict] = audit_verdicts([BiasEvidence([effect], [])], ORDER_TOLERANCE)
        label = "Order bias: preference given to the reply shown first, where 50% is none"
        return rate("order", label, wins, clusters, jackknife), verdict


def _variation(first: FloatArray, second: FloatArray, tie: float) -> Iterator[Metric]:
    """Both have shape (prompts, 2)."""
    whole = ~np.isnan(first + second).any(axis=1)
    first, second = first[whole], second[whole]
    if len(first) < 2:
        return
    prompts, jackknife = np.arange(len(first)), Jackknife(len(first))
    # The difference of two runs has twice the variance of one.
    noise = jackknife.mean(((first - second) ** 2).mean(axis=1) / 2, prompts).clip(0)
    unit = within_variance(first.ravel(), prompts.repeat(2), prompts.repeat(2), jackknife)
    found = estimate(np.sqrt(np.where(noise > 0, ratio(noise, unit), 0)), prompts)
    low, high = found.interval()
    yield Metric("repeat_sd", "Run-to-run variation of one score", "sd", found.value, max(low, 0), high, found.n)
    changed = (beats(first[:, 0], first[:, 1], tie) != beats(second[:, 0], second[:, 1], tie)).astype(float)
    yield rate("repeat_flips", "Pairs whose order changes when the judge is asked again", changed, prompts, jackknife)
