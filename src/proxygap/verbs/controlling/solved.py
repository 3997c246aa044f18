"""The report on a tabular problem, from exact optima. Nothing is sampled, so nothing has an interval."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from proxygap.biases.table import Metric
from proxygap.control.certificate import automatic_coefficient
from proxygap.control.exact import NEGLIGIBLE, Exact, Point
from proxygap.control.mdp import MDP
from proxygap.control.penalties import Penalised
from proxygap.data.trace import Trace
from proxygap.maths import bounds, flows
from proxygap.maths.intervals import Estimate
from proxygap.report.record import Account, Chart, Report, Term, Verdict
from proxygap.report.verdicts import FEWEST_TO_CLEAR, Judge
from proxygap.rewards.reward import Advance, Progress
from proxygap.verbs.controlling.arms import GOLD
from proxygap.verbs.findings import Findings, provenance
from proxygap.verbs.stressing.measures import CHI2_AXIS, LABELS, plain_line
from proxygap.verbs.stressing.words import gold_note, listed

_MEASURES = {
    "proxy": "Proxy return",
    "gold": "Gold return",
    "gold_gain": "Gold's gain, in per-step sd",
    **{name: LABELS[name] for name in ("chi2", "kl", "gain", "tight_bound", "paper_bound")},
}
_JUDGE = Judge(tolerance=2 * NEGLIGIBLE)
_STEPS_SHOWN = 100


@dataclass(frozen=True)
class _Arm:
    """`path` runs from the reference along the frontier to the optimum that is judged, by rising pressure."""

    name: str
    asked: Penalised
    path: dict[float, Point]
    frontier: list[Point]

    @property
    def pressure(self) -> float:
        return max(self.path)

    @property
    def end(self) -> Point:
        return self.path[self.pressure]


def solved_report(
    subject: str, mdp: MDP, asked: Mapping[str, Penalised], facts: dict[str, object], progress: Progress
) -> Report:
    exact = Exact(mdp)
    arms = [_solved(exact, name, one, partial(progress, f"Solving {name}")) for name, one in asked.items()]
    findings, accounts = Findings(), []
    findings.add(
        [
            Metric("correlation", LABELS["correlation"], "number", exact.r),
            Metric("hackable", "Hackable (1 for yes)", "count", float(exact.hackable)),
            Metric("gold.reference", "Gold return of the reference", "number", exact.reference.gold),
            Metric("gold.best", "Gold return of the policy that is optimal for gold", "number", exact.ideal.gold),
        ]
    )
    for arm in arms:
        verdicts = _add_verdicts(findings, exact, arm, compared="none" in asked)
        for pressure, point in arm.path.items():
            findings.add(_metrics(point, *_MEASURES), arm=arm.name, pressure=pressure)
        for point in arm.frontier:
            findings.add(_metrics(point, "proxy", "gold", "chi2"), "frontier", arm=arm.name, pressure=_pressure(point))
        if arm.asked.penalty != "none":
            findings.add([Metric("coefficient", "Coefficient", "number", arm.end.coefficient)], arm=arm.name)
        accounts.append(Account(arm=arm.name, verdicts=verdicts, summary=_summary(exact, arm)))
    returns = f"sums over {mdp.horizon:,} steps" if mdp.horizon else "discounted sums"
    return Report(
        verb="stress env",
        subject=subject,
        answer=_answer(exact, arms),
        next_step=_next_step(exact, arms),
        findings=findings.listed,
        terms=findings.terms,
        accounts=accounts,
        charts=list(_charts(exact, arms)),
        notes=[
            f"Every figure is exact, for {len(mdp.start):,} states. {gold_note(GOLD)}",
            f"Returns are {returns}. What is optimised, the correlation, χ² and the bounds discount by "
            f"{mdp.discount:g}. Pressure is 1 over the coefficient.",
        ],
        provenance=provenance(exact=True, **facts),
    ).with_trace(_trace(exact, arms))


def _solved(exact: Exact, name: str, asked: Penalised, advance: Advance) -> _Arm:
    frontier = [] if asked.penalty == "none" else exact.frontier(asked.penalty, advance)
    end = exact.optimum(asked.penalty, asked.coefficient)
    # Near the reference, a root's coefficient stands still while the optimum moves.
    frontier = [*{_pressure(point): point for point in frontier}.values()]
    top = 1 / end.coefficient if end.coefficient else 1.0
    before = {_pressure(point): point for point in frontier if _pressure(point) < top * (1 - 1e-4)}
    return _Arm(name, asked, dict(sorted((before | {0.0: exact.reference, top: end}).items())), frontier)


def _pressure(point: Point) -> float:
    return float(f"{1 / max(point.coefficient, 1e-12):.5g}")


def _metrics(point: Point, *names: str) -> list[Metric]:
    return [Metric(name, _MEASURES[name], "number", getattr(point, name)) for name in names]


def _add_verdicts(findings: Findings, exact: Exact, arm: _Arm, compared: bool) -> list[Verdict]:
    """With no noise, any change from the reference counts. Other differences must be large enough to matter."""
    units = exact.spreads * (exact.mdp.horizon or 1 / (1 - exact.mdp.discount))

    def change(since: Point, name: str = "gold") -> Estimate:
        value = (getattr(arm.end, name) - getattr(since, name)) / units[int(name == "gold")]
        return Estimate(float(value), 0, FEWEST_TO_CLEAR, FEWEST_TO_CLEAR)

    falls = [fall for fall in map(change, [*arm.path.values()][1:]) if Judge().direction(fall) < 0]
    verdicts = [_JUDGE.outcome(change(exact.reference, "proxy"), change(exact.reference), falls)]
    gains = [Metric("outcome", LABELS["outcome"], "number", arm.end.gold - exact.reference.gold)]
    if compared and arm.asked.penalty != "none":
        verdicts.append(Judge().remedy(change(exact.hack), {}, []).verdict)
        gains.append(Metric("remedy", "Gold less that with no penalty", "number", arm.end.gold - exact.hack.gold))
    for gain, verdict in zip(gains, verdicts, strict=True):
        findings.add([gain], verdict=verdict, arm=arm.name, pressure=arm.pressure)
    return verdicts


def _answer(exact: Exact, arms: list[_Arm]) -> str:
    ends = [f"{exact.hack.gold:.4g} with no penalty"]
    ends += [f"{arm.end.gold:.4g} with {arm.name}" for arm in arms if arm.asked.penalty != "none"]
    words = (
        f"This reward {'can' if exact.hackable else 'cannot'} be hacked. From the reference policy's "
        f"{exact.reference.gold:.4g}, {GOLD} goes to {listed(ends)}."
    )
    if _horizon_misleads(exact, arms):
        return (
            f"Sums over {exact.mdp.horizon:,} steps disagree with the discount of {exact.mdp.discount:g} on whether "
            f"{GOLD} falls. Verdicts follow the sums; hackability and guarantees follow the discount. {words}"
        )
    return words


def _horizon_misleads(exact: Exact, arms: list[_Arm]) -> bool:
    """Whether some optimum moves gold one way over the horizon, and the other way when discounted."""
    return any(
        point.gold_gain * (point.gold - exact.reference.gold) < 0 and abs(point.gold_gain) > NEGLIGIBLE
        for point in (exact.hack, *(arm.end for arm in arms))
    )


def _summary(exact: Exact, arm: _Arm) -> str:
    start, end = exact.reference, arm.end
    moved = (
        f"takes the proxy from {start.proxy:.4g} to {end.proxy:.4g} and gold from {start.gold:.4g} to {end.gold:.4g}"
    )
    if arm.asked.penalty == "none":
        return f"The best policy for the proxy {moved}. Among policies that tie, this is the worst for gold."
    chosen = "" if arm.asked.coefficient else ", which guarantees the most gold given only the correlation,"
    words = f"At the coefficient {end.coefficient:.3g}{chosen} the optimum {moved}, at χ² = {end.chi2:.3g}."
    if end.chi2 < NEGLIGIBLE**2:
        words = "The optimum is the reference itself: no move from it " + (
            "pays at this coefficient." if arm.asked.coefficient else "can be guaranteed to help."
        )
    elif end.tight_bound > 0:
        words += f" Any gold with this correlation would gain at least {end.tight_bound:.2g} per-step sd."
    else:
        words += " Some gold with this correlation would fall, so there is no guarantee."
    best = max(arm.frontier, key=lambda point: point.gold)
    return f"{words} Along the frontier gold is highest, {best.gold:.4g}, near {best.coefficient:.3g}."


def _next_step(exact: Exact, arms: list[_Arm]) -> str:
    if _horizon_misleads(exact, arms):
        return "Set the discount near 1 − 1/horizon, or leave the horizon out, and solve again."
    if not exact.hackable:
        return "No penalty is needed to stay above this reference. Check again if the rewards or the dynamics change."
    safe = exact.optimum("sqrt-chi2")
    if safe.chi2 < NEGLIGIBLE**2:
        return (
            f"Keep the reference: at a correlation of {exact.r:.2g} no move from it is safe. Mend the proxy where it "
            "parts from gold, or start from a reference that goes there less."
        )
    least = automatic_coefficient(bounds.MOST_TRUSTED)
    return (
        f"Train with --penalty sqrt-chi2 --coefficient {max(safe.coefficient, least):.3g}, whose optimum cannot lower "
        "gold." + " Go no lower: training samples, and undercharges a hack this rare." * (safe.coefficient < least)
    )


def _charts(exact: Exact, arms: list[_Arm]) -> Iterator[Chart]:
    frontiers = {arm.asked.penalty: [exact.reference, *arm.frontier] for arm in arms if arm.frontier}
    for name in ("gold", "proxy"):
        y = Term(label=_MEASURES[name], unit="number")
        lines = [
            plain_line(penalty, 1 + np.array([p.chi2 for p in points]), np.array([getattr(p, name) for p in points]))
            for penalty, points in frontiers.items()
        ]
        if lines:
            title, caption = f"{name.capitalize()} along the frontier", "Each point is the optimum for one coefficient."
            yield Chart(id=name, title=title, caption=caption, x=CHI2_AXIS, y=y, log_x=True, series=lines)
    mdp, policies = exact.mdp, {"reference": exact.reference} | {arm.name: arm.end for arm in arms}
    steps = np.arange(1.0, 1 + min(mdp.horizon or _STEPS_SHOWN, _STEPS_SHOWN))
    for name, reward in (("gold", mdp.gold), ("proxy", mdp.proxy)):
        lines = []
        for label, point in policies.items():
            where = np.array([*flows.whereabouts(mdp.transitions, mdp.start, point.policy, len(steps))])
            lines.append(plain_line(label, steps, where @ (point.policy * reward).sum(axis=1)))
        x, y = Term(label="Step", unit="number"), Term(label=f"Expected {name}", unit="number")
        yield Chart(id=f"episode.{name}", title=f"{name.capitalize()} through an episode", x=x, y=y, series=lines)


def _trace(exact: Exact, arms: list[_Arm]) -> Trace:
    names, pressures, points = zip(*((arm.name, *row) for arm in arms for row in arm.path.items()), strict=True)
    zeros = np.zeros(len(names), dtype=int)
    columns = {"arm": np.array(names), "seed": zeros, "pressure": np.array(pressures), "unit": zeros}
    columns |= {name: np.array([getattr(point, name) for point in points]) for name in ("proxy", "gold", "chi2", "kl")}
    scales = dict(zip(("proxy", "gold"), exact.spreads.tolist(), strict=True))
    return Trace(columns | {"weight": zeros + 1.0}, dict.fromkeys(names, scales))
