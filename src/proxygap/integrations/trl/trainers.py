"""TRL's GRPO and RLOO with χ² in place of KL. The penalty enters the advantages; the loss is TRL's own."""

import copy
import warnings
from dataclasses import asdict
from typing import Any

import numpy as np
from transformers.utils import is_torch_bf16_gpu_available

from proxygap.errors import InputError
from proxygap.integrations.trl.penalty import Kind, Penalty, Running
from proxygap.integrations.trl.private import Reweighing, trl
from proxygap.maths.intervals import FloatArray, ratio
from proxygap.maths.sequence_chi2 import deviations, mates, standard_deviations

_SAVED_AS = "proxygap.chi2"
# What TRL adds to a standard deviation before it divides.
_STEADYING = 1e-4
_UNTRUNCATED = {"top_p": 1, "top_k": 0, "min_p": 0, "repetition_penalty": 1}


class _Chi2Trainer(Reweighing):
    config_class: Any

    def __init__(
        self,
        model: Any,
        reward_funcs: Any = None,
        args: Any = None,
        *others: Any,
        coefficient: float,
        penalty: Kind = "chi2",
        spread: float | None = None,
        max_log_ratio: float = 10.0,
        **keywords: Any,
    ) -> None:
        self.penalty = Penalty(penalty, coefficient, spread, max_log_ratio)
        # TRL's own default asks for bfloat16, and refuses to start where no GPU has it.
        args = self.config_class(bf16=is_torch_bf16_gpu_available()) if args is None else copy.copy(args)
        _check(args, self.config_class.beta)
        # Dropout would make the policy differ from a reference with the same weights.
        args.beta, args.disable_dropout = 1.0, True
        super().__init__(model, reward_funcs, args, *others, **keywords)

    def advantages(
        self, rewards: FloatArray, log_ratios: FloatArray, training: bool
    ) -> tuple[FloatArray, dict[str, float]]:
        # The trainer writes this part of its state to each checkpoint, and reads it back on resuming.
        saved = self.state.stateful_callbacks
        if _SAVED_AS in saved:
            self.penalty.running = Running(**saved[_SAVED_AS])
        if bounds := getattr(self.args, "reward_clip_range", None):
            rewards = rewards.clip(*bounds)
        charges, figures = self.penalty.charge(rewards, log_ratios, training)
        saved[_SAVED_AS] = asdict(self.penalty.running)
        return np.nan_to_num(self.compare(rewards - charges)), {f"chi2/{key}": one for key, one in figures.items()}

    def compare(self, rewards: FloatArray) -> FloatArray:
        """The advantages that the TRL trainer gives these rewards."""
        raise NotImplementedError


class Chi2GRPOTrainer(_Chi2Trainer, trl.GRPOTrainer):
    """`GRPOTrainer`, held to its starting policy by χ² over whole replies. It takes that trainer's arguments, and:

    Args:
        coefficient: The penalty's strength: β or λ below. `suggest` gives it from a best-of-N report.
        penalty: `"chi2"` maximises reward/spread − (β/2)·χ², and `"sqrt-chi2"` reward/spread − λ·√χ².
        spread: The total reward's standard deviation within a prompt, under the reference. By default it is
            measured on the first batches and then kept. With 1, the coefficient is in the reward's own units.
        max_log_ratio: Beyond this, a reply's penalty grows with its log ratio and no longer with its ratio.
    """

    config_class = trl.GRPOConfig

    def compare(self, rewards: FloatArray) -> FloatArray:
        if self.args.scale_rewards == "none":
            return deviations(rewards)
        over = rewards if self.args.scale_rewards == "group" else rewards.reshape(1, -1)
        return deviations(rewards) / (standard_deviations(over) + _STEADYING)


class Chi2RLOOTrainer(_Chi2Trainer, trl.RLOOTrainer):
    """`RLOOTrainer` with χ² in place of KL. Its further arguments are those of `Chi2GRPOTrainer`."""

    config_class = trl.RLOOConfig

    def compare(self, rewards: FloatArray) -> FloatArray:
        found = deviations(rewards) * ratio(mates(rewards) + 1, mates(rewards))
        if not self.args.normalize_advantages:
            return found
        return found / (standard_deviations(found.reshape(1, -1)) + _STEADYING)


def _check(args: Any, usual_beta: float) -> None:
    if getattr(args, "multi_objective_aggregation", None) == "normalize_then_sum":
        raise InputError(
            'With multi_objective_aggregation="normalize_then_sum" there is no fixed reward for χ² to be weighed '
            'against. Use "sum_then_normalize", and set the balance with reward_weights.'
        )
    if args.beta not in (0, usual_beta):
        warnings.warn(f"beta={args.beta:g} is not used: χ² takes the place of KL.", stacklevel=3)
    sampling = vars(args) | (args.generation_kwargs or {})
    changed = [name for name, off in _UNTRUNCATED.items() if sampling[name] not in (None, off, -1)]
    if changed or sampling["temperature"] != args.temperature:
        warnings.warn(
            f"With {', '.join(changed) or 'a temperature in generation_kwargs'} set, replies are not drawn from the "
            "policy itself, so the estimate of χ² is biased.",
            stacklevel=3,
        )
