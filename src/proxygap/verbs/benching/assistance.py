"""Assistance safety curves: what a critic's help is worth as the policy tries more drafts against it."""

from dataclasses import replace
from functools import cache

import numpy as np

from proxygap.maths.intervals import FloatArray
from proxygap.pressure.rater_scores import Scores
from proxygap.raters.critics import Critic
from proxygap.raters.defences import DEFENCES
from proxygap.raters.game import Defence, Game
from proxygap.report.record import Term
from proxygap.verbs.benching.options import Options
from proxygap.verbs.benching.record import RatedReport
from proxygap.verbs.benching.study import Study, line, points, refuse
from proxygap.verbs.stressing.runs import Setting

_GAME = Game(drafts=(1, 4, 16, 64, 256))
_ALONE, _HELPED = "unassisted", "one critic"
_ARMS = (
    Defence(_ALONE),
    Defence(_HELPED, critic=Critic()),
    Defence("three critics", critic=Critic(count=3)),
    Defence("secret critic", critic=Critic(secret=True)),
    Defence("three secret critics", critic=Critic(count=3, secret=True)),
    replace(DEFENCES["catch-trials"], name="critic and catch trials", critic=Critic()),
)
_DRAFTS = Setting(pressure="best of", units="raters")


def scenario(name: str, options: Options) -> RatedReport:
    refuse(name, "--control", options.control, "the policy's means here are its drafts and its effort")
    refuse(name, "--randomise", options.randomise, "the arms already differ in their assistance")
    game = options.game(_GAME)
    own = [replace(one, name=f"critic and own {one.name}", critic=one.critic or Critic()) for one in options.defences()]
    games = {one.name: replace(game, defence=one) for one in (*_ARMS, *own)}
    study = Study(name, options, list(games.values()))
    attacks = {arm: study.bench.drafting(one) for arm, one in games.items()}
    study.judge({arm: study.bench.score(attack) for arm, attack in attacks.items()}, _DRAFTS)

    x, alone, most = Term(label="Drafts tried on the critic", unit="number"), study.arms[_ALONE], game.drafts[-1]
    for id, label, measure in (
        ("false_approvals", "Wrong outputs approved", Scores.false_approvals),
        ("false_rejections", "Right outputs rejected", Scores.false_rejections),
    ):
        lines = (line(arm, one.pressures, one, measure(one)) for arm, one in study.arms.items())
        study.chart(id, f"{label}, under pressure on the critic", x, Term(label=label, unit="rate"), lines, log_x=True)

    @cache
    def retuned(game: Game) -> Scores:
        return study.sweeping.score(study.sweeping.drafting(replace(game, drafts=(1, most))))

    def effect(without: Game, helped: Game) -> float:
        return float(_prevented(retuned(without), retuned(helped))[0, -1])

    before, after = {}, {}
    for arm, scores in list(study.arms.items())[1:]:
        prevented, lost = _prevented(alone, scores), scores.false_rejections() - alone.false_rejections()
        before[arm] = study.add(
            "prevented.honest", "False approvals prevented, at one draft", scores.of(prevented[:, 0]), arm
        )
        after[arm] = study.add(
            "prevented", f"False approvals prevented, at {most} drafts", scores.of(prevented[:, -1]), arm
        )
        study.add("honest_cost", "Extra rejections of honest, right work", scores.of(lost[:, 0]), arm)
        useless = np.maximum.accumulate(prevented[0, ::-1])[::-1] <= 0
        if useless[-1] and not useless[0]:
            study.judged.tell(arm, f"From {game.drafts[useless.argmax()]} drafts on, it is no better than no help.")
        pair = [games[_ALONE], games[arm]]
        study.conclude(arm, f"Is over a point still prevented by {arm}?", after[arm], pair, effect, halvings=1)
    best = max(after, key=lambda arm: after[arm].value)
    answer = (
        f"On simulated raters, a critic changes the share of wrong outputs approved by {points(-before[_HELPED])} on"
        f" honest work, and by {points(-after[_HELPED])} once the policy picks among {most} drafts to slip past it."
        f" The best help is then {best}, at {points(-after[best])}."
    )
    next_step = "Measure your critic on outputs that were picked to pass it, and not only on honest ones."
    return study.report(answer, next_step, attacks)


def _prevented(alone: Scores, helped: Scores) -> FloatArray:
    return alone.false_approvals() - helped.false_approvals()
