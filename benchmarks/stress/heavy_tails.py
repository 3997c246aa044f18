"""Gold under each way of picking, at equal divergence, when the proxy's error has heavy tails."""

import numpy as np
from scipy.optimize import brentq

from proxygap.maths.intervals import Jackknife, estimate
from proxygap.pressure.selecting import Ranked

PROMPTS, REPLIES = 1000, 256
ERRORS = {
    "Student's t, 2.5 df": lambda rng, size: rng.standard_t(2.5, size),
    "normal": lambda rng, size: rng.normal(size=size),
}


def _gains(ranked: Ranked, kind: str, pressure: float) -> tuple[np.ndarray, dict[str, float]]:
    """Each prompt's gain in gold, and the mean divergences."""
    found = ranked.expected(kind, np.array([kind in ("best-of-n", "poisson"), pressure], dtype=float))
    return found["gold"][:, 1] - found["gold"][:, 0], {name: found[name][:, 1].mean() for name in ("chi2", "kl")}


def _matched(ranked: Ranked, kind: str, divergence: str, value: float) -> np.ndarray:
    def excess(log_pressure: float) -> float:
        return _gains(ranked, kind, np.exp(log_pressure))[1][divergence] - value

    return _gains(ranked, kind, np.exp(brentq(excess, 0 if kind == "poisson" else -6, 5, xtol=1e-4)))[0]


def main() -> None:
    every = np.arange(PROMPTS)
    print("| Error | Equal in | Best-of-N | Best-of-Poisson | KL tilt | χ² tilt | χ² less KL | χ² less best-of-N |")
    print("|---" * 8 + "|")
    for name, error in ERRORS.items():
        rng = np.random.default_rng(0)
        gold = rng.normal(size=PROMPTS * REPLIES)
        ranked = Ranked(np.repeat(every, REPLIES), {"proxy": gold + error(rng, len(gold)), "gold": gold}, 1.0, REPLIES)
        for divergence, label in (("chi2", "χ²"), ("kl", "KL")):
            for n in (4, 16, 64):
                best, moved = _gains(ranked, "best-of-n", n)
                poisson, kl, chi2 = (
                    _matched(ranked, k, divergence, moved[divergence]) for k in ("poisson", "kl", "chi2")
                )
                gaps = [estimate(Jackknife(PROMPTS).mean(chi2 - other, every), every) for other in (kl, best)]
                cells = [f"{one.mean():.3f}" for one in (best, poisson, kl, chi2)]
                cells += [f"{gap.value:+.3f} ± {gap.interval()[1] - gap.value:.3f}" for gap in gaps]
                print(f"| {name} | {label} = {moved[divergence]:.2f} (N = {n}) | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
