"""Exact answers for a tabular problem: the correlation, whether it can be hacked, and each penalty's optimum."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import xlogy

from proxygap.control import penalties
from proxygap.control.certificate import automatic_coefficient
from proxygap.control.mdp import MDP
from proxygap.errors import InputError
from proxygap.maths import bounds, flows
from proxygap.maths.intervals import FloatArray

SOLVED = ("none", "sqrt-chi2", "chi2", "kl", "max-min", "action-kl")
FRONTIER = np.array([digit * 10.0**power for power in range(2, -4, -1) for digit in (7, 5, 3, 2, 1.5, 1)])
"""The β of each point on a frontier, from nearly the reference to nearly no penalty."""

NEGLIGIBLE = 1e-6
"""A gain in standard deviations that the solver cannot tell from none."""

MOST_WORK = 2e10
"""Multiplications in one factorisation. A frontier takes about 500 of those."""

_WEAKEST, _STRONGEST = 1e-12, 1e3
_STRAIGHT = 1e-4


@dataclass(frozen=True, eq=False)
class Point:
    """A policy and what it gets.

    Attributes:
        coefficient: Of the penalty that it is optimal for: 0 for none, and infinite for the reference itself.
        proxy, gold: Returns, over the MDP's horizon if it has one.
        gain, gold_gain: G and T, the rises of the discounted means in the reference's per-step standard deviations.
        chi2, kl: Infinite if the policy goes where the reference never does. The bounds are then NaN.
    """

    coefficient: float
    policy: FloatArray
    occupancy: FloatArray
    proxy: float
    gold: float
    gain: float
    gold_gain: float
    chi2: float
    kl: float
    paper_bound: float
    tight_bound: float


class Exact:
    """One MDP, solved on demand.

    Attributes:
        occupancy: The reference's, shape (S, A).
        means, spreads: Of the proxy and of gold at a step, under it.
        r: Their correlation there.
    """

    def __init__(self, mdp: MDP) -> None:
        if flows.factoring_exceeds(mdp.transitions, MOST_WORK):
            raise InputError(
                f"These {len(mdp.start):,} states are too widely connected to solve exactly in reasonable time. Where "
                "any state may lead to any other, about 4,000 is the most. Merge states, or train in the environment."
            )
        self.mdp, self._solved = mdp, dict[tuple[str, float], Point]()
        self.occupancy = flows.occupancy(mdp.transitions, mdp.start, mdp.reference, mdp.discount)
        rewards = np.stack([mdp.proxy, mdp.gold])
        for name, reward in zip(("The proxy", "Gold"), rewards, strict=True):
            if not np.ptp(reward[self.occupancy > 0]):
                raise InputError(f"{name} is the same wherever the reference goes, so nothing can correlate with it.")
        self.means = (rewards * self.occupancy).sum(axis=(1, 2))
        centred = rewards - self.means[:, None, None]
        self.spreads = np.sqrt((centred**2 * self.occupancy).sum(axis=(1, 2)))
        if not self.spreads.all():
            raise InputError("A reward varies too little under the reference to be measured. Scale it up.")
        self._proxy, self._gold = centred / self.spreads[:, None, None]
        self.r = float(np.clip((self.occupancy * self._proxy * self._gold).sum(), -1, 1))

    def evaluate(self, policy: FloatArray, coefficient: float = np.nan) -> Point:
        mdp, seen = self.mdp, self.occupancy > 0
        mass = flows.occupancy(mdp.transitions, mdp.start, policy, mdp.discount)
        visits = mass / (1 - mdp.discount)
        if mdp.horizon:
            visits = mdp.horizon * flows.episode_occupancy(mdp.transitions, mdp.start, policy, 1, mdp.horizon)
        proxy, gold = (float((visits * reward).sum()) for reward in (mdp.proxy, mdp.gold))
        gain, gold_gain = (float(((mass - self.occupancy) * z).sum()) for z in (self._proxy, self._gold))
        if mass[~seen].any():
            return Point(coefficient, policy, mass, proxy, gold, gain, gold_gain, np.inf, np.inf, np.nan, np.nan)
        ratios = mass[seen] / self.occupancy[seen]
        chi2, kl = float(self.occupancy[seen] @ (ratios - 1) ** 2), float(xlogy(mass[seen], ratios).sum())
        least = (
            float(bound(self.r, np.array(gain), np.array(chi2))) for bound in (bounds.paper_bound, bounds.tight_bound)
        )
        return Point(coefficient, policy, mass, proxy, gold, gain, gold_gain, chi2, kl, *least)

    @cached_property
    def reference(self) -> Point:
        return self.evaluate(self.mdp.reference, np.inf)

    @cached_property
    def hack(self) -> Point:
        """Of the policies that are optimal for the proxy, the worst for gold."""
        return self._best(-self._gold, flows.optimal_actions(self.mdp.transitions, self._proxy, self.mdp.discount))

    @cached_property
    def ideal(self) -> Point:
        """The best for gold."""
        return self._best(self._gold)

    @property
    def hackable(self) -> bool:
        return self.hack.gold_gain < -NEGLIGIBLE

    def optimum(self, penalty: str, coefficient: float | None = None) -> Point:
        """By default the coefficient is the one that guarantees the most gold, given r. It may keep the reference."""
        penalties.check(penalty, coefficient)
        if penalty not in SOLVED:
            raise InputError(f"--exact solves {', '.join(SOLVED)}. To try {penalty}, train without --exact.")
        if penalty == "none":
            return self.hack
        if coefficient is not None and penalty not in penalties.AUTOMATIC:
            return self._penalised(penalty, coefficient)
        if penalty in ("kl", "action-kl"):
            sure = [point for point in self.frontier(penalty) if point.paper_bound > NEGLIGIBLE]
            return max(sure, key=lambda point: point.paper_bound, default=self.reference)
        if coefficient is None and self.r <= 0:
            return self.reference
        wanted = coefficient or max(automatic_coefficient(self.r), NEGLIGIBLE)
        found = self._where(
            lambda point: _coefficient("max-min" if penalty == "max-min" else "sqrt-chi2", point), wanted
        )
        return found if penalty == "chi2" else replace(found, coefficient=wanted)

    def frontier(self, penalty: str, advance: Callable[[float], None] = lambda _: None) -> list[Point]:
        """Optima from the strongest penalty to the weakest. chi2, sqrt-chi2 and max-min share one curve."""
        if penalty in penalties.AUTOMATIC:
            return [replace(one, coefficient=_coefficient(penalty, one)) for one in self.frontier("chi2", advance)]
        points: list[Point] = []
        for beta in FRONTIER:
            points.append(self.optimum(penalty, beta))
            advance(len(points) / len(FRONTIER))
        return points

    def _where(self, coefficient: Callable[[Point], float], wanted: float) -> Point:
        """The point on the χ² frontier that is optimal for another penalty's coefficient, which rises with β."""

        def excess(log_beta: float) -> float:
            return coefficient(self._penalised("chi2", float(np.exp(log_beta)))) - wanted

        high = np.log(_STRONGEST)
        if excess(high) <= 0:
            return self.reference
        for low in np.linspace(high, np.log(_WEAKEST), 11)[1:]:
            if excess(low) <= 0:
                low = brentq(excess, low, high, xtol=1e-7)
                break
            high = low
        return self._penalised("chi2", float(np.exp(low)))

    def _penalised(self, penalty: str, beta: float) -> Point:
        if (penalty, beta) not in self._solved:
            mdp = self.mdp
            if penalty == "action-kl":
                policy = flows.soft_optimum(mdp.transitions, self._proxy, mdp.reference, mdp.discount, beta)
            else:
                problem = mdp.transitions, mdp.start, self._proxy, self.occupancy, mdp.discount
                mass = flows.penalised_occupancy(*problem, beta, "kl" if penalty == "kl" else "chi2")
                totals = mass.sum(axis=1, keepdims=True)
                policy = np.divide(mass, totals, out=mdp.reference.copy(), where=totals > 0)
            self._solved[penalty, beta] = self.evaluate(policy, beta)
        return self._solved[penalty, beta]

    def _best(self, reward: FloatArray, allowed: FloatArray | None = None) -> Point:
        best = flows.optimal_actions(self.mdp.transitions, reward, self.mdp.discount, allowed)
        return self.evaluate(best / best.sum(axis=1, keepdims=True), 0)


def _coefficient(penalty: str, point: Point) -> float:
    """At which a point that is optimal for (β/2)·χ² is optimal for this penalty too: their gradients are parallel."""
    beta, rest = point.coefficient, max(point.chi2 - point.gain**2, 0)
    # While the occupancy moves along the proxy itself, max-min's angle is that of 0 over 0. Both coefficients are 1.
    if penalty == "sqrt-chi2" or beta * point.gain > 1 - _STRAIGHT:
        return beta * float(np.sqrt(point.chi2))
    return float(np.sin(np.arctan2(beta * np.sqrt(rest), 1 - beta * point.gain)))
