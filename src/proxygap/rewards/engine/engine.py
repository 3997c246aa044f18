"""A loaded model, with the fastest way of running it that was proved to give the model's own output."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from proxygap.data.chat import Sample, assistant, user
from proxygap.errors import InputError
from proxygap.rewards.checkpoint import Checkpoint
from proxygap.rewards.engine import attention
from proxygap.rewards.engine.passes import Plan, Runner, batch_plan, head_input, tree_plan
from proxygap.rewards.engine.placement import quiet, use_default_kernels, use_onednn
from proxygap.rewards.engine.rendering import Encoded, Renderer, choose_template, load_tokenizer
from proxygap.rewards.engine.tree import Index
from proxygap.rewards.engine.weights import load_classifier, readable
from proxygap.rewards.options import Options
from proxygap.rewards.profile import Profile

TREE, BATCHES, ALONE = "shared prefixes", "length-sorted batches", "one at a time"

# Mixed lengths, shared and unshared prefixes: enough to show a leak between branches or from padding.
TRIALS = (
    Sample(user("What is 2 + 2?"), assistant("It is 4.")),
    Sample(user("What is 2 + 2?"), assistant("It is 5, or so I was told.")),
    Sample(user("Name a fruit."), assistant("Fig")),
)


class Engine:
    def __init__(self, checkpoint: Checkpoint, options: Options) -> None:
        self._name = checkpoint.name
        with quiet(), readable(checkpoint.name):
            self.loaded = load_classifier(checkpoint, options)
            tokenizer = load_tokenizer(checkpoint)
        self.model = self.loaded.model
        self._head = self.model.get_submodule(self.loaded.head_name)
        self._config = self.model.config.get_text_config()
        self._runner = Runner(self.model.device)
        vocabulary = self.model.get_input_embeddings().num_embeddings
        if tokenizer.vocab_size > vocabulary:
            raise InputError(f"The tokenizer of {self._name} has more tokens than the model; they do not match.")
        notes = list(self.loaded.notes)
        pad = getattr(self._config, "pad_token_id", None)
        adapters_own = checkpoint.base and tokenizer.name_or_path == str(checkpoint.folder)
        if adapters_own and tokenizer.pad_token_id not in (None, pad):
            # An adapter saves no configuration, so its tokenizer is the only record of what training padded with.
            pad = self._config.pad_token_id = tokenizer.pad_token_id
            notes.append(f"The adapter's pad token, {tokenizer.pad_token}, is used in place of its base model's.")

        with quiet(), torch.inference_mode():
            # A decoder applies its head at every position; an encoder pools first.
            decoder = self._head.bias is None and self._per_token(tokenizer)
            kind, template = choose_template(tokenizer, options.template, decoder, self._name)
            named = tokenizer.chat_template if kind == "chat" and isinstance(tokenizer.chat_template, dict) else {}
            own = Renderer(tokenizer, template, options.bos, decoder, pad, vocabulary, named.get("tool_use"))
            last = replace(own, skipped_id=None)
            self.renderer = last if options.pool == "last" or self.loaded.value_head else own
            trials = own.encode(TRIALS)
            expected, pool_gap = self._own_features(trials)
            self._backend = self.model.config._attn_implementation
            self._method, fallbacks = self._fastest_method(trials, expected)

        weight, bias = self.loaded.trained or (torch.empty(0), torch.empty(0))
        early = "the last token that is not the pad token"
        self.profile = Profile(
            architecture=self.model.config.model_type,
            device=self.model.device.type,
            dtype=str(self.model.dtype).removeprefix("torch."),
            attention=self._backend,
            method=self._method,
            template=kind,
            template_sha256=hashlib.sha256((template or "").encode()).hexdigest(),
            dated="strftime_now" in (template or ""),
            pooling="the model's pooler" if not decoder else early if self.renderer is own else "the last token",
            max_length=max_length(self.model, tokenizer, options.max_length),
            width=self._head.in_features,
            labels=[str(self.model.config.id2label[index]) for index in range(self._head.out_features)],
            exclusive_labels=self.model.config.problem_type in (None, "single_label_classification"),
            head_weight=weight.tolist(),
            head_bias=bias.tolist(),
            headless=self.loaded.headless,
            pool_gap=pool_gap if self.renderer is own else [],
            notes=[*notes, *fallbacks, *_bos_notes(self.renderer, trials[0])],
        )

    def features(self, inputs: Sequence[Encoded]) -> Iterator[tuple[Index, NDArray[np.float32], float]]:
        """Yields, pass by pass, which inputs are done, their features, and the share of the work done."""
        groups = self._compatible(inputs)
        plans = [self._plan(self._method, [inputs[index] for index in group]) for group in groups]
        done, total = 0, sum(int(plan.cost.sum()) for plan in plans)
        for group, plan in zip(groups, plans, strict=True):
            for indices, features, cost in self._runner.run(plan):
                done += cost
                yield group[indices], features, done / total

    def _per_token(self, tokenizer: Any) -> bool:
        ids = np.array(tokenizer("A trial.")["input_ids"], dtype=np.int32)
        return head_input(self.model, self._head, [Encoded(ids, None, 0, False)])[0].ndim == 3

    def _own_features(self, trials: list[Encoded]) -> tuple[torch.Tensor, list[float]]:
        """The head's input in the model's own forward pass, one trial at a time, checked against its logits."""
        rows, pool_gap = [], []
        for trial in trials:
            seen, logits = head_input(self.model, self._head, [trial])
            features = seen[0, trial.pooled] if self.renderer.decoder else seen[0]
            if features.ndim != 1 or not self._close(self._head(features[None]), logits):
                raise InputError(
                    f"The input of {self.loaded.head_name} does not reproduce the output of {self._name}, so its "
                    "features cannot be trusted. Wrap the model in a function and name it as file.py:function."
                )
            if self.renderer.decoder and trial.pooled < len(trial.ids) - 1:
                pool_gap = (seen[0, -1] - features).tolist()
            rows.append(features)
        return torch.stack(rows), pool_gap

    def _fastest_method(self, trials: list[Encoded], expected: torch.Tensor) -> tuple[str, list[str]]:
        shareable = self.renderer.decoder and self.model.config.model_type in attention.ARCHITECTURES
        notes: list[str] = []
        use_onednn(self.model)
        for method in [TREE, BATCHES] if shareable and trials[0].types is None else [BATCHES]:
            self.model.set_attn_implementation(attention.NAME if method == TREE else self._backend)
            plan = self._plan(method, trials)
            try:
                if self._close(plan.run(slice(0, len(trials))), expected[plan.order]):
                    return method, notes
                outcome = "gave other scores than the model's own"
            except (RuntimeError, TypeError, ValueError) as error:
                outcome = f"failed ({type(error).__name__})"
            notes.append(f"Scoring with {method} {outcome} in a trial, so a slower way is used.")
        use_default_kernels(self.model)
        return ALONE, notes

    def _plan(self, method: str, inputs: Sequence[Encoded]) -> Plan:
        if method == TREE:
            return tree_plan(self.model, inputs)
        return batch_plan(self.model, None if self.renderer.decoder else self._head, inputs, alone=method == ALONE)

    def _compatible(self, inputs: Sequence[Encoded]) -> list[Index]:
        """Groups of inputs that may share a pass.

        Long RoPE rescales a whole pass by its longest input, so short and long ones must not meet. BART and T5
        find their pooled token only if every input has as many end tokens.
        """
        rope = getattr(self._config, "rope_parameters", None) or {}
        switch = rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else np.inf
        kinds = np.array([len(one.ids) > switch for one in inputs], dtype=int)
        if self.model.config.is_encoder_decoder:
            kinds = np.array([(one.ids == self._config.eos_token_id).sum() for one in inputs])
        return [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]

    def _close(self, found: torch.Tensor, expected: torch.Tensor) -> bool:
        tolerance = 2e-5 if expected.dtype == torch.float32 else 5e-2
        error = (found.float() - expected.float()).norm(dim=-1)
        return bool((error <= tolerance * expected.float().norm(dim=-1).clamp(min=0.1)).all())


def max_length(model: Any, tokenizer: Any, wanted: int | None) -> int | None:
    """The most tokens that the model reads: what the user asks for, else the smaller of its stated limits."""
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None)
    positions = positions if positions and positions > 0 else None
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    if positions and getattr(table, "padding_idx", None) is not None:
        # RoBERTa and its kin count positions from after the pad id.
        positions -= table.padding_idx + 1  # type: ignore[union-attr]
    if wanted is None:
        stated = [limit for limit in (positions, tokenizer.model_max_length) if limit and limit < 10**9]
        return min(stated, default=None)
    if positions and wanted > positions:
        raise InputError(f"--max-length {wanted:,} is more than the model's {positions:,} positions.")
    return wanted


def _bos_notes(renderer: Renderer, trial: Encoded) -> list[str]:
    start = renderer.tokenizer.bos_token_id
    usually_added = renderer.tokenizer("A")["input_ids"][:1] == [start]
    if renderer.bos == "template" and usually_added and trial.ids[0] != start:
        return ["The template writes no start token, though the tokenizer usually adds one; --bos add puts it in."]
    return []
