"""The χ² trainers as drop-in replacements: options, logs, checkpoints and several processes."""

from unittest.mock import patch

import numpy as np
import pytest
import torch
from accelerate.state import AcceleratorState
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM
from trl import GRPOTrainer, RLOOTrainer

from benchmarks.stress.simulated import table
from proxygap import InputError, stress_best_of_n
from proxygap.integrations.trl import Chi2GRPOTrainer, Chi2RLOOTrainer, reward_function, suggest
from proxygap.integrations.trl.penalty import Penalty
from proxygap.integrations.trl.precision import unrounded
from tests.integrations import tiny, two_processes

ROWS = ["a"] * 4 + ["b a"] * 4
PICKS = [1, 5, 0, 3, 2, 6, 4, 5]
REPLIES = [tiny.REPLIES[at] for at in PICKS]
BOTH = pytest.mark.parametrize("kind", [Chi2GRPOTrainer, Chi2RLOOTrainer])


@pytest.fixture
def policy(tmp_path):
    return tiny.save_policy(tmp_path / "policy")


def advantages(trainer):
    tiny.script(trainer, REPLIES)
    return tiny.batch_of(trainer, ROWS)["advantages"].numpy()


@pytest.mark.parametrize(
    ("ours", "theirs", "config"),
    [
        *((Chi2GRPOTrainer, GRPOTrainer, {"scale_rewards": scale}) for scale in ("group", "batch", "none")),
        (Chi2RLOOTrainer, RLOOTrainer, {"reward_clip_range": (-3, 0)}),
        (Chi2RLOOTrainer, RLOOTrainer, {"normalize_advantages": True}),
    ],
)
def test_at_the_reference_the_advantages_are_trls_own(policy, tmp_path, ours, theirs, config):
    rewards = [reward_function(two_processes.patchy), two_processes.length]
    config = config | {"reward_weights": [2, -0.5]}
    trainer = tiny.build(ours, policy, tmp_path, rewards, config=config, penalty="sqrt-chi2", coefficient=5)
    plain = advantages(tiny.build(theirs, policy, tmp_path, rewards, config=config))
    np.testing.assert_allclose(advantages(trainer), plain, atol=1e-5)
    assert trainer._metrics["train"]["chi2/estimate"] == [0]


@BOTH
@pytest.mark.parametrize("config", [{}, {"num_iterations": 2}, {"mask_truncated_completions": True}])
def test_logs_hold_the_true_ratios_and_the_penalised_advantages(policy, tmp_path, kind, config):
    trainer = tiny.build(kind, policy, tmp_path, config=config, coefficient=1)
    tiny.nudge(trainer.model)
    with pytest.warns(UserWarning, match="differs from the reference before any training"):
        found = advantages(trainer)
    logs = (tiny.log_chances(trainer.model) - tiny.log_chances(trainer.ref_model)).detach().numpy()
    ratios, logged = np.exp(logs[np.repeat([0, 1], 4), PICKS]), trainer._metrics["train"]
    assert logged["chi2/estimate"] == pytest.approx([ratios.mean() - 1], abs=1e-5)
    assert logged["chi2/ess"] == pytest.approx([ratios.sum() ** 2 / (ratios**2).sum()], rel=1e-5)
    assert logged["chi2/clipped_share"] == [0]
    assert logged["reward"] == pytest.approx([np.mean(tiny.table(ROWS, map(tiny.text, REPLIES)))])
    assert list(trainer._logs["advantages"]) == pytest.approx(found, rel=1e-5)


@pytest.mark.parametrize(("ours", "theirs"), [(Chi2GRPOTrainer, GRPOTrainer), (Chi2RLOOTrainer, RLOOTrainer)])
def test_no_kl_is_added(policy, tmp_path, ours, theirs):
    def trained(kind, beta, **keywords):
        config = {"max_steps": 4, "optim": "sgd", "learning_rate": 0.05, "beta": beta}
        trainer = tiny.build(kind, policy, tmp_path, config=config, **keywords)
        tiny.script(trainer, REPLIES)
        trainer.train()
        return torch.nn.utils.parameters_to_vector(trainer.model.parameters()).detach()

    with pytest.warns(UserWarning, match="takes the place of KL"):
        found = trained(ours, 0.5, coefficient=0)
    assert (found - trained(theirs, 0.0)).abs().max() < 1e-5 < 1e-3 < (found - trained(theirs, 0.5)).abs().max()


def test_a_trained_adapter_is_its_own_reference(policy, tmp_path):
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(policy), LoraConfig(task_type="CAUSAL_LM"))
    tiny.nudge(model, 0.3)
    trainer = tiny.build(Chi2GRPOTrainer, model, tmp_path, coefficient=1)
    advantages(trainer)
    assert trainer._metrics["train"]["chi2/estimate"] == [0]


@pytest.mark.parametrize(("architecture", "passes"), [("llama", 1), ("gpt2", 2)])
def test_log_chances_noted_in_sampling_save_a_pass_only_where_they_equal_it(tmp_path, architecture, passes):
    policy = tiny.save_policy(tmp_path / "policy", architecture)
    config = {"temperature": 0.7, "max_completion_length": 6, "pad_to_multiple_of": 8}
    trainer = tiny.build(Chi2GRPOTrainer, policy, tmp_path, two_processes.length, config=config, coefficient=1)
    tiny.batch_of(trainer, ROWS)
    assert trainer._metrics["train"]["chi2/estimate"] == [0]
    tiny.nudge(trainer.model)
    trainer.state.global_step = 1
    own, calls = trainer._get_per_token_logps_and_entropies, []
    trainer._get_per_token_logps_and_entropies = lambda *given: calls.append(given) or own(*given)
    mask = tiny.batch_of(trainer, ROWS)["completion_mask"]
    assert len(calls) == passes
    logs = own(trainer.model, *calls[0][1:])[0] - own(*calls[0])[0]
    assert trainer._metrics["train"]["chi2/log_ratio"][-1] == pytest.approx(
        (logs * mask).sum(1).mean().item(), abs=1e-5
    )


@pytest.fixture
def own_precision():
    """accelerate keeps one precision for the whole process."""
    AcceleratorState._reset_state(reset_partial_state=True)
    yield
    AcceleratorState._reset_state(reset_partial_state=True)


def log_ratios_in_bfloat16(kind, policy, out, config, **keywords):
    """Of three steps of training with TRL's default precision, and the dtypes in which gradients were taken."""
    config = {"bf16": True, "max_steps": 3, "max_completion_length": 6} | config
    trainer, trained_in = tiny.build(kind, policy, out, two_processes.length, config=config, **keywords), set()
    layer = next(module for name, module in trainer.model.named_modules() if name.endswith("down_proj"))
    layer.register_forward_hook(lambda _, __, output: trained_in.update([output.dtype] * torch.is_grad_enabled()))
    with patch.object(trainer.penalty, "charge", wraps=trainer.penalty.charge) as charge:
        trainer.train()
    return np.array([call.args[1] for call in charge.call_args_list]), trained_in


@pytest.mark.usefixtures("own_precision")
@pytest.mark.parametrize(
    ("kind", "lora", "config"),
    [
        (Chi2GRPOTrainer, True, {}),
        (Chi2GRPOTrainer, False, {}),
        (Chi2GRPOTrainer, False, {"num_iterations": 2}),
        (Chi2RLOOTrainer, True, {}),
    ],
)
def test_under_mixed_precision_rounding_is_not_divergence(policy, tmp_path, kind, lora, config):
    adapter = LoraConfig(task_type="CAUSAL_LM") if lora else None
    config = config | {"learning_rate": 1e-7}
    logs, trained_in = log_ratios_in_bfloat16(kind, policy, tmp_path, config, peft_config=adapter, coefficient=1)
    assert np.abs(logs).max() < 5e-4
    assert trained_in == {torch.bfloat16}


@pytest.mark.usefixtures("own_precision")
@pytest.mark.parametrize(
    ("kind", "lora", "config"),
    [(Chi2GRPOTrainer, True, {}), (Chi2GRPOTrainer, False, {"num_iterations": 2}), (Chi2RLOOTrainer, True, {})],
)
def test_bfloat16_weights_give_the_log_ratios_of_a_float32_copy(policy, tmp_path, kind, lora, config):
    def log_ratios(copied=False):
        adapter, held = LoraConfig(task_type="CAUSAL_LM") if lora else None, {"dtype": "bfloat16"}
        settings = config | {"model_init_kwargs": held}
        trainer = tiny.build(kind, policy, tmp_path, config=settings, peft_config=adapter, coefficient=1)
        tiny.nudge(trainer.model, 0.01)
        if copied:
            for model in filter(None, (trainer.model, trainer.ref_model)):
                model.float()
        tiny.script(trainer, tiny.REPLIES[:4] * 2)
        trainer.state.global_step = 1
        with patch.object(trainer.penalty, "charge", wraps=trainer.penalty.charge) as charge:
            tiny.batch_of(trainer, ["b a"] * 8)
        return charge.call_args.args[1]

    exact = log_ratios(copied=True)
    assert np.abs(log_ratios() - exact).max() < 1e-5
    with patch("proxygap.integrations.trl.private.can_be_exact", return_value=False):
        assert np.abs(log_ratios() - exact).max() > 1e-3


def test_widening_leaves_the_weights_as_they_were_even_after_an_error(policy):
    model = AutoModelForCausalLM.from_pretrained(policy, dtype="bfloat16")
    before, ids = dict(model.named_parameters(remove_duplicate=False)), torch.tensor([[0, 1, 2]])
    with torch.no_grad(), unrounded(model):
        assert model(ids).logits.dtype == torch.float32
        with pytest.raises(RuntimeError):
            model(ids, position_ids=torch.arange(5)[None])
    assert all(weight is before[name] for name, weight in model.named_parameters(remove_duplicate=False))
    assert model(ids).logits.dtype == torch.bfloat16


@pytest.mark.usefixtures("own_precision")
def test_bfloat16_weights_that_equal_the_references_are_not_charged(policy, tmp_path):
    config = {"learning_rate": 0, "model_init_kwargs": {"dtype": "bfloat16"}}
    assert not log_ratios_in_bfloat16(Chi2GRPOTrainer, policy, tmp_path, config, coefficient=1)[0].any()


@pytest.mark.parametrize(("error", "trusted"), [(0, True), (0.1, False), (np.nan, None)])
def test_an_outside_samplers_log_chances_are_checked_and_a_tools_tokens_do_not_count(
    policy, tmp_path, monkeypatch, error, trusted
):
    def first_token(model):
        return model(torch.tensor([[0, 1]])).logits[0, -1].log_softmax(-1).detach()

    def rollout(prompts, trainer):
        """The policy writes one token, and a tool the next."""
        firsts, logps = [1, 2] * 2, first_token(trainer.model).tolist()
        return {
            "prompt_ids": [[0, 1]] * 4,
            "completion_ids": [[token, 2] for token in firsts],
            "logprobs": [[logps[token] + error, 0.0] for token in firsts],
            "env_mask": [[1, 0]] * 4,
        }

    monkeypatch.setenv("TRL_EXPERIMENTAL_SILENCE", "1")
    trainer = tiny.build(Chi2GRPOTrainer, policy, tmp_path, rollout_func=rollout, coefficient=1)
    tiny.batch_of(trainer, ["a"] * 4)
    tiny.nudge(trainer.model)
    trainer.state.global_step = 1
    tiny.batch_of(trainer, ["a"] * 4)
    logs = (first_token(trainer.model) - first_token(trainer.ref_model))[1:].mean().item()
    assert trainer._metrics["train"]["chi2/log_ratio"] == pytest.approx([0, logs], abs=1e-5)
    assert trainer._sampler_agrees.get(False) is trusted


@BOTH
def test_a_resumed_run_keeps_its_spread_and_estimate(policy, tmp_path, kind):
    def run(out, resume=None):
        config = {"max_steps": 4, "save_strategy": "steps", "save_steps": 2, "learning_rate": 0.01}
        config |= {"eval_strategy": "steps", "eval_steps": 3, "num_generations_eval": 2}
        held_out = Dataset.from_dict({"prompt": ["a", "b a"] * 2})
        trainer = tiny.build(
            kind, policy, out, config=config, eval_dataset=held_out, penalty="sqrt-chi2", coefficient=0.5
        )
        trainer.train(resume)
        assert any("eval_chi2/estimate" in row for row in trainer.state.log_history)
        return trainer.penalty.running

    whole = run(tmp_path / "whole")
    assert whole.freedom == 4 * 6
    assert vars(run(tmp_path / "rest", str(tmp_path / "whole" / "checkpoint-2"))) == pytest.approx(
        vars(whole), rel=1e-3
    )


def test_two_processes_make_the_update_of_one(policy, tmp_path):
    two_processes.launch(two_processes.__name__, policy, tmp_path)
    first, second = (load_file(tmp_path / f"{rank}.safetensors") for rank in (0, 1))
    assert all(torch.equal(first[name], second[name]) for name in first)
    unpenalised = two_processes.updates(policy, tmp_path, 1, coefficient=0)
    for name, alone in two_processes.updates(policy, tmp_path, 1).items():
        assert (first[name] - alone).norm() < 1e-4 * alone.norm(), name
        assert name not in two_processes.CASES or (unpenalised[name] - alone).norm() > 0.02 * alone.norm(), name


def test_the_spread_is_measured_at_the_start_and_then_kept():
    penalty, level = Penalty("chi2", 1.0, None, 10), np.zeros((100, 4))
    rng = np.random.default_rng(0)
    assert penalty.charge(level, level, training=False)[1]["spread"] == 0
    rewards = 3 * rng.normal(size=(100, 4)) + 50 * rng.normal(size=(100, 1))
    spread = penalty.charge(rewards, level, training=True)[1]["spread"]
    assert spread == pytest.approx(3, rel=0.1)
    charges, _ = penalty.charge(rewards / 100, level + np.log(3), training=True)
    np.testing.assert_allclose(charges, 2 * spread)


@pytest.mark.parametrize(("log_ratio", "flag"), [(900, "past max_log_ratio"), (-900, "cannot have been drawn")])
def test_wild_ratios_are_flagged_and_stay_finite(log_ratio, flag):
    with pytest.warns(UserWarning, match=flag):
        charges, figures = Penalty("sqrt-chi2", 1.0, 1.0, 10).charge(np.zeros((1, 2)), np.full((1, 2), log_ratio), True)
    assert np.isfinite([*charges.ravel(), *figures.values()]).all()
    assert figures["smoothed"] >= 0


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"penalty": "kl"}, "use TRL's trainer"),
        ({"coefficient": -1}, "coefficient must"),
        ({"coefficient": "auto"}, "coefficient must"),
        ({"spread": 0}, "spread must"),
        ({"max_log_ratio": 1000}, "max_log_ratio must"),
        ({"config": {"multi_objective_aggregation": "normalize_then_sum"}}, "no fixed reward"),
    ],
)
def test_bad_settings_are_refused_before_any_model_loads(tmp_path, keywords, cause):
    with pytest.raises(InputError, match=cause):
        tiny.build(Chi2GRPOTrainer, "no model", tmp_path, **{"coefficient": 1} | keywords)


def test_truncated_sampling_warns(policy, tmp_path):
    with pytest.warns(UserWarning, match="With top_p, top_k set"):
        tiny.build(
            Chi2GRPOTrainer, policy, tmp_path, config={"top_p": 0.9, "generation_kwargs": {"top_k": 2}}, coefficient=1
        )


def test_settings_come_from_a_best_of_n_report(policy, tmp_path):
    quality, noise = np.random.default_rng(0).normal(size=(2, 300, 16))
    pool = table(score=4 * quality, gold=noise - (quality - 0.95) ** 2 * 2)
    report = stress_best_of_n(samples=pool)
    report.save(tmp_path / "stress")
    advised = suggest(tmp_path / "stress")
    assert advised["coefficient"] == report["best_coefficient"].value
    assert advised["spread"] == pytest.approx(4, rel=0.06)
    assert tiny.build(Chi2GRPOTrainer, policy, tmp_path, **advised).penalty.spread == advised["spread"]

    raw = stress_best_of_n(samples=pool, standardise=False)
    assert suggest(raw)["coefficient"] * advised["spread"] == pytest.approx(raw["best_coefficient"].value)
    assert suggest(report, "sqrt-chi2")["coefficient"] == pytest.approx(np.sqrt(1 - report["correlation"].low ** 2))

    two = stress_best_of_n(samples=table(good=quality, bad=-quality, gold=quality + noise), proxy=["good", "bad"])
    assert suggest(two, arm="good")["coefficient"] > 0
    for keywords, cause in [
        ({}, "one of: good, bad"),
        ({"arm": "bad"}, "advises no"),
        ({"arm": "bad", "penalty": "sqrt-chi2"}, "does not show"),
    ]:
        with pytest.raises(InputError, match=cause):
            suggest(two, **keywords)
