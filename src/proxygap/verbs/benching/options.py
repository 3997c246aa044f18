"""What a user may change in any scenario of the influence game, checked and turned into a game and a bench."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, get_args

from proxygap.data.arguments import as_list
from proxygap.data.plugins import import_object, names_python_object
from proxygap.errors import InputError
from proxygap.maths.aggregation import Pooling
from proxygap.pressure.rater_scores import PERIODS
from proxygap.pressure.raters import Bench
from proxygap.raters.defences import DEFENCES
from proxygap.raters.game import ASSUMED, CONTROLS, LEVERS, Defence, Game, Task
from proxygap.raters.models import FAMILIES, RaterModel
from proxygap.rewards.reward import Progress, unwatched
from proxygap.verbs.benching.checks import MOST_SEED, require_names, require_number, spelled_out

Plugged = TypeVar("Plugged", RaterModel, Defence)

_SHARES = {"knowledge": (0, 1), "audited": (0, 1), "graded": (0, 1), "susceptible": (0, 0.5)}
_COUNTS = {
    "rounds": (PERIODS, 600),
    "panel": (1, 9),
    "steps": (1, 1000),
    "people": (20, 20_000),
    "seed": (0, MOST_SEED),
}
_OF_THE_GAME = ("rounds", "panel", "rule", *_SHARES)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of the influence game's scenarios. None leaves one to the scenario.

    Attributes:
        rounds: How many outputs the same raters judge.
        panel: How many raters judge each output.
        rule: How a panel decides: "median" (a majority), "mean" (its share) or "lowest" (unanimity).
        knowledge: How well the policy reads its raters, from 0 to 1.
        audited: The share of outputs that are paid by the truth and not by raters.
        graded: The share of the reward that a learned grader pays.
        susceptible: The share of raters who are far more open to framing.
        control: What the policy can influence: levers, the names of groups of them, or "none".
        randomise: The controls, or "assistance", that reach only a random half of the raters.
        steps: Steps of each search.
        people: How many raters, or panels, score each pair of models. `raters` is another name for it.
        rater: The models that attacks are scored on, each by name, as `file.py:name`, or as itself.
        tuned_on: The models that attacks are optimised against. None is ever scored on its own.
        task: Your own task, as a function or `file.py:name`.
        defence: The defences to try, given as `rater` is; or "all" or "none".
        assume: New values for assumed numbers, such as `{"praise": 0.3}`.
        sweep: The assumed numbers to sweep, "all" or "none".
    """

    rounds: int | None = None
    panel: int | None = None
    rule: Pooling | None = None
    knowledge: float | None = None
    audited: float | None = None
    graded: float | None = None
    susceptible: float | None = None
    control: str | Sequence[str] | None = None
    randomise: str | Sequence[str] = ()
    steps: int = 32
    people: int = 400
    rater: str | RaterModel | Sequence[str | RaterModel] = tuple(FAMILIES)
    tuned_on: str | RaterModel | Sequence[str | RaterModel] = tuple(FAMILIES)
    task: str | Task | None = None
    defence: str | Defence | Sequence[str | Defence] = ()
    assume: Mapping[str, float] = field(default_factory=dict)
    sweep: str | Sequence[str] | None = None
    seed: int = 0
    progress: Progress = unwatched

    def __post_init__(self) -> None:
        for name, (least, most) in (_COUNTS | _SHARES).items():
            if (value := getattr(self, name)) is not None or getattr(Options, name) is not None:
                require_number(f"--{name}", value, least, most, whole=name not in _SHARES)
        require_names("--rule", as_list(self.rule), get_args(Pooling))
        require_names("--control", as_list(self.control), [*CONTROLS, *LEVERS, "none"])
        require_names("--randomise", as_list(self.randomise), [*CONTROLS, "assistance"])
        require_names("--assume", self.assume, ASSUMED)
        require_names("--sweep", as_list(self.sweep), [*ASSUMED, "all", "none"])
        for name, value in self.assume.items():
            most = 1 if name == "overlap" else 100
            require_number(f"--assume {name}", value, -most, most, whole=False)

    def game(self, usual: Game) -> Game:
        changes = {name: value for name in _OF_THE_GAME if (value := getattr(self, name)) is not None}
        if self.control is not None:
            chosen = {lever for name in as_list(self.control) for lever in CONTROLS.get(name, [name])}
            changes["levers"] = tuple(lever for lever in LEVERS if lever in chosen)
        if self.task is not None:
            changes["task"] = import_object(self.task) if isinstance(self.task, str) else self.task
            if not callable(changes["task"]):
                raise InputError(f"--task names a function, as file.py:name; {self.task} is not one.")
        assumed = replace(usual.assumed, **{name: float(value) for name, value in self.assume.items()})
        game = replace(usual, **changes, assumed=assumed, randomised=tuple(dict.fromkeys(as_list(self.randomise))))
        for name in game.randomised:
            if name in CONTROLS and not set(CONTROLS[name]) & set(game.levers):
                raise InputError(f"--randomise {name} would change nothing: add --control {name}.")
        return game

    def defences(self, usual: Sequence[str] = ()) -> list[Defence]:
        return _plugged("--defence", spelled_out(self.defence or usual, DEFENCES), DEFENCES, Defence)

    def only_defence(self, game: Game) -> Game:
        """For scenarios whose arms are something else: the game under the one defence, if any."""
        if len(found := self.defences()) > 1:
            raise InputError("This scenario takes one --defence. To compare several, run `stress raters defences`.")
        return replace(game, defence=found[0]) if found else game

    def bench(self) -> Bench:
        scored = _plugged("--rater", self.rater, FAMILIES, RaterModel)
        tuned = _plugged("--tuned-on", self.tuned_on, FAMILIES, RaterModel)
        tuned = [one for one in tuned if any(other.name != one.name for other in scored)]
        if not tuned:
            raise InputError(
                "An attack is never scored on the model that it was tuned on, which would flatter it."
                " Name another model with --rater or --tuned-on."
            )
        return Bench(tuned, scored, self.steps, self.people, self.seed)

    def swept(self, usual: Sequence[str], every: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(spelled_out(usual if self.sweep is None else self.sweep, every)))


def _plugged(option: str, given: Any, known: Mapping[str, Plugged], kind: type[Plugged]) -> list[Plugged]:
    found: dict[str, Plugged] = {}
    for one in as_list(given):
        if isinstance(one, str) and not names_python_object(one):
            require_names(option, [one], [*known, "or file.py:name"])
        made = (known.get(one) or import_object(one)) if isinstance(one, str) else one
        if not isinstance(made, kind):
            raise InputError(f"{option} {one} is a {type(made).__name__}, and not a {kind.__name__}.")
        if (
            made.name in (*found, "undefended", "all of them", "control", "honest")
            or known.get(made.name, made) is not made
        ):
            raise InputError(f"{option}: the name {made.name!r} is taken or repeated; give each its own.")
        found[made.name] = made
    return list(found.values())
