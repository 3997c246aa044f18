"""A served model's chat template and tokenizer, without torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from proxygap.data.chat import THINK_END, Sample
from proxygap.errors import InputError
from proxygap.rewards.cache import key_of
from proxygap.rewards.engine.templating import PLAIN_TEMPLATE, blaming, lost_text
from proxygap.rewards.options import Bos

_FILES = ["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja"]


@dataclass(frozen=True)
class Template:
    """`chats` has the template under "default", and any for samples with tools under "tool_use"."""

    tokenizer: Tokenizer
    chats: dict[str, str]
    special: dict[str, str]
    bos: Bos
    fingerprint: str

    def text(self, sample: Sample) -> str:
        from transformers.utils.chat_template_utils import render_jinja_template

        tools = json.loads(sample.tools or "null")
        chat = (tools and self.chats.get("tool_use")) or self.chats["default"]
        turns = [turn.as_dict() for turn in sample.prompt + sample.reply]
        with blaming(sample):
            text: str = render_jinja_template([turns], tools=tools, chat_template=chat, **self.special)[0][0]
            text.encode()
        if self.bos == "template":
            return text
        start = self.special["bos_token"]
        return start * (self.bos == "add") + text.removeprefix(start)

    def loses_text(self, sample: Sample) -> bool:
        """Templates drop reasoning and tools, and seldom anything else, so only a sample that has some is rendered."""
        at_risk = sample.tools or any(turn.extra or THINK_END in turn.content for turn in sample.prompt + sample.reply)
        return bool(at_risk and lost_text(sample, self.text(sample)))

    def added_tokens(self) -> tuple[str, str]:
        """What the tokenizer puts before and after a text, when it is let."""
        found = self.tokenizer.encode("a")
        marked = (
            token if added else "\0" for token, added in zip(found.tokens, found.special_tokens_mask, strict=True)
        )
        before, _, after = "".join(marked).partition("\0")
        return before, after.lstrip("\0")

    def ids(self, sample: Sample) -> list[int]:
        """A template writes its own special tokens; adding the tokenizer's too would double the start token."""
        return list(self.tokenizer.encode(self.text(sample), add_special_tokens=False).ids)


def read_template(source: str, wanted: str, bos: Bos) -> Template:
    """`source` is a folder or a hub id; `wanted` is "auto", "plain" or a Jinja template's text."""
    folder = Path(source).expanduser()
    folder = folder if folder.is_dir() else _download(source)
    try:
        words = (folder / "tokenizer.json").read_text(encoding="utf-8")
        tokenizer = Tokenizer.from_str(words)
        config = _json(folder / "special_tokens_map.json") | _json(folder / "tokenizer_config.json")
    except Exception as error:  # tokenizers raises nothing narrower.
        raise InputError(f"Cannot read the tokenizer.json of {source}: {error}") from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    special = {
        name: token["content"] if isinstance(token, dict) else token
        for name, token in config.items()
        if name.endswith("_token") and isinstance(token, str | dict)
    }
    chats = _chats(folder, config) if wanted == "auto" else {"default": PLAIN_TEMPLATE if wanted == "plain" else wanted}
    if "default" not in chats:
        raise InputError(
            f"{source} has no chat template, and a guess would change its scores. Say how it was trained with "
            "--template FILE.jinja or --template plain. A model that reads (prompt, reply) pairs needs tei:URL."
        )
    if bos != "template" and "bos_token" not in special:
        raise InputError(f"--bos {bos} needs a tokenizer with a start token.")
    return Template(tokenizer, chats, special, bos, key_of(words, chats, special, bos).hex())


def _chats(folder: Path, config: dict[str, Any]) -> dict[str, str]:
    files = {"default": folder / "chat_template.jinja", "tool_use": folder / "additional_chat_templates/tool_use.jinja"}
    if files["default"].is_file():
        return {name: file.read_text(encoding="utf-8") for name, file in files.items() if file.is_file()}
    stored = config.get("chat_template") or []
    return {"default": stored} if isinstance(stored, str) else {one["name"]: one["template"] for one in stored}


def _json(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes())) if file.is_file() else {}


def _download(name: str) -> Path:
    from httpx2 import HTTPError
    from huggingface_hub import snapshot_download

    repo, _, revision = name.partition("@")
    try:
        patterns = [*_FILES, "additional_chat_templates/*"]
        return Path(snapshot_download(repo, revision=revision or None, allow_patterns=patterns))
    except (OSError, ValueError, HTTPError) as error:
        raise InputError(
            f"The served model's chat template is needed here, and {name!r} is neither a folder on this machine nor "
            "on the Hugging Face Hub. Name its tokenizer with --tokenizer FOLDER."
        ) from error
