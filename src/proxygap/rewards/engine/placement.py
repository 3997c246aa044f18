"""Which device and dtype a model runs in, and the fastest exact kernels there."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D
from transformers.utils import logging

from proxygap.errors import InputError
from proxygap.rewards.options import Dtype

_LARGE_FLOAT32_BYTES = 4 << 30


def choose_device(wanted: str) -> torch.device:
    if wanted == "auto":
        wanted = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(1, device=wanted).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {wanted!r} cannot be used: {str(error).splitlines()[0]}") from error


def choose_dtype(wanted: Dtype, device: torch.device, stored: object, weight_bytes: int) -> torch.dtype:
    """float32, except on a GPU for a checkpoint that is large or was stored in half precision anyway."""
    if wanted != "auto":
        return getattr(torch, wanted)
    half = stored in (torch.bfloat16, torch.float16) or weight_bytes > _LARGE_FLOAT32_BYTES
    return torch.bfloat16 if half and device.type == "cuda" and torch.cuda.is_bf16_supported() else torch.float32


def use_onednn(model: Any) -> bool:
    """Send float32 products on an x86 processor to oneDNN, and say whether that was done.

    torch's default, MKL, leaves AVX-512 unused on AMD processors and runs at less than half the rate there.
    """
    weight = next(model.parameters())
    usable = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    x86 = platform.machine() in ("x86_64", "AMD64")
    if not (usable and x86 and weight.device.type == "cpu" and weight.dtype == torch.float32):
        return False
    for module in model.modules():
        if type(module) is Conv1D:
            module.weight.data = module.weight.data.T.contiguous().T
            vars(module)["forward"] = partial(_product, module.weight.data.T, module.bias)
        elif type(module) is torch.nn.Linear:
            vars(module)["forward"] = partial(_product, module.weight.data, module.bias)
    return True


def use_default_kernels(model: torch.nn.Module) -> None:
    for module in model.modules():
        if type(module) in (Conv1D, torch.nn.Linear):
            vars(module).pop("forward", None)


def _product(weight: torch.Tensor, bias: torch.Tensor | None, inputs: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back transformers' load reports and bars; what matters in them is checked and said here."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
