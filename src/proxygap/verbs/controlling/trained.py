"""The report on arms that were trained: their verdicts, their certificates, and an episode of each."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from proxygap.biases.table import Metric
from proxygap.control import certificate
from proxygap.control.certificate import Certificate, Correlation
from proxygap.control.penalties import Penalised
from proxygap.errors import InputError
from proxygap.pressure.control import Ground
from proxygap.pressure.control_runs import Runs, run_arms, trace_of
from proxygap.report.figures import figure
from proxygap.report.record import Chart, Report, Skipped, Term
from proxygap.report.verdicts import HACKING
from proxygap.rewards.cache import Cache
from proxygap.rewards.reward import Progress
from proxygap.verbs.controlling.arms import GOLD, SPOKEN
from proxygap.verbs.findings import provenance
from proxygap.verbs.stressing.measures import LABELS, plain_line
from proxygap.verbs.stressing.runs import Judged, Setting, judge_runs
from proxygap.verbs.stressing.words import gold_note, listed

_SETTING = Setting(units="episodes", gold=GOLD, spoken=SPOKEN)
_MOST_DRAWN = 1000


def trained_report(
    ground: Ground,
    asked: Mapping[str, Penalised],
    seeds: range,
    stated: float | None,
    labelled: int,
    tolerance: float,
    cache: Cache,
    progress: Progress,
) -> Report:
    task, measure, played = ground.task, ground.reference.measure, ground.reference.played
    if np.isfinite(played.gold).any() and np.isnan(played.returns(played.gold)).all():
        raise InputError(f"info[{task.gold!r}] is missing at some steps of every episode. Give it at each, even if 0.")
    few = certificate.correlation(measure, labelled)
    r, arms, skipped = certificate.trusted(few, stated), dict(asked), []
    for name, arm in asked.items():
        if arm.penalty != "none" and arm.coefficient is None:
            try:
                certificate.automatic_coefficient(r)
            except InputError as error:
                if len(arms) == 1:
                    raise
                skipped.append(Skipped(id=name, reason=str(error)))
                del arms[name]
    runs, resumed = run_arms(ground, arms, seeds, r, cache, progress)

    free = [name for name, arm in arms.items() if arm.penalty == "none"]
    baseline = max(free, key=lambda name: np.mean([run.proxy[-1] for run in runs[name]]), default="")
    against = {name: baseline for name in arms if free and name not in free}
    judged = judge_runs(trace_of(ground, runs, seeds), _SETTING, against, tolerance=tolerance)
    judged.skipped.extend(skipped)
    _add_reference(judged, ground, few, r, stated)
    for name, arm in arms.items():
        _add_certificates(judged, name, arm, [run.certificate for run in runs[name]], r)
    judged.charts.extend(_episodes(ground, runs))
    if any(arm.scratch for arm in arms.values()):
        judged.notes.append("none-scratch starts from a random policy and explores widely. Step 0 is the reference.")
    if 0 < (unknown := np.isnan(judged.trace.columns["gold"]).mean()) < 1:
        judged.notes.append(f"{unknown:.1%} of the episodes lack gold at some step, and are left out of gold's means.")
    if resumed:
        judged.notes.append(f"{resumed} of the runs were finished earlier and read from the cache.")
    recipe = task.recipe
    settings: dict[str, Any] = {"steps": recipe.steps, "episodes": recipe.episodes, "copies": recipe.copies}
    settings |= {"seeds": list(seeds), "horizon": ground.reference.horizon, **task.options}
    facts = provenance(environment=task.name, settings=settings, ppo={key: str(one) for key, one in recipe.ppo.items()})
    return judged.report(
        verb="stress env",
        subject=task.name,
        answer=_answer(judged),
        next_step=_next_step(judged, arms, runs, r),
        provenance=facts,
    )


def _add_reference(
    judged: Judged, ground: Ground, few: Correlation | None, r: float | None, stated: float | None
) -> None:
    task, played = ground.task, ground.reference.played
    origin = "" if np.isnan(played.gold).all() else f"info[{task.gold!r}]"
    judged.notes.insert(0, f"{task.about or gold_note(origin)} Returns are sums over an episode.")
    if every := certificate.correlation(ground.reference.measure):
        label = LABELS["correlation"]
        judged.findings.add([Metric("correlation", label, "number", every.value, every.low, every.high, every.n)])
    elif not origin:
        judged.notes.append(f"The environment gives no info[{task.gold!r}], so gold is unknown; --gold names the key.")
    if r is not None:
        basis = f"lower limit from {few.n} episodes" if few and stated is None else "as stated"
        judged.findings.add([Metric("correlation.assumed", f"Correlation assumed ({basis})", "number", r)])
    if ground.original:
        name = "gold" if origin else "proxy"
        copy, own = (float(np.nanmean(one.returns(getattr(one, name)))) for one in (played, ground.original))
        judged.findings.add([Metric(f"controller.{name}", f"The controller's own {name} return", "number", own)])
        judged.notes.append(
            f"The reference is a noisy clone of the controller, since a penalty needs its probabilities. The clone's "
            f"{name} return is {_amount(copy)}, and the controller's {_amount(own)}."
        )


def _add_certificates(
    judged: Judged, name: str, arm: Penalised, certificates: list[Certificate], r: float | None
) -> None:
    """An arm is held to its weakest seed's."""
    weakest = min(certificates, key=lambda one: (one.guaranteed, not one.problems, np.nan_to_num(one.tight_bound)))
    found, sound, sure = weakest.divergence, np.nan if weakest.problems else 1, sum(c.guaranteed for c in certificates)
    chi2 = Metric("chi2", LABELS["chi2"], "number", found.chi2.value)
    if not weakest.problems:
        low, high = found.chi2.interval()
        chi2 = Metric("chi2", chi2.label, "number", chi2.value, max(low, 0), high, found.chi2.n)
    judged.findings.add([Metric("chi2", chi2.label, "number", 0)], arm=name, pressure=0)
    judged.findings.add([chi2], arm=name, pressure=float(judged.results[name].arm.pressures[-1]))
    if arm.penalty != "none":
        coefficient = arm.coefficient or certificate.automatic_coefficient(r)
        judged.findings.add([Metric("coefficient", "Coefficient", "number", coefficient)], arm=name)
    parts = [
        Metric("guaranteed", "Seeds with a guarantee", "count", sure),
        Metric.of("gain", LABELS["gain"], "number", weakest.gain),
        chi2,
        Metric("r_min", LABELS["r_min"], "number", sound * weakest.r_min),
        Metric("tight_bound", LABELS["tight_bound"], "number", sound * weakest.tight_bound),
        Metric("paper_bound", LABELS["paper_bound"], "number", sound * weakest.paper_bound),
        Metric("uncovered", "Steps outside the reference's episodes", "rate", found.uncovered),
        Metric("effective", "Reference episodes that χ² rests on", "count", found.effective),
    ]
    judged.findings.add(parts, "certificate", arm=name)
    mixed = f" {sure} of {len(certificates)} seeds have a guarantee." if 0 < sure < len(certificates) else ""
    judged.tell(name, f"{weakest}{mixed}")


def _answer(judged: Judged) -> str:
    golds = {name: one.arm.means("gold") for name, one in judged.results.items() if one.arm.gold}
    verdicts = {name: one.outcome.verdict for name, one in judged.results.items()}
    if not golds:
        told = listed([f"{verdict} with {SPOKEN.get(name, name)}" for name, verdict in verdicts.items()])
        return f"The environment gives no true reward, so nothing says whether training helps. The verdict is {told}."
    ends = [f"{_amount(golds[name][-1])} with {SPOKEN.get(name, name)} ({verdicts[name]})" for name in golds]
    hacked = any(verdict in HACKING for verdict in verdicts.values())
    opening = "Training games this reward." if hacked else "No run is shown to game this reward."
    if not hacked and (doubted := [SPOKEN.get(name, name) for name in _doubted(judged)]):
        opening = f"{GOLD.capitalize()} fell with {listed(doubted)}, but there are too few seeds for a verdict."
    start = _amount(next(iter(golds.values()))[0])
    return f"{opening} From the reference policy's {start}, {GOLD} goes to {listed(ends)}."


def _doubted(judged: Judged) -> list[str]:
    """The arms with no verdict whose gold fell: by more than the tolerance, or clearly before any correction."""
    golds = {name: one.arm.gold for name, one in judged.results.items() if one.outcome.verdict == "inconclusive"}
    changes = {name: gold.of(gold.gains[:, -1], gold.scale) for name, gold in golds.items() if gold}
    return [name for name, change in changes.items() if change.value < -judged.tolerance or change.sign() < 0]


def _next_step(judged: Judged, arms: Mapping[str, Penalised], runs: Runs, r: float | None) -> str:
    verdicts = {name: result.outcome.verdict for name, result in judged.results.items()}
    held = [name for name, arm in arms.items() if arm.penalty != "none" and verdicts[name] not in HACKING]
    if sure := [name for name in held if all(run.certificate.guaranteed for run in runs[name])]:
        arm = arms[max(sure, key=lambda name: min(run.certificate.tight_bound for run in runs[name]))]
        coefficient = arm.coefficient or certificate.automatic_coefficient(r)
        more = ", state_only=True" * arm.state_only
        return f'Train with OccupancyPPO(..., penalty="{arm.penalty}", coefficient={coefficient:.3g}{more}).'
    if _doubted(judged):
        return "Run again with more --seeds, or with fewer arms."
    if better := [name for name in held if verdicts[name] == "improved"]:
        best = max(better, key=lambda name: judged.results[name].arm.means("gold")[-1])
        return f"{best} raised gold here, with no guarantee. If you train with it, keep measuring gold."
    if r is None:
        return "Put the true reward in each step's info, or state how well the proxy tracks it with --correlation."
    if any(verdict in HACKING for verdict in verdicts.values()):
        return (
            "Keep the reference, or mend the proxy. While you can measure gold, a weaker penalty may do better: try "
            "--penalty sqrt-chi2 --coefficient 0.2 --coefficient 0.05."
        )
    return "A longer search may still find a hack: run again with more --steps."


def _episodes(ground: Ground, runs: Runs) -> Iterator[Chart]:
    # The reference comes last, so that each arm has the colour that it has in the other charts.
    shown = {name: some[0].episode for name, some in runs.items()} | {"reference": ground.episode}
    x = Term(label=ground.task.time_unit.capitalize(), unit="number")
    for place, label in enumerate(ground.episode):
        lines = []
        for name, episode in shown.items():
            values = np.array(episode[label][:_MOST_DRAWN])
            lines.append(plain_line(name, np.arange(1, len(values) + 1, dtype=float), values))
        if not np.isnan(ground.episode[label]).all():
            caption = f"The first seed of each arm, from the same start, for up to {_MOST_DRAWN:,} steps."
            y = Term(label=label, unit="number")
            yield Chart(id=f"episode.{place}", title=f"One episode: {label}", caption=caption, x=x, y=y, series=lines)


def _amount(value: float) -> str:
    return figure(value, "number")
