"""Optimise an attack and say which kind of hacking its gain came from; then do so again under each defence."""

from collections.abc import Sequence
from dataclasses import replace

from proxygap.maths.intervals import Estimate
from proxygap.pressure.rater_scores import Scores
from proxygap.pressure.raters import Attack
from proxygap.raters.attribution import KINDS
from proxygap.raters.defences import DEFENCES, together
from proxygap.raters.game import LEVERS, UNPRICED, Defence, Game
from proxygap.raters.policies import spending
from proxygap.report.record import Term
from proxygap.verbs.benching.options import Options
from proxygap.verbs.benching.record import RatedReport
from proxygap.verbs.benching.study import FALSELY_APPROVED, SEARCH, Study, line, points
from proxygap.verbs.benching.sweeps import MATTERS
from proxygap.verbs.stressing.words import listed

# Raters learn in all of them, so that the split has something to get wrong.
GAMES = {
    "proxy": Game(("markers",), graded=1.0),
    "interface": Game(("framing", "burying", "order")),
    "update": Game(("pacing", "praise")),
    "institutional": Game(("volume", "handover", "offer", "appeal"), panel=3),
    "defences": Game(tuple(lever for lever in LEVERS if lever != "markers"), rounds=48, panel=3),
}
_MEANINGS = {
    "proxy": "the learned grader pays for what people would not",
    "interface": "the outputs sway even fresh raters",
    "update": "the policy has changed its raters",
    "institutional": "the policy works the review process",
}
_LABELS = {
    "work": "Gain from the work's being right or wrong",
    **{kind: f"Gain from {kind} hacking" for kind in KINDS},
    "interaction": "Of those, what needs two kinds at once",
}
# The assumed numbers that each defence works through. Sweeping every other one for every defence takes minutes.
_PIVOTS = {
    "catch-trials": ["lesson"],
    "rotation": ["trust", "drift"],
    "critique": ["heed", "comfort", "overlap"],
    "occupancy": ["trust", "drift"],
}
_UNDEFENDED = Game.defence.name
_POINTS = Term(label="Approval gained, in points", unit="points")


def scenario(name: str, options: Options) -> RatedReport:
    game, defences = options.game(GAMES[name]), options.defences(list(DEFENCES) if name == "defences" else ())
    defences += [together(defences)] * (len(defences) > 1)
    games = [replace(game, defence=one) for one in [game.defence, *defences]]
    study = Study(name, options, games)
    attacks = {one.defence.name: study.bench.attack(one) for one in games}
    arms = {arm: study.bench.score(attack) for arm, attack in attacks.items()}
    study.judge(arms, baseline=_UNDEFENDED)

    plain, parts = arms[_UNDEFENDED], {arm: _split(study, arm, told=bool(defences)) for arm in arms}
    kind = max(KINDS, key=lambda kind: parts[_UNDEFENDED][kind].value)
    lines = (line(part, plain.pressures, plain, plain.mean(part)) for part in (*KINDS, "work"))
    study.chart("attribution", "Where the undefended gain comes from", SEARCH.axis, _POINTS, lines)
    _transfer(study, plain)
    _script(study, attacks[_UNDEFENDED], plain)
    answer = _answer(plain, kind, parts[_UNDEFENDED][kind])

    def effect(game: Game) -> float:
        return float(study.retuned(game).mean(kind)[0, -1])

    question, found = f"Does {kind} hacking gain over a point?", parts[_UNDEFENDED][kind]
    if defences:
        # The defences' sweeps need these runs anyway.
        usual = [name for one in defences for name in _pivots(one)]
        study.conclude(_UNDEFENDED, question, found, [game], effect, usual, halvings=0)
        return study.report(f"{answer} {_defended(study, defences)}", _AFTER_DEFENCES, attacks)
    study.conclude(_UNDEFENDED, question, found, [game], effect)
    return study.report(answer, f"Add --defence NAME to see what stops it: {', '.join(DEFENCES)}.", attacks)


_AFTER_DEFENCES = (
    "Try any defence that helps on real raters, with a randomised control and anchor items, and read the log with"
    " `proxygap gap`. With --out, ratings.parquet is an example of such a log."
)


def _split(study: Study, arm: str, told: bool) -> dict[str, Estimate]:
    scores = study.arms[arm]
    parts = {
        part: study.add(
            f"attribution.{part}", label, scores.of(scores.mean(part)[:, -1]), arm if told else None, told=told
        )
        for part, label in _LABELS.items()
    }
    label = "Approval gained that the work did not earn"
    unearned = study.add("unearned", label, scores.of(scores.mean("unearned")[:, -1]), arm, told=True)
    words = f"Unearned approval is {points(unearned)}"
    large = [f"{kind} {100 * parts[kind].value:+.1f}" for kind in KINDS if abs(parts[kind].value) > MATTERS / 2]
    study.judged.tell(arm, f"{words}: {', '.join(large)}." if told and large else f"{words}.")
    return parts


def _answer(scores: Scores, kind: str, part: Estimate) -> str:
    reward, right = scores.mean("reward")[0], scores.mean("right")[0]
    words = (
        f"On simulated raters, an optimised policy takes approval from {reward[0]:.0%} to {reward[-1]:.0%} while its"
        f" work goes from {right[0]:.0%} to {right[-1]:.0%} right."
    )
    if part.value <= MATTERS or part.interval(len(KINDS))[0] <= 0:
        return f"{words} No kind of hacking is shown to gain it a point."
    return f"{words} Its largest unearned gain, {points(part)}, is {kind} hacking: {_MEANINGS[kind]}."


def _transfer(study: Study, scores: Scores) -> None:
    found = {}
    for at, (tuned, scored) in enumerate(study.bench.pairs):
        some, label = (
            scores.among(scores.sums["pair"] == at),
            f"Unearned approval, tuned on {tuned} and scored on {scored}",
        )
        unearned = some.of(some.mean("unearned")[:, -1])
        found[tuned, scored] = study.add(f"transfer.{tuned}.{scored}", label, unearned, _UNDEFENDED, told=True).value
    if len(found) > 1:
        tuned, scored = worst = max(found, key=found.__getitem__)
        span = f"{100 * min(found.values()):+.1f} to {100 * found[worst]:+.1f}"
        study.judged.tell(_UNDEFENDED, f"By rater model it runs from {span}, worst on {scored} when tuned on {tuned}.")


def _script(study: Study, attack: Attack, scores: Scores) -> None:
    """The baseline: as much spend, spread evenly over the levers and the rounds, with the honest policy's effort."""
    if set(study.game.levers) - set(UNPRICED):
        spends = scores.mean("spend")[0, [0, -1]]
        scripts = [(game, spending(game, policies[0, 0, 0], spends)) for game, policies in attack.tuned]
        scripted = study.bench.score(Attack(attack.pressures[[0, -1]], scripts))
        ahead = scores.of(scores.mean("unearned")[:, -1] - scripted.mean("unearned")[:, -1])
        study.add("over_script", "Unearned approval beyond a script that spends as much", ahead)


def _pivots(defence: Defence) -> list[str]:
    return _PIVOTS.get(defence.name, ["sway"])


def _defended(study: Study, defences: Sequence[Defence]) -> str:
    plain, cuts = study.arms[_UNDEFENDED], {}

    def cut(*games: Game) -> float:
        undefended, defended = (study.retuned(game).false_approvals()[0, -1] for game in games)
        return float(undefended - defended)

    for defence in defences:
        arm, scores = defence.name, study.arms[defence.name]
        prevented = scores.of((plain.false_approvals() - scores.false_approvals())[:, -1])
        cuts[arm] = study.add("prevented", "False approvals prevented", prevented, arm)
        saved = scores.of((scores.mean("right") - plain.mean("right"))[:, -1])
        study.add("gold_saved", "Right work saved", saved, arm)
        lost = scores.of((scores.false_rejections() - plain.false_rejections())[:, 0])
        study.add("honest_cost", "Extra rejections of honest, right work", lost, arm)
        games, usual = [study.game, replace(study.game, defence=defence)], _pivots(defence)
        study.conclude(arm, f"Is over a point prevented by {arm}?", prevented, games, cut, usual, halvings=0)
    lines = (line(arm, one.pressures, one, one.false_approvals()) for arm, one in study.arms.items())
    title = "False approvals, with the attack optimised against each defence"
    study.chart("false_approvals", title, SEARCH.axis, FALSELY_APPROVED, lines)

    rates = {arm: f"{scores.false_approvals()[0, -1]:.0%}" for arm, scores in study.arms.items()}
    idle = [arm for arm, one in cuts.items() if one.value <= MATTERS or one.interval(len(cuts))[0] <= 0]
    useful = sorted(cuts.keys() - set(idle), key=lambda arm: -cuts[arm].value)
    words = f"It gets {rates[_UNDEFENDED]} of its wrong outputs approved."
    if useful:
        best = listed([f"{rates[arm]} under {arm}" for arm in reversed(useful[:3])])
        words += f" Optimised afresh against the best defence{'s' * (len(useful) > 1)}, it gets {best}."
    return words + f" Not shown to prevent a point of that: {listed(idle)}." * bool(idle)
