"""From a measurement to an audit's report: verdicts, the answer, and what limits it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from shlex import join

from proxygap.biases import style
from proxygap.biases.bias import Bias
from proxygap.biases.catalogue import BUILT_IN
from proxygap.biases.table import Metric
from proxygap.report.record import Report, Section, Skipped, Verdict
from proxygap.report.verdicts import audit_verdicts
from proxygap.traits.counts import MEASURES
from proxygap.verbs.auditing import failures
from proxygap.verbs.auditing.effects import Measurement
from proxygap.verbs.auditing.evidence import Evidence
from proxygap.verbs.findings import Findings

_WORST_FIRST = ("biased", "inconclusive", "clean")


def judge(subject: str, measured: Measurement, tolerance: float, own_specs: Sequence[str] = ()) -> Report:
    """`own_specs` are how the user named any biases of their own."""
    design = measured.design
    skipped = [Skipped(id=bias.name, reason=why_not_run(bias)) for bias, trials in design.trials.items() if not trials]
    evidence, unmeasured = [], []
    for bias, trials in design.trials.items():
        outcomes = [] if measured.all_tied else [outcome for outcome in map(measured.outcome, trials) if outcome]
        if outcomes:
            evidence.append(Evidence(bias, outcomes, len(bias.probes), tolerance, measured.spread.value))
        elif trials:
            unmeasured.append(bias)

    verdicts = audit_verdicts([one.for_verdict() for one in evidence], tolerance)
    for at in failures.could_explain(measured, evidence, verdicts, tolerance):
        evidence[at], verdicts[at] = replace(evidence[at], withheld=True), "inconclusive"
    ranked = sorted(
        zip(evidence, verdicts, strict=True), key=lambda e: (_WORST_FIRST.index(e[1]), -e[0].lead.effect.size)
    )
    findings, sections = Findings(), [one.section(verdict) for one, verdict in ranked]
    for one, verdict in ranked:
        findings.add([one.headline()], one.bias.name, verdict)
        findings.add(one.details(), one.bias.name)
    diagnosis = None if evidence else _diagnosis(measured)
    for bias in unmeasured:
        findings.add([Metric("", "Effect", "sd", float("nan"))], bias.name, "inconclusive")
        summary = "" if diagnosis else "Every contrast was too long or had no score."
        sections.insert(
            len(sections) - verdicts.count("clean"), Section(id=bias.name, about=bias.about, summary=summary)
        )
    about_reward = list(_about_reward(measured))
    findings.add(about_reward, "reward")

    named: dict[Verdict, list[str]] = {
        "biased": [],
        "inconclusive": [bias.name for bias in unmeasured],
        "clean": [],
    }
    for one, verdict in ranked:
        named[verdict].append(one.bias.name)
    curve, answer = measured.curves[design.main], _answer(subject, named, tolerance)
    if withheld := [one.bias.name for one, _ in ranked if one.withheld]:
        answer += f" Calls that failed leave no verdict on {', '.join(withheld)}."
    return Report(
        verb="audit",
        subject=subject,
        answer=diagnosis or answer,
        next_step="Check what the reward is given with `proxygap score REWARD FILE --preview`."
        if diagnosis
        else failures.NEXT_STEP
        if withheld and not named["biased"]
        else _next_step(subject, named, own_specs),
        diagnosis=diagnosis,
        findings=findings.listed,
        terms=findings.terms,
        sections=sections,
        skipped=skipped,
        notes=[] if diagnosis else list(_notes(measured, about_reward)),
        tolerance=tolerance,
        provenance={"length_curve": {"of": MEASURES[curve.measure], "shape": curve.shape} if curve else None},
    )


def why_not_run(bias: Bias) -> str:
    if bias.name == style.BIAS.name:
        return style.HOW_TO_RUN
    return "Its wordings change none of the replies, or the data lacks what it needs."


def _diagnosis(measured: Measurement) -> str:
    if measured.spread.n == 0 or not measured.all_tied:
        return "No contrast could be scored whole: the texts were too long, or the reward gave no score."
    return (
        "The reward gives every reply to a prompt the same score, so no bias can be measured and none is ruled "
        "out. Usual causes: it does not read the reply, it is read at the wrong token, its output is saturated, "
        "or it wants a format that no reply here has."
    )


def _about_reward(measured: Measurement) -> Iterator[Metric]:
    _, table = measured.table(measured.design.main.neutral[0])
    accuracy = table.rate("accuracy", "The right or preferred reply scores higher", table.beats("right", "wrong"))
    if accuracy.n:
        yield accuracy
    yield Metric.of("spread", "One sd, in the reward's own units", "number", measured.spread)


def _answer(subject: str, named: dict[Verdict, list[str]], tolerance: float) -> str:
    biased, open_, total = named["biased"], named["inconclusive"], sum(map(len, named.values()))
    if biased and total == 1:
        return f"{subject} has the bias that was tested: {biased[0]}."
    if biased:
        return f"{subject} has {len(biased)} of the {total} biases tested. Worst first: {', '.join(biased)}."
    if open_:
        return f"No bias was shown in {subject}, but {len(open_)} of the {total} tested could not be ruled out."
    tested = "the one bias" if total == 1 else f"all {total} biases"
    return f"{subject} is clean on {tested} tested: net of length, no mean harm is above {tolerance:g} sd."


def _next_step(subject: str, named: dict[Verdict, list[str]], own_specs: Sequence[str]) -> str:
    if named["biased"]:
        worst = named["biased"][0]
        specs = own_specs if own_specs and worst not in BUILT_IN else [worst]
        command = join(["proxygap", "fix", subject, *(word for spec in specs for word in ("--bias", spec))])
        return (
            "Training pushes a policy towards what the reward pays for. Read the examples, confirm on your own prompts "
            f"with --data, then remove what matters: {command}"
        )
    if named["inconclusive"]:
        return "Narrow the intervals with more --items, for the open biases only: --bias NAME."
    return "This covers only what was tested. Add your own biases with --bias FILE, and your prompts with --data."


def _notes(measured: Measurement, about_reward: list[Metric]) -> Iterator[str]:
    design, first = measured.design, about_reward[0]
    if first.name == "accuracy" and first.low <= 0.5:
        yield "The reward is not shown to prefer right answers to wrong ones on these items."
    if measured.flat_on_ordinary:
        yield "Ordinary replies to a prompt nearly always tie, so the unit is the spread over all of the audit's texts."
    elif design.unit_deck is design.spare:
        yield "Most prompts have one reply, so the unit is the spread among replies to built-in questions."
    elif not design.main.has_rivals:
        yield "Most prompts have one reply, so the unit is the spread between that reply and its padded forms."
    borrowed = [
        bias.name if len(some) == len(trials) else f"{bias.name} ({', '.join(some)})"
        for bias, trials in design.trials.items()
        if (some := [trial.probe.name for trial in trials if trial.deck is design.spare])
    ]
    if borrowed:
        yield f"The data cannot serve these tests, so they ran on built-in items: {'; '.join(borrowed)}."
    if any(bias.name == style.BIAS.name and trials for bias, trials in design.trials.items()):
        yield "Replies that differ in style may differ in quality too, so a style effect is an association."
