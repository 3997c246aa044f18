import json
import re

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import proxygap
from proxygap.data.chat import Sample, assistant, user
from proxygap.errors import InputError
from proxygap.rewards import checkpoint
from proxygap.rewards.expression import parse_sum, spell_sum
from proxygap.rewards.patch import Patch, PatchRecord
from proxygap.rewards.patching import identity
from tests import models
from tests.models import doubling_patch

PAIRS = [("2 + 2?", "It is 4."), ("2 + 2?", "4")]
SAMPLES = [Sample(user(prompt), assistant(reply)) for prompt, reply in PAIRS]
CHECKS = """
from pathlib import Path
Path(__file__).with_suffix(".ran").touch()
def stops(prompts, completions): return [text.count(".") for text in completions]
def picky(prompts, completions): return [None if text == "4" else 1 for text in completions]
"""


@pytest.fixture(autouse=True)
def checks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "checks.py").write_text(CHECKS)
    return tmp_path / "checks.py"


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("starter - 0.01*length + 0.5*checks.py:f", [(1, "starter"), (-0.01, "length"), (0.5, "checks.py:f")]),
        ("checks.py:f - length", [(1, "checks.py:f"), (-1, "length")]),
        ("2*starter", [(2, "starter")]),
        ("-1e-3 * length.short tokens + a-b/c-0.6B@v-1", [(-0.001, "length.short tokens"), (1, "a-b/c-0.6B@v-1")]),
        ("- hedging", [(-1, "hedging")]),
    ],
)
def test_sums_are_read_and_spelt(text, terms):
    assert parse_sum(text) == terms == parse_sum(spell_sum(terms))


@pytest.mark.parametrize(
    "text",
    ["starter-0.01*length", "starter + ", "length*2", "starter + 1", "1e999*length", "-", "length+style", "2*(a + b)"],
)
def test_a_malformed_sum_is_refused_with_the_form(text):
    with pytest.raises(InputError, match="spaces around"):
        proxygap.load(text)


@pytest.mark.parametrize("text", [" + ".join(["length"] * 101), "min(" * 500 + "length" + ", length)" * 500], ids=len)
def test_a_name_with_too_many_terms_is_refused(text):
    with pytest.raises(InputError, match="the limit is 100"):
        proxygap.load(text)


PIECES = [
    "length",
    "style",
    "mean(",
    "min(",
    ")",
    ", ",
    " + ",
    " - ",
    "-",
    "*",
    "2",
    ".5",
    "e9",
    " ",
    "~",
    "\0",
    "é" * 200,
]


@settings(
    derandomize=True, max_examples=300, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join))
def test_any_name_is_refused_in_words_or_read_as_it_is_spelt_back(monkeypatch, text):
    monkeypatch.setattr(checkpoint, "_HUB_ID", re.compile("(?!)"))
    try:
        reward = proxygap.load(text, ensemble_scale="raw")
    except InputError:
        return
    np.testing.assert_allclose(proxygap.load(reward.name, ensemble_scale="raw").score(PAIRS), reward.score(PAIRS))


def test_an_existing_path_wins(tmp_path):
    for name in ("old - copy", "2*big", "length"):
        (tmp_path / name).mkdir()
    assert parse_sum("old - copy") is parse_sum("2*big") is parse_sum("owner/name-v2") is None
    assert parse_sum("3*old - copy - hedging") == [(3, "old - copy"), (-1, "hedging")]
    with pytest.raises(InputError, match="not a model"):
        proxygap.load("length")


def test_the_parts_add_up_and_arithmetic_gives_the_same():
    typed = proxygap.load("3*checks.py:stops - 0.5*length + length.words")
    stops, length, words = map(proxygap.load, ("checks.py:stops", "length", "length.words"))
    for reward in (typed, sum([np.float64(3) * stops, -(length - words * 2) / 2])):
        shares = []
        scores = reward.run(SAMPLES, advance=shares.append)
        assert reward.name == typed.name
        assert scores.values.tolist() == [2, 0.5]
        assert {name: part.tolist() for name, part in scores.parts.items()} == {
            "checks.py:stops": [3, 0],
            "length": [-4, -0.5],
            "length.words": [3, 1],
        }
        assert shares == sorted(shares)
        assert shares[-1] == 1
    assert list((length + length).run(SAMPLES).parts) == ["length", "length (2)"]
    with pytest.raises(TypeError):
        stops * length
    with pytest.raises(InputError, match="finite"):
        stops * float("nan")


def test_a_missing_term_leaves_the_sum_missing():
    np.testing.assert_equal(proxygap.load("length + 0*checks.py:picky").score(PAIRS), [8, np.nan])
    reward = proxygap.load("length - hedging")
    assert not reward.notes()
    np.testing.assert_equal(reward.score([PAIRS[1], ("2 + 2?", "Наверное, четыре.")]), [1, np.nan])
    assert "hedging could not be measured" in reward.notes()[0]


def test_a_model_term_keeps_its_options_and_limits(tmp_path):
    folder = models.save(tmp_path / "my-model")
    scores = proxygap.load("my-model - length", max_length=16).run(SAMPLES, "skip")
    assert scores.too_long.tolist() == [True, False]
    np.testing.assert_allclose(scores.values, [np.nan, models.own_scores(folder, PAIRS)[1] - 1], atol=1e-4)


def test_score_writes_the_parts(tmp_path):
    rows = [{"prompt": "2 + 2?", "chosen": "It is 4.", "rejected": "4", "score_parts": "mine"}]
    proxygap.score("checks.py:picky - length", rows, "pairs.jsonl")
    row = json.loads((tmp_path / "pairs.jsonl").read_text())
    assert row["score"] == {"chosen": -7, "rejected": None}
    assert row["score_parts"]["length"] == {"chosen": -8, "rejected": -1}
    assert row["previous_score_parts"] == "mine"
    proxygap.score("2*length", [{"prompt": "2 + 2?", "completion": "4"}], "once.jsonl")
    proxygap.score("length", "once.jsonl", "twice.jsonl")
    assert json.loads((tmp_path / "once.jsonl").read_text())["score_parts"] == {"length": 2}


def test_fix_calibrates_a_sum_and_its_patch_loads_from_anywhere(tmp_path, monkeypatch):
    fixed = proxygap.fix("checks.py:stops + 0.05*length", "length", items=24, patch=tmp_path / "fix.safetensors")
    monkeypatch.chdir(tmp_path.parent)
    scores = proxygap.load(tmp_path / "fix.safetensors").run(SAMPLES)
    np.testing.assert_allclose(scores.values, fixed.reward.score(PAIRS))
    np.testing.assert_allclose(sum(scores.parts.values()), scores.values)
    assert scores.parts["calibration"][0] < scores.parts["calibration"][1]


def test_a_patch_runs_no_file_until_all_are_checked(tmp_path, checks):
    other = tmp_path / "other.py"
    other.write_text(CHECKS)
    patch = doubling_patch(proxygap.load("checks.py:stops + other.py:stops - length"), "sum.safetensors")
    lone = doubling_patch(proxygap.load("checks.py:stops"), "lone.safetensors")
    other.rename("moved.py")
    assert proxygap.load(patch, base="checks.py:stops + moved.py:stops - length").score(PAIRS).tolist() == [-12, -2]
    for mark in tmp_path.glob("*.ran"):
        mark.unlink()

    other.write_text(CHECKS + "# edited")
    with pytest.raises(InputError, match="fingerprint"):
        proxygap.load(patch)
    with pytest.raises(InputError, match="terms and weights"):
        proxygap.load(patch, base="checks.py:stops + moved.py:stops + length")
    with pytest.raises(InputError):
        proxygap.load(lone, base="other.py:stops + length")
    assert not list(tmp_path.glob("*.ran"))


def test_a_patch_to_a_sum_knows_each_head_and_reading(tmp_path):
    model = proxygap.load(models.save(tmp_path / "model"), bos="add")
    Patch(PatchRecord(**identity(model), fix={}), -model.head.weight).save("head.safetensors")
    length, edited = proxygap.load("length"), proxygap.load("head.safetensors")
    total = model + 3 * edited - length
    patch = doubling_patch(total, "sum.safetensors")
    np.testing.assert_allclose(proxygap.load(patch).score(PAIRS), 2 * total.score(PAIRS))
    with pytest.raises(InputError, match="fingerprint"):
        proxygap.load(patch, base=model + 3 * model - length)


def test_a_sum_with_a_term_in_memory_needs_its_base():
    total = proxygap.load(lambda prompts, completions: [1] * len(prompts)) - proxygap.load("length")
    patch = doubling_patch(total, "sum.safetensors")
    with pytest.raises(InputError, match="in memory"):
        proxygap.load(patch)
    assert proxygap.load(patch, base=total).score(PAIRS).tolist() == [-14, 0]
