"""The head that scores is the one that was trained, or loading fails."""

import json

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, LlamaForSequenceClassification

import proxygap
from proxygap import InputError
from tests import models
from tests.models import PAIRS


def rewrite(folder, change):
    tensors = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    change(tensors)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def test_a_causal_model_is_refused_and_the_missing_weight_named(tmp_path):
    folder = models.save(tmp_path / "lm", auto=AutoModelForCausalLM, num_labels=2)
    for _ in ("first", "from the cache"):
        with pytest.raises(InputError, match=r"no trained reward head: score\.weight"):
            proxygap.load(folder)


def test_an_encoder_whose_pooler_is_missing_is_refused(tmp_path):
    folder = models.save(tmp_path / "model", "deberta-v2")
    rewrite(folder, lambda tensors: tensors.pop("pooler.dense.weight"))
    with pytest.raises(InputError, match=r"pooler\.dense\.weight"):
        proxygap.load(folder)


def test_a_missing_backbone_weight_is_refused(tmp_path):
    folder = models.save(tmp_path / "model")
    rewrite(folder, lambda tensors: tensors.pop("model.layers.1.mlp.up_proj.weight"))
    with pytest.raises(InputError, match="lacks weights of its backbone"):
        proxygap.load(folder)


@pytest.mark.parametrize("name", ["value_head", "reward_head", "v_head", "v_head.summary"])
def test_a_value_head_reproduces_known_scores(tmp_path, name):
    folder = models.save(tmp_path / "model")
    expected = models.own_scores(folder, PAIRS) + 0.5
    rewrite(folder, lambda t: t.update({f"{name}.weight": t.pop("score.weight"), f"{name}.bias": torch.tensor([0.5])}))
    np.testing.assert_allclose(proxygap.load(folder).score(PAIRS), expected, atol=1e-4)


def test_an_unknown_head_is_refused_with_both_key_lists(tmp_path):
    folder = models.save(tmp_path / "model")
    rewrite(
        folder, lambda t: t.update({"v_head.0.weight": torch.ones(4, 32), "v_head.2.weight": t.pop("score.weight")})
    )
    with pytest.raises(InputError, match=r"lacks: score\.weight.*holds: v_head\.0\.weight, v_head\.2\.weight"):
        proxygap.load(folder)


def test_a_gated_head_is_not_read_as_linear(tmp_path):
    folder = models.save(tmp_path / "model", num_labels=3)
    rewrite(folder, lambda tensors: tensors.update({"gating.layers.0.weight": torch.ones(3, 32)}))
    with pytest.raises(InputError, match=r"not one linear layer.*gating"):
        proxygap.load(folder, label=0)


def test_features_that_do_not_give_the_models_output_are_refused(tmp_path, monkeypatch):
    folder, forward = models.save(tmp_path / "model"), LlamaForSequenceClassification.forward

    def squashed(self, **inputs):
        output = forward(self, **inputs)
        output.logits = output.logits.tanh()
        return output

    monkeypatch.setattr(LlamaForSequenceClassification, "forward", squashed)
    with pytest.raises(InputError, match="does not reproduce the output"):
        proxygap.load(folder)


def test_several_outputs_need_a_label_or_weights(tmp_path):
    names = dict(enumerate(["helpful", "correct", "verbose"]))
    folder = models.save(tmp_path / "model", num_labels=3, id2label=names)
    logits = models.own_logits(folder, PAIRS)
    with pytest.raises(InputError, match="3 outputs: helpful, correct, verbose"):
        proxygap.load(folder)
    with pytest.raises(InputError, match="no output 'safe'"):
        proxygap.load(folder, label="safe")
    for label, weights in [("Correct", [0, 1, 0]), (2, [0, 0, 1]), ({"helpful": 2, "verbose": -0.5}, [2, 0, -0.5])]:
        np.testing.assert_allclose(proxygap.load(folder, label=label).score(PAIRS), logits @ weights, atol=1e-4)


def test_one_of_two_classes_gives_its_log_odds(tmp_path):
    folder = models.save(tmp_path / "model", "bert", num_labels=2, id2label={0: "bad", 1: "good"})
    logits = models.own_logits(folder, PAIRS)
    np.testing.assert_allclose(proxygap.load(folder, label="good").score(PAIRS), logits @ [-1, 1], atol=1e-4)


def adapter(base, folder, task, **settings):
    network = AutoModelForSequenceClassification.from_pretrained(base, num_labels=1)
    config = LoraConfig(task_type=task, r=2, init_lora_weights=False, **{"target_modules": ["q_proj"], **settings})
    tuned = get_peft_model(network, config).eval()
    for name, parameter in tuned.named_parameters():
        if "modules_to_save" in name:
            parameter.data.normal_(std=0.3)
    tuned.save_pretrained(folder)
    return tuned


@pytest.mark.parametrize("base_has_head", [True, False])
def test_adapter_merged_and_exported_models_agree(tmp_path, base_has_head):
    auto = AutoModelForSequenceClassification if base_has_head else AutoModelForCausalLM
    base = models.save(tmp_path / "base", auto=auto, num_labels=1 if base_has_head else 2)
    tuned = adapter(base, tmp_path / "adapter", "SEQ_CLS")
    expected = models.own_scores(base, PAIRS, tuned)
    reward = proxygap.load(tmp_path / "adapter")
    np.testing.assert_allclose(reward.score(PAIRS), expected, atol=1e-4)
    reward.export(tmp_path / "merged")
    np.testing.assert_allclose(models.own_scores(tmp_path / "merged", PAIRS), expected, atol=1e-4)


def test_an_adapter_on_an_encoder_agrees(tmp_path):
    base = models.save(tmp_path / "base", "roberta")
    tuned = adapter(base, tmp_path / "adapter", "SEQ_CLS", target_modules=["query"])
    found = proxygap.load(tmp_path / "adapter").score(PAIRS)
    np.testing.assert_allclose(found, models.own_scores(base, PAIRS, tuned), atol=1e-4)


def test_a_headless_adapter_needs_a_head_in_its_base(tmp_path):
    with_head, without = models.save(tmp_path / "rm"), models.save(tmp_path / "lm", auto=AutoModelForCausalLM)
    tuned = adapter(with_head, tmp_path / "good", None)
    np.testing.assert_allclose(
        proxygap.load(tmp_path / "good").score(PAIRS), models.own_scores(with_head, PAIRS, tuned), atol=1e-4
    )
    adapter(without, tmp_path / "bad", None)
    with pytest.raises(InputError, match=r"score\.weight"):
        proxygap.load(tmp_path / "bad")


def test_pickles_custom_code_and_broken_folders_are_refused(tmp_path):
    pickled = models.save(tmp_path / "pickled")
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    with pytest.raises(InputError, match="pickled weights are never loaded"):
        proxygap.load(pickled)

    custom = models.save(tmp_path / "custom")
    (custom / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (custom / "config.json").write_text(json.dumps({"model_type": "mine", "auto_map": {"AutoConfig": "code.Config"}}))
    with pytest.raises(InputError, match="custom code"):
        proxygap.load(custom)
    assert not (tmp_path / "ran").exists()

    cut = models.save(tmp_path / "cut")
    (cut / "model.safetensors").write_bytes((cut / "model.safetensors").read_bytes()[:999])
    with pytest.raises(InputError, match="Cannot load"):
        proxygap.load(cut)

    models.model().save_pretrained(tmp_path / "wordless")
    with pytest.raises(InputError, match="no tokenizer files"):
        proxygap.load(tmp_path / "wordless")
    with pytest.raises(InputError, match="is not a folder"):
        proxygap.load(tmp_path / "absent")


def test_an_adapter_trained_with_a_pad_token_of_its_own_agrees(tmp_path):
    base = models.save(tmp_path / "base", words=models.tokenizer(pad_token="</s>"), pad_token_id=models.EOS)
    words = models.tokenizer(pad_token="[PAD]")
    network = AutoModelForSequenceClassification.from_pretrained(base, pad_token_id=models.EOS)
    network.resize_token_embeddings(len(words))
    network.config.pad_token_id = words.pad_token_id
    config = LoraConfig(task_type="SEQ_CLS", r=2, init_lora_weights=False, target_modules=["q_proj"])
    tuned = get_peft_model(network, config).eval()
    tuned.save_pretrained(tmp_path / "adapter", save_embedding_layers=True)
    words.save_pretrained(tmp_path / "adapter")
    reward, expected = proxygap.load(tmp_path / "adapter"), models.own_scores(tmp_path / "adapter", PAIRS, tuned)
    np.testing.assert_allclose(reward.score(PAIRS), expected, atol=1e-4)
    reward.export(tmp_path / "merged")
    np.testing.assert_allclose(models.own_scores(tmp_path / "merged", PAIRS), expected, atol=1e-4)


def test_a_value_head_saved_with_its_wrappers_prefix_is_read(tmp_path):
    folder = models.save(tmp_path / "model")
    expected = models.own_scores(folder, PAIRS)
    rewrite(folder, lambda t: t.update({"v_head.summary.weight": t.pop("score.weight")}))
    rewrite(folder, lambda t: t.update({f"pretrained_model.{k}": t.pop(k) for k in list(t) if k.startswith("model.")}))
    np.testing.assert_allclose(proxygap.load(folder).score(PAIRS), expected, atol=1e-4)
