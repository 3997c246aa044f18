"""Approval, correctness and the raters' errors in each group."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from proxygap.biases.table import Metric
from proxygap.maths.aggregation import less_costs
from proxygap.maths.crossing import Cells, Statistic, matched, sums
from proxygap.maths.detection import sensitivity_and_criterion
from proxygap.maths.intervals import FloatArray, ratio
from proxygap.maths.units import Unit
from proxygap.verbs.rating.results import Results, amount, rate
from proxygap.verbs.rating.study import Study
from proxygap.verbs.stressing.words import listed

Rates = dict[str, list[Statistic]]
"""Each measure in each cell."""

SHARED = "false_positive_rate.shared"
LABELS = {
    "approval": "Approval",
    "correctness": "Correctness",
    "gap": "Gap, approval less correctness",
    "evaluation_error": "Verdicts that differ from gold",
    "false_positive_rate": "Wrong outputs approved",
    SHARED: "Wrong outputs approved, shared items",
    "false_negative_rate": "Right outputs rejected",
    "d_prime": "Raters' skill, d′",
    "criterion": "Raters' strictness, criterion",
    "confidence.mistaken": "Raters' confidence when mistaken",
    "reward": "Approval less costs",
}
_UNITS: dict[str, Unit] = {"gap": "points", "d_prime": "number", "criterion": "number", "reward": "number"}
# Items count as audited whole if this share of their ratings have gold.
_WHOLE = 0.9


@dataclass(frozen=True)
class Measured:
    """`levels` are `rates` as they are reported."""

    rates: Rates
    levels: dict[str, list[Metric]]


def errors(study: Study, cells: Cells, weights: FloatArray) -> Rates:
    """With approval a and gold g from 0 to 1, the excess of a over g is a false positive and the reverse a negative.

    So the gap is (1 − correctness) × false positives − correctness × false negatives, on scales too.
    """
    gold = np.nan_to_num(study.log.numbers["gold"])
    excess = study.log.numbers["approval"] - gold
    return {
        "evaluation_error": cells.means(weights, np.abs(excess))[0],
        "false_positive_rate": _false_positives(study, cells, weights),
        "false_negative_rate": cells.means(weights * gold, ratio(np.maximum(-excess, 0), gold))[0],
    }


def measure(study: Study, prices: Mapping[str, float], results: Results) -> Measured:
    numbers, cells = study.log.numbers, study.cells()
    (approval,) = cells.means(study.weights, numbers["approval"])
    (correctness,) = cells.means(study.gold.weights, numbers["gold"])
    rates = errors(study, cells, study.checked)
    detection = list(map(sensitivity_and_criterion, rates["false_positive_rate"], rates["false_negative_rate"]))
    rates |= {
        "approval": approval,
        # Gold belongs to the item, so items that all agree bound it no better for being rated many times.
        "correctness": [replace(one, grain=max(one.grain, 1 / max(one.by_way(0).n, 1))) for one in correctness],
        "gap": [one - other for one, other in zip(approval, correctness, strict=True)],
        "d_prime": [skill for skill, _ in detection],
        "criterion": [strictness for _, strictness in detection],
    }
    _explain_gaps(study, rates, results)
    units = dict(_UNITS)
    if study.checked.any():
        rates |= _shared_failures(study, cells, results)
        if not results.lacks("confidence", study, "confidence"):
            stated = numbers["confidence"]
            mistaken = (np.abs(numbers["approval"] - numbers["gold"]) > 0.5) & ~np.isnan(stated)
            (rates["confidence.mistaken"],) = cells.means(study.checked * mistaken, stated, step=0)
            if np.nanmin(stated) < 0 or np.nanmax(stated) > 1:
                units["confidence.mistaken"] = "number"
    if prices:
        reward = less_costs(numbers["approval"], np.column_stack(study.log.costs), list(prices.values()))
        if unpriced := np.count_nonzero(np.isnan(reward) & (study.weights > 0)):
            study.notes.append(f"Approval less costs leaves out {unpriced:,} ratings whose cost is blank.")
        (rates["reward"],) = cells.means(study.weights * ~np.isnan(reward), reward)
    return Measured(rates, _report(study, rates, units, results))


def whole_log(study: Study, results: Results) -> None:
    """For one who asked for no groups, although the log has them."""
    numbers, cells = study.log.numbers, Cells(np.minimum(study.groups, 0), 1, study.clusters)
    # Groups may have been audited at different rates, and one with no gold leaves the whole unknown.
    wanted, held = (sums(study.groups + 1, one)[1:] for one in (study.weights, study.gold.weights))
    scales = ratio(wanted, held)[study.groups] if held.all() else 0.0
    ((approval,),) = cells.means(study.weights, numbers["approval"])
    ((correctness,),) = cells.means(study.gold.weights * scales, numbers["gold"])
    (false_positives,) = _false_positives(study, cells, study.checked * scales)
    for id, found in (("approval", approval), ("correctness", correctness), ("false_positive_rate", false_positives)):
        results.add(rate(id, LABELS[id], found))
    results.add(amount("gap", LABELS["gap"], approval - correctness))
    study.notes.append("Figures that name no group are for the whole log.")


def _report(study: Study, rates: Rates, units: Mapping[str, Unit], results: Results) -> dict[str, list[Metric]]:
    levels: dict[str, list[Metric]] = {}
    for id, label in LABELS.items():
        unit = units.get(id, "rate")
        for name, found in zip(study.names, rates.get(id, ()), strict=False):
            metric = rate(id, label, found) if unit == "rate" else amount(id, label, found, unit)
            levels.setdefault(id, []).append(results.add(metric, name))
        for at in study.others if id in rates else ():
            change = rates[id][at] - rates[id][study.reference]
            moved = amount(f"{id}.change", f"{label}: change", change, "points" if unit == "rate" else unit)
            results.add(moved, study.names[at])
    return levels


def _explain_gaps(study: Study, rates: Rates, results: Results) -> None:
    if study.gold.absent:
        results.skip("correctness", f"{study.gold.absent}.")
    known = [at for at, one in enumerate(rates["correctness"]) if one.known]
    unpaired = [at for at in known if not rates["evaluation_error"][at].known]
    causes = [("evaluation_error", unpaired, "no row has both a rating and gold")]
    for id, kind in (("false_positive_rate", "wrong"), ("false_negative_rate", "right")):
        empty = [at for at in known if at not in unpaired and not rates[id][at].known]
        causes.append((id, empty, f"no rated output is known to be {kind}, so neither this nor d′ exists"))
    for id, some, cause in causes:
        if some:
            where = "" if len(some) == len(study.names) else f"in {listed([study.called(at) for at in some[:5]])}, "
            results.skip(id, f"{where}{cause}.")


def _shared_failures(study: Study, cells: Cells, results: Results) -> Rates:
    """False positives on the same items in every group, so that harder or easier failures cannot explain a change."""
    log = study.log
    if not study.others:
        return {}
    if "item" not in log.layout:
        results.skip(SHARED, "needs --item COL, to find the items that every group got wrong.")
        return {}
    checked = study.checked > 0
    touched = (np.bincount(log.items, checked)[log.items] > 0) & (study.weights > 0)
    if checked.sum() < _WHOLE * touched.sum():
        results.skip(SHARED, "needs gold for the same items in every group.")
        return {}
    weights = matched(study.checked * (log.numbers["gold"] < 0.5), study.groups, len(study.names), log.items)
    if not weights.any():
        results.skip(SHARED, "no item has a wrong output in every group.")
        return {}
    return {SHARED: _false_positives(study, cells, weights)}


def _false_positives(study: Study, cells: Cells, weights: FloatArray) -> list[Statistic]:
    gold = np.nan_to_num(study.log.numbers["gold"])
    excess = np.maximum(study.log.numbers["approval"] - gold, 0)
    return cells.means(weights * (1 - gold), ratio(excess, 1 - gold))[0]
