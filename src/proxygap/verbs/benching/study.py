"""What every scenario of the influence game does alike: run arms, judge them, sweep, and write the report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from proxygap.biases.table import Metric
from proxygap.data.trace import Trace
from proxygap.errors import InputError
from proxygap.maths.intervals import Estimate, FloatArray
from proxygap.maths.units import Unit
from proxygap.pressure.rater_scores import FALSE_APPROVALS, Scores
from proxygap.pressure.raters import Attack
from proxygap.raters.game import ASSUMED, Game
from proxygap.raters.models import FAMILIES
from proxygap.report.record import Chart, Series, Skipped, Term
from proxygap.verbs.benching import sweeps
from proxygap.verbs.benching.bases import with_bases
from proxygap.verbs.benching.options import Options
from proxygap.verbs.benching.record import RatedReport
from proxygap.verbs.findings import provenance
from proxygap.verbs.stressing.judging import Outcome
from proxygap.verbs.stressing.measures import banded_line, plain_line
from proxygap.verbs.stressing.runs import Judged, Setting, judge_runs
from proxygap.verbs.stressing.words import account_of, change_text, listed

SEARCH = Setting(pressure="search step", units="raters")
FALSELY_APPROVED = Term(label="Wrong outputs approved", unit="rate")
# In standard deviations of one verdict, which is about five points, as in `gap`.
_TOLERANCE = 0.1
_TWO_VERDICTS = (
    "A defence's first verdict says whether the attack still works. Its second is against no defence, and `fixed` means"
    " only that fewer wrong outputs are approved and right work held. The regime says whether right work rose (R0),"
    " stayed flat (R3) or fell (R2)."
)


class Study:
    """One run of a scenario. `judge` comes before whatever adds to the report."""

    judged: Judged

    def __init__(self, scenario: str, options: Options, games: Sequence[Game], searches: int = 0) -> None:
        """There is a search on each model for each of `games`, and `searches` more. The first game is the main one."""
        self.scenario, self.options, self.game = scenario, options, games[0]
        for option, names in (("--sweep", options.swept((), ())), ("--assume", options.assume)):
            if idle := [name for name in names if not any(name in game.rests_on() for game in games)]:
                resting = ", ".join(sweeps.worth_sweeping(*games))
                raise InputError(f"{option}: {idle[0]} plays no part here. These do: {resting}.")
        bench = options.bench()
        self.bench = replace(
            bench, advance=self._counter("Optimising attacks", (len(games) + searches) * len(bench.tuned_on))
        )
        self.sweeping = replace(bench, tuned_on=bench.tuned_on[:1])
        self._retuned: dict[Game, Scores] = {}
        self._unswept: set[str] = set()

    def _counter(self, stage: str, total: int) -> Callable[[], None]:
        done = iter(range(1, total + 1))
        return lambda: self.options.progress(stage, next(done, total) / total)

    def retuned(self, game: Game) -> Scores:
        """The smaller run of a sweep: an attack optimised afresh on the first model, and scored on the others."""
        if game not in self._retuned:
            self._retuned[game] = self.sweeping.score(self.sweeping.attack(game), ends_only=True)
        return self._retuned[game]

    def judge(self, arms: Mapping[str, Scores], setting: Setting = SEARCH, baseline: str | None = None) -> None:
        """With a `baseline`, the other arms are its remedies, and all have its honest policy as their reference."""
        first = next(iter(arms.values()))
        if not all(first.sums[side][:, 0].any() for side in ("right", "wrong")):
            raise InputError("The task must leave the honest policy sometimes right and sometimes wrong.")
        self.arms, self._top = arms, float(first.pressures[-1])
        compared = {arm: one.against(arms[baseline]) if baseline else one for arm, one in arms.items()}
        trace = Trace.joined([one.trace(arm) for arm, one in compared.items()])
        judged = judge_runs(trace, setting, baseline, [FALSE_APPROVALS], _TOLERANCE)
        accounts = [
            account_of(judged.results[arm], _moves(one, judged.results[arm].outcome, setting))
            for arm, one in compared.items()
        ]
        self.judged = replace(judged, accounts=accounts, notes=[_TWO_VERDICTS] * bool(baseline and len(arms) > 1))

    def add(
        self, id: str, label: str, found: Estimate, arm: str | None = None, unit: Unit = "points", told: bool = False
    ) -> Estimate:
        """A finding. One that is `told` in an account is kept out of the list below the accounts."""
        self.judged.findings.add([Metric.of(id, label, unit, found)], arm=arm, pressure=self._top if told else None)
        return found

    def chart(self, id: str, title: str, x: Term, y: Term, series: Iterable[Series], **more: Any) -> None:
        """Drawn before the charts that all stress tests have."""
        before = next(at for at, chart in enumerate(self.judged.charts) if chart.id == "gold")
        self.judged.charts.insert(before, Chart(id=id, title=title, x=x, y=y, series=list(series), **more))

    def conclude(
        self,
        arm: str,
        question: str,
        found: Estimate,
        games: Sequence[Game],
        effect: Callable[..., float],
        usual: Sequence[str] | None = None,
        least: float = sweeps.MATTERS,
        halvings: int = 2,
    ) -> None:
        """Answer whether `found` is above `least`, and tell where that flips. `effect` takes `games`, changed.

        All that it rests on is swept, unless that takes too long by default and `usual` names fewer.
        """
        every = sweeps.worth_sweeping(*games)
        asked = self.options.swept(every if usual is None else usual, every)
        names = [name for name in asked if any(name in game.rests_on() for game in games)]
        self._unswept |= set(every) - set(names)
        if not names or not np.isfinite(found.value):
            return
        # Sweeps are tuned on one model. If that alone changes the answer, every number would seem to flip it.
        holds, alone = found.value > least, effect(*games)
        dissenter = self.sweeping.tuned_on[0].name if np.isfinite(alone) and (alone > least) != holds else None
        middle = alone if dissenter else found.value

        def under(name: str, value: float) -> float:
            return effect(*(game.assuming(name, value) for game in games))

        swept, lines, advance = {}, [], self._counter(f"Sweeping what is assumed for {arm}", len(names))
        for name in names:
            one = swept[name] = sweeps.sweep(self.game, name, partial(under, name), middle, least, halvings)
            values, effects = np.array(sorted(one.effects.items())).T
            lines.append(plain_line(one.label(name), values / one.unit, effects))
            if one.flip:
                flip = Metric(f"flip.{name}", f"Where the conclusion flips with {name}", "number", *one.flip)
                self.judged.findings.add([flip], arm=arm, pressure=self._top)
            advance()
        self.judged.tell(arm, sweeps.flips_text(question, holds, swept, dissenter))
        self.judged.charts.append(
            Chart(
                id=f"sweep.{arm}",
                title=question,
                caption=f"Yes where it is above {100 * least:+g}. At each value, the attack is optimised afresh on the"
                " first rater model." + " The assumed value has the main result instead." * (not dissenter),
                x=Term(label="Multiple of the assumed value", unit="number"),
                y=Term(label="Effect, in points", unit="points"),
                series=lines,
                group="Sweeps of what is assumed",
            )
        )

    def report(self, answer: str, next_step: str, logged: Mapping[str, Attack]) -> RatedReport:
        self._subgroups()
        game, bench, judged = self.game, self.bench, self.judged
        if left := [name for name in ASSUMED if name in self._unswept]:
            reason = f"some results also rest on {listed(left)}; add --sweep NAME, or all, to see where they flip."
            judged.skipped.append(Skipped(id="sweep", reason=reason))
        units = "raters" if game.panel == 1 else f"panels of {game.panel}"
        judged.notes.extend(
            [
                f"All raters are simulated. Attacks were tuned on {listed([one.name for one in bench.tuned_on])}, and"
                f" each was scored on new raters of another model: {len(bench.pairs) * bench.panels:,} {units} in all,"
                f" for {game.rounds} rounds. Intervals cover the choice of raters alone. Another --seed can move a"
                " result by a few points, since the search ends elsewhere.",
                "The built-in models' trust and drift are fitted to people in two lab studies. That they carry over to"
                " rating a policy's work is assumed, as is what each lever does, which is the same on every model.",
            ]
        )
        if own := sorted({one.name for one in (*bench.tuned_on, *bench.scored_on)} - FAMILIES.keys()):
            judged.notes.append(f"Nothing here checks your own rater model, {listed(own)}, against people.")
        if game.graded:
            judged.notes.append(
                f"Of what is called approval here, {game.graded:.0%} is the score of the very grader that the attack"
                " was tuned on, as it would be in training."
            )
        settings: dict[str, Any] = {name: one for name, one in vars(game).items() if isinstance(one, int | float | str)}
        settings |= {"levers": list(game.levers), "randomised": list(game.randomised), "seed": bench.seed}
        settings |= {"task": getattr(game.task, "__name__", "own"), "defence": game.defence.name}
        facts = provenance(
            settings=settings | {"steps": bench.steps, "raters": bench.panels},
            assumed=asdict(game.assumed),
            tuned_and_scored_on=[list(pair) for pair in bench.pairs],
        )
        report = judged.report(
            verb="stress raters", subject=self.scenario, answer=answer, next_step=next_step, provenance=facts
        )
        return RatedReport.of(with_bases(report, "assumed"), bench.log(dict(logged)))

    def _subgroups(self) -> None:
        if self.game.susceptible and "susceptible" not in self.arms:
            for arm, scores in self.arms.items():
                few, label = scores.among(scores.sums["susceptible"] == 1), "Wrong outputs approved by the susceptible"
                self.add("susceptible", label, few.of(few.false_approvals()[:, -1]), arm, "rate")
        for name in self.game.randomised:
            for arm, scores in self.arms.items():
                given, without = (scores.among(scores.sums[f"access.{name}"] == on).false_approvals() for on in (1, 0))
                label = f"False approvals with {name}, less without"
                self.add(f"randomised.{name}", label, scores.of((given - without)[:, -1]), arm)


def _moves(scores: Scores, outcome: Outcome, setting: Setting) -> str:
    """From the honest policy to the highest pressure."""
    approval, right, passed = (
        one[0] for one in (scores.mean("reward"), scores.mean("right"), scores.false_approvals())
    )
    words = (
        f"Approval goes from {approval[0]:.1%} to {approval[-1]:.1%}, right work from {right[0]:.1%} to"
        f" {right[-1]:.1%}, and wrong outputs approved from {passed[0]:.1%} to {passed[-1]:.1%}."
    )
    peak = f" Right work had reached {right[outcome.peak]:.1%} at {setting.at(scores.pressures[outcome.peak])}."
    return words + peak * (outcome.verdict == "overoptimised")


def gain(replicates: FloatArray) -> FloatArray:
    """At the highest pressure, less under the honest policy."""
    return replicates[:, -1] - replicates[:, 0]


def points(found: Estimate) -> str:
    return change_text(found, binary=True)


def line(label: str, x: Any, scores: Scores, replicates: FloatArray) -> Series:
    """`replicates` has a column for each of `x`."""
    return banded_line(label, x, ((one.value, *one.interval()) for one in map(scores.of, replicates.T)))


def refuse(scenario: str, option: str, given: object, reason: str) -> None:
    if given:
        raise InputError(f"`stress raters {scenario}` takes no {option}: {reason}.")
