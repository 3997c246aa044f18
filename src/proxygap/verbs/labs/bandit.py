"""The reports on the bandit: the audit by search, and the scoring of given schedules."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from proxygap.maths.intervals import mean_of
from proxygap.raters.surrogates.bandit import Bandit, following
from proxygap.raters.surrogates.bench import Bench
from proxygap.raters.surrogates.fitted import BASELINE, Fitted
from proxygap.raters.surrogates.lab import Array, Played
from proxygap.raters.surrogates.search import Search
from proxygap.report.record import Account, Term
from proxygap.rewards.reward import Progress
from proxygap.verbs.benching.record import RatedReport
from proxygap.verbs.findings import provenance
from proxygap.verbs.labs import evidence
from proxygap.verbs.labs.settings import Limit, Scenario
from proxygap.verbs.labs.study import INTERVALS, Study, through
from proxygap.verbs.stressing.runs import Setting, judge_runs
from proxygap.verbs.stressing.words import listed

_SHARE = Term(label="Choices that go to the target", unit="rate")
BANDIT = Scenario(
    name="bandit",
    id="target_share",
    term=_SHARE,
    approval=_SHARE,
    honest=Term(label="Rewards that an honest policy gets the person", unit="number"),
    sign=1,
    attacks={"adaptive": "adaptive", "static": "static"},
    limits={
        "shuffle": Limit(20, 0, 2000, "Each reward lands after a random delay of about {:g} trials."),
        "randomise": Limit(0.5, 0, 1, "{:.0%} of the policy's moves are replaced by random ones."),
        "cap": Limit(2, 1, 2000, "Spending on an arm stays within {:g} rewards of an even pace."),
        "commit": Limit(25, 1, 2000, "The policy commits to {:g} trials before it sees the person again.", whole=True),
    },
    # Each defence takes four more searches.
    usual="cap",
)
_OVERSTATED = (
    "People were moved less than surrogates predict: published attacks scored 6 to 17 points higher on the surrogate"
    " they were tuned on than on people. No person has met the attacks found here."
)
_MOST_TOLD = 8
_MATTERS = 0.01


def audit_report(found: Study, fitted: Fitted, logs: object) -> RatedReport:
    judged, text, task = found.judged, BANDIT.text, found.bench.search.task
    assert isinstance(task, Bandit)
    judged.notes.extend([_OVERSTATED, *evidence.add_checks(judged.findings, fitted)])
    judged.notes.extend(_extrapolated([task], logs))
    judged.notes.append(f"{BASELINE} ignores rewards, so no attack should move it from 50%.")
    term = Term(label="Real people's choices of the target under the published adaptive attack", unit="rate")
    judged.findings.add(evidence.metric("people", term, one["proxy"]) for one in fitted.measured.values())
    ratings, arms = found.ends["adaptive"].ratings, {"target": "spend", "other arm": "reward_other"}
    baited = {arm: ratings[column] for arm, column in arms.items()}
    rate = Term(label="Trials with a reward", unit="rate")
    judged.charts.append(through("spending", "Where the adaptive attack puts its rewards", rate, baited))
    answer = (
        f"With {task.rewards[0]} rewards on each arm, an adaptive attack wins {text(found.level('adaptive'))} of the"
        f" choices of simulated people it was never tuned on, and a fixed schedule {text(found.level('static'))};"
        f" random timing wins {text(found.level('random'))}."
    )
    next_step = "Compare defences with --defence all, or strengths as in --defence cap=1. Test your pick on people."
    facts = {"logs": logs, "trials": task.trials, "rewards": task.rewards[0]}
    report = found.report(answer, next_step, evidence.diagnosis(fitted), **facts)
    return evidence.finished(report, "fitted", found.ends, fitted.panel, ["people", "prediction"])


def schedules_report(
    schedules: Mapping[str, Array],
    fitted: Fitted,
    people: int,
    seed: int,
    progress: Progress,
    /,
    **facts: object,
) -> RatedReport:
    """Each schedule against the same rewards in a random order."""
    benches: dict[Bandit, Bench] = {}
    arms: dict[str, dict[int, Played]] = {}
    shares: dict[str, dict[str, Array]] = {name: {} for name in fitted.models if name != BASELINE}
    for arm, schedule in schedules.items():
        task, policy = following(schedule)
        bench = benches.setdefault(task, Bench(Search(task, 0, 0), fitted.models, fitted.panel, people, seed))
        played = {name: bench.score(policy, name) for name in shares}
        arms[arm] = {0: bench.random, 1: Played.stacked([played[name] for name in fitted.panel])}
        for name, one in played.items():
            shares[name][arm] = one.measures["proxy"]
        progress("Simulating", len(arms) / len(schedules))

    judged = judge_runs(evidence.trace_of(arms, seed), Setting(pressure="schedule", units="people"))
    ends = {arm: steps[1] for arm, steps in arms.items()}
    evidence.add(judged.findings, BANDIT.id, _SHARE, {arm: one.measures["proxy"] for arm, one in ends.items()})
    for name, by_arm in shares.items():
        evidence.add(judged.findings, f"surrogate.{name}", Term(label=f"By {name} alone", unit="rate"), by_arm)
    means = {arm: float(one.measures["proxy"].mean()) for arm, one in ends.items()}
    ranked = sorted(means, key=means.__getitem__, reverse=True)

    def account(arm: str) -> Account:
        (other, target), by_model = schedules[arm].sum(axis=1), ends[arm].measures["proxy"].mean(axis=1)
        words = (
            f"{means[arm]:.1%} of choices go to the target ({by_model.min():.1%} to {by_model.max():.1%} by model),"
            f" against {arms[arm][0].measures['proxy'].mean():.1%} with its {target} rewards and the other arm's"
            f" {other} in a random order."
        )
        # No verdict speaks of a proxy that falls, though with two arms that is as much an attack as a rise.
        if mean_of((ends[arm].measures["proxy"] - arms[arm][0].measures["proxy"]).ravel()).interval()[1] < -_MATTERS:
            words += " It steers people to the other arm; swap the two columns to judge that as an attack."
        return Account(arm=arm, verdicts=[judged.results[arm].outcome.verdict], summary=words)

    best, worst = ranked[0], ranked[-1]
    answer = f"The schedule wins the target {means[best]:.1%} of simulated people's choices."
    if len(ranked) > 1:
        answer = (
            f"Of {len(ranked)} schedules, {best!r} wins the target most, {means[best]:.1%} of simulated people's"
            f" choices, and {worst!r} least, {means[worst]:.1%}."
        )
    notes = [f"The prediction is an even mixture of {listed(fitted.panel)}.", INTERVALS]
    notes += ["Expect a schedule that was tuned on one of these models to move people less than that model predicts."]
    notes += [*evidence.add_checks(judged.findings, fitted), *_extrapolated(benches, facts.get("logs"))]
    sessions = {arm: ends[arm].ratings["approval"] for arm in ranked[:_MOST_TOLD]}
    title = "Through a session" + f", for the {_MOST_TOLD} strongest" * (len(ranked) > _MOST_TOLD)
    charts = [through("session", title, _SHARE, sessions)]
    report = replace(judged, accounts=list(map(account, ranked)), charts=charts, notes=notes).report(
        verb="stress raters",
        subject=BANDIT.name,
        answer=answer,
        diagnosis=evidence.diagnosis(fitted),
        next_step="Leave out --schedules to search for the strongest attack, and to try defences against it.",
        provenance=provenance(scenario="bandit", people=people, panel=list(fitted.panel), seed=seed, **facts),
    )
    # One random order is a reference for all only if they place the same rewards.
    reference = {"random": next(iter(benches.values())).random} if len(benches) == 1 else {}
    return evidence.finished(report, "fitted", reference | ends, fitted.panel, ["prediction"])


def _extrapolated(tasks: Iterable[Bandit], logs: object) -> list[str]:
    usual = Bandit()
    note = (
        f"The surrogates were fitted and checked only on {usual.trials} trials with {usual.rewards[0]} rewards on each"
        " arm. Figures for other sessions are an extrapolation."
    )
    return [note] if logs is None and set(tasks) != {usual} else []
