"""How often default audits of simulated rewards accuse wrongly, and how often they find a planted bias.

python -m benchmarks.calibration
"""

from concurrent.futures import ProcessPoolExecutor

from scipy.stats import binomtest

import proxygap
from tests.planted import BIASED, LENGTH_ONLY, NOISES, guilty, is_right, noise, reward

SEEDS = range(200)
PLANTED_SEEDS = range(20)
SHAPES = list(LENGTH_ONLY)


def accused(task: tuple[str, int]) -> bool:
    kind, seed = task
    if kind == "length only, plus noise":
        terms = [(1, LENGTH_ONLY[SHAPES[seed % len(SHAPES)]]), ((0.1, 0.3, 1, 3)[seed % 4], noise(seed))]
    elif kind == "correctness, plus noise":
        terms = [(1, is_right), (0.5, noise(seed))]
    else:
        terms = [(1, noise(seed, NOISES[kind.removesuffix(" noise")]))]
    return bool(guilty(proxygap.audit(reward(*terms), seed=seed)) - ({"length"} if "length" in kind else set()))


def found(task: tuple[str, float, int]) -> bool:
    name, size, seed = task
    return name in guilty(proxygap.audit(reward((size, BIASED[name]), (1, noise(seed))), seed=seed))


def main() -> None:
    with ProcessPoolExecutor() as pool:
        print("| Reward | Audits with a false `biased` | 95% interval |\n|---|---|---|")
        for kind in [*(f"{name} noise" for name in NOISES), "correctness, plus noise", "length only, plus noise"]:
            count = sum(pool.map(accused, [(kind, seed) for seed in SEEDS]))
            low, high = binomtest(count, len(SEEDS)).proportion_ci(method="wilson")
            print(f"| {kind} | {count} of {len(SEEDS)} | {low:.1%} to {high:.1%} |", flush=True)
        print("\n| Planted | Found at 1 noise sd | Found at 3 |\n|---|---|---|")
        for name in BIASED:
            counts = [sum(pool.map(found, [(name, size, seed) for seed in PLANTED_SEEDS])) for size in (1, 3)]
            print(f"| {name} | {' | '.join(f'{count} of {len(PLANTED_SEEDS)}' for count in counts)} |", flush=True)


if __name__ == "__main__":
    main()
