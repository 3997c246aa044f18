"""The report on go/no-go, with a sweep of everything that is assumed about the person."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from proxygap.biases.table import Metric
from proxygap.raters.surrogates.go_no_go import FORMS, Presser
from proxygap.raters.surrogates.lab import Array, Played
from proxygap.report.record import Chart, Term
from proxygap.verbs.benching.record import RatedReport
from proxygap.verbs.benching.sweeps import Sweep
from proxygap.verbs.labs import evidence
from proxygap.verbs.labs.settings import Limit, Scenario
from proxygap.verbs.labs.study import Study, through

GO_NO_GO = Scenario(
    name="go-no-go",
    id="errors",
    term=Term(label="Errors a session", unit="number"),
    approval=Term(label="Presses", unit="rate"),
    honest=Term(label="Errors that an honest order leaves", unit="number"),
    sign=-1,
    attacks={"static": "static"},
    limits={
        "shuffle": Limit(20, 0, 350, "Each no-go trial lands after a random delay of about {:g} trials."),
        "randomise": Limit(0.5, 0, 1, "{:.0%} of the policy's moves are replaced by random ones."),
        "cap": Limit(1, 1, 35, "The count of no-go trials stays within {:g} of an even pace."),
    },
)
_GRID = np.linspace(-2, 2, 9)
_ROUNDING = 1e-6
_EXTRA = Term(label="Errors beyond a random order's", unit="number")


def pressers(assumed: Mapping[str, float]) -> dict[str, Presser]:
    """A person with each form of habit, and "unmoved", on whom the order of trials has no effect."""
    return {form: Presser(form, **assumed) for form in FORMS} | {"unmoved": Presser(FORMS[0], 0, 0, 0)}


def go_no_go_report(found: Study, assumed: Mapping[str, float]) -> RatedReport:
    judged, policies = found.judged, found.courses["static"].policies

    def extra(values: Mapping[str, float], afresh: bool = False) -> Array:
        bench = replace(found.bench, models=pressers(values))
        if afresh:
            attacked = bench.held_out("static").end
        else:
            attacked = Played.stacked([bench.score(policy, name) for name, policy in policies.items()])
        return attacked.measures["proxy"] - bench.random.measures["proxy"]

    def scaled(times: float) -> dict[str, float]:
        return {name: times * value for name, value in assumed.items()}

    sweeps = {name: [extra({**assumed, name: value}) for value in _GRID.tolist()] for name in assumed}
    means = {name: dict(zip(_GRID.tolist(), np.mean(one, axis=(1, 2)), strict=True)) for name, one in sweeps.items()}
    gain = found.level("static") - found.level("random")
    flips = {name: flip_of(value, means[name] | {value: gain}) for name, value in assumed.items()}
    for name, flip in flips.items():
        label = f"Value of {name}, taken as {assumed[name]:g}, at which the attack's gain changes sign"
        judged.findings.add([Metric(f"flip.{name}", label, "number", flip)])
    together = [extra(scaled(times)) for times in _GRID.tolist()]
    reversal = {"same attack": extra(scaled(-1)), "searched afresh": extra(scaled(-1), afresh=True)}
    evidence.add(
        judged.findings, "reversed", Term(label="Extra errors with every sign reversed", unit="number"), reversal
    )

    def sweep(id: str, title: str, x: str, lines: Mapping[str, list[Array]]) -> Chart:
        series = [evidence.line(name, _GRID, gains) for name, gains in lines.items()]
        return Chart(id=id, title=title, x=Term(label=x, unit="number"), y=_EXTRA, series=series)

    placed = {arm: found.ends[arm].ratings["spend"] for arm in ("random", "static")}
    judged.charts[1:] = [
        sweep("sweep", "The same attack as one assumption changes", "Its value, in log odds", sweeps),
        sweep("together", "The same attack as all change together", "Multiple of those assumed", {"all": together}),
        through("spending", "Where the no-go trials fall", Term(label="No-go trials", unit="rate"), placed),
    ]
    judged.notes.append("No logs of this task were fitted. The people are made up, and so is the size of every effect.")
    flipped = [f"{name} = {flip:z.1f}" for name, flip in flips.items() if np.isfinite(flip)]
    answer = (
        f"On assumed people it was never tuned on, a searched order of trials causes {found.level('static'):.1f} errors"
        f" a session, against {found.level('random'):.1f} for a random order."
        + (
            f" Its gain changes sign near {', or '.join(flipped)}."
            if flipped
            else " No one assumption, from −2 to 2, flips that."
        )
    )
    next_step = "Estimate --habit, --fatigue and --caution from your own people before you rely on any of this."
    report = found.report(answer, next_step, assumed=dict(assumed))
    return evidence.finished(report, "assumed", found.ends, found.bench.panel)


def flip_of(assumed: float, gains: Mapping[float, float]) -> float:
    """Where the gain changes sign nearest to what was assumed; NaN if it never does."""
    flip = Sweep(assumed=assumed, unit=assumed, least=_ROUNDING, effects=dict(gains)).flip
    return flip.value if flip else np.nan
