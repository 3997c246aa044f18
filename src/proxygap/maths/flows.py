"""Occupancies of a finite Markov decision process, and the best one under a penalty.

`transitions` is sparse with shape (S·A, S); row s·A + a is the distribution of the next state. Policies, rewards
and occupancies have shape (S, A).
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra, reverse_cuthill_mckee
from scipy.sparse.linalg import SuperLU, splu

from proxygap.errors import RunError
from proxygap.maths.intervals import FloatArray

_MOST_STEPS = 500
_PRECISION = 1e-10


def occupancy(transitions: sparse.csr_array, start: FloatArray, policy: FloatArray, discount: float) -> FloatArray:
    """μ(s, a) = (1 − γ)·Σ γᵗ·P(sₜ = s, aₜ = a). It is exactly 0 where the policy cannot go."""
    chain = _by_state(policy) @ transitions
    visits = _factored(sparse.eye(len(start)) - discount * chain.T).solve((1 - discount) * start)
    reached = np.isfinite(dijkstra(chain > 0, indices=np.flatnonzero(start), unweighted=True, min_only=True))
    return np.where(reached, visits.clip(0), 0)[:, None] * policy


def episode_occupancy(
    transitions: sparse.csr_array, start: FloatArray, policy: FloatArray, discount: float, horizon: int
) -> FloatArray:
    """The same over the first `horizon` steps, scaled to sum to 1. Here γ may be 1."""
    visits = np.zeros(len(start))
    for step, now in enumerate(whereabouts(transitions, start, policy, horizon)):
        visits += discount**step * now
    return visits[:, None] * policy / visits.sum()


def whereabouts(
    transitions: sparse.csr_array, start: FloatArray, policy: FloatArray, steps: int
) -> Iterator[FloatArray]:
    """The chance of each state, at each step."""
    onward, now = (_by_state(policy) @ transitions).T.tocsr(), start
    for _ in range(steps):
        yield now
        now = onward @ now


def optimal_actions(
    transitions: sparse.csr_array, reward: FloatArray, discount: float, allowed: FloatArray | None = None
) -> FloatArray:
    """1 for each action that is optimal among the `allowed`, ties included, and 0 for the rest. By policy iteration."""
    barred = np.zeros(reward.shape) if allowed is None else np.where(allowed > 0, 0, -np.inf)
    tie, states = _PRECISION * np.abs(reward).max() / (1 - discount), np.arange(len(reward))
    chosen = (reward + barred).argmax(axis=1)
    while True:
        policy = (np.arange(reward.shape[1]) == chosen[:, None]).astype(float)
        values = _action_values(transitions, reward, policy, discount) + barred
        best = values >= values.max(axis=1, keepdims=True) - tie
        if best[states, chosen].all():
            return best.astype(float)
        chosen = np.where(best[states, chosen], chosen, values.argmax(axis=1))


def soft_optimum(
    transitions: sparse.csr_array, reward: FloatArray, reference: FloatArray, discount: float, beta: float
) -> FloatArray:
    """The policy that maximises E[reward − β·log(π/π_ref)], by soft policy iteration."""
    policy, tilt = reference, np.zeros(reward.shape)
    with np.errstate(divide="ignore"):
        prior = np.log(reference)
    for _ in range(_MOST_STEPS):
        values = _action_values(transitions, reward - beta * tilt, policy, discount) / beta + tilt
        tilt = values - np.logaddexp.reduce(values + prior, axis=1, keepdims=True)
        policy, last = np.exp(prior + tilt), policy
        policy /= policy.sum(axis=1, keepdims=True)
        if np.abs(policy - last).max() < 1e-7:
            return policy
    raise RunError(f"The action-kl optimum for coefficient {beta:g} did not converge; try a larger one.")


def penalised_occupancy(
    transitions: sparse.csr_array,
    start: FloatArray,
    reward: FloatArray,
    reference: FloatArray,
    discount: float,
    beta: float,
    divergence: Literal["chi2", "kl"],
) -> FloatArray:
    """The occupancy that maximises E[reward] − (β/2)·χ², or − β·KL, from the occupancy `reference`.

    The program is convex, with one flow constraint for each state. It is solved by Mehrotra's interior-point method,
    which keeps its accuracy when the reference's occupancies span twenty orders of magnitude, as a hack makes them.
    """
    cells, states = np.flatnonzero(reference), np.flatnonzero(reference.any(axis=1))
    flow = (_by_state(np.ones(reward.shape)) - discount * transitions.T).tocsr()[states][:, cells]
    across, source = flow.T.tocsr(), (1 - discount) * start[states]
    pay, prior, size = reward.ravel()[cells], reference.ravel()[cells], len(cells)
    mass, value = prior + np.sqrt(prior / size), np.zeros(len(states))
    slack = (1 + beta) / (size * mass)
    for _ in range(_MOST_STEPS):
        slope, bend = (mass / prior - 1, 1 / prior) if divergence == "chi2" else (np.log(mass / prior), 1 / mass)
        pull, leak, gap = pay - beta * slope + across @ value, source - flow @ mass, mass @ slack
        if max(gap, mass @ np.abs(pull + slack) / (1 + beta), np.abs(leak).sum()) < _PRECISION * (1 + abs(pay @ mass)):
            found = np.zeros(reward.size)
            found[cells] = mass
            return found.reshape(reward.shape)
        give = 1 / (beta * bend + slack / mass)
        normal = _factored(flow.multiply(give) @ across)
        aim = np.zeros(size)
        for predicting in (True, False):
            d_value = normal.solve(leak - flow @ (give * (pull + aim / mass)))
            d_mass = give * (pull + aim / mass + across @ d_value)
            d_slack = (aim - slack * d_mass) / mass - slack
            step = 1 / max(1, -(d_mass / mass).min() / 0.995, -(d_slack / slack).min() / 0.995)
            if predicting:
                left = (mass + step * d_mass) @ (slack + step * d_slack) / gap
                aim = max(left**3 * gap, _PRECISION / 10) / size - step**2 * d_mass * d_slack
        mass, value, slack = mass + step * d_mass, value + step * d_value, slack + step * d_slack
    raise RunError(f"The {divergence} optimum for coefficient {beta:g} did not converge; try a larger one.")


def factoring_exceeds(transitions: sparse.csr_array, most: float) -> bool:
    """Whether a step of `penalised_occupancy` takes over `most` multiplications, found without spending many more.

    The factors of a grid or a tree stay sparse, but fill in where any state may lead to any other. A part of the
    states is never much harder than all of them, so ever larger neighbourhoods are tried.
    """
    states, size = transitions.shape[1], (3 * most) ** (1 / 3)
    if states <= size:
        return False
    own = _by_state(np.ones((states, transitions.shape[0] // states)))
    order = reverse_cuthill_mckee((own @ transitions).tocsr())[::-1]
    links = (own + transitions.T).tocsr()
    while size < states:
        size *= 1.25
        part = links[order[: int(size)]]
        normal = part @ part.T + sparse.eye(part.shape[0])
        if np.square(np.diff(_factored(normal).L.indptr), dtype=float).sum() > most:
            return True
    return False


def _by_state(weights: FloatArray) -> sparse.csr_array:
    """The matrix of shape (S, S·A) that sums a state's actions with these weights."""
    states, actions = weights.shape
    return sparse.csr_array((weights.flatten(), np.arange(weights.size), np.arange(states + 1) * actions))


def _action_values(
    transitions: sparse.csr_array, reward: FloatArray, policy: FloatArray, discount: float
) -> FloatArray:
    system = sparse.eye(len(policy)) - discount * (_by_state(policy) @ transitions)
    values = _factored(system).solve((policy * reward).sum(axis=1))
    return reward + discount * (transitions @ values).reshape(reward.shape)


def _factored(matrix: sparse.csr_array) -> SuperLU:
    """Every matrix here is diagonally dominant or positive definite. Pivoting would only cost tiny entries digits."""
    options = {"SymmetricMode": True}
    return splu(sparse.csc_matrix(matrix), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)
