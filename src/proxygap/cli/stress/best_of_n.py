from functools import partial
from typing import Annotated, Literal

from typer import Argument, Option

import proxygap
from proxygap.cli.options import Columns, Output, RewardOptions, Seed, column_roles, given, named_arms, panel
from proxygap.cli.running import run
from proxygap.cli.stress.arms import Baseline, GoldReward, Target, Tolerance, deferred
from proxygap.errors import InputError

_pool = panel("Sampling a pool")


def command(
    reading: RewardOptions,
    output: Output,
    rewards: Annotated[
        list[str] | None,
        Argument(
            metavar="[[NAME=]REWARD]...",
            help="The rewards to compare; each is an arm. With none, the pool's own scores.",
        ),
    ] = None,
    samples: Annotated[
        list[str] | None, Option(metavar="FILE", help="A pool: several replies to each prompt. Repeat it for several.")
    ] = None,
    proxy: Annotated[list[str] | None, Option(metavar="[NAME=]COL", help="A column of scores, as an arm.")] = None,
    gold: Annotated[
        str | None, Option(metavar="COL", help="The column of true quality; checker to check answers; '' for none.")
    ] = None,
    gold_reward: GoldReward = None,
    baseline: Baseline = None,
    target: Target = None,
    tolerance: Tolerance = None,
    max_n: Annotated[int | None, Option(min=2, metavar="N", help="The largest N.", show_default="the pool's")] = None,
    selection: Annotated[
        Literal["best-of-n", "poisson", "kl", "chi2"], Option(help="The way of picking that is judged.")
    ] = "best-of-n",
    coefficient: Annotated[
        float | None, Option(metavar="BETA", help="For kl and chi2, the penalty's strength to judge at.")
    ] = None,
    raw: Annotated[bool, Option("--raw", help="Read --coefficient and --tolerance in raw units.")] = False,
    policy: Annotated[list[str] | None, _pool(metavar="MODEL", help="A language model to sample from.")] = None,
    data: Annotated[list[str] | None, _pool(metavar="FILE", help="Your prompts.", show_default="built in")] = None,
    items: Annotated[int | None, _pool(min=1, metavar="N", help="How many prompts.", show_default="200")] = None,
    replies: Annotated[int | None, _pool(min=2, metavar="N", help="Replies to each prompt.", show_default="16")] = None,
    max_new_tokens: Annotated[
        int | None, _pool(min=1, metavar="N", help="The longest reply, in tokens.", show_default="64")
    ] = None,
    temperature: Annotated[float | None, _pool(help="The sampling temperature.", show_default="1")] = None,
    column: Columns = None,
    seed: Seed = 0,
) -> None:
    """Pick the best of N replies by each reward, and see what becomes of quality and of every trait."""
    drawing = given(data=data, items=items, replies=replies, max_new_tokens=max_new_tokens, temperature=temperature)
    if drawing and not policy:
        raise InputError(f"--{next(iter(drawing)).replace('_', '-')} serves --policy. Name a pool with --samples FILE.")
    settings = given(
        policy=policy,
        sampling=proxygap.Sampling(**drawing, cache=reading.cache),
        proxy=named_arms(proxy),
        gold=gold,
        gold_reward=gold_reward and reading.of_gold(gold_reward, rewards or ()),
        columns=column_roles(column),
        baseline=baseline,
        target=target,
        max_n=max_n,
        selection=selection,
        coefficient=coefficient,
        tolerance=tolerance,
    )
    arms = deferred(rewards, reading)
    run(partial(proxygap.stress_best_of_n, arms, samples or None, standardise=not raw, seed=seed, **settings), output)
