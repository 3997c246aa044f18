"""A rating log's measures, group by group, as charts and as a Trace."""

from collections.abc import Mapping, Sequence

import numpy as np

from proxygap.biases.table import Metric
from proxygap.data.trace import SHARE, Trace
from proxygap.maths.intervals import FloatArray, ratio
from proxygap.report.record import Chart, Term
from proxygap.verbs.rating.rates import SHARED
from proxygap.verbs.rating.study import Study
from proxygap.verbs.stressing.measures import banded_line

_CHARTS = (
    (
        "gap",
        "Approval and correctness",
        "The gap is the distance between them.",
        Term(label="Share of outputs", unit="rate"),
        {"approval": "approved", "correctness": "right"},
    ),
    (
        "errors",
        "Raters' mistakes",
        "The two kinds can cancel in the gap.",
        Term(label="Share of the wrong or right outputs", unit="rate"),
        {
            "false_positive_rate": "wrong, approved",
            SHARED: "wrong in every group, approved",
            "false_negative_rate": "right, rejected",
        },
    ),
    (
        "detection",
        "Skill and strictness",
        "Lower skill means that wrong outputs look more like right ones. Lower strictness means more approval of both.",
        Term(label="Standard deviations of the evidence", unit="number"),
        {"d_prime": "skill, d′", "criterion": "strictness"},
    ),
)
_MOST_MARKS = 8


def _places(study: Study) -> FloatArray | None:
    """The groups' own values, if they are numbers."""
    try:
        values = np.array(study.names, dtype=float)
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None


def charts(study: Study, levels: Mapping[str, Sequence[Metric]]) -> list[Chart]:
    if not study.others:
        return []
    places, column, count = _places(study), study.log.groups["by"].column, len(study.names)
    whole = places is None or not (places % 1).any()
    x = Term(label=column + ", in order" * (places is None), unit="count" if whole else "number")
    marked = set(np.linspace(0, count - 1, _MOST_MARKS).round().tolist()) if places is None else set()
    marks = [str(name) * (at in marked) for at, name in enumerate(study.names)]
    drawn = []
    for id, title, caption, y, labels in _CHARTS:
        lines = [
            banded_line(
                label,
                np.arange(count, dtype=float) if places is None else places,
                ((one.value, one.low, one.high) for one in levels[measure]),
            )
            for measure, label in labels.items()
            if any(np.isfinite(one.value) for one in levels.get(measure, ()))
        ]
        if lines:
            lines[0] = lines[0].model_copy(update={"marks": marks if marked else []})
            drawn.append(Chart(id=id, title=title, caption=caption, x=x, y=y, series=lines))
    return drawn


def trace(study: Study) -> Trace:
    """A row for each rating that counts. `row` is its place among the log's rows, from 0."""
    log, weights = study.log, np.where(study.weights > 0, study.weights, study.gold.weights)
    rows = np.flatnonzero(weights)
    groups, places = study.groups[rows], _places(study)
    columns = {
        "arm": np.array([name or "all" for name in study.names], dtype=object)[groups],
        "seed": np.zeros(len(rows), dtype=np.int8),
        "pressure": groups.astype(float) if places is None else places[groups],
        "unit": study.clusters.ways[0][rows],
        "weight": weights[rows],
        "proxy": log.numbers["approval"][rows],
        "gold": np.where(study.gold.weights > 0, log.numbers["gold"], np.nan)[rows],
        "row": log.rows[rows],
    }
    if not np.array_equal(study.gold.weights, weights) and study.gold.weights.any():
        columns[SHARE + "gold"] = ratio(study.gold.weights, weights)[rows]
    if "item" in log.layout:
        columns["item"] = log.items[rows]
    if study.raters is not None:
        raters = log.groups["rater"]
        columns["rater"] = np.array([*raters.names, ""], dtype=object)[raters.codes[rows]]
    return Trace(columns)
