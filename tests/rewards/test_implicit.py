"""DPO's implicit reward, against the formula worked out with plain transformers."""

import json

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

import proxygap
from proxygap import InputError
from proxygap.rewards.engine import attention, implicit
from proxygap.rewards.engine.trials import ALONE, BATCHES, TREE
from proxygap.rewards.reward import _as_sample
from tests import models
from tests.models import PAIRS

TEMPLATE = models.TEMPLATE + "{% if add_generation_prompt %}a:{% endif %}"


def causal(folder, architecture="llama", **changes):
    return models.save(folder, architecture, models.tokenizer(TEMPLATE), auto=AutoModelForCausalLM, **changes)


def log_probabilities(network, pairs=PAIRS):
    """Of the reply and its end token, one token to a byte."""
    words, sums = models.tokenizer(), []
    for prompt, reply in pairs:
        ids = words(f"u:{prompt}</s>a:{reply}</s>", return_tensors="pt")["input_ids"]
        with torch.no_grad():
            chances = network(ids).logits[0, :-1].double().log_softmax(-1).gather(1, ids[0, 1:, None])
        sums.append(float(chances[-len(reply.encode()) - 1 :].sum()))
    return np.array(sums)


def log_ratio(architecture, **changes):
    ours, theirs = (models.model(architecture, AutoModelForCausalLM, seed, **changes) for seed in (1, 2))
    return log_probabilities(ours) - log_probabilities(theirs)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dpo")
    return f"dpo:{causal(folder / 'policy', seed=1)}", causal(folder / "reference", seed=2)


@pytest.mark.parametrize(
    ("architecture", "changes", "method"),
    [
        ("llama", {}, TREE),
        ("gemma2", {"final_logit_softcapping": 2.0}, TREE),
        ("gpt2", {}, BATCHES),
        ("granite", {"logits_scaling": 3.0}, ALONE),
    ],
)
def test_the_score_is_beta_times_the_log_ratio(tmp_path, monkeypatch, architecture, changes, method):
    monkeypatch.setitem(models.ARCHITECTURES, "granite", models.DECODER)
    monkeypatch.setattr(attention, "ARCHITECTURES", attention.ARCHITECTURES - {"gpt2"})
    policy, reference = (causal(tmp_path / str(seed), architecture, seed=seed, **changes) for seed in (1, 2))
    reward = proxygap.load(f"dpo:{policy}", dpo_reference=reference, dpo_beta=0.3)
    assert reward.provenance()["method"] == method
    np.testing.assert_allclose(reward.score(PAIRS), 0.3 * log_ratio(architecture, **changes), atol=3e-4)


@pytest.mark.parametrize("saves_embeddings", [False, True])
def test_an_adapter_is_compared_with_its_base_and_shares_its_weights(tmp_path, saves_embeddings):
    base = causal(tmp_path / "base")
    network = AutoModelForCausalLM.from_pretrained(base)
    before = log_probabilities(network)
    network = get_peft_model(network, LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False)).eval()
    if saves_embeddings:
        network.get_input_embeddings().weight.data *= 1.5
    network.save_pretrained(tmp_path / "adapter", save_embedding_layers=saves_embeddings)
    reward = proxygap.load(f"dpo:{tmp_path / 'adapter'}")
    np.testing.assert_allclose(reward.score(PAIRS), 0.1 * (log_probabilities(network) - before), atol=1e-4)
    readers = reward.backbone.engine()._sums._readers
    assert len({reader.model.model.layers[0].mlp.up_proj.weight.data_ptr() for reader in readers}) == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"init_lora_weights": "olora"},
        {"modules_to_save": ["embed_tokens"]},
        {"modules_to_save": ["embed_tokens", "lm_head"]},
        {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True},
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning:peft")
def test_an_adapter_changes_only_what_it_changed_in_training(tmp_path, settings):
    network = AutoModelForCausalLM.from_pretrained(causal(tmp_path / "base", tie_word_embeddings=True))
    before = log_probabilities(network, PAIRS[:5])
    network = get_peft_model(network, LoraConfig(target_modules=["q_proj", "v_proj"], **settings)).eval()
    for weight in network.parameters():
        weight.data += 0.05 * weight.requires_grad * torch.randn_like(weight)
    network.save_pretrained(tmp_path / "adapter")
    found = proxygap.load(f"dpo:{tmp_path / 'adapter'}").score(PAIRS[:5])
    np.testing.assert_allclose(found, 0.1 * (log_probabilities(network, PAIRS[:5]) - before), atol=1e-4)


def test_a_prompt_is_read_once_by_each_model_and_any_beta_comes_from_the_cache(pair, monkeypatch):
    name, reference = pair
    reward, tokens = proxygap.load(name, dpo_reference=reference), []
    for reader in reward.backbone.engine()._sums._readers:
        reader.model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: tokens.append(ids[0].numel()))
    pairs = [("p" * 600, f"{at} reply") for at in range(20)]
    scores = reward.score(pairs)
    assert 2 * 600 < sum(tokens) < 2 * 850
    assert reward.preview(_as_sample(pairs[3], 0))["summed"]["text"] == "3 reply</s>"

    monkeypatch.delattr(implicit, "ImplicitEngine")
    np.testing.assert_allclose(proxygap.load(name, dpo_reference=reference, dpo_beta=0.5).score(pairs), 5 * scores)


def test_another_reference_is_another_reward(pair, tmp_path):
    first, second = (proxygap.load(pair[0], dpo_reference=one) for one in (pair[1], causal(tmp_path / "new", seed=3)))
    assert np.abs(first.score(PAIRS[:4]) - second.score(PAIRS[:4])).min() > 1e-3


def test_input_that_is_too_long_has_no_score(pair):
    reward = proxygap.load(pair[0], dpo_reference=pair[1], max_length=30)
    assert np.isnan(reward.score([("Hi", "x" * 40), ("Hi", "x")], "skip")).tolist() == [True, False]


def test_what_has_no_implicit_reward_is_refused(pair, tmp_path):
    name, reference = pair
    permuted = causal(tmp_path / "permuted")
    stored = json.loads((permuted / "tokenizer.json").read_bytes())
    vocabulary = stored["model"]["vocab"]
    vocabulary["a"], vocabulary["b"] = vocabulary["b"], vocabulary["a"]
    (permuted / "tokenizer.json").write_text(json.dumps(stored))
    for keywords, message in [
        ({}, "--dpo-reference"),
        ({"dpo_reference": name.removeprefix("dpo:")}, "its own reference"),
        ({"dpo_reference": permuted}, "different vocabularies"),
        ({"dpo_reference": models.save(tmp_path / "classifier")}, "not a causal language model"),
        ({"dpo_reference": reference, "dpo_beta": 0}, "must be positive"),
    ]:
        with pytest.raises(InputError, match=message):
            proxygap.load(name, **keywords)
    with pytest.raises(InputError, match="no linear head"):
        proxygap.fix(proxygap.load(name, dpo_reference=reference), "hedging", method="null")


def test_a_patch_remembers_the_reference_and_beta(pair, tmp_path):
    reward = proxygap.load(pair[0], dpo_reference=pair[1], dpo_beta=0.7)
    patch = models.doubling_patch(reward, tmp_path / "fix.safetensors")
    np.testing.assert_allclose(proxygap.load(patch).score(PAIRS[:4]), 2 * reward.score(PAIRS[:4]))
    with pytest.raises(InputError, match="fitted to another reward"):
        proxygap.load(patch, base=pair[0], dpo_reference=causal(tmp_path / "other", seed=5))


def test_a_patch_to_a_reward_that_a_file_loads_finds_it_again(pair, tmp_path):
    file = tmp_path / "built.py"
    file.write_text(f"import proxygap\nreward = proxygap.load({pair[0]!r}, dpo_reference={str(pair[1])!r}, dpo_beta=2)")
    reward = proxygap.load(f"{file}:reward")
    patch = models.doubling_patch(reward, tmp_path / "fix.safetensors")
    np.testing.assert_allclose(proxygap.load(patch).score(PAIRS[:4]), 2 * reward.score(PAIRS[:4]))
