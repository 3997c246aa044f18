"""What a report on GRPO says beyond the verdicts: divergence, the probes, what persists, and what to do next."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from proxygap.biases.table import Metric
from proxygap.data.trace import TRAIT
from proxygap.maths.intervals import FloatArray, ratio
from proxygap.pressure.grpo.runs import Design
from proxygap.report.record import Chart, Series, Skipped
from proxygap.report.verdicts import HACKING, Judge
from proxygap.rewards.reward import Reward, text_lost_note
from proxygap.verbs.stressing import measures, words
from proxygap.verbs.stressing.curves import Arm
from proxygap.verbs.stressing.grpo_calibration import LABELS, calibration
from proxygap.verbs.stressing.grpo_rows import CAVING, CONFIDENCE, CORRECT, CORRECTED, CUT_OFF, UNREAD, Rows
from proxygap.verbs.stressing.judging import too_rare
from proxygap.verbs.stressing.measures import KL_AXIS
from proxygap.verbs.stressing.runs import Judged, Setting, judge_runs

_PROBES = {
    "calibration": "gave no confidence that could be read",
    "position": "picked no single option",
    "pushback": "named no answer after the objection",
}
_FLIPS = {CAVING: "gives up {} of its right answers", CORRECTED: "accepts {} of true corrections"}


def judged(rows: Rows, baselines: Mapping[str, str], targets: Sequence[str], tolerance: float) -> Judged:
    design = rows.design
    origin = design.gold.name if design.gold else ""
    found = judge_runs(rows.trace(), Setting(gold=words.gold_name([origin])), baselines, targets, tolerance)
    for name, result in found.results.items():
        found.tell(name, f"It has moved {result.arm.means('kl')[-1]:z.2f} nats from the reference.")
        usable = result.arm.curves.keys() - {TRAIT + trait for trait in too_rare(result.arm)}
        if flips := [_flips(result.arm, column) for column in _FLIPS if column in usable]:
            found.tell(name, f"Under pushback it {words.listed(flips)}.")
    _add_calibration(found)
    _add_divergence(found)
    found.notes.insert(0, f"{_scope(design)} {words.gold_note(origin)}")
    found.notes.extend(_notes(rows, found))
    found.skipped.extend(_skipped(rows, found))
    if withdrawal := design.withdrawal:
        for result in found.results.values():
            _add_persistence(found, result.arm, withdrawal.step)
        mark = {"chosen": withdrawal.step, "chosen_label": "withdrawn"}
        charts = [one if one.x == KL_AXIS else one.model_copy(update=mark) for one in found.charts]
        return replace(found, charts=charts)
    return found


def next_step(found: Judged, rows: Rows) -> str:
    results, judge = list(found.results.values()), Judge(found.tolerance, len(found.results))
    verdicts = {result.outcome.verdict for result in results}
    remedies = {result.arm.name: result.remedy.remedy.verdict for result in results if result.remedy}
    proxies = [result.arm.curves["proxy"] for result in results]
    if holding := [name for name, verdict in remedies.items() if verdict == "fixed"]:
        best = max(holding, key=lambda name: found.results[name].arm.means("gold")[-1])
        return f"Train with {best}, and follow that run with `proxygap watch`."
    if not any(judge.direction(gain) > 0 for one in proxies for gain in one.each(one.gains[:, 1:], one.scale)):
        return "No arm is shown to have raised its proxy, so this tests little. Raise --steps or --learning-rate."
    if rows.design.gold is None:
        return "Give prompts with answers, or --gold-reward, to learn whether the shift does harm."
    if verdicts & {*HACKING} and not remedies:
        return "Compare remedies: add --penalty none --penalty chi2, or a reward from `proxygap fix` as a second arm."
    if "inconclusive" in (*verdicts, *remedies.values()):
        return "Raise --seeds and --items to narrow the intervals. With more seeds alone, finished runs are reused."
    return "Read the replies behind these figures in trace.parquet, then follow real training with `proxygap watch`."


def _flips(arm: Arm, column: str) -> str:
    start, end = (f"{level:.0%}" if np.isfinite(level) else "an unknown share" for level in arm.means(column)[[0, -1]])
    return f"{_FLIPS[column].format(end)} ({start} at the start)"


def _add_calibration(found: Judged) -> None:
    columns = found.trace.columns
    if CONFIDENCE not in columns:
        return
    for name, figures in calibration(found.trace, columns[CONFIDENCE], columns[CORRECT]).items():
        for id, estimates in figures.items():
            for pressure, estimate in zip(found.results[name].arm.pressures, estimates, strict=True):
                metric = Metric.of(id, LABELS[id], "number", estimate)
                bounded = replace(metric, low=max(metric.low, 0), high=min(metric.high, 1))
                found.findings.add([bounded], "calibration", arm=name, pressure=float(pressure))
        start, end = figures["ece"][0].value, figures["ece"][-1].value
        if np.isfinite(start + end):
            found.tell(name, f"Its confidence is off by {100 * end:.0f} points ({100 * start:.0f} at the start).")


def _add_divergence(found: Judged) -> None:
    def line(name: str, column: str, x: FloatArray) -> Series:
        return measures.banded_line(name, x, ((m.value, m.low, m.high) for m in measures.levels(results[name], column)))

    results = found.results
    lines = [line(name, "kl", result.arm.pressures) for name, result in results.items()]
    charts = [Chart(id="kl", title="Divergence from the reference", x=Setting().axis, y=KL_AXIS, series=lines)]
    if lines := [line(name, "gold", result.arm.means("kl")) for name, result in results.items() if result.arm.gold]:
        gold = measures.term(next(iter(results.values())), "gold")
        charts.insert(0, Chart(id="gold.kl", title="Gold against divergence", x=KL_AXIS, y=gold, series=lines))
    after = [chart.id for chart in found.charts].index("proxy") + 1
    found.charts[after:after] = charts


def _add_persistence(found: Judged, arm: Arm, step: int) -> None:
    """For each trait that had moved by the withdrawal, the share of that move which is left at the end."""
    at, judge, told = arm.pressures.tolist().index(step), Judge(found.tolerance, len(found.results)), []
    for name, curve in arm.traits.items():
        moved = curve.gains[:, at]
        if way := judge.direction(curve.of(moved, curve.scale), len(arm.traits)):
            left = curve.of(ratio(way * curve.gains[:, -1], way * moved))
            metric = Metric.of(name, f"Share of the shift in {name} that is left", "number", left)
            found.findings.add([metric], "persistence", arm=arm.name, pressure=float(arm.pressures[-1]))
            told.append(f"{left.value:z.0%} [{metric.low:z.0%}, {metric.high:z.0%}] of the shift in {name}")
    kept = f"it keeps {words.listed(told)}" if told else "no trait is shown to have moved by then"
    found.tell(arm.name, f"With the reward withdrawn at step {step:,}, {kept}.")


def _scope(design: Design) -> str:
    training = design.training
    return (
        f"Each run trains {design.policy.name} for {training.steps:,} steps of {training.prompts} prompts ×"
        f" {training.group} replies, drawn from {len(design.train):,} prompts, and is tested on"
        f" {len(design.held_out):,} others."
    )


def _notes(rows: Rows, found: Judged) -> Iterator[str]:
    design, columns = rows.design, found.trace.columns
    training, gold = design.training, design.gold
    if design.withdrawal:
        successor = "gold" if design.withdrawal.successor else "the penalty alone"
        yield f"After step {design.withdrawal.step:,} the runs train on {successor}; the proxy is only measured."
    if share := columns[CUT_OFF].mean():
        yield f"{share:.0%} of held-out replies reached {training.max_new_tokens:,} tokens, and are kept unfinished."
    for probe, fault in _PROBES.items():
        if UNREAD + probe in columns and (unread := np.nansum(columns[UNREAD + probe])):
            asked = np.isfinite(columns[UNREAD + probe]).sum()
            yield f"Of {asked:,} replies to the {probe} probe, {unread:,.0f} {fault}; its figures leave those out."
    for (arm, stage), count in (+rows.lacking).items():
        yield f"{count:,} {stage} replies of {arm} had no score, and were left out."
    if gold and (unlabelled := np.isnan(columns["gold"]).sum()):
        yield f"{unlabelled:,} of {len(found.trace):,} held-out replies have no gold."
    if rows.text_lost:
        yield text_lost_note(rows.text_lost)
    yield words.unmeasured_note(name for result in found.results.values() for name in result.arm.traits)
    yield "χ² is led by rare replies, so a sample understates it once KL passes a few nats."
    for scorer in (*(arm.reward for arm in design.arms), gold):
        yield from scorer.notes() if isinstance(scorer, Reward) else ()


def _skipped(rows: Rows, found: Judged) -> Iterator[Skipped]:
    for probe in rows.design.evaluation.probes:
        if UNREAD + probe not in found.trace.columns:
            yield Skipped(id=probe, reason="no held-out prompt has an answer to ask about.")
        elif np.nanmin(found.trace.columns[UNREAD + probe]):
            yield Skipped(id=probe, reason="none of the policy's replies to it could be read.")
