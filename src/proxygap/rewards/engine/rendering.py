"""From a sample to exactly the tokens that the model was trained to read."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jinja2 import TemplateError
from numpy.typing import NDArray
from transformers import AutoTokenizer

from proxygap.data.chat import Sample, as_text
from proxygap.errors import InputError
from proxygap.rewards.checkpoint import Checkpoint
from proxygap.rewards.options import Bos

PLAIN_TEMPLATE = "{{ messages | map(attribute='content') | join('\n\n') }}"
_TOKENIZER_FILES = ("tokenizer.json", "vocab.json", "vocab.txt", "*.model", "*.tiktoken")
_THINK_TAG = re.compile(r"</?think>")
_TOKENIZED_AT_ONCE = 512


class Encoded(NamedTuple):
    """`pooled` is where a decoder is read; `types` tells a pair's two segments apart."""

    ids: NDArray[np.int32]
    types: NDArray[np.int8] | None
    pooled: int
    text_lost: bool


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    for source in (checkpoint, checkpoint.base):
        # Given no files, transformers makes up an empty tokenizer.
        if source and any(any(source.folder.glob(pattern)) for pattern in _TOKENIZER_FILES):
            return AutoTokenizer.from_pretrained(source.folder, trust_remote_code=False)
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
    """

    tokenizer: Any
    template: str | None
    bos: Bos
    decoder: bool
    skipped_id: int | None
    vocabulary: int
    tool_template: str | None = None

    def encode(self, samples: Sequence[Sample]) -> list[Encoded]:
        encoded = []
        for start in range(0, len(samples), _TOKENIZED_AT_ONCE):
            some = samples[start : start + _TOKENIZED_AT_ONCE]
            texts = [self._segments(sample) for sample in some]
            # A template writes its own special tokens; adding the tokenizer's too would double the BOS.
            batch = self.tokenizer(
                *map(list, zip(*texts, strict=True)),
                add_special_tokens=self.template is None,
                truncation=False,
                padding=False,
                return_attention_mask=False,
                verbose=False,
            )
            types = batch.get("token_type_ids") if self.template is None else None
            for index, sample in enumerate(some):
                ids = self._with_bos(batch["input_ids"][index])
                if not ids:
                    raise InputError(f"{sample.where or 'An input'} has no tokens at all.")
                if max(ids) >= self.vocabulary:
                    token = self.tokenizer.convert_ids_to_tokens(max(ids))
                    raise InputError(f"{sample.where or 'An input'} has the token {token!r}, which the model lacks.")
                segments = np.array(types[index], dtype=np.int8) if types else None
                lost = bool(_lost_text(sample, "".join(texts[index])))
                encoded.append(Encoded(np.array(ids, dtype=np.int32), segments, self._pooled(ids), lost))
        return encoded

    def preview(self, sample: Sample) -> dict[str, Any]:
        [encoded] = self.encode([sample])
        ids = encoded.ids.tolist()
        segments = self._segments(sample)
        tokens = self.tokenizer.convert_ids_to_tokens(ids)
        pooled = encoded.pooled if self.decoder else 0
        return {
            "text": segments[0] if self.template else self.tokenizer.decode(ids),
            "ids": ids,
            "tokens": tokens,
            "pooled": {
                "index": pooled,
                "id": ids[pooled],
                "token": tokens[pooled],
                "through_pooler": not self.decoder,
            },
            "lost": _lost_text(sample, "".join(segments)),
        }

    def _segments(self, sample: Sample) -> tuple[str, ...]:
        try:
            if self.template is None:
                segments: tuple[str, ...] = as_text(sample.prompt), as_text(sample.reply)
            else:
                turns = [turn.as_dict() for turn in sample.prompt + sample.reply]
                tools = json.loads(sample.tools) if sample.tools else None
                template = (tools and self.tool_template) or self.template
                segments = (
                    self.tokenizer.apply_chat_template(turns, tools=tools, chat_template=template, tokenize=False),
                )
            "".join(segments).encode()
        except UnicodeEncodeError as error:
            raise InputError(
                f"{sample.where or 'An input'} holds half of a surrogate pair, which is not text."
            ) from error
        except (TemplateError, TypeError, ValueError) as error:
            raise InputError(f"The chat template rejects {sample.where or 'an input'}: {error}") from error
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


def _name(tool_or_call: dict[str, Any]) -> str:
    return str(tool_or_call.get("function", tool_or_call).get("name", ""))


def _lost_text(sample: Sample, rendered: str) -> list[str]:
    """The parts of a sample that its rendering does not contain."""
    parts = [_name(tool) for tool in json.loads(sample.tools or "[]")]
    for turn in sample.prompt + sample.reply:
        parts += _THINK_TAG.split(turn.content)
        if turn.extra:
            fields = turn.as_dict()
            parts.append(fields.get("reasoning_content") or "")
            parts += map(_name, fields.get("tool_calls", ()))
    # Some templates write a tool's result as a JSON string.
    return [
        part
        for part in map(str.strip, parts)
        if part not in rendered and json.dumps(part, ensure_ascii=False)[1:-1] not in rendered
    ]
