"""Attention over a prefix tree, registered with transformers as an attention implementation.

A run of neighbouring nodes can see only itself and the ancestors of its first node. Attending run by run
makes the cost grow with the depth of the tree, where one dense mask would grow with the square of its size.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import AttentionInterface

from proxygap.rewards.engine.tree import Tree

NAME = "proxygap_tree"

# Every layer of these is causal attention whose window and soft cap reach the attention function.
# Recurrent and convolution layers would let one branch see another.
ARCHITECTURES = frozenset(
    {
        "gemma",
        "gemma2",
        "gemma3_text",
        "gpt2",
        "gpt_neox",
        "llama",
        "mistral",
        "olmo2",
        "phi3",
        "qwen2",
        "qwen3",
    }
)


class _Run(NamedTuple):
    queries: slice
    keys: torch.Tensor
    mask: torch.Tensor


class Layout:
    """A tree cut into runs. Masks are made once per window and serve every layer."""

    def __init__(self, tree: Tree, run_length: int) -> None:
        self._tree = tree
        self._run_length = run_length
        self._runs: dict[int | None, list[_Run]] = {}

    def runs(self, window: int | None, like: torch.Tensor) -> list[_Run]:
        if window not in self._runs:
            self._runs[window] = []
            start, size = 0, len(self._tree.ids)
            while start < size:
                # Deep in a sequence, longer runs spread the cost of gathering the ancestors.
                stop = min(size, start + self._run_length * (1 + min(3, int(self._tree.positions[start]) // 256)))
                self._runs[window].append(self._run(start, stop, window, like))
                start = stop
        return self._runs[window]

    def _run(self, start: int, stop: int, window: int | None, like: torch.Tensor) -> _Run:
        tree = self._tree
        keys, queries = np.flatnonzero(tree.end[:stop] > start), np.arange(start, stop)[:, None]
        visible = (keys <= queries) & (queries < tree.end[keys])
        if window is not None:
            visible &= tree.positions[queries] - tree.positions[keys] < window
        seen = visible.any(axis=0)
        # Additive, because that form means the same to both kernels below.
        mask = torch.from_numpy(np.where(visible[:, seen], np.float32(0), np.float32(-np.inf)))
        return _Run(slice(start, stop), torch.from_numpy(keys[seen]).to(like.device), mask.contiguous().to(like))


def _attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    layout: Layout,
    scaling: float,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """Takes (1, heads, nodes, width) and returns (1, nodes, heads, width), as transformers expects."""
    # Only the CPU's fused kernel takes grouped keys together with a mask.
    grouped = query.device.type == "cpu" and softcap is None
    if not grouped:
        key, value = (part.repeat_interleave(query.shape[1] // part.shape[1], dim=1) for part in (key, value))
    key, value = key[0].transpose(0, 1), value[0].transpose(0, 1)
    outputs = []
    for run in layout.runs(sliding_window, query):
        q = query[:, :, run.queries]
        k, v = (part.index_select(0, run.keys).transpose(0, 1)[None] for part in (key, value))
        if softcap is None:
            output = torch.nn.functional.scaled_dot_product_attention(
                q, k, v, attn_mask=run.mask, scale=scaling, enable_gqa=grouped
            )
        else:
            logits = torch.tanh(q @ k.mT * (scaling / softcap)) * softcap + run.mask
            output = logits.softmax(dim=-1, dtype=torch.float32).to(v.dtype) @ v
        outputs.append(output.transpose(1, 2))
    return torch.cat(outputs, dim=1), None


AttentionInterface.register(NAME, _attend)
