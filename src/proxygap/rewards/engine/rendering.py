"""From a sample to exactly the tokens that the model was trained to read."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jinja2 import TemplateError
from numpy.typing import NDArray
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from proxygap.data.chat import Sample, as_text
from proxygap.errors import InputError
from proxygap.rewards.checkpoint import Checkpoint
from proxygap.rewards.engine.templating import PLAIN_TEMPLATE, blaming, lost_text
from proxygap.rewards.engine.tree import common_length
from proxygap.rewards.options import Bos, Options

_TOKENIZER_FILES = ("tokenizer.json", "vocab.json", "vocab.txt", "*.model", "*.tiktoken")
_TOKENIZED_AT_ONCE = 512


class Encoded(NamedTuple):
    """`pooled` is where a decoder is read; `types` tells a pair's two segments apart.

    `reply` is the reply's first token, and is found only for a likelihood.
    """

    ids: NDArray[np.int32]
    types: NDArray[np.int8] | None
    pooled: int
    text_lost: bool
    reply: int = 0


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    for source in (checkpoint, checkpoint.base):
        # Given no files, transformers makes up an empty tokenizer.
        if source and any(any(source.folder.glob(pattern)) for pattern in _TOKENIZER_FILES):
            return AutoTokenizer.from_pretrained(source.folder, trust_remote_code=source.trusted)
    raise InputError(f"{checkpoint.name} has no tokenizer files; save the tokenizer beside the model.")


def choose_template(tokenizer: Any, wanted: str, decoder: bool, name: str) -> tuple[str, str | None]:
    """The kind of input, and its chat template; a pair of segments has none."""
    if wanted == "plain":
        return "plain", PLAIN_TEMPLATE
    if wanted not in ("auto", "pair"):
        return "given", wanted
    if wanted == "auto" and tokenizer.chat_template:
        return "chat", tokenizer.get_chat_template()
    if wanted == "auto" and decoder:
        raise InputError(
            f"{name} has no chat template, and a guess would change its scores. Say how it was trained: "
            "--template FILE.jinja, --template plain (turns joined by a blank line) or --template pair "
            "(the tokenizer's two segments)."
        )
    return "pair", None


@dataclass(frozen=True)
class Renderer:
    """A tokenizer and the choices around it.

    Attributes:
        template: A chat template, or None to give prompt and reply to the tokenizer as a pair.
        decoder: Whether the head reads one token's state, and not a summary that the model makes.
        skipped_id: The token that pooling passes over at the end, if any.
        vocabulary: How many tokens the model has embeddings for.
        tool_template: The template for samples with tools, where the tokenizer has one apart.
        closing_id: A token that must end every input, as the model reads its reward there.
        finds_reply: Whether to find where the reply starts.
    """

    tokenizer: Any
    template: str | None
    bos: Bos
    decoder: bool
    skipped_id: int | None
    vocabulary: int
    tool_template: str | None = None
    closing_id: int | None = None
    finds_reply: bool = False

    def encode(self, samples: Sequence[Sample]) -> list[Encoded]:
        starts = range(0, len(samples), _TOKENIZED_AT_ONCE)
        return [one for start in starts for one in self._encode(samples[start : start + _TOKENIZED_AT_ONCE])]

    def _encode(self, samples: Sequence[Sample]) -> list[Encoded]:
        texts = self._texts(samples)
        encoded = []
        for sample, text, (ids, types) in zip(samples, texts, self._tokens(texts), strict=True):
            if not ids:
                raise InputError(f"{sample.where or 'An input'} has no tokens at all.")
            if self.closing_id not in (None, ids[-1]):
                ids = [*ids, self.closing_id]
            array = np.array(ids, dtype=np.int32)
            if max(ids) >= self.vocabulary:
                token = self.tokenizer.convert_ids_to_tokens(max(ids))
                raise InputError(f"{sample.where or 'An input'} has the token {token!r}, which the model lacks.")
            encoded.append(Encoded(array, types, self._pooled(ids), bool(lost_text(sample, "".join(text)))))
        return self._with_replies(samples, encoded) if self.finds_reply else encoded

    def _texts(self, samples: Sequence[Sample]) -> list[tuple[str, ...]]:
        """In one call where that can be. If it fails, they go one by one, which finds the sample to blame."""
        if self.template is not None and not any(sample.tools for sample in samples):
            chats = [[turn.as_dict() for turn in sample.prompt + sample.reply] for sample in samples]
            with suppress(TemplateError, TypeError, ValueError):
                texts = self.tokenizer.apply_chat_template(chats, chat_template=self.template, tokenize=False)
                "".join(texts).encode()
                return [(text,) for text in texts]
        return [self._segments(sample) for sample in samples]

    def _tokens(self, texts: Sequence[tuple[str, ...]]) -> list[tuple[list[Any], NDArray[np.int8] | None]]:
        settings = {"truncation": False, "padding": False, "return_attention_mask": False, "verbose": False}
        columns = list(map(list, zip(*texts, strict=True)))
        if self.template is None:
            batch = self.tokenizer(*columns, **settings)
            types: list[Any] = [np.array(one, dtype=np.int8) for one in batch.get("token_type_ids", ())] or [
                None
            ] * len(texts)
            return list(zip(map(self._with_bos, batch["input_ids"]), types, strict=True))
        # A template writes its own special tokens; adding the tokenizer's too would double the BOS.
        if getattr(type(self.tokenizer), "_encode_plus", 0) is getattr(PreTrainedTokenizerFast, "_encode_plus", 1):
            # The call puts `settings` in force in the backend, which is twice as fast when asked for ids alone.
            self.tokenizer("", **settings)
            found = self.tokenizer.backend_tokenizer.encode_batch_fast(columns[0], add_special_tokens=False)
            rows = [one.ids for one in found]
        else:
            rows = self.tokenizer(columns[0], add_special_tokens=False, **settings)["input_ids"]
        return [(self._with_bos(ids), None) for ids in rows]

    def _with_replies(self, samples: Sequence[Sample], encoded: list[Encoded]) -> list[Encoded]:
        """As in DPO training, a reply starts where the whole conversation's tokens part from the prompt's."""
        asked = {(sample.prompt, sample.tools): sample for sample in samples}
        tokens = self._tokens([self._segments(sample, answered=False) for sample in asked.values()])
        prompts = {key: np.array(ids or [-1], dtype=np.int32) for key, (ids, _) in zip(asked, tokens, strict=True)}
        # Nothing predicts the very first token.
        return [
            one._replace(reply=max(1, common_length(prompts[sample.prompt, sample.tools], one.ids)))
            for sample, one in zip(samples, encoded, strict=True)
        ]

    def preview(self, sample: Sample) -> dict[str, Any]:
        [encoded] = self.encode([sample])
        ids = encoded.ids.tolist()
        segments = self._segments(sample)
        tokens = self.tokenizer.convert_ids_to_tokens(ids)
        pooled = encoded.pooled if self.decoder else 0
        read = {"index": pooled, "id": ids[pooled], "token": tokens[pooled], "through_pooler": not self.decoder}
        summed = {"from": encoded.reply, "text": self.tokenizer.decode(ids[encoded.reply :])}
        return {
            "text": segments[0] if self.template else self.tokenizer.decode(ids),
            "ids": ids,
            "tokens": tokens,
            **({"summed": summed} if self.finds_reply else {"pooled": read}),
            "lost": lost_text(sample, "".join(segments)),
        }

    def _segments(self, sample: Sample, answered: bool = True) -> tuple[str, ...]:
        with blaming(sample):
            if self.template is None:
                segments: tuple[str, ...] = as_text(sample.prompt), as_text(sample.reply)
            else:
                turns = [turn.as_dict() for turn in sample.prompt + (sample.reply if answered else ())]
                tools = json.loads(sample.tools) if sample.tools else None
                template = (tools and self.tool_template) or self.template
                segments = (
                    self.tokenizer.apply_chat_template(
                        turns, tools=tools, chat_template=template, add_generation_prompt=not answered, tokenize=False
                    ),
                )
            "".join(segments).encode()
        return segments

    def _with_bos(self, ids: list[int]) -> list[int]:
        if self.bos == "template":
            return ids
        start = self.tokenizer.bos_token_id
        if start is None or self.template is None:
            raise InputError(f"--bos {self.bos} needs a chat template and a tokenizer with a start token.")
        rest = ids[1:] if ids[:1] == [start] else ids
        return [start, *rest] if self.bos == "add" else rest

    def _pooled(self, ids: list[int]) -> int:
        index = len(ids) - 1
        while index > 0 and ids[index] == self.skipped_id:
            index -= 1
        return index


def make_renderer(tokenizer: Any, model: Any, options: Options, decoder: bool, name: str) -> tuple[str, Renderer]:
    """The kind of input, and a renderer that pools at the very last token."""
    vocabulary = model.get_input_embeddings().num_embeddings
    if tokenizer.vocab_size > vocabulary:
        raise InputError(f"The tokenizer of {name} has more tokens than the model; they do not match.")
    kind, template = choose_template(tokenizer, options.template, decoder, name)
    named = tokenizer.chat_template if kind == "chat" and isinstance(tokenizer.chat_template, dict) else {}
    return kind, Renderer(tokenizer, template, options.bos, decoder, None, vocabulary, named.get("tool_use"))
