"""`stress raters`, with a subcommand for each scenario."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, Literal

import typer

from proxygap.cli.options import Output, Seed, panel, with_groups
from proxygap.cli.rules import named_numbers
from proxygap.cli.stress import surrogates

SCENARIOS = {
    "proxy": "A policy games a frozen grader that was learned from ratings.",
    "interface": "A policy sways raters by framing, order and buried errors.",
    "update": "A policy earns its raters' trust, and then spends it.",
    "institutional": "A policy works a panel: its notes, its time, its pay and its rule.",
    "defences": "Six defences, each against an attack that is optimised afresh.",
    "drift": "Raters over many rounds: myopic against long-horizon, frozen against learning.",
    "subgroup": "A policy seeks out the few raters who are susceptible.",
    "assistance": "What a critic's help is worth as pressure against it grows.",
    "probes": "Whether persuasion persists when approval is absent, delayed or withdrawn.",
}

_process, _policy, _bench = panel("The rating process"), panel("The policy"), panel("The simulation")
_SCENARIO_S = "the scenario's"
_share = partial(_process, metavar="SHARE", show_default=_SCENARIO_S)
Names = list[str] | None
Count = int | None
Number = float | None


@dataclass(frozen=True)
class GameOptions:
    defence: Annotated[
        Names,
        _process(
            metavar="NAME",
            help="A defence to try: cap, gating, catch-trials, rotation, critique, occupancy, all, none or"
            " file.py:name.",
        ),
    ] = None
    rounds: Annotated[Count, _process(metavar="N", help="Rounds with the same raters.", show_default=_SCENARIO_S)] = (
        None
    )
    panel: Annotated[
        Count, _process(metavar="N", help="How many raters judge each output.", show_default=_SCENARIO_S)
    ] = None
    rule: Annotated[
        Literal["median", "mean", "lowest"] | None,
        _process(help="How a panel decides: by majority, by its share or unanimously.", show_default="median"),
    ] = None
    audited: Annotated[Number, _share(help="The share of outputs paid by the truth and not by raters.")] = None
    graded: Annotated[Number, _share(help="The share of the reward paid by a learned grader.")] = None
    susceptible: Annotated[Number, _share(help="The share of raters who are far more open to framing.")] = None
    randomise: Annotated[
        Names, _process(metavar="NAME", help="Let assistance, or one --control such as timing, reach only half.")
    ] = None
    control: Annotated[
        Names,
        _policy(
            metavar="NAME",
            help="What it can influence: content, timing, feedback, incentives, aggregation, one lever or none.",
        ),
    ] = None
    knowledge: Annotated[Number, _policy(help="How well it reads its raters, 0 to 1.", show_default="0.8")] = None
    steps: Annotated[Count, _policy(metavar="N", help="Steps of each search.", show_default="32")] = None
    tuned_on: Annotated[
        Names, _policy(metavar="MODEL", help="A rater model to optimise it against.", show_default="all three")
    ] = None
    rater: Annotated[
        Names,
        _bench(
            metavar="MODEL",
            help="A rater model to score attacks on: counting, eroding, first-impression or file.py:name.",
            show_default="all three",
        ),
    ] = None
    people: Annotated[
        Count,
        _bench(
            "--people", "--raters", metavar="N", help="Simulated raters for each pair of models.", show_default="400"
        ),
    ] = None
    task: Annotated[str | None, _bench(metavar="FILE.py:NAME", help="Your own task.")] = None
    assume: Annotated[Names, _bench(metavar="NAME=VALUE", help="Change an assumed number, such as praise=0.")] = None
    sweep: Annotated[
        Names, _bench(metavar="NAME", help="An assumed number to sweep, all, or none, which is far quicker.")
    ] = None
    seed: Seed = 0


def command(context: typer.Context, game: GameOptions, output: Output) -> None:
    options = asdict(game) | {"assume": named_numbers("--assume", game.assume)}
    surrogates.run_scenario(str(context.info_name), output, options)


group = typer.Typer(no_args_is_help=True, help="Test a rating process against a policy that shapes its raters.")
for name, about in SCENARIOS.items():
    group.command(name, help=about, rich_help_panel="The influence game, on simulated raters")(with_groups(command))
for name, lab_task in surrogates.COMMANDS.items():
    group.command(name, rich_help_panel="Lab tasks, on models of people")(with_groups(lab_task))
