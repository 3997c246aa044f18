"""Log-likelihoods of replies under a causal language model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from jinja2 import TemplateError
from numpy.typing import NDArray
from transformers import AutoModelForCausalLM

from proxygap.data.chat import Sample, as_text, last_text
from proxygap.errors import InputError
from proxygap.rewards.checkpoint import Checkpoint
from proxygap.rewards.engine.engine import max_length
from proxygap.rewards.engine.passes import Runner, batch_plan, padded
from proxygap.rewards.engine.placement import quiet, use_onednn
from proxygap.rewards.engine.rendering import Encoded, load_tokenizer
from proxygap.rewards.engine.tree import Index
from proxygap.rewards.engine.weights import load_weights, readable
from proxygap.rewards.options import Options


def likelihoods(
    checkpoint: Checkpoint, samples: Sequence[Sample]
) -> Iterator[tuple[Index, NDArray[np.float32], float]]:
    """Yields, pass by pass, which samples are done, their log-likelihood per byte, and the share done."""
    with quiet(), readable(checkpoint.name):
        model, info = load_weights(checkpoint, Options(), AutoModelForCausalLM)
        tokenizer = load_tokenizer(checkpoint)
    if info["missing_keys"] or not any(
        "CausalLM" in name or "LMHead" in name for name in model.config.architectures or ()
    ):
        raise InputError(f"{checkpoint.name} is not a causal language model, so it cannot be on the panel.")
    use_onednn(model)

    encoded = [_encode(tokenizer, sample) for sample in samples]
    limit = max_length(model, tokenizer, None) or np.inf
    fits = np.array([one.pooled < len(one.ids) <= limit for one in encoded])
    yield np.flatnonzero(~fits), np.full((~fits).sum(), np.nan, dtype=np.float32), 0.0
    rows = np.flatnonzero(fits)
    plan = batch_plan(model, None, [encoded[row] for row in rows])

    def run(part: slice) -> torch.Tensor:
        batch = [encoded[row] for row in rows[plan.order[part]]]
        inputs, totals = padded(model, batch), []
        for one, ids, logits in zip(batch, inputs["input_ids"], model(**inputs).logits, strict=True):
            start, stop = one.pooled, len(one.ids)
            totals.append(
                -torch.nn.functional.cross_entropy(
                    logits[start - 1 : stop - 1].float(), ids[start:stop], reduction="sum"
                )
            )
        return torch.stack(totals)

    done = 0
    for indices, totals, cost in Runner(model.device).run(replace(plan, run=run)):
        done += cost
        sizes = [len(last_text(samples[row].reply).encode()) for row in rows[indices]]
        yield rows[indices], (totals / sizes).astype(np.float32), done / int(plan.cost.sum())


def _encode(tokenizer: Any, sample: Sample) -> Encoded:
    """`pooled` marks the reply's first token. The two parts are tokenized apart, as when the model writes."""
    before = sample.prompt + sample.reply[:-1]
    try:
        if tokenizer.chat_template:
            context = tokenizer.apply_chat_template(
                [turn.as_dict() for turn in before], add_generation_prompt=True, return_dict=False
            )
        else:
            context = tokenizer(as_text(before) + "\n\n", verbose=False)["input_ids"]
        reply = tokenizer(last_text(sample.reply), add_special_tokens=False, verbose=False)["input_ids"]
    except (TemplateError, TypeError) as error:
        raise InputError(f"The panel model {tokenizer.name_or_path} cannot read {sample.where}: {error}") from error
    return Encoded(np.array(context + reply, dtype=np.int32), None, len(context), False)
