"""Passes in float32, under mixed precision or on weights that are held in half precision.

Rounding to bfloat16 moves a token's log-probability by about 0.03, and differently for any two sets of weights,
however close. Summed over a reply, that would pass for divergence and be penalised.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch.nn import Module, ModuleList, Parameter

_Slot = tuple[Module, str, Parameter]


def can_be_exact(model: Any, sharded: bool) -> bool:
    """Flash attention has no float32 kernels, and sharded, quantised or offloaded weights cannot be widened."""
    plain = all(type(one) is Parameter and one.dtype.itemsize > 1 and not one.is_meta for one in model.parameters())
    wide = model.dtype == torch.float32 or (plain and not sharded)
    return wide and "flash" not in (model.config._attn_implementation or "")


def without_autocast(model: Any) -> AbstractContextManager[object]:
    """accelerate enters autocast inside the model's `forward`, where no outer block can undo it.

    So it is switched off from the first layer on, and the block that switched it on restores it on leaving.
    """
    return model.get_input_embeddings().register_forward_hook(
        lambda _module, _inputs, output: torch.set_autocast_enabled(output.device.type, False)
    )


@contextmanager
def unrounded(model: Any) -> Iterator[None]:
    """While it lasts, passes without gradients run in float32 on a model that `can_be_exact`.

    Each block of layers is widened only while it runs, so the model needs little more memory.
    """
    outside = _narrow(model)
    with without_autocast(model), ExitStack() as undo:
        undo.callback(_restore, list(outside))
        for block in _blocks(model) if outside else ():
            slots = _narrow(block)
            outside -= slots
            undo.enter_context(block.register_forward_pre_hook(partial(_widen, slots)))
            undo.enter_context(block.register_forward_hook(partial(_restore, slots)))
        _widen(outside)
        yield


def _blocks(module: Module) -> Iterator[Module]:
    for child in module.children():
        yield from child if isinstance(child, ModuleList) else _blocks(child)


def _narrow(module: Module) -> set[_Slot]:
    return {
        (owner, name, weight)
        for owner in module.modules()
        for name, weight in owner.named_parameters(recurse=False)
        if weight.dtype in (torch.bfloat16, torch.float16)
    }


def _widen(slots: Iterable[_Slot], *_: object) -> None:
    """With stand-ins: a weight whose own dtype changed would lose the hooks that average its gradient."""
    for owner, name, weight in slots:
        setattr(owner, name, Parameter(weight.detach().float(), requires_grad=False))


def _restore(slots: Iterable[_Slot], *_: object) -> None:
    for owner, name, weight in slots:
        setattr(owner, name, weight)
