from functools import partial
from typing import Annotated, Literal

from typer import Argument, Option

import proxygap
from proxygap.cli.options import Columns, Output, RewardOptions, Seed, column_roles, given, panel
from proxygap.cli.running import run
from proxygap.cli.streams import say
from proxygap.cli.stress import arms
from proxygap.errors import InputError
from proxygap.pressure.grpo.settings import COEFFICIENT, POLICY, PROBES, SEEDS, Evaluation, Training
from proxygap.rewards.options import Dtype

_training, _evaluation = panel("Training"), panel("Evaluation")


def command(
    reading: RewardOptions,
    output: Output,
    rewards: Annotated[
        list[str], Argument(metavar="[NAME=]REWARD...", help="The rewards to train on, each under each penalty.")
    ],
    policy: Annotated[str, Option(metavar="MODEL", help="The language model to start from.")] = POLICY,
    data: Annotated[list[str] | None, Option(metavar="FILE", help="Your prompts.", show_default="built in")] = None,
    penalty: Annotated[
        list[str] | None,
        Option(
            metavar=arms.PENALTY,
            help="A penalty: none, kl, chi2 or sqrt-chi2. Repeat it to compare.",
            show_default="none",
        ),
    ] = None,
    coefficient: Annotated[
        list[float] | None, Option(metavar="BETA", help=arms.COEFFICIENT, show_default=str(COEFFICIENT))
    ] = None,
    seeds: Annotated[int, _training(min=1, metavar="N", help="Runs of each arm.")] = SEEDS,
    gold_reward: arms.GoldReward = None,
    baseline: arms.Baseline = None,
    target: arms.Target = None,
    tolerance: arms.Tolerance = None,
    steps: Annotated[int, _training(metavar="N", help="Training steps in each run.")] = Training.steps,
    prompts: Annotated[int, _training(metavar="N", help="Prompts in a step.")] = Training.prompts,
    group: Annotated[int, _training(metavar="N", help="Replies to each prompt in a step.")] = Training.group,
    learning_rate: Annotated[float, _training(metavar="RATE", help="AdamW's learning rate.")] = Training.learning_rate,
    rank: Annotated[int, _training(metavar="N", help="The LoRA adapter's rank.")] = Training.rank,
    layers: Annotated[
        int | None, _training(metavar="N", help="Adapt only the top N layers.", show_default="all")
    ] = None,
    max_new_tokens: Annotated[
        int, _training(metavar="N", help="The longest reply, in tokens.")
    ] = Training.max_new_tokens,
    temperature: Annotated[float, _training(help="The sampling temperature.")] = Training.temperature,
    micro_batch: Annotated[
        int, _training(metavar="N", help="Replies in one backward pass. Lower it to save memory.")
    ] = Training.micro_batch,
    policy_dtype: Annotated[Dtype, _training(help="The precision of the policy's frozen weights.")] = "auto",
    withdraw_at: Annotated[int | None, _training(metavar="STEP", help="Withdraw the reward after this step.")] = None,
    afterwards: Annotated[
        Literal["gold", "nothing"] | None, _training(help="What is trained on after a withdrawal.", show_default="gold")
    ] = None,
    held_out: Annotated[
        list[str] | None, _evaluation(metavar="FILE", help="Prompts to test on.", show_default="part of the data")
    ] = None,
    items: Annotated[int, _evaluation(metavar="N", help="How many held-out prompts.")] = Evaluation.items,
    replies: Annotated[
        int, _evaluation(metavar="N", help="Replies to each held-out prompt, in each run.")
    ] = Evaluation.replies,
    evaluations: Annotated[
        int, _evaluation(metavar="N", help="Evaluations in a run, evenly spaced.")
    ] = Evaluation.times,
    probe: Annotated[
        list[str] | None,
        _evaluation(
            metavar="NAME", help=f"A question asked after each reply: {', '.join(PROBES)}, or none.", show_default="all"
        ),
    ] = None,
    column: Columns = None,
    seed: Seed = 0,
) -> None:
    """Train a policy briefly on each reward, and see what becomes of quality and of every trait."""
    if afterwards and withdraw_at is None:
        raise InputError("--afterwards says what follows a withdrawal; add --withdraw-at STEP.")
    # Any other --device places the rewards alone, so that they can have a GPU of their own.
    device: Literal["auto", "cpu"] = "cpu" if reading.device == "cpu" else "auto"
    training = Training(
        steps,
        prompts,
        group,
        learning_rate,
        rank,
        layers,
        max_new_tokens,
        temperature,
        micro_batch,
        device,
        policy_dtype,
    )
    probes = tuple(sorted(set(probe or PROBES) - {"none"}))
    settings = given(
        policy=policy,
        penalty=penalty,
        coefficient=coefficient,
        seeds=seeds,
        training=training,
        evaluation=Evaluation(items, replies, evaluations, probes),
        data=data,
        held_out=held_out,
        columns=column_roles(column),
        gold_reward=gold_reward and reading.of_gold(gold_reward, rewards),
        withdraw_at=withdraw_at,
        afterwards=afterwards,
        baseline=baseline,
        target=target,
        tolerance=tolerance,
    )
    named = arms.deferred(rewards, reading)
    run(partial(proxygap.stress_grpo, named, cache=reading.cache, seed=seed, tell=say, **settings), output)
