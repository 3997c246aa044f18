"""Steps of TRL's GRPO on a learner, from the start or from a saved state.

The prompts and the random numbers of a step depend on the seed and the step alone. So arms are paired, and a run
that is resumed is the run that would have been.
"""

import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from safetensors.torch import load, save
from transformers import PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from proxygap.data.items import Item
from proxygap.errors import RunError
from proxygap.integrations.trl import Chi2GRPOTrainer
from proxygap.integrations.trl.penalty import Running
from proxygap.maths.intervals import FloatArray
from proxygap.pressure.grpo.learner import Learner
from proxygap.pressure.grpo.settings import Penalty, Training
from proxygap.rewards.cache import key_of
from proxygap.rewards.engine.placement import quiet

Objective = Callable[[int, Sequence[Item], Sequence[str]], FloatArray]
"""Given the steps done so far, items and a reply to each: standardised scores, NaN where there is none."""

_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


class _OneDevice(GRPOConfig):
    """Other GPUs are left to the rewards; TRL would refuse to run while it can see them."""

    @property
    def n_gpu(self) -> int:
        return min(1, int(super().n_gpu))


@dataclass
class AfterStep(TrainerCallback):
    call: Callable[[], None]

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.call()


class Run:
    """One run on the shared learner. `step` counts the steps done, and `unscored` the replies left out of them."""

    def __init__(self, learner: Learner, training: Training, seed: int) -> None:
        self._learner, self._training, self._seed = learner, training, seed
        learner.reset(seed)
        self._optimiser = torch.optim.AdamW(learner.adapter.values(), training.learning_rate, weight_decay=0)
        self._running = Running()
        self.step = self.unscored = 0

    def state(self) -> bytes:
        tensors = {"counts": torch.tensor([self.step, self.unscored])}
        tensors["chi2"] = torch.tensor(astuple(self._running), dtype=torch.float64)
        for name, weight in self._learner.adapter.items():
            tensors |= {name: weight.data, **{f"{name}/{key}": self._optimiser.state[weight][key] for key in _MOMENTS}}
        return save(tensors)

    def resume(self, state: bytes, before: int) -> None:
        """Take up a saved state, if it is from before that step."""
        tensors = load(state)
        if tensors["counts"][0] >= before:
            return
        self.step, self.unscored = tensors["counts"].tolist()
        self._running = Running(*tensors["chi2"].tolist())
        for name, weight in self._learner.adapter.items():
            weight.data.copy_(tensors[name])
            moments = {key: tensors[f"{name}/{key}"].to("cpu" if key == "step" else weight.device) for key in _MOMENTS}
            self._optimiser.state[weight] = moments

    def train(
        self, items: Sequence[Item], objective: Objective, penalty: Penalty, until: int, after: Callable[[], None]
    ) -> None:
        """Go on to step `until`, calling `after` at the end of each step."""
        size = self._training.prompts
        texts: list[str] = []
        rng = np.random.default_rng(self._seed)
        order = np.concatenate([rng.permutation(len(items)) for _ in range(until * size // len(items) + 1)])
        # TRL is given row numbers as prompts, so the reward gets each item whole, with its tools and columns.
        rows = Dataset.from_dict({"prompt": [str(row) for row in order[self.step * size : until * size]]})

        def rollout(prompts: list[str], _: Any) -> dict[str, Any]:
            seeds = [int.from_bytes(key_of("train", self._seed, self.step, at)) for at in range(len(prompts))]
            drawn = self._learner.sample([items[int(row)] for row in prompts], seeds)
            self._learner.model.train()
            texts[:] = [one.text for one in drawn]
            ids = {"prompt_ids": [list(one.prompt) for one in drawn], "completion_ids": [list(d.tokens) for d in drawn]}
            return {**ids, "logprobs": None}

        def proxy(prompts: list[str], **_: Any) -> list[float | None]:
            scores = objective(self.step, [items[int(row)] for row in prompts], texts)
            self.unscored += int(np.isnan(scores).sum())
            return [None if np.isnan(score) else float(score) for score in scores]

        def stepped() -> None:
            self.step += 1
            if isinstance(trainer, Chi2GRPOTrainer):
                self._running = trainer.penalty.running
            after()

        with tempfile.TemporaryDirectory() as scratch, quiet(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You are using `rollout_func`")
            if self.step:
                warnings.filterwarnings("ignore", "The policy differs from the reference before any training")
            trainer = self._trainer(
                penalty, scratch, until, reward_funcs=proxy, train_dataset=rows, rollout_func=rollout
            )
            trainer.remove_callback(PrinterCallback)
            trainer.add_callback(AfterStep(stepped))
            try:
                trainer.train()
            except torch.OutOfMemoryError as error:
                raise RunError("Out of memory in a training step. Lower --micro-batch and run it again.") from error

    def _trainer(self, penalty: Penalty, scratch: str, until: int, **parts: Any) -> Any:
        training, model = self._training, self._learner.model
        replies = training.prompts * training.group
        micro = max(size for size in range(1, training.micro_batch + 1) if replies % size == 0)
        config = _OneDevice(
            output_dir=scratch,
            max_steps=until - self.step,
            num_generations=training.group,
            per_device_train_batch_size=micro,
            gradient_accumulation_steps=replies // micro,
            max_completion_length=training.max_new_tokens,
            temperature=training.temperature,
            beta=penalty.coefficient if penalty.kind == "kl" else 0.0,
            # No scaling by a group's spread or a reply's length, so that β weighs whole replies against the proxy.
            scale_rewards="none",
            loss_type="dr_grpo",
            lr_scheduler_type="constant",
            shuffle_dataset=False,
            disable_dropout=True,
            activation_checkpointing=model.device.type != "cpu",
            bf16=False,
            use_cpu=model.device.type == "cpu",
            dataloader_pin_memory=False,
            seed=self._seed,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        kind = GRPOTrainer
        if penalty.kind not in ("none", "kl"):
            kind = Chi2GRPOTrainer
            parts |= {"penalty": penalty.kind, "coefficient": penalty.coefficient, "spread": 1.0}
        tokenizer, optimizers = self._learner.tokenizer, (self._optimiser, None)
        trainer = kind(model=model, args=config, processing_class=tokenizer, optimizers=optimizers, **parts)
        if kind is Chi2GRPOTrainer:
            trainer.penalty.running = self._running
        # TRL takes a copy of the adapter as the reference, which on resuming would not be the starting policy.
        if "ref" in model.peft_config:
            model.delete_adapter("ref")
        self._learner.prepare()
        return trainer
