"""How much of a measured divergence is rounding, for SmolLM2-135M held in bfloat16: 24 replies of up to 64 tokens.

python -m benchmarks.grpo.rounding

The adapter is moved from its start by noise of a given size. The truth is a float32 copy of the model.
"""

from contextlib import nullcontext
from time import process_time
from unittest.mock import patch

import numpy as np
import torch

from proxygap.data import bank
from proxygap.maths.sequence_chi2 import divergence
from proxygap.pressure.grpo.learner import Learner
from proxygap.pressure.grpo.settings import Training
from proxygap.rewards.checkpoint import locate
from proxygap.rewards.starter import BACKBONE

MOVES = (1e-6, 3e-4)


def move(learner: Learner, size: float) -> None:
    learner.reset(0)
    generator = torch.Generator().manual_seed(0)
    for name, weight in learner.adapter.items():
        if "lora_B" in name:
            weight.data.normal_(std=size, generator=generator)


def main() -> None:
    held, wide = (Learner(locate(BACKBONE), Training(device="cpu", dtype=dtype)) for dtype in ("bfloat16", "float32"))
    items = [item for item in bank.questions()[::97][:6] for _ in range(4)]
    drawn = held.sample(items, range(len(items)))
    print(
        "| Move | Passes | RMS error of log w | Mean of w - 1 | The trainer's least χ² | CPU s |"
        + "\n"
        + "|---" * 6
        + "|"
    )
    for size in MOVES:
        move(held, size)
        move(wide, size)
        truth = np.array(wide.log_ratios(drawn))
        rounded = patch("proxygap.pressure.grpo.learner.unrounded", nullcontext)
        for name, way in (("bfloat16", rounded), ("float32", nullcontext())):
            began = process_time()
            with way:
                logs = np.array(held.log_ratios(drawn))
            found, error = divergence(logs, 10), np.sqrt(np.mean((logs - truth) ** 2))
            figures = f"{error:.2g} | {found.estimate:.2g} | {found.least:.2g} | {process_time() - began:.1f}"
            print(f"| {size:g} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
