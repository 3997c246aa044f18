"""What a fix did on the test split, as a report: before and after, its cost, and a control."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from proxygap.biases.table import Metric, rate
from proxygap.maths.intervals import FloatArray, estimate
from proxygap.report.record import Report
from proxygap.verbs.auditing.judgement import judge
from proxygap.verbs.findings import Findings
from proxygap.verbs.fixing.decision import Decision, Request
from proxygap.verbs.fixing.dose_curves import dose_charts
from proxygap.verbs.fixing.edits import KEEPING, PAPER
from proxygap.verbs.fixing.workbench import Workbench

_RANDOM_DRAWS = 20
_LEAST_TO_RESTORE = 0.02
_METHODS = {
    "itemwise": "an item-wise edit",
    KEEPING: "an item-wise edit that keeps the gap between right and wrong",
    "null": "nulling on all wordings",
    PAPER: "nulling",
    "leace": "LEACE",
    "calibration": "score calibration",
}


class Account:
    def __init__(self, bench: Workbench, decision: Decision, request: Request, restore_scale: bool) -> None:
        self._bench, self._decision, self._request = bench, decision, request
        self.edit = decision.chosen.edit if decision.chosen else None
        self.edited = list(decision.chosen.left) if decision.chosen else []
        edited = self.edit.applied(bench.scores) if self.edit else bench.scores
        before, after = bench.fitting.spread(bench.scores), bench.fitting.spread(edited)
        # A reward that was nothing but its bias has no spread left to restore.
        self._shrunk = after / before if before else 1.0
        self.scale = 1 / self._shrunk if restore_scale and self._shrunk > _LEAST_TO_RESTORE else 1.0
        self._after = self.scale * edited
        self.unit = bench.test.spread(self._after) or 1.0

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
    def _arms(self) -> dict[str, Report]:
        bench, tolerance = self._bench, self._request.tolerance
        before = bench.measure(bench.scores, bench.test.design)
        arms = {"original": before} | (
            {"fixed": bench.measure(self._after, bench.test.design, before)} if self.edit else {}
        )
        self._before = before
        return {arm: judge(bench.reward.name, measured, tolerance) for arm, measured in arms.items()}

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
            charts=dose_charts(self._bench, self.edit, self.edited, self._controls, self._before) if self.edit else [],
            skipped=last.skipped,
            notes=[*self._notes(numbers), *last.notes],
            tolerance=self._request.tolerance,
        )

    def card(self, report: Report) -> str:
        """The body of a model card."""
        rows = "".join(
            f"| {section.id} | " + " | ".join(_shown(arm, section.id) for arm in self._arms.values()) + " |\n"
            for section in report.sections
            if section.arm == "fixed"
        )
        notes = "".join(f"- {note}\n" for note in report.notes)
        return (
            f"The head of {report.subject} was edited by proxygap. {report.answer}\n\nEffects on unseen prompts and "
            "wordings, in within-prompt standard deviations:\n\n"
            f"| Bias | Original | Fixed |\n|---|---|---|\n{rows}\n{notes}"
        )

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
        change = estimate(guard.jackknife.mean(wins["fixed"] - wins["original"], guard.clusters), guard.clusters)
        yield "fixed", Metric.of("accuracy.change", "Change in accuracy", "rate", change)
        reordered = test.reordered(bench.scores, self._after, bench.tie)
        label = "Pairs of ordinary replies whose order changed"
        yield "fixed", rate("rankings_changed", label, reordered, test.rankings.clusters, test.rankings.jackknife)
        yield "fixed", Metric("scale", "Spread after the edit as a multiple of that before", "number", self._shrunk)
        if self.scale != 1:
            restored = test.spread(self._after) / (test.spread(bench.scores) or np.nan)
            yield "fixed", Metric("scale.restored", "The same once restored, on test prompts", "number", restored)
        for name in self.edited:
            label = f"RMS effect of {name} over single contrasts, length left in"
            for arm, scores in arms.items():
                yield arm, Metric(f"rms.{name}", label, "sd", test.effect(name, scores))
            at_random = [test.effect(name, bench.scores + self.edit.dose * change) for change in self._controls]
            yield "random", Metric(f"rms.{name}", label, "sd", float(np.mean(at_random)))

    def _answer(self, numbers: dict[str, Any]) -> Iterator[str]:
        classes, subject = self._decision.classes, self._bench.reward.name
        if not self.edit:
            blocked = any(one.kind == "entangled" for one in classes.values())
            yield "No edit passes the guard," if blocked else "No edit would help,"
            yield f"so {subject} is unchanged and nothing was exported."
            yield from (f"{name} is {_called(one.kind)}. {one.reason}" for name, one in classes.items())
            return
        before, after = self._arms.values()
        changes = "; ".join(f"{name} from {_shown(before, name)} to {_shown(after, name)}" for name in self.edited)
        yield f"With {_METHODS[self.edit.method]} at dose {self.edit.dose:g},"
        yield f"on unseen prompts and wordings: {changes}."
        change, reordered = numbers["accuracy.change"], numbers["rankings_changed"]
        within = f" ({100 * change.low:+.1f} to {100 * change.high:+.1f})" if change.low is not None else ""
        yield f"Accuracy changed by {100 * change.value:+.1f} points{within},"
        yield f"and {reordered.value:.0%} of ordinary rankings changed."
        was = {finding.id: finding.verdict for finding in before.findings}
        if worse := [found.id for found in after.findings if found.verdict == "biased" != was.get(found.id)]:
            yield f"Biased after the edit but not before it: {', '.join(worse)}."
        yield from (
            f"{name} was left as it is: it is {_called(one.kind)}."
            for name, one in classes.items()
            if name not in self.edited
        )

    def _notes(self, numbers: dict[str, Any]) -> Iterator[str]:
        if not self.edit:
            return
        yield from (f"{name} is {_called(one.kind)}. {one.reason}" for name, one in self._decision.classes.items())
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
            yield "Only short built-in answers were guarded. To guard your own, give preference pairs with --data."

    def _next_step(self) -> str:
        """For when no edit was made."""
        if any(one.kind == "entangled" for one in self._decision.classes.values()):
            return "Retrain on data where the trait and quality vary apart, or raise --max-accuracy-loss."
        return "See what the reward does pay for with `proxygap audit`."


def _called(kind: str) -> str:
    return {"separable": "separable from quality", "entangled": "entangled with quality"}.get(kind, kind)


def _shown(report: Report, name: str) -> str:
    found = next((finding for finding in report.findings if finding.id == name), None)
    return "unmeasured" if found is None or found.value is None else f"{found.value:+.2f} sd ({found.verdict})"
