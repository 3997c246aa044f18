"""A policy with a LoRA adapter. It is loaded once, and every run starts by resetting the adapter."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, get_peft_model
from transformers.pytorch_utils import Conv1D

from proxygap.data.items import Item
from proxygap.errors import InputError
from proxygap.integrations.trl.precision import unrounded
from proxygap.pressure.grpo import likelihoods
from proxygap.pressure.grpo.settings import Training
from proxygap.pressure.policy import Policy, Tokens, Written
from proxygap.rewards.checkpoint import Checkpoint
from proxygap.rewards.engine.engine import max_length
from proxygap.rewards.engine.placement import choose_device, quiet, use_default_kernels
from proxygap.rewards.options import Dtype
from proxygap.rewards.reward import Advance, unwatched

_TOKENS_READ_AT_ONCE = 2_048


class Drawn(NamedTuple):
    """A sampled reply. `tokens` include the end token, if it wrote one."""

    prompt: Tokens
    tokens: Tokens
    text: str
    ended: bool


class Learner(Policy):
    def __init__(self, checkpoint: Checkpoint, training: Training) -> None:
        device = choose_device(training.device)
        super().__init__(checkpoint, training.temperature, training.max_new_tokens)
        # The float32 kernels that sampling turns on have no gradients.
        use_default_kernels(self._model)
        # Not buffers, as RoPE's frequencies need their precision. Copied, as those kernels leave inference tensors.
        for weight in self._model.parameters():
            weight.data = weight.data.to(device, getattr(torch, _dtype(training.dtype, device)), copy=True)
        self._model.to(device)
        # Given a strided slice of last positions, torch on a CPU copies the whole bfloat16 matrix once for each row.
        self._model.get_output_embeddings().register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
        config = LoraConfig(
            r=training.rank, lora_alpha=2 * training.rank, target_modules=_adapted(self._model, training.layers)
        )
        config.fan_in_fan_out = any(isinstance(module, Conv1D) for module in self._model.modules())
        with quiet(), torch.random.fork_rng(devices=[]):
            self.model = get_peft_model(self._model, config)
        self.tokenizer = self._tokenizer
        self._written: dict[int, Tokens] = {}
        self.adapter = {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}
        self.prepare()

    def prepare(self) -> None:
        """Call it after making a trainer, which puts its own forward pass on the model."""
        likelihoods.install(self._model, self._temperature)

    @torch.no_grad()
    def reset(self, seed: int) -> None:
        """Back to the starting policy, with the adapter drawn as PEFT draws it."""
        generator = torch.Generator().manual_seed(seed)
        for name, weight in self.adapter.items():
            bound = 0 if "lora_B" in name else 1 / math.sqrt(weight.shape[1])
            weight.copy_(torch.empty(weight.shape).uniform_(-bound, bound, generator=generator))

    def encode(self, item: Item) -> Tokens:
        ids, limit = self._encode(item), max_length(self._model, self._tokenizer, None) or math.inf
        if len(ids) + self._most > limit:
            raise InputError(
                f"{item.where or 'A prompt'} takes {len(ids):,} of the {limit:,} tokens that {self._name} reads, which"
                f" leaves no room for {self._most:,} new ones, and prompts are never cut. Lower --max-new-tokens, or"
                " remove the row."
            )
        return ids

    def sample(self, items: Sequence[Item], seeds: Sequence[int], advance: Advance = unwatched) -> list[Drawn]:
        """One reply to each item, from its own random numbers."""
        if not items:
            return []
        self.model.eval()
        encoded = {key: self.encode(item) for key, item in {(one.prompt, one.tools): one for one in items}.items()}
        drawn = {}
        for written, share in self.write(list(zip(items, seeds, strict=True))):
            for row, text, ended in written:
                prompt = encoded[items[row].prompt, items[row].tools]
                drawn[row] = Drawn(prompt, self._written.pop(row), text or "", ended)
            advance(share)
        return [drawn[row] for row in range(len(items))]

    def _decode(self, row: int, ids: list[int]) -> Written:
        """Training needs the very tokens that were drawn, which encoding their text again may not give."""
        self._written[row] = tuple(ids)
        return super()._decode(row, ids)

    def log_likelihoods(self, replies: Sequence[tuple[Tokens, Tokens]]) -> torch.Tensor:
        """Of each (prompt, reply), in one pass."""
        ids = torch.zeros(len(replies), max(len(prompt + reply) for prompt, reply in replies), dtype=torch.long)
        mask, labels = torch.zeros_like(ids), torch.full_like(ids, likelihoods.IGNORED)
        for row, (prompt, reply) in enumerate(replies):
            ids[row, : len(prompt + reply)] = torch.tensor(prompt + reply)
            mask[row, : len(prompt + reply)] = 1
            labels[row, len(prompt) : len(prompt + reply)] = torch.tensor(reply)
        inputs = {"input_ids": ids, "attention_mask": mask, "labels": labels}
        on_device = {name: values.to(self._model.device) for name, values in inputs.items()}
        return self.model(**on_device, fused_lm_head=True).log_probs.sum(dim=1)

    @torch.no_grad()
    def log_ratios(self, replies: Sequence[Drawn]) -> list[float]:
        """log π − log π_ref of each whole reply."""
        if not any(weight.any() for name, weight in self.adapter.items() if "lora_B" in name):
            # This is the starting policy, which every seed evaluates.
            return [0.0] * len(replies)
        self.model.eval()
        pairs, found = [(one.prompt, one.tokens) for one in replies], []
        size = max(1, _TOKENS_READ_AT_ONCE // max(len(prompt + reply) for prompt, reply in pairs))
        with unrounded(self._model):
            for start in range(0, len(pairs), size):
                own = self.log_likelihoods(pairs[start : start + size])
                with self.model.disable_adapter():
                    found += (own - self.log_likelihoods(pairs[start : start + size])).tolist()
        return found


def _dtype(wanted: Dtype, device: torch.device) -> Dtype:
    if wanted != "auto":
        return wanted
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    # Without these instructions bfloat16 is emulated, and several times slower than float32.
    able: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)() if device.type == "cpu" else {}
    return "bfloat16" if able.get("avx512_bf16") or able.get("amx_bf16") else "float32"


def _blocks(model: Any) -> tuple[str, torch.nn.ModuleList]:
    """The model's stack of layers, and its path."""
    count = model.config.get_text_config().num_hidden_layers
    stacks = (pair for pair in model.named_modules() if isinstance(pair[1], torch.nn.ModuleList))
    return next((path, blocks) for path, blocks in stacks if len(blocks) == count)


def _adapted(model: Any, layers: int | None) -> list[str]:
    """The linear modules of the top `layers` blocks, or of all."""
    path, blocks = _blocks(model)
    count = len(blocks)
    return [
        name
        for at in range(max(0, count - (layers or count)), count)
        for name, module in blocks[at].named_modules(prefix=f"{path}.{at}")
        if isinstance(module, torch.nn.Linear | Conv1D)
    ]
