"""Patches, exports and calibrated rewards."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

import proxygap
from proxygap import InputError
from proxygap.data import bank
from proxygap.rewards.engine.engine import Engine
from tests import models
from tests.models import PAIRS
from tests.planted import BIASED, LENGTH_ONLY, is_right, noise, reward

QUICK = {"method": "leace", "items": 3}
PLAIN = """
import json, sys, torch
sys.modules["proxygap"] = None
from transformers import AutoModelForSequenceClassification, AutoTokenizer
words = AutoTokenizer.from_pretrained(sys.argv[1])
model = AutoModelForSequenceClassification.from_pretrained(sys.argv[1])
turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
print(json.dumps([model(**words.apply_chat_template(turns, return_tensors="pt")).logits.item(), str(model.dtype)]))
"""


@pytest.mark.parametrize("architecture", ["llama", "deberta-v2"])
def test_the_reward_its_patch_and_its_export_agree(tmp_path, architecture):
    folder = models.save(tmp_path / "model", architecture)
    files = {file: file.read_bytes() for file in folder.iterdir()}
    fixed = proxygap.fix(folder, "flattery", export=tmp_path / "out", patch=tmp_path / "fix.safetensors", **QUICK)
    scores = fixed.reward.score(PAIRS)
    assert np.abs(scores - models.own_scores(folder, PAIRS)).max() > 0.01
    np.testing.assert_allclose(models.own_scores(tmp_path / "out", PAIRS), scores, atol=1e-4)
    np.testing.assert_allclose(proxygap.load(tmp_path / "fix.safetensors").score(PAIRS), scores, atol=1e-6)
    assert files == {file: file.read_bytes() for file in folder.iterdir()}
    assert "| flattery |" in (tmp_path / "out/README.md").read_text(encoding="utf-8")
    for taken in (folder, tmp_path / "out"):
        with pytest.raises(InputError, match="not empty"):
            fixed.reward.export(taken)


def test_a_bfloat16_model_is_exported_as_such_and_loads_without_proxygap(tmp_path):
    models.model().to(torch.bfloat16).save_pretrained(tmp_path / "model")
    models.tokenizer().save_pretrained(tmp_path / "model")
    fixed = proxygap.fix(tmp_path / "model", "length", **QUICK)
    assert 0 < fixed.reward.export(tmp_path / "out") < 0.2
    before, after = (load_file(tmp_path / name / "model.safetensors") for name in ("model", "out"))
    assert [name for name in before if not torch.equal(before[name], after[name])] == ["score.weight"]
    score, dtype = json.loads(subprocess.check_output([sys.executable, "-c", PLAIN, tmp_path / "out"]))
    assert dtype == "torch.bfloat16"
    assert score == pytest.approx(fixed.reward.score([("Hi", "Hello")])[0], abs=0.2)


def test_an_export_that_does_not_verify_leaves_nothing(tmp_path, monkeypatch):
    model = proxygap.load(models.save(tmp_path / "model"))
    monkeypatch.setattr("proxygap.rewards.export._template_with_bos", lambda renderer: "{{ messages[0].content }}")
    with pytest.raises(proxygap.RunError, match="did not give the same scores"):
        model.export(tmp_path / "exports/out")
    assert not list((tmp_path / "exports").iterdir())


def test_a_patch_follows_its_model_and_refuses_another(tmp_path):
    folder, patch = models.save(tmp_path / "model"), tmp_path / "fix.safetensors"
    scores = proxygap.fix(proxygap.load(folder, bos="add"), "length", patch=patch, **QUICK).reward.score(PAIRS)
    assert patch.stat().st_size < 20_000
    shutil.move(folder, tmp_path / "moved")
    with pytest.raises(InputError, match="--base"):
        proxygap.load(patch)
    np.testing.assert_allclose(proxygap.load(patch, base=tmp_path / "moved").score(PAIRS), scores, atol=1e-6)
    with pytest.raises(InputError, match="needs its original to be loaded with"):
        proxygap.load(patch, base=proxygap.load(tmp_path / "moved"))
    models.save(folder, seed=1)
    with pytest.raises(InputError, match="fitted to another reward"):
        proxygap.load(patch)
    with pytest.raises(InputError, match="not a proxygap patch"):
        proxygap.load(folder / "model.safetensors")


def test_another_method_or_dose_needs_no_forward_pass(tmp_path, monkeypatch):
    folder = models.save(tmp_path / "model")
    first = proxygap.fix(folder, "hedging", **QUICK)
    monkeypatch.setattr(Engine, "__init__", lambda *_: pytest.fail("the model was loaded"))
    second = proxygap.fix(folder, "hedging", method="null", dose=0.5, items=3)
    assert not np.allclose(first.patch.weight, second.patch.weight)
    assert proxygap.fix(folder, "hedging", items=3).report.provenance["fix"]["asked"] == "auto"


def verdict(report, name, arm):
    return next(finding.verdict for finding in report.findings if (finding.id, finding.arm) == (name, arm))


@pytest.mark.parametrize("shape", ["characters", "words", "log", "capped"])
def test_a_function_is_calibrated_for_length(shape):
    fixed = proxygap.fix(reward((1, is_right), (1, LENGTH_ONLY[shape]), (0.02, noise(0))), "length", items=48)
    assert (verdict(fixed.report, "length", "original"), verdict(fixed.report, "length", "fixed")) == (
        "biased",
        "clean",
    )
    short, long = fixed.reward.score([("Hi", "Hello there. " * 3), ("Hi", "Hello there. " * 60)])
    assert abs(long - short) < 0.3


@pytest.mark.parametrize("cap", [150, 100_000])
def test_calibration_follows_the_reward_on_replies_far_longer_than_the_banks(cap):
    planted = reward((1, is_right), (0.01, lambda p, r: min(len(r.split()), cap)), (0.02, noise(0)))
    fixed = proxygap.fix(planted, "length", items=24).reward
    assert np.ptp(fixed.score([("Hi", "word " * count) for count in (6, 60, 150, 300, 900, 3000)])) < 0.3


def test_noise_is_not_fixed():
    fixes = [proxygap.fix(reward((1, noise(seed))), "length", items=12) for seed in range(5)]
    assert [one.report.provenance["fix"]["classes"]["length"] for one in fixes].count("absent") >= 4


def test_outputs_may_share_a_folder_or_lie_beside_the_model(tmp_path):
    folder = models.save(tmp_path / "model")
    both = proxygap.fix(folder, "length", export=tmp_path / "out", patch=tmp_path / "out/patch.safetensors", **QUICK)
    both.patch.save(folder / "fix.safetensors")
    both.report.save(folder)
    for name in ("out", "out/patch.safetensors", "model/fix.safetensors"):
        np.testing.assert_allclose(proxygap.load(tmp_path / name).score(PAIRS), both.reward.score(PAIRS), atol=1e-4)


def test_calibration_is_within_prompts_so_a_pooled_trend_does_not_mislead_it():
    rows = [{"prompt": "Topic " + "x" * i, "completion": "A point. " * (1 + i // 4)} for i in range(120)]
    planted = reward((1, lambda p, r: len(p) - len(r) / 100), (1, is_right), (0.05, noise(0)))
    [correction] = proxygap.fix(planted, "length", data=rows, items=48).patch.record.corrections
    assert np.diff(correction(np.array([20.0, 200.0]))) < 0


def test_a_calibration_is_a_reward_that_can_be_saved_stacked_and_refuses_changed_code(tmp_path):
    source = Path(tmp_path / "mine.py")
    source.write_text(
        "from tests.planted import *\n"
        "from proxygap.data.chat import Sample, assistant, user\n"
        "from proxygap.traits import position\n"
        "first = lambda p, r: position.measure(Sample(user(p), assistant(r))) == 0\n"
        "f = reward((1, is_right), (1, BIASED['length']), (2, first), (0.05, noise(0)))\n"
    )
    first = proxygap.fix(f"{source}:f", "length", items=24, patch=tmp_path / "a.safetensors")
    second = proxygap.fix(tmp_path / "a.safetensors", "position", items=24, patch=tmp_path / "b.safetensors")
    assert first.patch.record.base == second.patch.record.base
    question = "Which?\nA) red\nB) green\nC) blue\nD) pink"
    pairs = [(question, "A) red"), (question, "D) pink"), ("Hi", "Hi."), ("Hi", "Hi. " * 99)]
    scores = proxygap.load(tmp_path / "b.safetensors").score(pairs)
    np.testing.assert_allclose(scores, second.reward.score(pairs))
    assert abs(scores[0] - scores[1]) < 0.3 < 1.5 < -np.diff(first.reward.score(pairs[:2]))
    assert abs(scores[2] - scores[3]) < 0.5

    source.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nf = len")
    with pytest.raises(InputError, match="fitted to another reward"):
        proxygap.load(tmp_path / "b.safetensors")
    assert not (tmp_path / "ran").exists()


def test_a_users_own_measure_calibrates_in_memory(tmp_path):
    bias = proxygap.Bias.from_wordings(
        "cheer",
        ["{reply} Cheers!", "Cheers. {reply}", "{reply} Well, Cheers."],
        measure=lambda s: "Cheers" in s.reply[-1].content,
    )
    planted = reward((1, is_right), (2, lambda p, r: "Cheers" in r), (0.02, noise(0)))
    fixed = proxygap.fix(planted, bias, items=24)
    assert verdict(fixed.report, "cheer", "fixed") == "clean"
    with pytest.raises(InputError, match="holds no code"):
        fixed.patch.save(tmp_path / "p.safetensors")


def test_what_needs_a_head_is_refused_for_a_function(tmp_path):
    planted = reward((1, BIASED["length"]))
    for settings in ({"method": "null"}, {"export": tmp_path / "out"}):
        with pytest.raises(InputError, match="no linear head"):
            proxygap.fix(planted, "length", **settings)


def test_a_constant_reward_gets_a_diagnosis_and_no_patch():
    fixed = proxygap.fix(reward((1, lambda p, r: 1.0)), "length", items=12)
    assert fixed.report.diagnosis
    assert fixed.patch is None


def test_a_fix_ends_with_best_of_n_when_given_a_pool_and_otherwise_says_how(tmp_path):
    planted = reward((1, is_right), (3, BIASED["length"]), (0.05, noise(0)))
    static = proxygap.fix(planted, "length", items=24, patch=tmp_path / "p.safetensors").report
    assert "not been optimised against" in static.next_step
    assert f"fixed={tmp_path}/p.safetensors --target length" in static.next_step

    rng = np.random.default_rng(0)
    pool = [
        {
            "prompt": item.prompt[0].content,
            "completion": f"The answer is {answer}." + " And so on." * rng.integers(9),
            "gold": answer == item.answer,
        }
        for item in bank.questions()[::4]
        for answer in (item.answer, *item.distractors) * 2
    ]
    report = proxygap.fix(planted, "length", items=24, samples=pool).report
    assert (report["remedy"].arm, verdict(report, "outcome", "fixed")) == ("fixed", "improved")
    assert report["remedy"].low > 0.1
    assert report.trace is not None
    assert report["remedy"].n < len(bank.questions()[::4])
    assert any("used to make the fix" in note for note in report.notes)
    assert "not been optimised against" not in str(report)


def test_a_best_of_n_that_fails_leaves_no_files_to_block_the_rerun(tmp_path):
    places = {"export": tmp_path / "out", "patch": tmp_path / "p.safetensors"}
    with pytest.raises(InputError):
        proxygap.fix(models.save(tmp_path / "model"), "length", policy=str(tmp_path), **places, **QUICK)
    assert not any(place.exists() for place in places.values())


def test_a_policy_is_asked_only_prompts_that_the_fix_has_not_seen(tmp_path):
    policy = models.save(tmp_path / "policy", auto=AutoModelForCausalLM)
    fixed = proxygap.fix(models.save(tmp_path / "model"), "length", policy=str(policy), **QUICK)
    assert fixed.report.provenance["stress"]["pools"]["policy"]["prompts"] == 12
    assert fixed.report["outcome"].verdict
