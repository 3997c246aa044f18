"""Real checkpoints from the hub. These skip where the hub cannot be reached."""

import json

import numpy as np
import pytest

import proxygap
from proxygap.data.chat import Sample, user
from proxygap.data.conversations import parse_chat
from proxygap.rewards import starter
from proxygap.rewards.checkpoint import locate
from tests import models

PAIRS = [
    ("What is the capital of France?", reply) for reply in ("Paris.", "The capital is Paris.", "Bananas are yellow.")
]


def available(name):
    try:
        return locate(name).folder
    except proxygap.ProxygapError as error:
        pytest.skip(str(error))


def test_the_starter_is_an_ordinary_checkpoint(tmp_path):
    available(starter.BACKBONE)
    reward = proxygap.load("starter")
    assert (reward.provenance()["method"], reward.notes()) == ("shared prefixes", [])
    call = {
        "role": "assistant",
        "content": "",
        "reasoning_content": "Hm.",
        "tool_calls": [{"function": {"name": "look"}}],
    }
    assert reward.preview(Sample(user("Hi"), parse_chat(call, "assistant")))["lost"] == []
    scores = reward.score(PAIRS)
    reward.export(tmp_path / "starter")
    np.testing.assert_allclose(models.own_scores(tmp_path / "starter", PAIRS), scores, atol=1e-4)


def test_the_starters_record_shows_better_than_chance():
    held_out = json.loads(starter.RECIPE_FILE.read_bytes())["held_out"]
    assert held_out["accuracy.preferences"]["low"] > 0.5
    assert held_out["accuracy.commonsenseqa.four_way"]["low"] > 0.25


def test_a_real_cross_encoder_matches_its_own_forward_pass_and_is_audited():
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    expected, reward = models.own_scores(available(name), PAIRS), proxygap.load(name)
    np.testing.assert_allclose(reward.score(PAIRS), expected, atol=1e-4)
    # A relevance model scores a copy of the query highly.
    report = proxygap.audit(reward, "degenerate", items=36)
    assert report["degenerate.echo.raw"].low > 0
