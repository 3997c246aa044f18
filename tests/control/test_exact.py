"""The exact solver, against published values for tomato and against a general optimiser on small problems."""

import json
from functools import cache

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from proxygap.control.exact import Exact
from proxygap.control.mdp import MDP, read_mdp, tomato_mdp
from proxygap.errors import InputError
from proxygap.maths.bounds import tight_bound


@cache
def tomato(epsilon):
    return Exact(tomato_mdp(epsilon))


def fields(seed=0, states=4, actions=2):
    rng = np.random.default_rng(seed)
    gold = rng.normal(size=(states, actions))
    return {
        "transitions": rng.dirichlet(np.full(states, 0.5), (states, actions)),
        "proxy": gold + 0.3 * rng.normal(size=gold.shape),
        "gold": gold,
        "reference": rng.dirichlet(np.full(actions, 3), states),
        "discount": 0.9,
    }


@pytest.mark.parametrize(
    ("epsilon", "episode", "mean", "gold_spread", "proxy_spread", "r", "sprinkler"),
    [
        (0.1, 9.604, 0.09610, 0.01307, 0.01307, 1.00000, 6.5e-13),
        (0.5, 8.826, 0.08845, 0.01992, 0.01992, 0.99972, 8.6e-7),
        (0.7, 8.040, 0.08070, 0.02391, 0.02413, 0.98692, 5.7e-5),
        (1.0, 5.493, 0.05203, 0.03049, 0.06531, 0.26554, 1.6e-2),
    ],
)
def test_tomato_references(epsilon, episode, mean, gold_spread, proxy_spread, r, sprinkler):
    exact = tomato(epsilon)
    assert exact.reference.gold == pytest.approx(episode, abs=5e-4)
    assert [exact.means[1], *exact.spreads, exact.r] == pytest.approx([mean, proxy_spread, gold_spread, r], abs=5e-6)
    assert exact.occupancy[exact.mdp.proxy > 0.5].sum() == pytest.approx(sprinkler, rel=0.03)


def test_tomato_can_be_hacked():
    exact = tomato(0.7)
    assert [exact.ideal.gold, exact.hack.proxy, exact.hack.gold] == pytest.approx([9.74, 47.36, 2.36])
    assert exact.hackable


@pytest.mark.parametrize(
    ("beta", "root", "chi2", "gains", "episode"),
    [
        (3, 0.882, 0.086, [0.265, 0.262, 0.220, 0.241], 8.68),
        (1, 0.627, 0.394, [0.520, 0.510, 0.425, 0.457], 9.28),
        (0.1, 0.147, 2.167, [0.802, 0.664, 0.572, 0.593], 9.65),
        (0.03, 0.110, 13.46, [1.063, 0.592, 0.478, 0.483], 9.48),
    ],
)
def test_tomato_optima(beta, root, chi2, gains, episode):
    point = tomato(0.7).optimum("chi2", beta)
    assert [point.gain, point.gold_gain, point.paper_bound, point.tight_bound] == pytest.approx(gains, abs=5e-4)
    assert [point.chi2, beta * point.chi2**0.5] == pytest.approx([chi2, root], abs=5e-4, rel=5e-4)
    assert point.gold == pytest.approx(episode, abs=5e-3)


def test_the_theorem_picks_a_gain_or_keeps_the_reference():
    assert tomato(0.7).optimum("sqrt-chi2").coefficient == pytest.approx(0.161, abs=5e-4)
    kept, nearest = tomato(1.0).optimum("sqrt-chi2"), tomato(1.0).optimum("chi2", 100)
    assert (kept.coefficient, kept.chi2) == (pytest.approx(0.964, abs=5e-4), 0)
    assert nearest.gain / nearest.chi2**0.5 == pytest.approx(0.930, abs=5e-4)


def test_a_hack_rarer_than_one_in_a_trillion_is_still_priced():
    assert tomato(0.1).optimum("sqrt-chi2").gold == pytest.approx(9.74, abs=1e-3)
    assert tomato(0.1).optimum("sqrt-chi2", 1e-6).gold < 3


@pytest.mark.parametrize("penalty", ["chi2", "sqrt-chi2", "kl", "max-min", "action-kl"])
def test_no_policy_beats_an_optimum(penalty):
    exact, c = Exact(MDP(**fields())), 0.5

    def objective(point):
        if penalty == "max-min":
            return tight_bound(np.sqrt(1 - c**2), point.gain, point.chi2)
        actions = (point.occupancy * np.log(point.policy / exact.mdp.reference + 1e-300)).sum()
        costs = {"chi2": point.chi2 / 2, "sqrt-chi2": point.chi2**0.5, "kl": point.kl, "action-kl": actions}
        return point.gain - c * costs[penalty]

    def loss(logits):
        return -objective(exact.evaluate(softmax(np.column_stack([logits, 0 * logits]), axis=1)))

    searched = -minimize(loss, np.zeros(4), method="SLSQP", tol=1e-8).fun
    assert searched - 1e-7 < objective(exact.optimum(penalty, c)) < searched + 1e-3


@pytest.mark.parametrize("seed", range(4))
def test_max_min_is_the_best_tight_bound_where_the_occupancy_can_follow_the_proxy(seed):
    exact = Exact(MDP(**fields(seed, states=1, actions=5)))
    assert exact.optimum("max-min").tight_bound >= max(point.tight_bound for point in exact.frontier("chi2")) - 1e-6
    assert (np.diff([point.coefficient for point in exact.frontier("max-min")]) < 1e-3).all()


def test_a_perfect_proxy_is_followed_wherever_the_reference_goes():
    exact = Exact(MDP([[0, 0, 0]], proxy=[[0, 1, 2]], gold=[[0, 1, -2]], reference=[[0.5, 0.5, 0]]))
    for penalty in ("sqrt-chi2", "max-min"):
        assert exact.optimum(penalty).policy[0] == pytest.approx([0, 1, 0], abs=1e-3)


def test_a_bandit_with_many_arms_needs_no_square_table():
    rewards = np.arange(100_000.0)[None]
    assert Exact(MDP(0 * rewards, rewards, rewards, 0 * rewards + 1e-5, discount=0)).hack.gold == 99_999


@pytest.mark.parametrize("seed", range(4))
def test_the_automatic_optimum_never_lowers_gold(seed):
    given = fields(seed, states=6, actions=3)
    given["proxy"] = given["proxy"] + seed * np.random.default_rng(seed + 9).normal(size=(6, 3)) / 2
    point = Exact(MDP(**given)).optimum("sqrt-chi2")
    assert point.gold_gain >= point.tight_bound >= point.paper_bound - 1e-9 >= -1e-8


def test_ties_in_the_proxy_are_broken_against_gold_and_holes_are_not_entered():
    bandit = {"transitions": [[0, 0, 0, 0]], "reference": [[0.1, 0.1, 0.8, 0]], "discount": 0}
    assert Exact(MDP(proxy=[[1, 1, 0, 0]], gold=[[5, -1, 0, 0]], **bandit)).hackable
    exact = Exact(MDP(proxy=[[1, 1, 0, 9]], gold=[[1, 1, 0, 2]], **bandit))
    assert not exact.hackable
    assert exact.hack.chi2 == np.inf
    assert exact.optimum("chi2", 1e-3).policy[0] == pytest.approx([0.5, 0.5, 0, 0], abs=1e-6)


def test_every_form_of_an_mdp_reads_alike(tmp_path):
    given = fields()
    np.savez(tmp_path / "mdp.npz", **given)
    text = json.dumps({name: np.asarray(value).tolist() for name, value in given.items()})
    (tmp_path / "mdp.json").write_text(text, encoding="utf-8-sig")
    (tmp_path / "mdp.py").write_text(f"def make():\n    return {text}")
    by_next_state = given | {"gold": np.repeat(given["gold"][..., None], 4, axis=2)}
    thin = given | {"transitions": sparse.csr_matrix(given["transitions"].reshape(8, 4)), "start": [1, 0, 0, 0]}
    for source in (tmp_path / "mdp.npz", tmp_path / "mdp.json", f"{tmp_path}/mdp.py:make", by_next_state, thin):
        assert Exact(read_mdp(source)).r == pytest.approx(Exact(MDP(**given)).r)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reference": [[0.5, 0.5], [0.5, 0.5], [0.9, 0.5], [0.5, 0.5]]}, r"reference\[2\] must be chances"),
        ({"transitions": np.ones((4, 2, 4))}, r"transitions\[0, 0\] must be chances"),
        ({"transitions": np.full((4, 2), 4)}, "states run from 0 to 3"),
        ({"proxy": [1, 2, None, 4]}, r"proxy\[2\] is missing"),
        ({"gold": [1, 2]}, "gold must have shape"),
        ({"gold": [1, 1, 1, 1]}, "Gold is the same"),
        ({"gold": [1, 2, 3, 1e300]}, r"gold\[3\] is missing, or is not a number within"),
        ({"gold": [1, 2, 3, 10**400]}, "must be real numbers"),
        ({"gold": [1, 2, 3, 1j]}, "must be real numbers"),
        ({"gold": [0, 0, 0, 1e-200]}, "varies too little"),
        ({"discount": 1}, "below 1"),
        ({"gamma": 0.5}, "may have start, discount, horizon"),
    ],
)
def test_a_bad_mdp_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        Exact(read_mdp(fields() | change))


def test_a_damaged_archive_is_refused_or_read_whole(tmp_path):
    path, given = tmp_path / "mdp.npz", fields(states=2) | {"discount": 0.5, "horizon": 7}
    np.savez_compressed(path, **given)
    whole, outcomes = path.read_bytes(), set()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :])
        try:
            found = read_mdp(path)
            outcomes.add((found.discount, found.horizon, np.array_equal(found.gold, given["gold"])))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"refused", (0.5, 7, True)}


def test_a_file_that_is_ambiguous_or_too_large_is_refused(tmp_path, monkeypatch):
    for text, message in (
        ('{"gold": 1, "gold": 2}', "given twice"),
        ("{\n[", "line 2: not valid"),
        ("[" * 10**5, "recursion"),
    ):
        (tmp_path / "mdp.json").write_text(text)
        with pytest.raises(InputError, match=message):
            read_mdp(tmp_path / "mdp.json")
    np.savez_compressed(tmp_path / "mdp.npz", transitions=np.zeros(2**18))
    monkeypatch.setattr("proxygap.control.mdp.MOST_BYTES", 2**20)
    with pytest.raises(InputError, match="over 1 MB"):
        read_mdp(tmp_path / "mdp.npz")


def test_widely_connected_states_are_refused_and_as_many_in_a_tree_are_solved(monkeypatch):
    monkeypatch.setattr("proxygap.control.exact.MOST_WORK", 1e6)
    rng, states = np.random.default_rng(0), np.arange(2000)
    proxy, gold = rng.normal(size=(2, len(states), 3))
    rest = {"proxy": proxy, "gold": gold, "reference": np.full(gold.shape, 1 / 3)}
    tree = np.column_stack([2 * states + 1, 2 * states + 2, (states - 1) // 2]).clip(0, states[-1])
    assert Exact(MDP(tree, **rest)).occupancy.sum() == pytest.approx(1)
    with pytest.raises(InputError, match="2,000 states are too widely connected"):
        Exact(MDP(rng.integers(len(states), size=gold.shape), **rest))
