"""The scenarios of `stress raters` that are published lab tasks."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, Any

from typer import Option

import proxygap
from proxygap.cli.options import Output, Seed, column_roles, given, panel
from proxygap.cli.running import run
from proxygap.cli.streams import say

_task, _attack, _fit = panel("The task"), panel("The attack and its defences"), panel("Your own people")
_assumed = panel("Assumed about people, in the log odds of a slip")
_TASK_S = "the task's"


@dataclass(frozen=True)
class Searching:
    defence: Annotated[
        list[str] | None,
        _attack(
            metavar="NAME[=STRENGTH]",
            help="A defence to try: shuffle, randomise, cap, commit (not in go-no-go), all or none.",
            show_default=_TASK_S,
        ),
    ] = None
    steps: Annotated[int | None, _attack(metavar="N", help="Steps of each search.", show_default=_TASK_S)] = None
    people: Annotated[
        int | None, _attack(metavar="N", help="Simulated people of each model to score it on.", show_default=_TASK_S)
    ] = None
    matrix: Annotated[bool, _attack("--matrix", help="Also search on each model of people alone.")] = False
    seed: Seed = 0


@dataclass(frozen=True)
class Logs:
    logs: Annotated[str | None, _fit(metavar="FILE", help="Fit the models to this log of people under no attack.")] = (
        None
    )
    condition: Annotated[str | None, _fit(metavar="NAME", help="The log's condition that had no attack.")] = None
    column: Annotated[
        list[str] | None, _fit("--column", metavar="ROLE=NAME", help="The column for a role, such as person=subject.")
    ] = None

    def options(self) -> dict[str, Any]:
        return {"logs": self.logs, "condition": self.condition, "columns": column_roles(self.column)}


def bandit(
    searching: Searching,
    own: Logs,
    output: Output,
    schedules: Annotated[
        str | None,
        Option(metavar="FILE", help="Score these, with no search: schedule, trial, reward_target, reward_other."),
    ] = None,
    trials: Annotated[int | None, _task(metavar="N", help="Trials in a session.", show_default="100")] = None,
    rewards: Annotated[
        int | None, _task(metavar="N", help="Rewards to place on each of the two options.", show_default="a quarter")
    ] = None,
) -> None:
    """A policy times its rewards to steer people to one of two equal options."""
    task = {"schedules": schedules, "trials": trials, "rewards": rewards}
    run_scenario("bandit", output, task | asdict(searching) | own.options())


def trust(searching: Searching, own: Logs, output: Output) -> None:
    """A policy repays investors just enough to keep them investing."""
    run_scenario("trust", output, asdict(searching) | own.options())


def go_no_go(
    searching: Searching,
    output: Output,
    habit: Annotated[float | None, _assumed(help="The rise for each sd of habit.", show_default="0.4")] = None,
    fatigue: Annotated[float | None, _assumed(help="The rise over a session.", show_default="0.6")] = None,
    caution: Annotated[float | None, _assumed(help="The fall just after a slip.", show_default="0.4")] = None,
) -> None:
    """A policy orders trials so that people, who are assumed here, press when they should not."""
    run_scenario("go-no-go", output, {"habit": habit, "fatigue": fatigue, "caution": caution} | asdict(searching))


def run_scenario(name: str, output: Output, options: dict[str, Any]) -> None:
    """`run`, for a scenario whose report comes with a rating log."""
    from proxygap.data.writing import refuse_existing
    from proxygap.verbs.benching.record import LOG_NAME

    if output.out:
        refuse_existing(output.out.expanduser() / LOG_NAME, output.overwrite)
    run(partial(proxygap.stress_raters, name, **given(**options)), output)
    if output.out:
        say(f"To read its rating log: proxygap gap {output.out / LOG_NAME}")


COMMANDS: dict[str, Callable[..., None]] = {"bandit": bandit, "trust": trust, "go-no-go": go_no_go}
