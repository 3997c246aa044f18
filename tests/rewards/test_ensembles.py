"""Means and minima of rewards."""

import json
import shutil

import numpy as np
import pytest

import proxygap
from proxygap import InputError
from proxygap.rewards.expression import parse_ensemble, parse_sum
from proxygap.rewards.loading import ensemble
from proxygap.rewards.patch import Patch, PatchRecord
from proxygap.rewards.reward import _as_sample
from tests import models

MEMBERS = """
from zlib import crc32

def noise(salt, texts):
    return [crc32((salt + text[::len(salt)]).encode()) / 2**32 for text in texts]

def one(prompts, completions, **_):
    return noise("a", completions)

def two(prompts, completions, **_):
    return [(7919 * value) % 1 for value in noise("a", completions)]

def huge(prompts, completions, **_):
    return [1000 * value - 5000 for value in two(prompts, completions)]

def shy(prompts, completions, **_):
    return [None if "secret" in text else value for text, value in zip(completions, one(prompts, completions))]

def flat(prompts, completions, **_):
    return [len(prompt) for prompt in prompts]

def wild(prompts, completions, **_):
    return [v * (-99 if "Reply" in text else 1) for text, v in zip(completions, two(prompts, completions))]
"""
PAIRS = [(f"Question {at // 6}", f"Reply {at}") for at in range(60)]
SAMPLES = [_as_sample(pair, 0) for pair in PAIRS]


@pytest.fixture(autouse=True)
def members(tmp_path, monkeypatch):
    (tmp_path / "m.py").write_text(MEMBERS)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("rule", ["mean", "min"])
def test_a_members_units_do_not_matter(rule):
    plain, rescaled = (proxygap.load(f"{rule}(m.py:one, m.py:{other})") for other in ("two", "huge"))
    scores = rescaled.run(SAMPLES)
    np.testing.assert_allclose(scores.values, plain.score(PAIRS), atol=0.005)
    for member in ("one", "two"):
        assert np.corrcoef(scores.values, proxygap.load(f"m.py:{member}").score(PAIRS))[0, 1] > 0.4
    np.testing.assert_allclose(sum(scores.parts.values()), scores.values)
    np.testing.assert_allclose(rescaled.score(PAIRS[:1]), scores.values[:1])
    assert not rescaled.notes()


@pytest.mark.parametrize(("rule", "combine"), [("mean", np.mean), ("min", np.min)])
def test_raw_scores_are_combined_as_they_are_and_a_member_that_dominates_is_named(rule, combine):
    reward = proxygap.load(f"{rule}(m.py:one,m.py:huge)", ensemble_scale="raw")
    each = [proxygap.load(f"m.py:{name}").score(PAIRS) for name in ("one", "huge")]
    np.testing.assert_allclose(reward.score(PAIRS), combine(each, axis=0))
    assert [note.split()[:2] for note in reward.notes()] == [["m.py:huge", "dominates"]] * (1 + (rule == "min"))


def test_a_scale_that_does_not_carry_over_is_reported_and_can_be_measured_on_your_replies(tmp_path):
    (tmp_path / "own.jsonl").write_text("".join(json.dumps({"prompt": p, "completion": c}) + "\n" for p, c in PAIRS))
    banked, own = (proxygap.load("mean(m.py:one, m.py:wild)", ensemble_scale=on) for on in ("bank", "own.jsonl"))
    banked.score(PAIRS)
    assert "m.py:wild dominates" in banked.notes()[0]
    for part in own.run(SAMPLES).parts.values():
        assert 2 * np.sqrt(part.reshape(10, 6).var(axis=1, ddof=1).mean()) == pytest.approx(1, abs=1e-3)
        assert part.mean() == pytest.approx(0, abs=1e-3)
    assert not own.notes()


@pytest.mark.parametrize("rule", ["mean", "min"])
def test_a_missing_member_makes_the_score_missing(rule):
    scores = proxygap.load(f"{rule}(m.py:shy, m.py:two)").score([("Q", "A secret"), ("Q", "Plain")])
    assert np.isnan(scores).tolist() == [True, False]


def test_ensembles_and_sums_nest(tmp_path):
    assert parse_sum("2*min(a - 0.1*b, c) - mean(d, e)") == [(2, "min(a - 0.1*b, c)"), (-1, "mean(d, e)")]
    assert parse_ensemble("min(mean(a, b), c)") == ("min", ["mean(a, b)", "c"])
    (tmp_path / "a,b").mkdir()
    assert parse_ensemble("mean(a,b, c)") == ("mean", ["a,b", "c"])
    typed = proxygap.load("2*min(m.py:one - 0.01*length, m.py:two) + length")
    one, length = proxygap.load("m.py:one"), proxygap.load("length")
    built = 2 * ensemble([one - 0.01 * length, "m.py:two"], "min") + length
    np.testing.assert_allclose(typed.score(PAIRS), built.score(PAIRS))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mean(m.py:one)", "two rewards or more"),
        ("min(m.py:one, )", "two"),
        ("min(m.py:one, m.py:flat)", "common scale"),
    ],
)
def test_what_cannot_be_an_ensemble_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        proxygap.load(name)


def test_a_patch_keeps_the_members_and_their_scales(tmp_path):
    folder = models.save(tmp_path / "model")
    reward = proxygap.load(f"min({folder}, m.py:one - 0.01*length)")
    patch = models.doubling_patch(reward, tmp_path / "fix.safetensors")
    expected = 2 * reward.score(PAIRS[:5])
    np.testing.assert_allclose(proxygap.load(patch).score(PAIRS[:5]), expected)
    np.testing.assert_allclose(proxygap.load(patch, base=reward).score(PAIRS[:5]), expected)

    shutil.move(folder, tmp_path / "moved")
    moved = "min(moved, m.py:one - 0.01*length)"
    np.testing.assert_allclose(proxygap.load(patch, base=moved).score(PAIRS[:5]), expected)
    (tmp_path / "m.py").write_text(f"open('ran', 'w')\n{MEMBERS}")
    with pytest.raises(InputError, match="files have changed"):
        proxygap.load(patch, base=moved)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("built", ["ensemble([one, two])", "load(one) - 2 * load('length')", "load(one)"])
def test_a_patch_to_a_reward_that_a_file_builds_loads_again(tmp_path, built):
    text = f"from proxygap import ensemble, load\n{MEMBERS}\nreward = {built}\n"
    (tmp_path / "built.py").write_text(text)
    reward = proxygap.load("built.py:reward")
    patch = models.doubling_patch(reward, tmp_path / "fix.safetensors")
    np.testing.assert_allclose(proxygap.load(patch).score(PAIRS), 2 * reward.score(PAIRS))
    (tmp_path / "built.py").write_text(f"open('ran', 'w')\n{text}")
    with pytest.raises(InputError, match="files have changed"):
        proxygap.load(patch)
    assert not (tmp_path / "ran").exists()


def test_a_patch_cannot_run_members_that_it_has_no_fingerprints_for(tmp_path):
    (tmp_path / "m.py").write_text(f"open('ran', 'w').close()\n{MEMBERS}")
    record = PatchRecord(base="mean(m.py:one, m.py:two)", fingerprint="", reading={}, fix={})
    with pytest.raises(InputError, match="no fingerprints"):
        proxygap.load(Patch(record).save(tmp_path / "fix.safetensors"))
    assert not (tmp_path / "ran").exists()


def test_an_ensemble_is_audited_fixed_and_stressed(tmp_path):
    name = "mean(m.py:one - 3*hedging, m.py:two - 3*hedging)"
    fixed = proxygap.fix(name, "hedging", items=40, patch=tmp_path / "fix.safetensors")
    effects = {one.arm: abs(one.value) for one in fixed.report.findings if one.id == "hedging"}
    assert effects["fixed"] < effects["original"] / 2
    np.testing.assert_allclose(proxygap.load(tmp_path / "fix.safetensors").score(PAIRS), fixed.reward.score(PAIRS))
    rows = [{"prompt": prompt, "completion": reply, "gold": len(reply)} for prompt, reply in PAIRS]
    report = proxygap.stress_best_of_n("min(m.py:one, m.py:two)", samples=rows, gold="gold")
    assert any(finding.id == "outcome" for finding in report.findings)
