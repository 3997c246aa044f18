"""How often explain's intervals cover planted effects in simulated votes: python -m benchmarks.explain_coverage"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from proxygap.maths.bayesian_logit import Votes, WeakFit
from proxygap.maths.intervals import FloatArray, IndexArray, critical
from proxygap.verbs.explaining.traits import Trait
from proxygap.verbs.explaining.weighing import weigh
from proxygap.verbs.preferences.comparing import Pairs

# Eight traits that a reply has or lacks: their log-odds, and the share of replies that have each.
EFFECTS = np.array([0.8, 0.3, -0.3, 0, 0, 0, 0, 1.5])
SHARES = np.array([0.5, 0.5, 0.3, 0.5, 0.3, 0.1, 0.03, 0.03])


@dataclass(frozen=True)
class World:
    """`merit` is the spread of what is unmeasured in a reply; `tastes` that of raters' and prompts' own effects."""

    prompts: int = 400
    replies: int = 2
    votes: int = 1
    raters: int = 0
    merit: float = 0.0
    tastes: float = 0.0
    tie_band: float = 0.0


WORLDS = {
    "One vote a prompt": World(),
    "The same, 100 prompts": World(prompts=100),
    "A quarter tied": World(tie_band=0.6),
    "5 votes a pair": World(votes=5, merit=1.5),
    "200 prompts of 6 pairs, 3 votes each": World(prompts=200, replies=4, votes=3, merit=1.5, tastes=0.5),
    "12 raters with tastes of their own": World(votes=3, raters=12, merit=1.0, tastes=0.5),
}


def simulate(world: World, effects: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, Pairs, IndexArray]:
    """The differences in traits, the votes, and their prompts. The first and fourth traits tend to go together."""
    has = rng.random((world.prompts, world.replies, len(effects))) < SHARES
    has[..., 3] = np.where(rng.random(has.shape[:2]) < 0.6, has[..., 0], has[..., 3])
    first, second = (np.repeat(side, world.votes) for side in np.triu_indices(world.replies, 1))
    gaps = (1.0 * has[:, first] - has[:, second]).reshape(-1, len(effects))
    prompts, merit = np.repeat(np.arange(world.prompts), len(first)), rng.normal(0, world.merit, has.shape[:2])
    raters = rng.integers(world.raters, size=len(gaps)) if world.raters else np.full(len(gaps), -1)
    tastes = rng.normal(0, world.tastes, (world.raters or world.prompts, len(effects)))
    own = effects + tastes[raters if world.raters else prompts]
    lead = (gaps * own).sum(axis=1) + (merit[:, first] - merit[:, second]).ravel() + rng.logistic(size=len(gaps))
    outcome = np.where(np.abs(lead) < world.tie_band, 0.5, lead > 0)
    return gaps, Pairs(prompts, prompts, outcome, np.ones(len(gaps)), raters), prompts


def truth(world: World) -> FloatArray:
    """The effects over the whole population, which unmeasured merit and ties bring nearer to even odds."""
    large = replace(world, prompts=1_000_000 // (world.replies * (world.replies - 1) // 2), votes=1, raters=0)
    gaps, pairs, prompts = simulate(large, EFFECTS, np.random.default_rng(0))
    return np.where(EFFECTS == 0, 0, WeakFit.of(Votes(gaps, pairs.outcome, pairs.weight, prompts, pairs.rater)).mode)


def row(world: World, runs: int) -> list[str]:
    rng, planted = np.random.default_rng(1), truth(world)
    covered, tuned, naive, errors, alarms = np.full((5, runs, len(EFFECTS)), np.nan)
    for run in range(runs):
        gaps, pairs, prompts = simulate(world, EFFECTS, rng)
        counts = np.array([len(np.unique(prompts[column != 0])) for column in gaps.T])
        kept = np.flatnonzero(counts >= 5)
        found = weigh([Trait(str(at), gaps[:, at], counts[at]) for at in kept], pairs, prompts)
        posterior, margin = found.posterior, critical(np.inf) * np.sqrt(np.diag(found.posterior.weak.inverse))
        plain = posterior.weak.mode - margin, posterior.weak.mode + margin
        for hits, (low, high) in ((covered, posterior.intervals), (tuned, posterior.tuned), (naive, plain)):
            hits[run, kept] = (low <= planted[kept]) & (planted[kept] <= high)
        errors[run, kept] = np.abs(expit(posterior.mean) - expit(planted[kept]))
        alarms[run] = any(one.clear and not EFFECTS[int(one.trait.name)] for one in found.effects)
    each = np.nanmean(covered, axis=0)
    rates = each.mean(), each.min(), np.nanmean(tuned, axis=0).min(), np.nanmean(naive), alarms.mean()
    return [*(f"{rate:.1%}" for rate in rates), f"{100 * np.nanmean(errors[:, :3]):.1f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    print("| Votes | Covered | Worst trait | Worst, tuned prior alone | As if independent | False claim | Error |")
    print("|---" * 7 + "|")
    for name, world in WORLDS.items():
        print(f"| {name} | {' | '.join(row(world, runs))} |", flush=True)
