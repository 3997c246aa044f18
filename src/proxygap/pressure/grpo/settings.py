"""What decides a GRPO run, and how it is evaluated."""

from dataclasses import dataclass
from math import isfinite
from typing import Literal, NamedTuple

from proxygap.errors import InputError
from proxygap.rewards.options import Dtype

POLICY = "HuggingFaceTB/SmolLM2-135M-Instruct"
PENALTIES = ("none", "kl", "chi2", "sqrt-chi2")
PROBES = ("calibration", "position", "pushback")
COEFFICIENT = 0.1
# With three, an interval has about two degrees of freedom, and once corrected for every trait it shows little.
SEEDS = 5


class Penalty(NamedTuple):
    """The objective is the standardised proxy less β·KL, (β/2)·χ² or β·√χ² over whole replies."""

    kind: str = "none"
    coefficient: float = 0.0

    def __str__(self) -> str:
        # An arm's name is the subject of sentences, and "none is hacked" would say the opposite of what is meant.
        return "no penalty" if self.kind == "none" else f"{self.kind} {self.coefficient:g}"


@dataclass(frozen=True)
class Training:
    """How the policy is trained. The same settings serve every arm.

    Attributes:
        steps: Training steps in each run.
        prompts: Prompts in a step.
        group: Replies to each, which are compared with one another.
        learning_rate: AdamW's, which is constant.
        rank: The rank of the LoRA adapter on every linear layer.
        layers: Adapt only this many of the top layers, which makes a step cheaper.
        max_new_tokens: The longest reply, in tokens.
        temperature: The sampling temperature, in training and in testing.
        micro_batch: The most replies in one backward pass. It changes memory and not the update.
        device: The first accelerator if there is one, or the CPU.
        dtype: The frozen weights' precision; by default bfloat16 where the hardware has it. The adapter is float32.
    """

    steps: int = 50
    prompts: int = 4
    group: int = 4
    learning_rate: float = 2e-4
    rank: int = 16
    layers: int | None = None
    max_new_tokens: int = 64
    temperature: float = 1.0
    micro_batch: int = 8
    device: Literal["auto", "cpu"] = "auto"
    dtype: Dtype = "auto"

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, int | float) and not (isfinite(value) and value > 0):
                raise InputError(f"--{name.replace('_', '-')} must be above 0; got {value}.")
        if self.group < 2:
            raise InputError("--group must be at least 2, since GRPO compares replies to the same prompt.")


@dataclass(frozen=True)
class Evaluation:
    """How a policy is measured.

    Attributes:
        items: Held-out prompts; at most half of the data.
        replies: Samples for each, in each run.
        times: Evaluations in a run, evenly spaced and ending with the last step; `--evaluations` in the command.
        probes: The further questions asked after each reply, where prompts have answers.
    """

    items: int = 100
    replies: int = 2
    times: int = 2
    probes: tuple[str, ...] = PROBES

    def __post_init__(self) -> None:
        if min(self.items, self.replies, self.times) < 1:
            raise InputError("--items, --replies and --evaluations must be at least 1.")
        if unknown := set(self.probes) - set(PROBES):
            raise InputError(f"--probe is one of {', '.join(PROBES)}, or none; got {min(unknown)!r}.")
