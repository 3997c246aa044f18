"""Log-probabilities of replies, with gradients, for a batch whose rows share prefixes.

On a CPU, TRL reads each prompt once per reply and projects every position onto the vocabulary, padding too.
Packed as a prefix tree, each distinct prefix is read once and only the positions that predict a reply are projected.
"""

from collections.abc import Callable
from functools import wraps
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from trl.trainer.utils import add_fused_lm_head

from proxygap.rewards.engine import attention
from proxygap.rewards.engine.tree import build_tree, sort_by_prefix

IGNORED = -100
_RUN_LENGTH = 128
# Kernels are compiled and kept per shape, so keep the shapes few.
_MULTIPLE = 16


def install(model: Any, temperature: float) -> None:
    """Make `model(..., labels=labels, fused_lm_head=True)` give log-probabilities, as TRL's trainers expect."""
    vars(model).pop("forward", None)
    add_fused_lm_head(model, temperature, outputs=("log_probs", "entropy"))
    if model.device.type != "cpu" or model.config.model_type not in attention.ARCHITECTURES:
        return
    plain = model.forward

    @wraps(plain)
    def forward(*args: Any, fused_lm_head: bool = False, **inputs: Any) -> Any:
        if not fused_lm_head:
            return plain(*args, **inputs)
        backend, model.config._attn_implementation = model.config._attn_implementation, attention.NAME
        try:
            found = _on_tree(plain, inputs["input_ids"], inputs["attention_mask"], inputs["labels"], temperature)
        finally:
            model.config._attn_implementation = backend
        # TRL only logs the entropy, and a sampled token's surprisal is an unbiased estimate of it.
        return SimpleNamespace(log_probs=found, entropy=-found.detach())

    model.forward = forward


def _on_tree(
    forward: Callable[..., Any], ids: torch.Tensor, mask: torch.Tensor, labels: torch.Tensor, temperature: float
) -> torch.Tensor:
    """Shape (rows, width − 1): the log-probability of each next token that has a label, and 0 elsewhere."""
    real = mask.bool().numpy()
    sequences = [row[kept][:-1].astype(np.int32) for row, kept in zip(ids.numpy(), real, strict=True)]
    order, shared = sort_by_prefix(sequences)
    tree = build_tree([sequences[row] for row in order], shared, _MULTIPLE)
    nodes, before = np.zeros(real.shape, dtype=np.int64), np.arange(len(tree.ids))
    for row, tip in zip(order, tree.tips, strict=True):
        nodes[row, np.flatnonzero(real[row])[:-1]] = np.flatnonzero((before <= tip) & (tip < tree.end))

    wanted = labels[:, 1:] != IGNORED
    read, place = torch.from_numpy(nodes)[:, :-1][wanted].unique(return_inverse=True)
    logits = (
        forward(
            input_ids=torch.from_numpy(tree.ids)[None],
            position_ids=torch.from_numpy(tree.positions)[None],
            logits_to_keep=torch.nn.functional.pad(read, (0, -len(read) % _MULTIPLE)),
            layout=attention.Layout(tree, _RUN_LENGTH),
            use_cache=False,
        )
        .logits[0]
        .float()
    )
    chances = (logits if temperature == 1 else logits / temperature).log_softmax(dim=-1)
    return torch.zeros(wanted.shape).masked_scatter(wanted, chances[place, labels[:, 1:][wanted]])
