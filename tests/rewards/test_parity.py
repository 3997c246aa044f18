"""Scores equal the model's own one-at-a-time forward pass, whatever the order, batch or cache."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import proxygap
from proxygap.rewards.engine import attention, passes
from proxygap.rewards.engine.engine import BATCHES, TREE
from proxygap.rewards.engine.tree import build_tree, sort_by_prefix
from tests import models
from tests.models import PAIRS


def same(found, expected, tolerance=1e-4):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("architecture", models.ARCHITECTURES)
def test_scores_equal_the_models_own(tmp_path, architecture):
    folder = models.save(tmp_path / "model", architecture)
    expected = models.own_scores(folder, PAIRS)
    assert expected.std() > 0.02
    reward = proxygap.load(folder, cache=False)
    assert reward.provenance()["method"] == (TREE if architecture in attention.ARCHITECTURES else BATCHES)

    same(reward.score(PAIRS), expected)
    same([reward.score([pair])[0] for pair in PAIRS], expected)
    order = np.random.default_rng(0).permutation(len(PAIRS))
    reward.backbone.engine()._runner.budget = 40
    same(reward.score([PAIRS[i] for i in order]), expected[order])

    same(proxygap.load(folder).score(PAIRS[::2]), expected[::2])
    same(proxygap.load(folder).score(PAIRS), expected)
    same(proxygap.load(folder).score(PAIRS), expected)


def test_every_architecture_that_may_share_prefixes_is_tested():
    assert set(models.ARCHITECTURES) >= attention.ARCHITECTURES


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "bert"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_the_tokenizers_padding_side_changes_nothing(tmp_path, architecture, side, monkeypatch):
    monkeypatch.setattr(attention, "ARCHITECTURES", frozenset())
    words = models.tokenizer(pair=architecture == "bert", padding_side=side)
    folder = models.save(tmp_path / "model", architecture, words)
    same(proxygap.load(folder).score(PAIRS), models.own_scores(folder, PAIRS), 1e-5)


@pytest.mark.parametrize("architecture", ["llama", "gemma2", "qwen3_5_text"])
def test_editing_one_reply_leaves_its_neighbour_alone(tmp_path, architecture):
    reward = proxygap.load(models.save(tmp_path / "model", architecture), cache=False)
    before = reward.score([("Why?", "A first reply, of some length."), ("Why?", "B")])
    after = reward.score([("Why?", "A second one, quite unlike it."), ("Why?", "B")])
    assert abs(before[0] - after[0]) > 1e-3
    same(before[1], after[1], 1e-5)


def test_sharing_that_leaks_is_caught_at_load(tmp_path, monkeypatch):
    monkeypatch.setattr(attention, "ARCHITECTURES", {"qwen3_5_text"})
    folder = models.save(tmp_path / "model", "qwen3_5_text")
    reward = proxygap.load(folder)
    assert reward.provenance()["method"] == BATCHES
    assert TREE in reward.notes()[0]
    same(reward.score(PAIRS), models.own_scores(folder, PAIRS))


def test_a_soft_cap_is_applied_and_the_backend_is_named(tmp_path):
    capped = models.save(tmp_path / "capped", "gemma2")
    uncapped = models.save(tmp_path / "uncapped", "gemma2", attn_logit_softcapping=None)
    reward = proxygap.load(capped)
    assert reward.provenance()["attention"] == "eager"
    assert np.abs(reward.score(PAIRS) - proxygap.load(uncapped).score(PAIRS)).max() > 0.01


@pytest.mark.parametrize("architecture", ["llama", "bert"])
def test_batches_are_halved_when_memory_runs_out(tmp_path, architecture):
    folder = models.save(tmp_path / "model", architecture)
    reward = proxygap.load(folder, cache=False)
    refused = []

    def small_device(_, inputs):
        if inputs[0].numel() > 450:
            refused.append(inputs[0].numel())
            raise torch.OutOfMemoryError("CUDA out of memory")

    reward.backbone.engine().model.get_input_embeddings().register_forward_pre_hook(small_device)
    same(reward.score(PAIRS), models.own_scores(folder, PAIRS))
    assert refused
    with pytest.raises(proxygap.RunError, match="Out of memory on a single input"):
        reward.score([("x" * 500, "y")])


def test_a_shared_prompt_is_computed_once(tmp_path):
    engine = proxygap.load(models.save(tmp_path / "model"), cache=False).backbone.engine()
    tokens = []
    engine.model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: tokens.append(inputs[0].numel()))
    samples = [proxygap.rewards.reward._as_sample(("p" * 1500, f"{i} reply"), 0) for i in range(20)]
    list(engine._runner.run(passes.tree_plan(engine.model, engine.renderer.encode(samples))))
    assert 1500 < sum(tokens) < 1800


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=1, max_size=8))
def test_each_tip_sees_exactly_its_own_sequence(lists):
    sequences = [np.array(one, dtype=np.int32) for one in lists]
    order, shared = sort_by_prefix(sequences)
    tree = build_tree([sequences[i] for i in order], shared)
    assert len(tree.ids) == len({tuple(one[: i + 1]) for one in lists for i in range(len(one))})
    for index, tip in zip(order, tree.tips, strict=True):
        seen = [node for node in range(tip + 1) if tip < tree.end[node]]
        assert tree.ids[seen].tolist() == lists[index]
        assert tree.positions[seen].tolist() == list(range(len(seen)))


def test_a_bfloat16_backbone_keeps_a_float32_head(tmp_path):
    folder = models.save(tmp_path / "model")
    half, full = proxygap.load(folder, dtype="bfloat16"), proxygap.load(folder)
    assert half.provenance()["method"] == TREE
    np.testing.assert_array_equal(half.head.weight, full.head.weight)
    scores = half.score(PAIRS)
    assert 0 < np.abs(scores - full.score(PAIRS)).max() < 0.3
    assert (torch.tensor(scores).bfloat16().double().numpy() != scores).all()
