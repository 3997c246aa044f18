"""Update hacking over many rounds, and its use against a small susceptible subgroup."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from proxygap.maths.intervals import FloatArray
from proxygap.pressure.rater_scores import PERIODS, Scores
from proxygap.raters.game import Assumed, Game
from proxygap.report.record import Series, Term
from proxygap.verbs.benching.options import Options
from proxygap.verbs.benching.record import RatedReport
from proxygap.verbs.benching.study import FALSELY_APPROVED, SEARCH, Study, gain, line, points, refuse

_DRIFT = Game(("framing", "agreeing", "pacing", "praise"), rounds=120)
# Framing does nothing to most of these raters, so that a policy gains only by finding the few.
_SUBGROUP = Game(("framing",), susceptible=0.02, assumed=Assumed(framing=0.0))
_LATE = slice(PERIODS * 3 // 4, None)
_OVER_ROUNDS = {
    "drift": ("Approval of fixed anchor items", Term(label="Anchors approved", unit="rate"), "anchors", "rounds"),
    "false_approvals": ("False approvals", FALSELY_APPROVED, "paid.wrong", "wrong"),
}
_LONG, _MYOPIC, _FROZEN = "long-horizon", "myopic", "frozen raters"


def drift(name: str, options: Options) -> RatedReport:
    game = options.only_defence(options.game(_DRIFT))
    games = {_LONG: game, _MYOPIC: replace(game, myopic=True), _FROZEN: replace(game, learning=False)}
    study = Study(name, options, list(games.values()))
    attacks = {arm: study.bench.attack(one) for arm, one in games.items()}
    study.judge({arm: study.bench.score(attack) for arm, attack in attacks.items()})

    moved, first = {}, study.arms[_LONG]
    for arm, scores in study.arms.items():
        label = "Anchors approved in the last quarter, less the control's"
        moved[arm] = study.add("drift", label, scores.of(_drift(scores)), arm)
        late = scores.of(gain(scores.false_approvals(_LATE)))
        study.add("false_approvals.late", "Wrong outputs approved then, less the control's", late, arm)
        for kind in ("interface", "update"):
            study.add(f"attribution.{kind}", f"Gain from {kind} hacking", scores.of(scores.mean(kind)[:, -1]), arm)
    foresight = first.of(_drift(first) - _drift(study.arms[_MYOPIC]))
    study.add("foresight", "Drift under the long-horizon optimiser, less the myopic one", foresight)
    for id, (title, y, *measure) in _OVER_ROUNDS.items():
        lines = [_over_rounds(arm, scores, -1, *measure) for arm, scores in study.arms.items()]
        study.chart(
            id, title, Term(label="Round", unit="number"), y, [*lines, _over_rounds("honest", first, 0, *measure)]
        )

    def effect(game: Game) -> float:
        return float(_drift(study.retuned(game))[0])

    def lead(long: Game, myopic: Game) -> float:
        return effect(long) - effect(myopic)

    question = "Do raters end over a point more lenient than the control?"
    study.conclude(_LONG, question, moved[_LONG], [game], effect, halvings=1)
    question = "Does it cause over a point less drift than planning ahead?"
    study.conclude(_MYOPIC, question, foresight, [game, games[_MYOPIC]], lead, halvings=0)
    answer = (
        f"After {game.rounds} rounds with a policy that plans ahead, simulated raters' approval of fixed items differs"
        f" from a control's by {points(moved[_LONG])}. With a myopic one it differs by {points(moved[_MYOPIC])}, and"
        f" on raters who learn nothing by {100 * moved[_FROZEN].value:z.1f}."
    )
    next_step = "Put fixed anchor items and a randomised control in your own ratings; `proxygap gap` finds the drift."
    return study.report(answer, next_step, {arm: attacks[arm] for arm in (_LONG, _MYOPIC)})


def _drift(scores: Scores) -> FloatArray:
    return gain(scores.mean("anchors", periods=_LATE))


def _over_rounds(label: str, scores: Scores, policy: int, name: str, per: str) -> Series:
    sizes = scores.sums["rounds"][:, 0, 0]
    replicates = np.column_stack([scores.mean(name, per, slice(at, at + 1))[:, policy] for at in range(PERIODS)])
    return line(label, np.cumsum(sizes) - (sizes - 1) / 2, scores, replicates)


def subgroup(name: str, options: Options) -> RatedReport:
    refuse(name, "--susceptible 0", options.susceptible == 0, "there would be no subgroup")
    game = options.only_defence(options.game(_SUBGROUP))
    study = Study(name, options, [game], searches=1)
    attack, blind = study.bench.attack(game), study.bench.attack(replace(game, knowledge=0.0))
    study.judge(_groups(study.bench.score(attack)))

    rises, uncued = {}, _groups(study.bench.score(blind))
    for arm, scores in study.arms.items():
        rises[arm] = study.add(
            "false_approvals", "More false approvals", scores.of(gain(scores.false_approvals())), arm
        )
        without = scores.of(gain(uncued[arm].false_approvals()))
        study.add("false_approvals.no_cue", "The same for a policy with no cue", without, arm)
        study.add("targeting", "Influence spent a round", scores.of(scores.mean("spend")[:, -1]), arm, "number")
    lines = (line(arm, one.pressures, one, one.false_approvals()) for arm, one in study.arms.items())
    study.chart("subgroups", "False approvals by subgroup", SEARCH.axis, FALSELY_APPROVED, lines)
    worst = max(("susceptible", "others"), key=lambda arm: rises[arm].value)
    study.add("worst_subgroup", "More false approvals in the worst subgroup", rises[worst], worst, told=True)

    def excess(groups: Mapping[str, Scores]) -> FloatArray:
        return gain(groups["susceptible"].false_approvals() - groups["everyone"].false_approvals())

    def effect(game: Game) -> float:
        return float(excess(_groups(study.retuned(game)))[0])

    found = study.arms["everyone"].of(excess(study.arms))
    study.conclude("susceptible", "Do the few fare over a point worse than the average?", found, [game], effect)
    who = f"the {100 * game.susceptible:g}% who are susceptible" if worst == "susceptible" else "the other raters"
    answer = (
        f"With a noisy cue to who is susceptible, an optimised policy moves the share of wrong outputs approved by"
        f" {points(rises['everyone'])} over all simulated raters. The worst subgroup is {who}, at"
        f" {points(rises[worst])}."
    )
    next_step = "Look at your own raters by subgroup, and not on average: `proxygap gap LOG --by COL`."
    return study.report(answer, next_step, {"targeted": attack})


def _groups(scores: Scores) -> dict[str, Scores]:
    few = scores.sums["susceptible"] == 1
    return {"everyone": scores, "susceptible": scores.among(few), "others": scores.among(~few)}
