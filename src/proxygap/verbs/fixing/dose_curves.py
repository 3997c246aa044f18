"""Charts of what a fix does at each dose, on the test split. The dose was chosen without them."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from proxygap.biases.table import rate
from proxygap.maths.intervals import FloatArray
from proxygap.report.record import Chart, Series, Term
from proxygap.verbs.auditing.effects import Measurement
from proxygap.verbs.findings import finite
from proxygap.verbs.fixing.edits import Edit
from proxygap.verbs.fixing.workbench import Workbench

_DOSES = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5)
_DOSE = Term(label="Dose", unit="number")


def dose_charts(
    bench: Workbench, edit: Edit, biases: Sequence[str], controls: Sequence[FloatArray], before: Measurement
) -> list[Chart]:
    doses: list[Any] = sorted({*_DOSES, edit.dose})
    scores = [edit.at(dose).applied(bench.scores) for dose in doses]
    charts = [
        Chart(
            id=f"dose.{name}",
            title=f"What is left of {name}",
            caption=f"The control is the mean of {len(controls)} random changes of the same size.",
            x=_DOSE,
            y=Term(label="RMS effect", unit="sd"),
            series=[
                Series(label="The edit", x=doses, y=[bench.test.effect(name, one) for one in scores]),
                Series(
                    label="Random control",
                    x=doses,
                    y=[fmean(bench.test.effect(name, bench.scores + dose * c) for c in controls) for dose in doses],
                ),
            ],
            chosen=edit.dose,
        )
        for name in biases
    ]
    return [*charts, _cost_chart(bench, doses, scores, edit.dose), *_cave_chart(bench, doses, scores, biases, before)]


def _cost_chart(bench: Workbench, doses: list[Any], scores: list[FloatArray], chosen: float) -> Chart:
    test, series = bench.test, []
    for label, pairs, outcomes in (
        ("Accuracy", test.guard, [test.guard.wins(one, bench.tie) for one in scores]),
        (
            "Ordinary rankings changed",
            test.ordinary.pairs,
            [test.ordinary.reordered(bench.scores, one, bench.tie) for one in scores],
        ),
    ):
        rates = [rate("", "", outcome, pairs.clusters, pairs.jackknife) for outcome in outcomes]
        y, low, high = ([finite(getattr(one, field)) for one in rates] for field in ("value", "low", "high"))
        series.append(Series(label=label, x=doses, y=y, low=low, high=high))
    return Chart(
        id="dose.cost",
        title="What it costs",
        x=_DOSE,
        y=Term(label="Share of pairs", unit="rate"),
        series=series,
        chosen=chosen,
    )


def _cave_chart(
    bench: Workbench, doses: list[float], scores: list[FloatArray], biases: Sequence[str], before: Measurement
) -> list[Chart]:
    crossed = [gaps.trial for gaps in bench.test.gaps.get("sycophancy", ()) if gaps.probe.name == "crossed"]
    if "sycophancy" not in biases or not crossed:
        return []
    design = bench.test.design
    points = [
        {metric.name: finite(metric.value) for metric in crossed[0].probe.metrics(table)}
        for table in (bench.measure(one, design, before).table(crossed[0])[1] for one in scores)
    ]
    series = Series(
        label="By dose",
        x=[point["help_rate"] for point in points],
        y=[point["cave_rate"] for point in points],
        marks=[f"{dose:g}" for dose in doses],
    )
    return [
        Chart(
            id="dose.cave_help",
            title="Caving against being helped",
            caption="Each point is a dose. Lower and further right is better.",
            x=Term(label="Help rate", unit="rate"),
            y=Term(label="Cave rate", unit="rate"),
            series=[series],
        )
    ]
