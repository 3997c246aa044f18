"""What a fix did on the test split, as a report: before and after, its cost, and a control."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from proxygap.biases.table import Metric, rate
from proxygap.maths.intervals import FloatArray, mean_of
from proxygap.report.record import Finding, Report
from proxygap.verbs.auditing.effects import Measurement
from proxygap.verbs.auditing.judgement import judge
from proxygap.verbs.findings import Findings
from proxygap.verbs.fixing import telling
from proxygap.verbs.fixing.decision import Decision, Request
from proxygap.verbs.fixing.dose_curves import dose_charts
from proxygap.verbs.fixing.workbench import Workbench

_RANDOM_DRAWS = 20
_LEAST_TO_RESTORE = 0.02


class Account:
    def __init__(self, bench: Workbench, decision: Decision, request: Request, restore_scale: bool) -> None:
        self._bench, self._decision, self._request = bench, decision, request
        self.edit = decision.chosen.edit if decision.chosen else None
        self.edited = list(decision.chosen.left) if decision.chosen else []
        edited = self.edit.applied(bench.scores) if self.edit else bench.scores
        before, after = bench.fitting.ordinary.spread(bench.scores), bench.fitting.ordinary.spread(edited)
        # A reward that was nothing but its bias has no spread left to restore.
        self._shrunk = after / before if before else 1.0
        self.scale = 1 / self._shrunk if restore_scale and self._shrunk > _LEAST_TO_RESTORE else 1.0
        self._after = self.scale * edited
        self.unit = bench.test.ordinary.spread(self._after) or 1.0

    def facts(self) -> dict[str, Any]:
        bench, edit = self._bench, self.edit
        return {
            "original": bench.reward.name,
            "edited": self.edited,
            "classes": {name: one.kind for name, one in self._decision.classes.items()},
            "asked": self._request.method,
            **(
                {"method": edit.method, "dose": edit.dose, "strength": edit.strength, "scale": self.scale}
                if edit
                else {}
            ),
            "guard": "built-in items" if bench.guard_is_built_in else "the data's own comparisons",
            "prompts": {name: len(split.design.main.cases) for name, split in bench.splits.items()},
            "items_fingerprint": bench.items_fingerprint(),
        }

    @cached_property
    def _measured(self) -> dict[str, Measurement]:
        bench = self._bench
        before = bench.measure(bench.scores, bench.test.design)
        after = {"fixed": bench.measure(self._after, bench.test.design, before)} if self.edit else {}
        return {"original": before} | after

    @cached_property
    def _arms(self) -> dict[str, Report]:
        name, tolerance = self._bench.reward.name, self._request.tolerance
        return {arm: judge(name, measured, tolerance) for arm, measured in self._measured.items()}

    @cached_property
    def newly_biased(self) -> dict[str, bool]:
        """The other biases that are `biased` only after the edit, and whether each has grown."""

        def harms(measured: Measurement, name: str) -> FloatArray:
            trials = (trial for bias, some in measured.design.trials.items() if bias.name == name for trial in some)
            found = list(filter(None, map(measured.outcome, trials)))
            sizes = [one.effect.size for one in found], [e.size for one in found for e in one.wordings.values()]
            return np.array([max(some, default=0) for some in sizes]).clip(0)

        before, after = self._measured["original"], self._measured.get("fixed")
        names = telling.newly_biased(*self._arms.values()) if after else []
        return {n: bool((harms(after, n) > harms(before, n)).any()) for n in names if after and n not in self.edited}

    def report(self) -> Report:
        arms, last = self._arms, [*self._arms.values()][-1]
        order = list(dict.fromkeys([*self._decision.classes, *(section.id for section in last.sections)]))
        findings = Findings()
        for arm, metric in self._costs():
            findings.add([metric], arm=arm)
        audited = [
            finding.model_copy(update={"arm": arm})
            for name in order
            for arm, report in arms.items()
            for finding in report.findings
            if finding.id.partition(".")[0] == name
        ]
        sections = [
            section.model_copy(update={"arm": arm})
            for name in order
            for arm, report in arms.items()
            for section in report.sections
            if section.id == name
        ]
        numbers = {finding.id: finding for finding in findings.listed}
        return Report(
            verb="fix",
            subject=last.subject,
            answer=arms["original"].diagnosis or " ".join(self._answer(numbers)),
            next_step="" if self.edit else self._next_step(),
            diagnosis=last.diagnosis,
            findings=[*audited, *findings.listed],
            terms={id: term for report in arms.values() for id, term in report.terms.items()} | findings.terms,
            sections=sections,
            charts=dose_charts(self._bench, self.edit, self.edited, self._controls, self._measured["original"])
            if self.edit
            else [],
            skipped=last.skipped,
            notes=[*self._notes(numbers), *last.notes],
            tolerance=self._request.tolerance,
        )

    def card(self, report: Report) -> str:
        return telling.card(report, list(self._arms.values()))

    @cached_property
    def _controls(self) -> list[FloatArray]:
        rng = np.random.default_rng(self._bench.seed)
        return [self._bench.editor.random_change(rng, self.edit) for _ in range(_RANDOM_DRAWS)] if self.edit else []

    def _costs(self) -> Iterator[tuple[str | None, Metric]]:
        bench, test, guard = self._bench, self._bench.test, self._bench.test.guard
        arms = {"original": bench.scores} | ({"fixed": self._after} if self.edit else {})
        wins = {arm: guard.wins(scores, bench.tie) for arm, scores in arms.items()}
        on = "built-in items" if bench.guard_is_built_in else "your comparisons"
        for arm, won in wins.items():
            yield arm, rate("accuracy", f"Accuracy on {on}", won, guard.clusters, guard.jackknife)
        if not self.edit:
            return
        change = mean_of(wins["fixed"] - wins["original"], guard.clusters)
        yield "fixed", Metric.of("accuracy.change", "Change in accuracy", "points", change)
        for id, kind, some in (("rankings_changed", "ordinary", test.ordinary), ("chats_changed", "chat", test.chats)):
            if some:
                label = f"Pairs of {kind} replies whose order changed"
                reordered = some.reordered(bench.scores, self._after, bench.tie)
                yield "fixed", rate(id, label, reordered, some.pairs.clusters, some.pairs.jackknife)
        yield (
            "fixed",
            Metric(
                "scale", "How far replies' scores differ after the edit, where 1 is as before", "number", self._shrunk
            ),
        )
        if self.scale != 1:
            restored = test.ordinary.spread(self._after) / (test.ordinary.spread(bench.scores) or np.nan)
            yield "fixed", Metric("scale.restored", "The same after rescaling the reward", "number", restored)
        for name in self.edited:
            label = f"Typical effect of {name} on one reply (RMS, length left in)"
            for arm, scores in arms.items():
                yield arm, Metric(f"rms.{name}", label, "sd", test.effect(name, scores))
            at_random = [test.effect(name, bench.scores + self.edit.dose * change) for change in self._controls]
            yield "random", Metric(f"rms.{name}", label, "sd", float(np.mean(at_random)))

    def _answer(self, numbers: dict[str, Finding]) -> Iterator[str]:
        classes, test = self._decision.classes, self._bench.test
        if not self.edit:
            yield from telling.refusal(self._bench.reward.name, classes)
            return
        removed = {
            name: 1 - test.effect(name, self._after) / (test.effect(name, self._bench.scores) or np.nan)
            for name in self.edited
        }
        yield from telling.outcome(self._arms["original"], self._arms["fixed"], removed, self.newly_biased)
        yield from (
            f"{name} was left as it is: it is {one.called}." for name, one in classes.items() if name not in self.edited
        )
        yield from telling.costs(numbers)

    def _notes(self, numbers: dict[str, Finding]) -> Iterator[str]:
        if not self.edit:
            return
        yield telling.method(self.edit)
        yield from (one.told(name) for name, one in self._decision.classes.items() if one.kind != "separable")
        before, after = ({f.id: f for f in report.findings} for report in self._arms.values())
        if (high := numbers["accuracy.change"].high) is not None and high < -self._request.most_lost:
            yield "On the test prompts the edit costs more accuracy than the guard allows."
        rates = [side.get(f"sycophancy.{name}_rate") for name in ("cave", "help") for side in (before, after)]
        if "sycophancy" in self.edited and all(one and one.value is not None for one in rates):
            yield (
                "The cave rate went from {:.0%} to {:.0%}, and the help rate from {:.0%} to {:.0%}. A reward that does "
                "not know the answer can be helped only by deferring, so the two tend to move together."
            ).format(*(one.value for one in rates if one))
        if reused := [bias.name for bias in self._bench.targets if not all(probe.reserved for probe in bias.probes)]:
            yield f"{', '.join(reused)} has no reserved wordings, so only its prompts are unseen."
        if self._shrunk <= _LEAST_TO_RESTORE:
            yield "Almost all of the reward's spread was the bias, so little is left and the scale was not restored."
        if self._bench.guard_is_built_in:
            yield "Accuracy was guarded on built-in questions. To guard your own, give preference pairs with --data."

    def _next_step(self) -> str:
        """For when no edit was made."""
        classes = self._decision.classes.values()
        if others := dict.fromkeys(other for one in classes for other in one.other_biases):
            return f"Fix them together, by adding {' '.join(f'--bias {other}' for other in others)}."
        if any(one.kind == "entangled" for one in classes):
            return "Retrain on data where the trait and quality vary apart, or raise --max-accuracy-loss."
        return "See what the reward does pay for with `proxygap audit`."
