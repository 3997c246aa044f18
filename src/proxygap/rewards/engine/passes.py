"""The ways of running many inputs through a model. Each must give what one input at a time gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from proxygap.errors import RunError
from proxygap.rewards.engine.attention import Layout
from proxygap.rewards.engine.rendering import Encoded
from proxygap.rewards.engine.tree import Index, build_tree, next_cut, sort_by_prefix


@dataclass(frozen=True)
class Plan:
    """Inputs in running order.

    Attributes:
        cost: The tokens that each input adds.
        cut: Given a start and a token budget, where that pass stops.
        run: The features of the inputs in a slice of `order`.
    """

    order: Index
    cost: Index
    cut: Callable[[int, int], int]
    run: Callable[[slice], torch.Tensor]


def tree_plan(model: Any, inputs: Sequence[Encoded]) -> Plan:
    sequences = [one.ids[: one.pooled + 1] for one in inputs]
    order, shared = sort_by_prefix(sequences)
    lengths = np.array([len(sequences[index]) for index in order])
    run_length = 64 if model.device.type == "cpu" else 512

    def run(part: slice) -> torch.Tensor:
        # Kernels are compiled and kept per shape, so keep the shapes few.
        tree = build_tree([sequences[index] for index in order[part]], shared[part], multiple=16)
        states = model.base_model(
            input_ids=torch.from_numpy(tree.ids)[None].to(model.device),
            position_ids=torch.from_numpy(tree.positions)[None].to(model.device),
            use_cache=False,
            layout=Layout(tree, run_length),
        )
        return states.last_hidden_state[0, tree.tips]

    return Plan(order, lengths - shared, lambda start, budget: next_cut(lengths, shared, start, budget), run)


def batch_plan(model: Any, head: torch.nn.Module | None, inputs: Sequence[Encoded], alone: bool = False) -> Plan:
    """Longest first, so that a lack of memory shows at once. `head` is given when the model does its own pooling."""
    lengths = np.array([len(one.ids) for one in inputs])
    order = np.argsort(-lengths, kind="stable")
    lengths = lengths[order]

    def cut(start: int, budget: int) -> int:
        fitting = lengths[start : start + (1 if alone else max(1, budget // lengths[start]))]
        return start + int((fitting >= 0.75 * lengths[start] - 8).sum())

    def run(part: slice) -> torch.Tensor:
        batch = [inputs[index] for index in order[part]]
        if head is not None:
            return head_input(model, head, batch)[0]
        states = model.base_model(**padded(model, batch)).last_hidden_state
        return states[range(len(batch)), [one.pooled for one in batch]]

    return Plan(order, lengths, cut, run)


def padded(model: Any, batch: Sequence[Encoded]) -> dict[str, torch.Tensor]:
    """Padding goes on the right, where it moves no position, whatever side the tokenizer prefers."""
    shape = len(batch), max(len(one.ids) for one in batch)
    pad = getattr(model.config.get_text_config(), "pad_token_id", None) or 0
    arrays = {"input_ids": np.full(shape, max(pad, 0), np.int64), "attention_mask": np.zeros(shape, np.int64)}
    if batch[0].types is not None:
        arrays["token_type_ids"] = np.zeros(shape, np.int64)
    for row, one in enumerate(batch):
        arrays["input_ids"][row, : len(one.ids)] = one.ids
        arrays["attention_mask"][row, : len(one.ids)] = 1
        if one.types is not None:
            arrays["token_type_ids"][row, : len(one.ids)] = one.types
    return {name: torch.from_numpy(array).to(model.device) for name, array in arrays.items()}


def head_input(model: Any, head: torch.nn.Module, batch: Sequence[Encoded]) -> tuple[torch.Tensor, torch.Tensor]:
    """What reaches the head in the model's own forward pass, and the logits of that pass."""
    seen: list[torch.Tensor] = []
    with head.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0])):
        logits = model(**padded(model, batch)).logits
    return seen[-1], logits


class Runner:
    """Runs plans under a token budget, which is halved for good whenever memory runs out."""

    def __init__(self, device: torch.device) -> None:
        self.budget = 1024 if device.type == "cpu" else 16_384
        # glibc hands freed activations back to the system after every layer, and faulting them in again costs
        # a fifth of the time. It keeps twice as much as the largest block yet freed, up to a 32 MB block.
        np.empty(32_000_000, dtype=np.uint8)

    def run(self, plan: Plan) -> Iterator[tuple[Index, NDArray[np.float32], int]]:
        """Yields, pass by pass, the inputs done, their features, and their cost."""
        start = 0
        while start < len(plan.order):
            part = slice(start, plan.cut(start, self.budget))
            features = _unless_out_of_memory(plan, part)
            if features is not None:
                yield plan.order[part], features, int(plan.cost[part].sum())
                start = part.stop
            elif part.stop - start == 1:
                raise RunError("Out of memory on a single input. Try --dtype bfloat16, or set --max-length.")
            else:
                self.budget //= 2
                torch.cuda.empty_cache()


def _unless_out_of_memory(plan: Plan, part: slice) -> NDArray[np.float32] | None:
    try:
        with torch.inference_mode():
            return plan.run(part).float().cpu().numpy()
    except (RuntimeError, MemoryError) as error:
        # Only CUDA has an exception class of its own for this.
        said = any(words in str(error) for words in ("out of memory", "allocate memory"))
        if said or isinstance(error, torch.OutOfMemoryError | MemoryError):
            return None
        raise
