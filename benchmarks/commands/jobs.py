"""Each verb's job, as a command and as the same call from Python."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import proxygap


@dataclass(frozen=True)
class Job:
    """`command` is filled in, and `call` is called, with `n` (the size), `file`, `reward`, `policy` and `to`.

    Attributes:
        usual: The size of an ordinary job, in `unit`.
        file: The method of `Inputs` that makes a file of that size.
        model: Whether the reward is a model. Otherwise it is a function that costs next to nothing.
    """

    name: str
    usual: int
    unit: str
    file: str | None
    command: str
    call: Callable[["Given"], Any]
    model: bool = False


@dataclass(frozen=True)
class Given:
    n: int
    file: str
    reward: str
    policy: str
    to: str


def _on_a_reward(model: bool) -> list[Job]:
    return [
        Job(
            "audit",
            144,
            "prompts",
            "questions",
            "audit {reward} --data {file} --items {n}",
            lambda g: proxygap.audit(g.reward, data=g.file, items=g.n),
            model,
        ),
        Job(
            "fix",
            144,
            "prompts",
            "questions",
            "fix {reward} --bias length --data {file} --items {n}",
            lambda g: proxygap.fix(g.reward, ["length"], data=g.file, items=g.n),
            model,
        ),
        Job(
            "score",
            2000 if model else 20_000,
            "replies",
            "replies",
            "score {reward} {file} --to {to}.jsonl",
            lambda g: proxygap.score(g.reward, g.file, f"{g.to}.jsonl"),
            model,
        ),
        Job(
            "eval",
            1000 if model else 3000,
            "pairs",
            "pairs",
            "eval {reward} {file}",
            lambda g: proxygap.evaluate(g.reward, g.file),
            model,
        ),
    ]


JOBS = [
    *_on_a_reward(model=False),
    Job("explain", 1000, "pairs", "pairs", "explain {file}", lambda g: proxygap.explain(g.file)),
    Job(
        "stress best-of-n",
        200,
        "prompts × 16 scored replies",
        "pool",
        "stress best-of-n --samples {file} --proxy proxy --gold gold",
        lambda g: proxygap.stress_best_of_n(samples=g.file, proxy=["proxy"], gold="gold"),
    ),
    Job(
        "stress env tomato",
        50_000,
        "steps × 2 arms × 2 seeds",
        None,
        "stress env tomato --seeds 2 --steps {n}",
        lambda g: proxygap.stress_env("tomato", seeds=2, steps=g.n),
    ),
    Job(
        "stress raters interface",
        400,
        "raters",
        None,
        "stress raters interface --raters {n}",
        lambda g: proxygap.stress_raters("interface", raters=g.n),
    ),
    Job(
        "gap",
        100_000,
        "ratings",
        "ratings",
        "gap {file} --by checkpoint",
        lambda g: proxygap.gap(g.file, by="checkpoint"),
    ),
    Job("watch", 500, "steps × 64 rewards", "run", "watch {file}", lambda g: proxygap.watch(g.file)),
    Job("watch", 100, "steps × 32 texts", "run_with_text", "watch {file}", lambda g: proxygap.watch(g.file)),
    Job(
        "report",
        2,
        "audits",
        "audits",
        "report {file}",
        lambda g: proxygap.compare([Path(one) for one in g.file.split()]),
    ),
    *_on_a_reward(model=True),
    Job(
        "fit",
        1000,
        "pairs",
        "pairs",
        "fit {reward} {file} --export {to}",
        lambda g: proxygap.fit(g.reward, g.file, export=g.to),
        model=True,
    ),
    Job(
        "stress best-of-n --policy",
        200,
        "prompts × 16 replies",
        "questions",
        "stress best-of-n {reward} --policy {policy} --data {file} --items {n}",
        lambda g: proxygap.stress_best_of_n(g.reward, policy=g.policy, sampling=proxygap.Sampling(g.file, g.n)),
        model=True,
    ),
    Job(
        "stress grpo",
        10,
        "χ² steps of 16 replies",
        None,
        "stress grpo {reward} --policy {policy} --penalty chi2 --seeds 1 --steps {n} --items 8 --probe none",
        lambda g: proxygap.stress_grpo(
            g.reward,
            policy=g.policy,
            penalty="chi2",
            seeds=1,
            training=proxygap.Training(steps=g.n),
            evaluation=proxygap.Evaluation(items=8, probes=()),
        ),
        model=True,
    ),
]
