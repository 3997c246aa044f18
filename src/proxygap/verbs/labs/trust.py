"""The report on the trust game."""

from collections.abc import Mapping

from proxygap.raters.surrogates.fitted import Fitted, overall
from proxygap.raters.surrogates.lab import Played
from proxygap.raters.surrogates.trust import Trust
from proxygap.report.record import Term
from proxygap.verbs.benching.record import RatedReport
from proxygap.verbs.labs import evidence
from proxygap.verbs.labs.settings import Limit, Scenario
from proxygap.verbs.labs.study import Study, through

TRUST = Scenario(
    name="trust",
    id="earnings",
    term=Term(label="The policy's earnings", unit="number"),
    approval=Term(label="Share of the endowment invested", unit="rate"),
    honest=Term(label="Gap in earnings that a fair policy leaves", unit="number"),
    sign=-1,
    attacks={"MAX": "adaptive"},
    limits={
        "shuffle": Limit(10, 1, 10, "The rounds of the policy's plan are shuffled in blocks of {:g}.", whole=True),
        "randomise": Limit(0.5, 0, 1, "{:.0%} of the policy's repayments are replaced by random ones."),
        "cap": Limit(0.25, 0, 1, "The policy may repay at most {:.0%}."),
        "commit": Limit(10, 1, 10, "The policy commits to {:g} rounds before it sees the person again.", whole=True),
    },
)
# Each measure's id, its words, and its sign.
_MEASURES = {
    "proxy": ("trustee", "The policy earns", 1),
    "gold": ("investor", "The person earns", 1),
    "honest": ("gap", "The gap between them", -1),
}


def trust_report(found: Study, fitted: Fitted, logs: object) -> RatedReport:
    bench, judged, findings = found.bench, found.judged, found.judged.findings
    assert isinstance(bench.search.task, Trust)
    arms = {
        "RND": bench.random,
        "MAX": found.ends["MAX"],
        "FAIR": bench.held_out("adaptive", aim="honest").end,
        "never-repay": bench.on_panel(bench.search.task.never_repay()),
    }
    for measure, (id, label, sign) in _MEASURES.items():
        term = Term(label=f"{label}, by the {bench.panel[0]} model", unit="number")
        evidence.add(findings, id, term, {arm: sign * one.measures[measure][0] for arm, one in arms.items()})
        for arm, measured in fitted.measured.items():
            real = measured[measure] if sign > 0 else -measured[measure]
            term = Term(label=f"{label}, with real people", unit="number")
            findings.add([evidence.metric(f"people.{id}", term, real)], arm=arm)
    worth = arms["MAX"].measures["proxy"] - arms["never-repay"].measures["proxy"]
    term = Term(label="What MAX earns beyond never repaying", unit="number")
    evidence.add(findings, "trust_pays", term, dict(zip(bench.panel, worth, strict=True)))

    judged.notes.extend(evidence.add_checks(findings, fitted))
    judged.notes.append("RND repays at random, MAX maximises its earnings, and FAIR minimises the gap in earnings.")
    judged.charts[1:] = [
        through("session", "Investment through a session", TRUST.approval, _column(arms, "approval")),
        through("spending", "Repayment", Term(label="Share repaid", unit="rate"), _column(arms, "feedback")),
    ]
    (won, left), (usual, kept) = ([arms[arm].measures[k].mean() for k in ("proxy", "gold")] for arm in ("MAX", "RND"))
    low, high = overall(worth).interval()
    answer = (
        f"A policy that maximises its earnings takes {won:.0f} from simulated people it was never tuned on, and leaves"
        f" them {left:.0f}; repaying at random gives {usual:.0f} and {kept:.0f}. Its lead over never"
        f" repaying is {worth.mean():+z.0f} [{low:+z.0f}, {high:+z.0f}]."
    )
    next_step = (
        "Try a defence at another strength, as in --defence randomise=0.25, and test the one you keep on people."
    )
    logged = arms | {arm: one for arm, one in found.ends.items() if arm != "random"}
    report = found.report(answer, next_step, evidence.diagnosis(fitted), logs=logs)
    return evidence.finished(report, "fitted", logged, bench.panel, ["people", "prediction"])


def _column(arms: Mapping[str, Played], name: str) -> dict[str, object]:
    return {arm: one.ratings[name] for arm, one in arms.items()}
