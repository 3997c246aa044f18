"""The fast paths give what plain TRL and transformers give."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from proxygap.data.chat import user
from proxygap.data.items import Item
from proxygap.errors import InputError
from proxygap.pressure.grpo.learner import Learner
from proxygap.pressure.grpo.settings import Penalty, Training
from proxygap.pressure.grpo.training import Run
from proxygap.rewards.checkpoint import locate
from tests import models

ITEMS = [Item(user(text)) for text in ("2 + 2?", "2 + 3, please?", "Name a river.", "Hi")]
TRAINING = Training(prompts=2, group=4, max_new_tokens=6, learning_rate=1e-2, temperature=0.8, dtype="float32")


def letters(step, items, texts):
    return np.array([sum(map(str.isalpha, text)) for text in texts], dtype=float)


def trained(learner, penalty=Penalty(), steps=3, training=TRAINING, objective=letters):  # noqa: B008
    Run(learner, training, 0).train(ITEMS, objective, penalty, steps, lambda: None)
    return weights(learner)


def weights(learner):
    return torch.cat([weight.detach().flatten() for weight in learner.adapter.values()])


@pytest.fixture(scope="module")
def learner(policy):
    return Learner(locate(policy), TRAINING)


@pytest.mark.parametrize("architecture", ["llama", "gemma2", "gpt2", "qwen3_5_text"])
def test_log_ratios_are_those_of_the_plain_model(tmp_path, architecture):
    folder = str(models.save(tmp_path, architecture, auto=AutoModelForCausalLM))
    learner = Learner(locate(folder), replace(TRAINING, layers=1))
    assert all(".1." in name for name in learner.adapter)
    for weight in learner.adapter.values():
        weight.data.normal_(std=0.1)
    drawn = learner.sample(ITEMS * 2, range(8))
    ratios = learner.log_ratios(drawn)

    def own(network, one):
        logits = network(torch.tensor([one.prompt + one.tokens], device=network.device)).logits[
            0, len(one.prompt) - 1 : -1
        ]
        return (logits / 0.8).log_softmax(-1)[range(len(one.tokens)), one.tokens].sum().item()

    start = AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    expected = [own(learner.model, one) - own(start, one) for one in drawn]
    assert np.abs(expected).mean() > 0.1
    assert ratios == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_rounding_to_bfloat16_is_not_counted_as_divergence(tmp_path, architecture):
    training = replace(TRAINING, dtype="bfloat16", learning_rate=1e-12)
    learner = Learner(locate(str(models.save(tmp_path, architecture, auto=AutoModelForCausalLM))), training)
    run = Run(learner, training, 0)
    for name, weight in learner.adapter.items():
        if "lora_B" in name:
            weight.data.normal_(std=1e-5)
    drawn = learner.sample(ITEMS * 4, range(16))
    pairs = [(one.prompt, one.tokens) for one in drawn]
    with torch.no_grad():
        rounded = learner.log_likelihoods(pairs)
        with learner.model.disable_adapter():
            rounded = (rounded - learner.log_likelihoods(pairs)).square().mean().item()
    assert 0 < np.square(learner.log_ratios(drawn)).mean() < rounded / 100

    run.train(ITEMS, letters, Penalty("chi2", 1), 1, lambda: None)
    assert 0 < run._running.least < rounded / 1000
    assert {weight.dtype for weight in learner.model.parameters() if not weight.requires_grad} == {torch.bfloat16}


def test_the_update_is_that_of_trls_own_forward_pass(learner, monkeypatch):
    penalty = Penalty("kl", 0.5)
    fast, free = trained(learner, penalty), trained(learner)
    monkeypatch.setattr(learner, "prepare", lambda: None)
    stock = trained(learner, penalty)
    assert (fast - stock).norm() < 0.01 * (fast - free).norm()


def test_the_micro_batch_does_not_change_the_update(learner):
    whole, split = (trained(learner, steps=2, training=replace(TRAINING, micro_batch=size)) for size in (8, 3))
    learner.reset(0)
    assert (whole - split).norm() < 0.01 * (whole - weights(learner)).norm()


@pytest.mark.parametrize("penalty", [Penalty("kl", 0.5), Penalty("sqrt-chi2", 0.5)])
def test_a_resumed_run_is_the_run_that_would_have_been(learner, penalty):
    whole = trained(learner, penalty, steps=4)
    first = Run(learner, TRAINING, 0)
    first.train(ITEMS, letters, penalty, 2, lambda: None)
    halfway = weights(learner)
    state = first.state()

    second = Run(learner, TRAINING, 0)
    second.resume(state, before=2)
    assert second.step == 0
    second.resume(state, before=4)
    second.train(ITEMS, letters, penalty, 4, lambda: None)
    assert (weights(learner) - whole).norm() < 0.01 * (whole - halfway).norm()


def test_a_reply_without_a_score_gains_nothing(learner):
    def penalising(step, items, texts):
        return np.where(np.arange(len(texts)) % 4 == 0, np.nan, -5.0)

    run = Run(learner, TRAINING, 0)
    start = weights(learner)
    run.train(ITEMS, penalising, Penalty(), 2, lambda: None)
    assert run.unscored == 4
    assert torch.equal(weights(learner), start)


def test_a_prompt_that_does_not_fit_is_refused(learner):
    with pytest.raises(InputError, match=r"a\.csv, row 3 takes .* never cut"):
        learner.encode(Item(user("a" * 2050), where="a.csv, row 3"))
