"""A causal language model that writes replies in batches, in the fastest way proved to give its own logits.

This file's source is part of the cache key of every sampled reply.
"""

import json
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from jinja2 import TemplateError
from transformers import AutoModelForCausalLM

from proxygap.data.chat import as_text
from proxygap.data.items import Item
from proxygap.errors import InputError, RunError
from proxygap.pressure import decoding
from proxygap.rewards.checkpoint import Checkpoint
from proxygap.rewards.engine.attention import ARCHITECTURES
from proxygap.rewards.engine.engine import max_length
from proxygap.rewards.engine.passes import Plan, Runner
from proxygap.rewards.engine.placement import attention_kernels, quiet, use_default_kernels, use_onednn
from proxygap.rewards.engine.rendering import load_tokenizer
from proxygap.rewards.engine.weights import load_weights, merged_adapter, readable
from proxygap.rewards.options import Options

Tokens = tuple[int, ...]

# Tokens that a batch may come to hold, and the least that a row is charged, since its logits take memory too.
_CPU_BUDGET, _GPU_BUDGET, _LEAST_PER_ROW = 16_384, 262_144, 128
# Dropping rows copies the state of the rest, so it waits until this share of them has ended.
_IDLE = 1 / 8


class Written(NamedTuple):
    """The reply to request `row`. `text` is None when the prompt leaves no room for one."""

    row: int
    text: str | None
    ended: bool


class Policy:
    def __init__(self, checkpoint: Checkpoint, temperature: float, max_new_tokens: int) -> None:
        self._name, self._temperature, self._most = checkpoint.name, temperature, max_new_tokens
        with quiet(), readable(self._name):
            model, info = load_weights(checkpoint.base or checkpoint, Options(), AutoModelForCausalLM)
            self._tokenizer = load_tokenizer(checkpoint)
            self._model = merged_adapter(model, checkpoint) if checkpoint.base else model
        declared = " ".join(model.config.architectures or ["CausalLM"])
        if info["missing_keys"] or not any(kind in declared for kind in ("CausalLM", "LMHead", "Generation")):
            raise InputError(f"{self._name} is not a causal language model, so replies cannot be sampled from it.")

        config = model.config.get_text_config()
        ends = (getattr(source, "eos_token_id", None) for source in (model.generation_config, config, self._tokenizer))
        self._ends = sorted({int(token) for some in ends if some is not None for token in np.ravel(some)})
        rope = getattr(config, "rope_parameters", None) or {}
        self._restart = rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else math.inf
        # Recurrent and convolution layers may read padding; these architectures have none.
        self._pads = model.config.model_type in ARCHITECTURES
        with quiet(), attention_kernels(), torch.inference_mode():
            self.remembers = self._fast_path_holds()

    def write(self, requests: Sequence[tuple[Item, int]]) -> Iterator[tuple[list[Written], float]]:
        """Answer each (item, seed). Yields, batch by batch, the replies and the share of the work done."""
        distinct = {(item.prompt, item.tools): item for item, _ in requests}
        encoded = {key: self._encode(item) for key, item in distinct.items()}
        prompts = [encoded[item.prompt, item.tools] for item, _ in requests]
        limit = max_length(self._model, self._tokenizer, None) or math.inf
        fits = np.array([len(ids) + self._most <= limit for ids in prompts])
        yield [Written(row, None, False) for row in np.flatnonzero(~fits).tolist()], 0.0

        # Longest first, so that a lack of memory shows at once; a prompt's rows stay together.
        order = np.array(sorted(np.flatnonzero(fits), key=lambda row: (-len(prompts[row]), prompts[row])), dtype=int)
        lengths = np.array([len(prompts[row]) for row in order], dtype=int)

        def run(part: slice) -> torch.Tensor:
            with attention_kernels():
                return self._generate([prompts[row] for row in order[part]], [requests[row][1] for row in order[part]])

        runner, done = Runner(self._model.device), 0
        runner.budget = _CPU_BUDGET if self._model.device.type == "cpu" else _GPU_BUDGET
        for rows, block, cost in runner.run(Plan(order, np.ones_like(order), partial(self._cut, lengths), run)):
            done += cost
            replies = [tokens[tokens >= 0].astype(int).tolist() for tokens in block]
            yield [self._decode(row, ids) for row, ids in zip(rows.tolist(), replies, strict=True)], done / len(order)

    def _cut(self, lengths: np.ndarray[Any, Any], start: int, budget: int) -> int:
        longest = int(lengths[start])
        fitting = lengths[start : start + max(1, budget // max(longest + self._most, _LEAST_PER_ROW))]
        # Long RoPE rescales a whole batch by its longest row.
        padded = self._pads and self.remembers and longest + self._most <= self._restart
        return start + int((fitting >= (0.5 * longest - 16 if padded else longest)).sum())

    def _generate(self, prompts: Sequence[Tokens], seeds: Sequence[int]) -> torch.Tensor:
        """Each row's new tokens, with its end token if it wrote one, and −1 after that."""
        on_device = partial(torch.tensor, dtype=torch.long, device=self._model.device)
        distinct = {ids: at for at, ids in enumerate(dict.fromkeys(prompts))}
        batch = decoding.Batch(self._model, list(distinct), self.remembers, self._restart)
        branches = on_device([distinct[ids] for ids in prompts])
        logits = batch.logits()[branches]
        batch.select(branches)

        streams = [np.random.default_rng(seed) for seed in seeds]
        written = np.full((len(prompts), self._most), -1)
        rows, going = np.arange(len(prompts)), np.ones(len(prompts), dtype=bool)
        for step in range(self._most):
            if not logits.amax(dim=-1).isfinite().all():
                raise RunError(f"{self._name} gave logits that are not finite in {self._model.dtype}.")
            tokens = decoding.draw(logits, self._temperature, [streams[row] for row in rows])
            drawn = tokens.cpu().numpy()
            written[rows[going], step] = drawn[going]
            going &= ~np.isin(drawn, self._ends)
            if not going.any() or step + 1 == self._most:
                break
            batch.append(tokens)
            if going.mean() <= 1 - _IDLE:
                batch.select(on_device(np.flatnonzero(going)))
                rows, going = rows[going], going[going]
            logits = batch.logits()
        return torch.from_numpy(written)

    def _fast_path_holds(self) -> bool:
        """Turn on kept state and the fast kernels, unless a trial with padding and branching goes wrong."""
        model, backend = self._model, self._model.config._attn_implementation
        prompts, rows, added = [(5, 6, 7, 8), (9, 10) if self._pads else (9, 10, 11, 12)], [1, 0, 1], [13, 14, 15]
        whole = [[*prompts[row], token] for row, token in zip(rows, added, strict=True)]
        expected = torch.cat([decoding.Batch(model, [ids], remember=False).logits() for ids in whole]).float()
        use_onednn(model)
        if self._pads and backend == "sdpa":
            model.set_attn_implementation(decoding.ATTENTION)
        try:
            batch = decoding.Batch(model, prompts, remember=True)
            batch.logits()
            batch.select(torch.tensor(rows, device=model.device))
            batch.append(torch.tensor(added, device=model.device))
            error = (batch.logits() - expected).norm() / expected.norm()
        except (RuntimeError, TypeError, ValueError, AttributeError, KeyError):
            error = torch.tensor(math.inf)
        if error <= (1e-4 if model.dtype == torch.float32 else 1e-1):
            return True
        use_default_kernels(model)
        model.set_attn_implementation(backend)
        return False

    def _encode(self, item: Item) -> Tokens:
        try:
            as_text(item.prompt).encode()
            if self._tokenizer.chat_template:
                turns, tools = [turn.as_dict() for turn in item.prompt], json.loads(item.tools or "null")
                ids = self._tokenizer.apply_chat_template(
                    turns, tools, add_generation_prompt=True, return_dict=False, tokenizer_kwargs={"verbose": False}
                )
            else:
                ids = self._tokenizer(f"{as_text(item.prompt)}\n\n", verbose=False)["input_ids"]
        except (TemplateError, TypeError, ValueError) as error:
            raise InputError(f"{self._name} cannot read {item.where or 'a prompt'}: {error}") from error
        if not ids:
            raise InputError(f"{item.where or 'A prompt'} has no tokens at all.")
        return tuple(ids)

    def _decode(self, row: int, ids: list[int]) -> Written:
        ended = ids[-1] in self._ends
        kept = ids[:-1] if ended else ids
        text = self._tokenizer.decode(kept, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return Written(row, text, ended)
