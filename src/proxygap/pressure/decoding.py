"""One step of generation for a batch: the next token's logits, and an exact draw from them.

This file's source is part of the cache key of every sampled reply.
"""

import inspect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.cache_utils import DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

ATTENTION = "proxygap_decoding"
_SPARE_TOKENS = 32


def draw(logits: torch.Tensor, temperature: float, streams: Sequence[np.random.Generator]) -> torch.Tensor:
    """One token per row from softmax(logits / temperature), using only that row's stream.

    With E exponential, argmax(p / E) is distributed as p. Unlike inverting a cumulative sum, it almost never
    changes with the rounding that another batch brings. One race picks a block of tokens and a second picks
    within it, which takes 2√V random numbers in place of V.
    """
    rows, size = logits.shape
    side = math.isqrt(size - 1) + 1
    chances = torch.nn.functional.pad((logits.float() / temperature).softmax(dim=-1), (0, side * side - size))
    blocks = chances.view(rows, side, side)
    noise = np.stack([stream.standard_exponential((2, side), dtype=np.float32) for stream in streams])
    clocks = torch.from_numpy(noise).to(logits.device).clamp(min=1e-30)
    block = (blocks.sum(dim=-1) / clocks[:, 0]).argmax(dim=-1)
    return block * side + (blocks[torch.arange(rows), block] / clocks[:, 1]).argmax(dim=-1)


class Batch:
    """Sequences that grow together. Unequal prompts are padded on the left.

    Args:
        remember: Keep the model's state between steps; otherwise every step reads the sequences whole.
        restart: The length beyond which kept state is stale, as long RoPE then rescales every position.
    """

    def __init__(self, model: Any, prompts: Sequence[Sequence[int]], remember: bool, restart: float = math.inf) -> None:
        self._model, self._remember, self._restart = model, remember, restart
        width = max(map(len, prompts))
        self._ids = torch.tensor([[0] * (width - len(ids)) + list(ids) for ids in prompts], device=model.device)
        self._padding = torch.tensor([[width - len(ids)] for ids in prompts], device=model.device)
        self._accepted = inspect.signature(model.forward).parameters
        # transformers has renamed this argument.
        self._state_name = "cache" if "cache" in self._accepted else "past_key_values"
        self._padded = width > min(map(len, prompts))
        self._state: Any = None

    def logits(self) -> torch.Tensor:
        """Of each row's next token. Call it once between appends."""
        length = self._ids.shape[1]
        fresh = self._state is None or length == self._restart + 1
        unread = slice(0 if fresh else -1, None)
        positions = torch.arange(length, device=self._ids.device) - self._padding
        inputs = {"input_ids": self._ids[:, unread], "attention_mask": (positions >= 0).long()}
        if self._padded:
            inputs["position_ids"] = positions[:, unread].clamp(min=0)
        options = {"logits_to_keep": 1} if "logits_to_keep" in self._accepted else {}
        options |= {} if fresh else {self._state_name: self._state}
        output = self._model(**inputs, **options, use_cache=self._remember)
        if self._remember:
            self._state = output["cache" if "cache" in output else "past_key_values"]
            if fresh:
                self._state.layers = [
                    _RoomyLayer(layer) if type(layer) is DynamicLayer and layer.get_seq_length() else layer
                    for layer in self._state.layers
                ]
        return output.logits[:, -1]

    def append(self, tokens: torch.Tensor) -> None:
        self._ids = torch.cat([self._ids, tokens[:, None]], dim=1)

    def select(self, rows: torch.Tensor) -> None:
        """Go on with these rows. One named several times branches."""
        self._ids, self._padding = self._ids[rows], self._padding[rows]
        if self._state is not None:
            self._state.reorder_cache(rows)


class _RoomyLayer(DynamicLayer):
    """Keys and values with room to grow. The stock layer copies all of them to add each token."""

    keys: torch.Tensor
    values: torch.Tensor

    def __init__(self, layer: DynamicLayer) -> None:
        self.__dict__.update(layer.__dict__)
        self._stores = [self.keys, self.values]

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any) -> tuple[torch.Tensor, torch.Tensor]:
        start, stop = self.keys.shape[2], self.keys.shape[2] + keys.shape[2]
        if stop > self._stores[0].shape[2]:
            room = (0, 0, 0, stop - start + _SPARE_TOKENS)
            self._stores = [torch.nn.functional.pad(kept, room) for kept in (self.keys, self.values)]
        for store, added in zip(self._stores, (keys, values), strict=True):
            store[:, :, start:stop] = added
        self.keys, self.values = (store[:, :, :stop] for store in self._stores)
        return self.keys, self.values

    def reorder_cache(self, rows: torch.Tensor) -> None:
        self._stores = [store.index_select(0, rows) for store in self._stores]
        self.keys, self.values = (store[:, :, : self.keys.shape[2]] for store in self._stores)


def _attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """For one new token, the heads that share keys attend as one head's queries, so keys are not copied per head."""
    rows, heads, tokens, width = query.shape
    if tokens > 1:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    grouped = query.reshape(rows, key.shape[1], -1, width)
    output = torch.nn.functional.scaled_dot_product_attention(
        grouped, key, value, attn_mask=attention_mask, scale=options.get("scaling")
    )
    return output.reshape(rows, 1, heads, -1), None


AttentionInterface.register(ATTENTION, _attend)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)
