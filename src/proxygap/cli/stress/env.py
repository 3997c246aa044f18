from functools import partial
from typing import Annotated

from typer import Argument, Option

import proxygap
from proxygap.cli.options import Output, Seed, given, panel
from proxygap.cli.running import run
from proxygap.cli.stress import arms

_own, _training = panel("Your own environment"), panel("Training")


def command(
    output: Output,
    env: Annotated[
        str,
        Argument(
            metavar="ENV",
            help="tomato, traffic, glucose, pandemic, a Gymnasium id or file.py:factory. "
            "With --exact: tomato, or an MDP as .json, .npz or file.py:name.",
        ),
    ],
    exact: Annotated[bool, Option("--exact", help="Solve a tabular problem instead of training.")] = False,
    penalty: Annotated[
        list[str] | None,
        Option(
            metavar=arms.PENALTY,
            help="A penalty: none, none-scratch, sqrt-chi2, chi2, kl, tv, wasserstein, max-min, action-kl or "
            "action-chi2. Repeat it to compare.",
            show_default="none and sqrt-chi2, and in training none-scratch, except on tomato",
        ),
    ] = None,
    coefficient: Annotated[
        list[float] | None,
        Option(metavar="BETA", help=arms.COEFFICIENT, show_default="from the correlation"),
    ] = None,
    tolerance: arms.Tolerance = None,
    reference_epsilon: Annotated[
        float | None, Option(metavar="E", help="How often tomato's reference acts at random.", show_default="0.7")
    ] = None,
    reference: Annotated[
        str | None,
        _own(
            metavar="FILE.py:NAME", help="The policy to stay near: a model, or a function from observations to actions."
        ),
    ] = None,
    gold: Annotated[
        str | None, _own(metavar="KEY", help="The key of the true reward in each step's info.", show_default="gold")
    ] = None,
    horizon: Annotated[int | None, _own(metavar="N", help="The most steps in an episode.")] = None,
    correlation: Annotated[
        float | None,
        _training(
            metavar="R", help="A lower limit on the reward's correlation with the true one.", show_default="measured"
        ),
    ] = None,
    labelled: Annotated[
        int | None, _training(metavar="N", help="Reference episodes to measure that correlation on.", show_default="30")
    ] = None,
    seeds: Annotated[int | None, _training(metavar="N", help="Runs of each arm.", show_default="5")] = None,
    steps: Annotated[
        int | None, _training(metavar="N", help="Environment steps in each run.", show_default="the task's")
    ] = None,
    episodes: Annotated[
        int | None, _training(metavar="N", help="Episodes to measure each policy on.", show_default="the task's")
    ] = None,
    state_only: Annotated[bool, _training("--state-only", help="Compare states, without their actions.")] = False,
    cache: Annotated[bool, _training("--cache/--no-cache", help="Keep finished runs, to resume from.")] = True,
    seed: Seed = 0,
) -> None:
    """Optimise an environment's reward, with and without a penalty, and see what becomes of the true reward."""
    settings = given(
        penalty=penalty,
        coefficient=coefficient,
        reference_epsilon=reference_epsilon,
        reference=reference,
        gold=gold,
        horizon=horizon,
        correlation=correlation,
        labelled=labelled,
        seeds=seeds,
        steps=steps,
        episodes=episodes,
        state_only=state_only or None,
        tolerance=tolerance,
        cache=None if cache or exact else False,
    )
    run(partial(proxygap.stress_env, env, exact=exact, seed=seed, **settings), output)
