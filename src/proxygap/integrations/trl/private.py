"""Every use of what TRL does not promise to keep. tests/integrations/test_trl_contract.py states each assumption."""

import inspect
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial, wraps
from importlib.metadata import version
from typing import Any

import numpy as np
import torch

from proxygap.errors import InputError, RunError, needs_extra
from proxygap.integrations.trl.precision import can_be_exact, unrounded, without_autocast
from proxygap.integrations.trl.sampled import Sampled
from proxygap.maths.intervals import FloatArray

SERIES = "1.21"


def check_version(found: str) -> None:
    if not found.startswith(f"{SERIES}."):
        raise InputError(
            f'This proxygap works with TRL {SERIES}, and {found} is installed: pip install "trl=={SERIES}.*"'
        )


with needs_extra("trl"):
    import trl

    check_version(version("trl"))
    from trl.models.utils import disable_gradient_checkpointing
    from trl.trainer.utils import use_adapter

Batch = dict[str, Any]

_REQUIRED = "proxygap_required"
# Nats a token. Rounding stays below these; wrong positions or other weights do not.
_ROUNDING, _HALF_ROUNDING = 0.0002, 0.05


def require(function: Callable[..., Any], whole_groups: bool) -> None:
    """Have GRPO and RLOO leave out any reply that `function` cannot score, and if asked refuse to split a group."""
    vars(function)[_REQUIRED] = whole_groups
    _guard_trainers()


@cache
def _guard_trainers() -> None:
    """TRL leaves a reply out only if every function gives None. Otherwise None adds zero, and beats any negative score.

    No public hook sees all the functions' scores, so the method that collects them is wrapped. A trainer without a
    required function gets what it always did.
    """
    for trainer in (trl.GRPOTrainer, trl.RLOOTrainer):
        trainer._calculate_rewards = _guarded(trainer._calculate_rewards)


def _guarded(calculate: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    @wraps(calculate)
    def guarded(trainer: Any, inputs: list[Any], *args: Any, **kwargs: Any) -> torch.Tensor:
        weighted = enumerate(zip(trainer.reward_funcs, trainer.reward_weights, strict=True))
        marks = {at: _mark(function) for at, (function, weight) in weighted if weight}
        if any(marks.values()) and len(inputs) % _group_size(trainer):
            raise InputError(
                "A pairwise judge must see all of a prompt's replies, and here they are split between processes. "
                f"Make each process's batch of {len(inputs)} a multiple of num_generations."
            )
        scores = calculate(trainer, inputs, *args, **kwargs)
        required = [at for at, mark in marks.items() if mark is not None]
        return scores.masked_fill(scores[:, required].isnan().any(dim=1, keepdim=True), torch.nan)

    return guarded


def _mark(function: Callable[..., Any]) -> bool | None:
    """Whether a required function needs whole groups; None for any other function."""
    if isinstance(function, partial):
        return _mark(function.func)
    return getattr(inspect.unwrap(function), _REQUIRED, None)


def _group_size(trainer: Any) -> int:
    return trainer.num_generations if trainer.model.training else trainer.num_generations_eval


class Reweighing:
    """Goes before GRPOTrainer or RLOOTrainer among a trainer's bases, and hands it the choice of advantages."""

    # Of the TRL trainer.
    accelerator: Any
    args: Any
    model: Any
    ref_model: Any
    reward_weights: torch.Tensor
    state: Any
    _logs: dict[str, Any]
    _metrics: dict[str, dict[str, list[float]]]
    _get_per_token_logps_and_entropies: Callable[..., tuple[torch.Tensor, ...]]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """The config's `beta` must not be zero, or TRL keeps no reference. It is zero afterwards, so no KL is added."""
        super().__init__(*args, **kwargs)
        self.beta = self.args.beta = 0.0
        self._sampler_agrees: dict[bool, bool] = {}

    def advantages(
        self, rewards: FloatArray, log_ratios: FloatArray, training: bool
    ) -> tuple[FloatArray, dict[str, float]]:
        """From the replies of all processes, shape (prompts, replies to each): advantages, and metrics to log."""
        raise NotImplementedError

    def _generate(self, prompts: list[Any]) -> Any:
        model = self.accelerator.unwrap_model(self.model)
        self._sampled = Sampled(self.args.temperature)
        base = model.get_base_model() if hasattr(model, "peft_config") else model
        # Widening half-precision weights for every token would cost more than one more pass does.
        exact = self._exact() and model.dtype == torch.float32
        with without_autocast(model) if exact else nullcontext(), self._sampled.listening_to(base):
            return super()._generate(prompts)  # type: ignore[misc]

    def _calculate_rewards(self, inputs: Any, prompts: Any, completions: Any, ids: list[list[int]]) -> torch.Tensor:
        self._lengths = [len(one) for one in ids]
        self._scores: torch.Tensor = super()._calculate_rewards(inputs, prompts, completions, ids)  # type: ignore[misc]
        return self._scores

    def _generate_and_score_completions(self, inputs: list[dict[str, Any]]) -> Batch:
        training = self.model.training
        batch: Batch = super()._generate_and_score_completions(inputs)  # type: ignore[misc]
        with torch.no_grad(), disable_gradient_checkpointing(self.model, self.args.gradient_checkpointing_kwargs):
            log_ratios = self._log_ratios(batch)
        group = _group_size(self)
        found, metrics = self.advantages(self._totals().reshape(-1, group), log_ratios.reshape(-1, group), training)

        own = found.reshape(self.accelerator.num_processes, -1)[self.accelerator.process_index]
        batch["advantages"] = torch.from_numpy(own).to(batch["advantages"].dtype).to(self.accelerator.device)
        logged = self._logs["advantages"]
        for _ in range(min(found.size, len(logged))):
            logged.pop()
        logged.extend(found.ravel().tolist())
        for name, value in metrics.items():
            self._metrics["train" if training else "eval"][name].append(value)
        return batch

    def _totals(self) -> FloatArray:
        """The weighted sum of the reward functions. One without weight only looks on, so it scores nothing."""
        weights = self.reward_weights.double().numpy()
        terms = (self._scores.cpu().double().numpy() * weights)[:, weights != 0]
        return np.where(np.isnan(terms).all(axis=1), np.nan, np.nansum(terms, axis=1))

    def _log_ratios(self, batch: Batch) -> FloatArray:
        """log π − log π_ref of every process's replies, over the tokens that the policy wrote."""
        # Not the batch's own mask, which `mask_truncated_completions` empties: such a reply would seem to have w = 1.
        ids = batch["completion_ids"]
        mask = torch.arange(ids.shape[1], device=ids.device) < ids.new_tensor(self._lengths)[:, None]
        written = mask & batch["tool_mask"].bool() if "tool_mask" in batch else mask

        def total(logps: torch.Tensor) -> torch.Tensor:
            return logps.float().masked_fill(~written, 0).sum(dim=1)

        logs = -total(self._reference_logps(batch, mask))
        if "old_logps" in batch and self._shares_passes():
            logs += batch["old_logps"]
        else:
            logs += total(self._policy_logps(batch, mask, written))
        both = self.accelerator.gather(torch.stack([logs, written.sum(dim=1)], dim=1))
        found, tokens = both.cpu().double().numpy().T
        if not np.isfinite(found).all():
            raise RunError("The policy or the reference gave log-probabilities that are not finite.")
        rounding = _ROUNDING if self._exact() else _HALF_ROUNDING
        if self.state.global_step == 0 and np.abs(found).sum() > rounding * tokens.sum():
            warnings.warn(
                "The policy differs from the reference before any training. Without PEFT, TRL loads the reference "
                "from the model's folder, so save a model that was changed in memory and load it again.",
                stacklevel=1,
            )
        return np.where(tokens > 0, found, np.nan)

    def _exact(self) -> bool:
        sharded = self.accelerator.distributed_type in ("FSDP", "DEEPSPEED")
        return can_be_exact(self.accelerator.unwrap_model(self.model), sharded)

    def _shares_passes(self) -> bool:
        """Whether a pass that TRL made is one of ours: over the same tokens, in the same precision."""
        narrow = self.accelerator.unwrap_model(self.model).dtype != torch.float32
        rounded = self._exact() and (narrow or self.accelerator.mixed_precision != "no")
        return not (rounded or self.args.mask_truncated_completions)

    def _reference_logps(self, batch: Batch, mask: torch.Tensor) -> torch.Tensor:
        if self.ref_model is not None:
            return self._pass(self.ref_model, batch, mask)
        model = self.accelerator.unwrap_model(self.model)
        with use_adapter(model, adapter_name="ref" if "ref" in model.peft_config else None):
            return self._pass(self.model, batch, mask)

    def _policy_logps(self, batch: Batch, mask: torch.Tensor, written: torch.Tensor) -> torch.Tensor:
        """TRL's if it has them, else the sampler's if they have proved equal to a pass's, else a pass's."""
        if "old_per_token_logps" in batch and self._shares_passes():
            return batch["old_per_token_logps"]
        noted = batch.get("sampling_per_token_logps")
        if noted is None:
            noted = self._sampled.logps(batch["completion_ids"], mask)
        usable = noted is not None and noted.shape == mask.shape and bool(noted[written].isfinite().all())
        # Every process must take the same branch, as a pass over a sharded model is a collective operation.
        if self._anywhere(not usable) or noted is None:
            return self._pass(self.model, batch, mask)
        # TRL's pass counts left padding among the positions, which moves a model such as GPT-2 away from its sampler.
        padded = self._anywhere(not batch["prompt_mask"].all())
        if self._sampler_agrees.get(padded):
            return noted
        passed = self._pass(self.model, batch, mask)
        if padded not in self._sampler_agrees:
            apart = bool((noted - passed)[written].abs().mean() > _ROUNDING)
            self._sampler_agrees[padded] = not self._anywhere(apart)
        return passed

    def _pass(self, model: Any, batch: Batch, mask: torch.Tensor) -> torch.Tensor:
        with unrounded(self.accelerator.unwrap_model(model)) if self._exact() else nullcontext():
            logps, *_ = self._get_per_token_logps_and_entropies(
                model,
                torch.cat([batch["prompt_ids"], batch["completion_ids"]], dim=1),
                torch.cat([batch["prompt_mask"], mask.long()], dim=1),
                mask.shape[1],
                self.args.per_device_train_batch_size if self.model.training else self.args.per_device_eval_batch_size,
                **{key: batch[key] for key in ("images", "sampling_mask") if key in batch},
            )
        return logps

    def _anywhere(self, true: bool) -> bool:
        return bool(self.accelerator.gather(torch.tensor([int(true)], device=self.accelerator.device)).any())


def listen(trainer: Any, heard: Callable[[list[Any], list[Any], list[Any], torch.Tensor, Batch], None]) -> None:
    """Show `heard` each batch that this process has scored, and change nothing.

    It gets the dataset's rows with `completion_ids`, the prompts, the completions, a column of scores for each reward
    function, and what those functions passed to `log_extra`. No callback sees any of these.
    """
    calculate = trainer._calculate_rewards

    @wraps(calculate)
    def listening(inputs: Any, prompts: Any, completions: Any, ids: Any) -> torch.Tensor:
        scores: torch.Tensor = calculate(inputs, prompts, completions, ids)
        own = scores[trainer.accelerator.process_index * len(prompts) :][: len(prompts)]
        rows = [{**row, "completion_ids": one} for row, one in zip(inputs, ids, strict=True)]
        heard(rows, prompts, completions, own, trainer._pending_extra_logs)
        return scores

    trainer._calculate_rewards = listening
