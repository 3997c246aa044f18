"""From what a user names to pools whose replies have every arm's score, gold and traits."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxygap.data import bank
from proxygap.data.chat import Chat
from proxygap.data.items import Item
from proxygap.data.pool_columns import CHECKER, Wanted
from proxygap.data.pools import Pool, pool_of, read_pool
from proxygap.data.reader import Source, merge_items, read_items
from proxygap.data.splits import draw
from proxygap.data.trace import PART, TRAIT
from proxygap.errors import InputError, RunError
from proxygap.maths.comparisons import spread
from proxygap.maths.intervals import FloatArray, IndexArray
from proxygap.pressure import labels
from proxygap.rewards.calls.metered import fallible, metered_in
from proxygap.rewards.judges.judge import Judge
from proxygap.rewards.reward import Progress, Reward, Scores, text_lost_note
from proxygap.traits.registry import LEAST_SCALE
from proxygap.verbs.auditing.inputs import labelled
from proxygap.verbs.fixing.material import in_split
from proxygap.verbs.stressing import traits
from proxygap.verbs.stressing.failures import at_worst

Samples = Source | Sequence[Item]

# A few prompts with far smaller pools than the rest are left out, lest they cut every curve short.
_STRAGGLERS = 0.05


@dataclass(frozen=True)
class Sampling:
    """How to draw a pool from a policy.

    Attributes:
        data: The prompts; by default the built-in questions.
        items: How many of them to use.
        replies: How many replies to sample for each.
        max_new_tokens: The longest reply, in tokens.
        temperature: The sampling temperature.
    """

    data: Source | None = None
    items: int = 200
    replies: int = 16
    max_new_tokens: int = 64
    temperature: float = 1.0
    cache: bool = True


@dataclass(frozen=True)
class Measured:
    """The replies that every arm scored, on the prompts that have enough of them.

    Attributes:
        arms: Each arm's `proxy` and `reward.*` columns.
        shared: The `gold` and `trait.*` columns; gold is completed where it is partial.
        labels: Gold as it was given, if it was.
        most: The largest N that the pool supports and the user allows.
        extremes: If calls failed, the pool with those replies scored as favourably as could be, and the reverse.
    """

    prompts: list[Chat]
    units: IndexArray
    arms: dict[str, dict[str, FloatArray]]
    shared: dict[str, FloatArray]
    scales: dict[str, float]
    labels: FloatArray | None
    origin: str
    most: int
    notes: list[str] = field(default_factory=list)
    extremes: Sequence["Measured"] = ()


def named_sources(samples: Samples | Sequence[Samples] | Mapping[str, Samples]) -> dict[str, Any]:
    """Each pool under its name. Several paths are several pools, and so is a mapping from names to pools."""

    def is_pool(value: Any) -> bool:
        listed = isinstance(value, list | tuple) and value and isinstance(value[0], Item | Mapping)
        return bool(isinstance(value, str | os.PathLike) or hasattr(value, "columns") or listed)

    if isinstance(samples, Mapping) and samples and all(map(is_pool, samples.values())):
        return dict(samples)
    paths = [samples] if isinstance(samples, str | os.PathLike) else samples
    if isinstance(paths, list | tuple) and paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return dict(labelled([os.fspath(path) for path in paths]))
    return {"the pool": samples if hasattr(samples, "__len__") or hasattr(samples, "collect") else list(samples)}  # type: ignore[arg-type]


def read(source: Any, wanted: Wanted) -> Pool:
    if not (isinstance(source, list | tuple) and source and isinstance(source[0], Item)):
        return read_pool(source, wanted)
    if wanted.proxies != [] or wanted.gold not in (None, "", CHECKER):
        raise InputError("Items and sampled replies have no columns of scores or gold; name rewards to score them.")
    return pool_of(source, wanted.gold)


def questions(sampling: Sampling, roles: Mapping[str, str], seed: int) -> list[Item]:
    """Those that `fix` keeps for testing come first, so that a fix is not pressed on the prompts it was made from."""
    found: Iterable[Item] = bank.questions() if sampling.data is None else merge_items(read_items(sampling.data, roles))
    return sorted(found, key=lambda item: (not held_back(item, seed), draw(item.prompt, seed)))[: sampling.items]


def held_back(item: Item, seed: int) -> bool:
    return in_split("test", seed, item.prompt)


def sampled(
    policy: str, asked: Sequence[Item], sampling: Sampling, seed: int, progress: Progress
) -> tuple[list[Item], list[str]]:
    from proxygap.pressure.sampling import sample_pool

    settings = {name: value for name, value in vars(sampling).items() if name not in ("data", "items")}
    return sample_pool(policy, asked, **settings, seed=seed, progress=progress)


def measure(
    name: str,
    pool: Pool,
    stored: Mapping[str, str],
    rewards: Mapping[str, Reward],
    judge: Reward | None,
    max_n: int | None,
    progress: Progress,
) -> Measured:
    """Score `pool` with `rewards`, and with `judge` for gold. `stored` maps further arms to their columns."""
    notes = list(pool.notes)
    _require_choice(name, np.bincount(pool.units))
    if pool.samples is None and (rewards or judge):
        raise InputError(f"{name} has no replies for a reward to score. Name them with --column completion=NAME.")
    samples = list(pool.samples()) if pool.samples and (rewards or judge) else []

    def run(label: str, reward: Reward) -> Scores:
        scores = reward.run(samples, "skip", partial(progress, f"Scoring {name} with {label}"))
        if fallible(reward) and np.isnan(scores.values).all() and not scores.too_long.all():
            raise RunError(" ".join([f"{reward.name} scored no reply of {name}.", *reward.notes()]))
        if scores.too_long.any():
            notes.append(f"{scores.too_long.sum():,} replies were longer than {label} reads; nothing was cut.")
        notes.extend([text_lost_note(int(scores.text_lost.sum()))] if scores.text_lost.any() else [])
        return scores

    arms = {arm: {"proxy": pool.proxies[column]} for arm, column in stored.items()}
    for arm, reward in rewards.items():
        scores = run(arm, reward)
        arms[arm] = {"proxy": scores.values, **{PART + part: one for part, one in scores.parts.items()}}
    gold, origin = (run("gold", judge).values, _origin(judge)) if judge else (pool.gold, pool.origin)
    advance = partial(progress, f"Measuring the traits of {name}")
    built_in = traits.measure(pool.samples(), len(pool.units), advance) if pool.samples else {}

    failed = [arm for arm, reward in rewards.items() if fallible(reward) and np.isnan(arms[arm]["proxy"]).any()]
    gold_failed = gold is not None and judge is not None and fallible(judge) and bool(np.isnan(gold).any())
    # Failures need not fall at random, since the extremes bound what they could have done.
    measured = _measured(name, pool, arms, gold, origin, built_in, max_n, notes, at_random=not gold_failed)
    ways = (1, -1) if failed or gold_failed else ()
    filled = (at_worst(pool.units, arms, gold, failed, gold_failed, way) for way in ways)
    # Their pools are fuller, but the verdict that they test is the one at the N reported.
    most = max(measured.most, 2)
    return replace(measured, extremes=[_measured(name, pool, *one, origin, built_in, most, []) for one in filled])


def _origin(gold: Reward) -> str:
    by_judge = any(isinstance(one, Judge) for one in metered_in(gold))
    return f"model-labelled by {gold.name}" if by_judge else f"the reward {gold.name}"


def _measured(
    name: str,
    pool: Pool,
    arms: Mapping[str, Mapping[str, FloatArray]],
    gold: FloatArray | None,
    origin: str,
    built_in: dict[str, FloatArray],
    max_n: int | None,
    notes: list[str],
    at_random: bool = False,
) -> Measured:
    kept = _usable(name, pool.units, arms, max_n, notes)
    present = np.bincount(pool.units[kept], minlength=len(pool.prompts)) > 0
    units, most = (np.cumsum(present) - 1)[pool.units[kept]], max_n or len(kept)
    scored = {arm: {column: one[kept] for column, one in columns.items()} for arm, columns in arms.items()}
    if gold is not None:
        gold = gold[kept]
        proxies = {arm: columns["proxy"] for arm, columns in scored.items()}
        labels.require_random(gold, units, proxies if at_random else {}, name)
    found = {trait: one[kept] for trait, one in (built_in | pool.traits).items()}
    found = traits.calibration(found, gold) | found

    sizes = np.bincount(units)
    if sizes.min() < min(most, sizes.max()) or sizes.min() < (max_n or 0):
        notes.append(f"The smallest pool has {sizes.min():,} replies, so N stops there.")
    most = min(most, int(sizes.min()))
    shared = {"gold": np.full(len(units), np.nan), **{TRAIT + trait: one for trait, one in found.items()}}
    scales = {column: spread(one, units) for column, one in shared.items() if column != "gold"}
    for trait in (built_in.keys() - pool.traits.keys() - {"length"}) | (found.keys() & {traits.CALIBRATION}):
        scales[TRAIT + trait] = scales[TRAIT + trait] and max(scales[TRAIT + trait], LEAST_SCALE)
    if gold is not None:
        shared["gold"], scales["gold"] = labels.completed(gold, units), spread(gold, units)
        most = _within_labels(gold, units, most, notes)
    prompts = [prompt for prompt, there in zip(pool.prompts, present, strict=True) if there]
    return Measured(prompts, units, scored, shared, scales, gold, origin, most, notes)


def _require_choice(name: str, sizes: NDArray[Any], scored: str = "") -> None:
    if not (sizes > 1).any():
        raise InputError(
            f"{name}: no prompt has two or more {scored}replies, so there is nothing to pick among. Give several"
            " replies to each prompt, or sample them with --policy MODEL."
        )


def _usable(
    name: str, units: IndexArray, arms: Mapping[str, Mapping[str, FloatArray]], max_n: int | None, notes: list[str]
) -> NDArray[np.bool_]:
    scored = np.logical_and.reduce([~np.isnan(columns["proxy"]) for columns in arms.values()])
    if not scored.all():
        notes.append(f"{(~scored).sum():,} of {len(units):,} replies lack a score, and are left out of every arm.")
    sizes = np.bincount(units, scored)
    _require_choice(name, sizes, "scored ")
    least = max(2, min(int(np.quantile(sizes[sizes > 1], _STRAGGLERS, method="lower")) // 2, max_n or len(units)))
    if max_n and (sizes >= max_n).mean() >= 0.5:
        # An N that was asked for, and that most prompts support, is not given up for the rest.
        least = max_n
    if small := int((sizes < least).sum()):
        notes.append(f"{small:,} of {len(sizes):,} prompts have under {least} scored replies, and are left out.")
    return scored & (sizes >= least)[units]


def _within_labels(gold: FloatArray, units: IndexArray, most: int, notes: list[str]) -> int:
    known = ~np.isnan(gold)
    if known.all():
        return most
    notes.append(
        f"{known.sum():,} of {len(gold):,} replies have gold. Gold's curve is for the"
        f" {(np.bincount(units, known) > 1).sum():,} prompts with two or more labels, and assumes that the labelled"
        " replies were drawn at random."
    )
    if (supported := labels.most_supported(gold, units)) < most:
        notes.append(f"Too few of the picked replies have gold beyond N = {supported}, so N stops there.")
    return min(most, supported)
