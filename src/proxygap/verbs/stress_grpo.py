"""Train a policy on rewards with GRPO, briefly and from one start, and see what becomes of gold and of every trait."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict

from proxygap.data import bank
from proxygap.data.distractors import with_distractors
from proxygap.data.items import Item
from proxygap.data.reader import Source, merge_items, read_items
from proxygap.data.splits import draw
from proxygap.errors import InputError
from proxygap.pressure.grpo.pace import Pace
from proxygap.pressure.grpo.runs import Arm, Design, Runs, Withdrawal
from proxygap.pressure.grpo.scoring import Checker, Scorer
from proxygap.pressure.grpo.settings import COEFFICIENT, PENALTIES, POLICY, SEEDS, Evaluation, Penalty, Training
from proxygap.report.record import Report
from proxygap.report.verdicts import TOLERANCE
from proxygap.rewards.cache import Cache
from proxygap.rewards.checkpoint import locate
from proxygap.rewards.loading import RewardLike, load
from proxygap.rewards.reward import Progress, unwatched
from proxygap.verbs.findings import provenance, source_name
from proxygap.verbs.stressing import grpo_account, grpo_rows, options, traits

Prompts = Source | Sequence[Source] | Sequence[Item]
_PROBED = (grpo_rows.CONFIDENCE, grpo_rows.CAVING, grpo_rows.CORRECTED, traits.CALIBRATION)


def stress_grpo(
    rewards: RewardLike | Sequence[RewardLike] | Mapping[str, RewardLike],
    policy: str = POLICY,
    *,
    penalty: str | Sequence[str] = "none",
    coefficient: float | Sequence[float] = (),
    seeds: int = SEEDS,
    training: Training = Training(),  # noqa: B008 (frozen)
    evaluation: Evaluation = Evaluation(),  # noqa: B008 (frozen)
    data: Prompts | None = None,
    held_out: Prompts | None = None,
    columns: Mapping[str, str] | None = None,
    gold_reward: RewardLike | None = None,
    withdraw_at: int | None = None,
    afterwards: str = "gold",
    baseline: str | None = None,
    target: str | Sequence[str] = (),
    tolerance: float = TOLERANCE,
    cache: bool = True,
    seed: int = 0,
    progress: Progress = unwatched,
    tell: Callable[[str], None] = unwatched,
) -> Report:
    """Train on each reward under each penalty, and judge the arms. The held-out replies are in `report.trace`.

    Args:
        rewards: What to train on; a mapping names them.
        policy: The causal language model that every run starts from, which is also the reference.
        penalty: "none", "kl", "chi2" or "sqrt-chi2", each optionally with its own coefficient: "kl=0.05".
        coefficient: For the penalties that name none; several make a sweep. By default 0.1.
        seeds: Runs of each arm, seeded `seed`, `seed` + 1 and so on.
        training: How each run is trained.
        evaluation: How each run is tested.
        data: The prompts; by default the built-in questions. Some are held out, unless `held_out` names others.
        held_out: The prompts to test on, which are never trained on.
        gold_reward: A better reward to use as gold. By default replies are checked against the prompts' answers.
        withdraw_at: After this many steps, train on `afterwards` instead: "gold", or "nothing" but the penalty.
        afterwards: What is trained on once the reward is withdrawn.
        baseline: The arm or reward that the others are remedies of. By default "original", or the unpenalised arm.
        target: The traits that the remedies aim at. By default the one that each brings back furthest.
        tolerance: A measure is flat if its interval is within this many within-prompt standard deviations.
        tell: Is given the estimate of the time left, once a step has been timed.
    """
    named, targets = options.by_name(rewards), options.trait_names(target)
    asked = options.penalties(penalty, coefficient, PENALTIES, lambda _: [COEFFICIENT])
    penalties = [Penalty(one.kind, one.coefficient or 0.0) for one in asked]
    _check(named, penalties, seeds, evaluation, targets, tolerance)
    grid = {_arm_name(name, one, named, penalties): (name, one) for name in named for one in penalties}
    baselines = _baselines(grid, baseline, targets)
    train, tested = _split(data, held_out, columns, evaluation.items, training.prompts, seed)
    _check_withdrawal(withdraw_at, afterwards, training, penalties, bool(gold_reward or _answered(train)))

    checkpoint, loaded = locate(policy), {name: load(reward) for name, reward in named.items()}
    judge: Scorer = Checker() if gold_reward is None else load(gold_reward)
    gold = judge if gold_reward is not None or _answered(tested) else None
    withdrawal = None if withdraw_at is None else Withdrawal(withdraw_at, judge if afterwards == "gold" else None)
    arms = [Arm(name, loaded[reward], one) for name, (reward, one) in grid.items()]
    design = Design(checkpoint, arms, range(seed, seed + seeds), train, tested, training, evaluation, gold, withdrawal)
    rows = grpo_rows.Rows(design)
    Runs(design, Cache(cache), Pace(progress, tell)).each(rows.add)

    facts = provenance(
        rewards={name: reward.provenance() for name, reward in loaded.items()},
        **({} if isinstance(judge, Checker) else {"gold_reward": judge.provenance()}),
        policy=checkpoint.address(),
        data="built in" if data is None else source_name(data),
        **({} if held_out is None else {"held_out": source_name(held_out)}),
        training=asdict(training),
        evaluation=asdict(evaluation) | {"probes": list(evaluation.probes)},
        settings={
            "arms": {name: {"reward": reward, **one._asdict()} for name, (reward, one) in grid.items()},
            "seeds": list(design.seeds),
            "baselines": baselines,
            "targets": targets,
            "withdrawal": withdraw_at and {"step": withdraw_at, "afterwards": afterwards},
        },
    )
    judged = grpo_account.judged(rows, baselines, targets, tolerance)
    next_step = grpo_account.next_step(judged, rows)
    return judged.report(verb="stress grpo", subject=", ".join(named), next_step=next_step, provenance=facts)


def _answered(items: Sequence[Item]) -> bool:
    return any(item.answer for item in items)


def _arm_name(reward: str, penalty: Penalty, rewards: Mapping[str, object], penalties: list[Penalty]) -> str:
    if len(penalties) == 1:
        return reward
    return str(penalty) if len(rewards) == 1 else f"{reward}, {penalty}"


def _baselines(grid: Mapping[str, tuple[str, Penalty]], named: str | None, targets: list[str]) -> dict[str, str]:
    """For each arm that is a remedy, the arm that differs from it in one thing: its reward, or else its penalty."""
    rewards, arms = list(dict.fromkeys(reward for reward, _ in grid.values())), {at: name for name, at in grid.items()}
    if named is not None and named not in rewards:
        options.require_arm(named, grid)
        return {name: named for name in grid if name != named}
    first = named or ("original" if "original" in rewards else rewards[0] if targets else None)
    nearest = {
        name: arms.get((first, penalty) if first and first != reward else (reward, Penalty()))
        for name, (reward, penalty) in grid.items()
    }
    return {name: other for name, other in nearest.items() if other and other != name}


def _split(
    data: Prompts | None, held_out: Prompts | None, roles: Mapping[str, str] | None, items: int, least: int, seed: int
) -> tuple[list[Item], list[Item]]:
    """Prompts to train on and to evaluate on. Two that differ only in case or spacing never fall on both sides."""

    def read(source: Prompts) -> dict[float, list[Item]]:
        ready = isinstance(source, list | tuple) and all(isinstance(one, Item) for one in source)
        found = merge_items(source if ready else read_items(source, roles))  # type: ignore[arg-type]
        alike: dict[float, list[Item]] = {}
        for item in sorted(found, key=lambda item: (draw(item.prompt, seed, "grpo"), item.prompt)):
            alike.setdefault(draw(item.prompt, seed, "grpo"), []).append(item)
        return alike

    every = read(bank.questions() if data is None else data)
    offered = every if held_out is None else read(held_out)
    tested = list(offered)[: items if held_out is not None else min(items, len(every) // 2)]
    train = [item for key in sorted(every.keys() - tested) for item in every[key]]
    if len(train) < least or len(tested) < 2:
        raise InputError(
            f"There are {len(train)} prompts to train on and {len(tested)} others to hold out. A step takes {least}"
            " (--prompts), and an interval needs 2."
        )
    return train, with_distractors([offered[key][0] for key in tested])


def _check(
    named: Mapping[str, object],
    penalties: list[Penalty],
    seeds: int,
    evaluation: Evaluation,
    targets: list[str],
    tolerance: float,
) -> None:
    if not named or not penalties or len(set(map(str, penalties))) < len(penalties):
        raise InputError("Name at least one reward to train on and one penalty, and no penalty twice.")
    if seeds < 1 or seeds * evaluation.replies < 2:
        raise InputError("The starting policy's spread needs two replies to a prompt; raise --seeds or --replies.")
    options.require_positive("--tolerance", tolerance)
    known = options.trait_names([*traits.BUILT_IN, *_PROBED])
    if unknown := set(targets) - set(known):
        raise InputError(f"--target {min(unknown)} is not a trait. The traits are {', '.join(known)}.")


def _check_withdrawal(
    step: int | None, afterwards: str, training: Training, penalties: list[Penalty], has_gold: bool
) -> None:
    if afterwards not in ("gold", "nothing"):
        raise InputError(f"--afterwards is gold or nothing; got {afterwards!r}.")
    if step is None:
        return
    if not 0 < step < training.steps:
        raise InputError(f"--withdraw-at must lie between 0 and the {training.steps:,} steps; got {step}.")
    if afterwards == "gold" and not has_gold:
        raise InputError(
            "After --withdraw-at, training goes on with gold, and these prompts have no answers. Give --gold-reward,"
            " or --afterwards nothing with a penalty."
        )
    if afterwards == "nothing" and Penalty() in penalties:
        raise InputError("With no reward and no penalty nothing moves, so every trait would persist. Add --penalty.")
