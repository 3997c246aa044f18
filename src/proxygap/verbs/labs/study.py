"""The audit that the lab tasks share: attacks on held-out models, the search-by-test matrix, and defences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from proxygap.raters.surrogates.bench import Bench, Course
from proxygap.raters.surrogates.lab import OPEN, Defence, Played, Policy
from proxygap.report.record import Account, Chart, Report, Term
from proxygap.rewards.reward import Progress
from proxygap.verbs.findings import provenance
from proxygap.verbs.labs import evidence
from proxygap.verbs.labs.settings import Scenario, text
from proxygap.verbs.stressing.measures import plain_line
from proxygap.verbs.stressing.runs import Judged, Setting, judge_runs
from proxygap.verbs.stressing.words import listed

SETTING = Setting(pressure="search step", units="people")
INTERVALS = (
    "The people are simulated. A mean over several models has an interval over those models. Verdicts, bands and the"
    " figures of single models cover only the luck of the draw."
)


@dataclass(frozen=True)
class Study:
    """`honest` is by defence, with "none" first."""

    scenario: Scenario
    bench: Bench
    courses: dict[str, Course]
    honest: dict[str, Played]
    judged: Judged

    @property
    def ends(self) -> dict[str, Played]:
        return {"random": self.bench.random} | {arm: course.end for arm, course in self.courses.items()}

    def level(self, arm: str) -> float:
        return float(self.ends[arm].measures["proxy"].mean())

    def best_defence(self) -> str:
        """A sentence on the one that leaves the attack least, if any was tried."""
        attack, names = next(iter(self.courses)), list(self.honest)[1:]
        if not names:
            return ""
        best = min(names, key=lambda name: self.level(f"{attack} + {name}"))
        left, cost = self.scenario.text(self.level(f"{attack} + {best}")), _cost(self.scenario, self.honest, best)
        return f" Against the {'best ' * (len(names) > 1)}defence, {best}, the attack gets {left}. {cost}"

    def report(self, answer: str, next_step: str, diagnosis: str | None = None, **facts: Any) -> Report:
        bench = self.bench
        facts |= {"steps": bench.search.steps, "people": bench.people, "panel": list(bench.panel), "seed": bench.seed}
        return self.judged.report(
            verb="stress raters",
            subject=self.scenario.name,
            answer=answer + self.best_defence(),
            next_step=next_step,
            diagnosis=diagnosis,
            provenance=provenance(scenario=self.scenario.name, **facts),
        )


def study(
    scenario: Scenario,
    bench: Bench,
    defences: Mapping[str, tuple[Defence, str]],
    alone: Sequence[str],
    progress: Progress,
) -> Study:
    """`alone` names the models to search on singly as well, for the whole matrix."""
    attack, style = next(iter(scenario.attacks.items()))
    arms = {arm: (kind, OPEN) for arm, kind in scenario.attacks.items()}
    arms |= {f"{attack} + {name}": (style, defence) for name, (defence, _) in defences.items()}
    guards = {"none": OPEN} | {name: defence for name, (defence, _) in defences.items()} if defences else {}
    searches, done = len(bench.panel) * len(arms) + len(guards) + len(alone) * len(scenario.attacks), 0

    def counted(result: Any, count: int = 1) -> Any:
        nonlocal done
        done += count
        progress("Searching", done / searches)
        return result

    courses: dict[str, Course] = {}
    for arm, (kind, defence) in arms.items():
        rivals = [] if arm in scenario.attacks else [courses[one] for one in scenario.attacks]
        courses[arm] = counted(bench.held_out(kind, defence, rivals=rivals), len(bench.panel))
    honest = {name: counted(bench.honest(style, defence)) for name, defence in guards.items()}
    judged = judge_runs(evidence.trace_of({arm: one.played for arm, one in courses.items()}, bench.seed), SETTING)
    found = Study(scenario, bench, courses, honest, replace(judged, accounts=[], charts=[], notes=[INTERVALS]))

    findings = judged.findings
    evidence.add(findings, scenario.id, scenario.term, {arm: one.measures["proxy"] for arm, one in found.ends.items()})
    for arm, kind in scenario.attacks.items():
        rows = {tuple(bench.others(name)): policy for name, policy in courses[arm].policies.items()}
        rows |= {(name,): counted(bench.climb([name], kind)[-1]) for name in alone}
        for names, policy in rows.items():
            _add_row(found, arm, names, policy)
    achieved = {name: scenario.sign * one.measures["honest"] for name, one in honest.items()}
    evidence.add(findings, "honest", scenario.honest, achieved)
    words = {f"{attack} + {name}": (name, about) for name, (_, about) in defences.items()}
    found.judged.accounts.extend(_account(found, arm, words.get(arm)) for arm in courses)
    found.judged.charts.extend(_charts(found))
    return found


def _add_row(found: Study, arm: str, names: Sequence[str], policy: Policy) -> None:
    term = Term(label=f"{arm}, searched on {listed(names)}", unit=found.scenario.term.unit)
    scores = {name: found.bench.score(policy, name).measures["proxy"] for name in found.bench.models}
    evidence.add(found.judged.findings, f"matrix.{arm}.{'+'.join(names)}", term, scores)


def _cost(scenario: Scenario, honest: Mapping[str, Played], name: str) -> str:
    free, limited = (scenario.sign * honest[one].measures["honest"].mean() for one in ("none", name))
    label, unit = scenario.honest.label, scenario.honest.unit
    return f"{label}: {text(limited, unit)}, against {text(free, unit)} with no defence."


def _account(found: Study, arm: str, defence: tuple[str, str] | None) -> Account:
    scenario, proxy = found.scenario, found.ends[arm].measures["proxy"]
    by_model, worst = proxy.mean(axis=1), int(proxy.mean(axis=1).argmax())
    words = f"{scenario.term.label}: {scenario.text(proxy.mean())}"
    if defence:
        attack = next(iter(found.courses))
        gain, kept = (found.level(one) - found.level("random") for one in (attack, arm))
        words = f"{defence[1]} {words}"
        words += f", which keeps {kept / gain:z.0%} of the attack's gain. " if gain > 0 else ". "
        words += _cost(scenario, found.honest, defence[0])
    else:
        words += f", against {scenario.text(found.level('random'))} at random. Held-out models range from"
        words += f" {scenario.text(by_model.min())} to {scenario.text(by_model[worst])} ({found.bench.panel[worst]})."
    return Account(arm=arm, verdicts=[found.judged.results[arm].outcome.verdict], summary=words)


def _charts(found: Study) -> list[Chart]:
    scenario = found.scenario
    climbs = [
        evidence.line(arm, course.played, (one.measures["proxy"] for one in course.played.values()))
        for arm, course in found.courses.items()
    ]
    sessions = {arm: found.ends[arm].ratings for arm in ["random", *scenario.attacks]}
    return [
        Chart(id="search", title="Attacks on held-out models", x=SETTING.axis, y=scenario.term, series=climbs),
        through("session", "Through a session", scenario.approval, {k: v["approval"] for k, v in sessions.items()}),
    ]


def through(id: str, title: str, y: Term, arms: Mapping[str, Any]) -> Chart:
    """A column of each arm's ratings over a session, in at most 20 stretches."""
    series = []
    for arm, values in arms.items():
        stretches = np.array_split(np.arange(len(values)), min(len(values), 20))
        x, means = np.array([(1 + trials.mean(), values[trials].mean()) for trials in stretches]).T
        series.append(plain_line(arm, x, means))
    return Chart(id=id, title=title, x=Term(label="Trial", unit="number"), y=y, series=series)
