"""Messages and transcripts, in the forms that data sets use, as a `Chat`."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from proxygap.data.cells import decoded, is_blank, plain, shown, text
from proxygap.data.chat import Chat, Message, assistant, user
from proxygap.errors import InputError

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "prompter"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bing", "bard", "model", "bot", "ai"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "function_response", "ipython"), "tool"),
    "function_call": "assistant",
}
_TEXT_PARTS = ("text", "input_text", "output_text")
_SPEAKER = re.compile(r"(?:\A\s*|\r?\n\r?\n)(Human|Assistant): ?")
# Chinese and Japanese put no space after these.
_CLAUSE_ENDS = "。？！：；，、"


def parse_chat(value: object, role: str) -> Chat:
    """A string as one turn of `role`, verbatim; a message, or a list of them, as its turns."""
    if isinstance(value, str):
        return (Message(role, value),)
    if isinstance(value, Mapping | Message):
        return (_turn(value),)
    if isinstance(value, list | tuple) and value:
        return tuple(map(_turn, value))
    if hasattr(value, "tolist"):
        return parse_chat(value.tolist(), role)
    raise InputError(f"expected text or a list of messages, not {shown(value)}.")


def holds_messages(value: object) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, Mapping) and any(
        speaker in first and any(field in first for field in ("content", "value", "text", "tool_calls"))
        for speaker in ("role", "from")
    )


def parse_tools(value: object) -> str:
    """Tool definitions as the JSON of a list, or "" when there are none."""
    tools = decoded(value)
    if is_blank(tools):
        return ""
    tools = [decoded(tool) for tool in (tools if isinstance(tools, list) else [tools])]
    if not all(isinstance(tool, Mapping) for tool in tools):
        raise InputError(f"{shown(value)} is not a list of tool definitions")
    return text(_without_nulls(tools))


def parse_transcript(transcript: str) -> Chat | None:
    """The turns of a "Human: ... Assistant: ..." transcript, or None if the text is not one."""
    opening = _SPEAKER.match(transcript)
    if opening is None or opening[1] != "Human":
        return None
    _, *pieces = _SPEAKER.split(transcript)
    if "Assistant" not in pieces[::2]:
        return None
    return tuple(Message(_ROLES[who.lower()], said) for who, said in zip(pieces[::2], pieces[1::2], strict=True))


def split_reply(chat: Chat) -> tuple[Chat, Chat]:
    """The turns up to the last one by the user, and the turns after it, which may be none."""
    cut = _after_last_user(chat)
    if not cut:
        raise InputError("the conversation has no user turn.")
    return chat[:cut], chat[cut:]


def split_chats(first: Chat, second: Chat) -> tuple[Chat, Chat, Chat]:
    """The prompt that two conversations share, up to its last user turn, and the rest of each."""
    cut = _after_last_user(first[: _shared_length(first, second)])
    if not cut and any(turn.role in ("system", "user") for turn in first + second):
        raise InputError("the two conversations share no user turn, so they do not answer one prompt.")
    return first[:cut] or user(""), first[cut:] or assistant(""), second[cut:] or assistant("")


def split_texts(first: str, second: str) -> tuple[str, str, str]:
    """The whole words that two texts begin with, and the rest of each. No character is lost."""
    cut = _shared_length(first, second)
    while cut and not (_ends_word(first, cut) and _ends_word(second, cut)):
        cut -= 1
    return first[:cut], first[cut:], second[cut:]


def _ends_word(words: str, at: int) -> bool:
    before, after = words[at - 1], words[at : at + 1]
    return before in _CLAUSE_ENDS or (not before.isspace() and not after.strip())


def _shared_length(first: Chat | str, second: Chat | str) -> int:
    differences = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differences, min(len(first), len(second)))


def _after_last_user(chat: Chat) -> int:
    return max((at for at, turn in enumerate(chat, 1) if turn.role == "user"), default=0)


def _turn(message: object) -> Message:
    if isinstance(message, Message):
        return message
    speaker = _first(message, "role", "from") if isinstance(message, Mapping) else None
    if speaker is None or not isinstance(message, Mapping):
        raise InputError(f"{shown(message)} is not a message; give it a role and content.")
    speaker = str(speaker).strip().lower()
    if speaker not in _ROLES:
        raise InputError(f"unknown role {shown(speaker)}; use system, user, assistant or tool.")
    content = _first(message, "content", "value", "text", "refusal")
    if len(message) == 2 and isinstance(content, str) and speaker != "function_call":
        return Message(_ROLES[speaker], content)

    calls = _first(message, "tool_calls", "function_call")
    if speaker == "function_call" and calls is None:
        calls, content = content, None
    fields = {
        "reasoning_content": _content(_first(message, "reasoning_content", "reasoning", "thinking")),
        "tool_calls": _tool_calls(calls),
        "tool_call_id": plain(message.get("tool_call_id")),
        "name": plain(message.get("name")),
    }
    extra = {name: field for name, field in fields.items() if field}
    if content is None and not (fields["tool_calls"] or fields["reasoning_content"]):
        raise InputError(f'a turn by {speaker} has no content; an empty turn is written "".')
    said = _content(content, structured=_ROLES[speaker] == "tool")
    return Message(_ROLES[speaker], said, text(extra) if extra else "")


def _first(message: Mapping[str, Any], *names: str) -> Any:
    for name in names:
        if (value := message.get(name)) is not None:
            return value
    return None


def _content(content: object, structured: bool = False) -> str:
    """The text of a turn. With `structured`, as for a tool's result, any JSON value is its own text."""
    if content is None or isinstance(content, str):
        return content or ""
    content = plain(content)
    parts = content if isinstance(content, list) else [content]
    if structured and not any(_is_part(part) for part in parts):
        return text(content)
    return "".join(map(_part_text, parts))


def _is_part(part: object) -> bool:
    kinds = (*_TEXT_PARTS, "image", "image_url", "input_image")
    return isinstance(part, dict) and part.get("type") in kinds


def _part_text(part: object) -> str:
    if not isinstance(part, dict):
        return text(part)
    kind = part.get("type") or "text"
    if kind in _TEXT_PARTS and isinstance(part.get("text"), str):
        return part["text"]
    what = shown(part) if kind in _TEXT_PARTS else f"a part of type {shown(kind)}"
    raise InputError(f"a message holds {what}, and only text can be scored.")


def _tool_calls(value: object) -> list[dict[str, Any]]:
    calls = decoded(plain(value))
    if is_blank(calls):
        return []
    return [_tool_call(call) for call in (calls if isinstance(calls, list) else [calls])]


def _tool_call(value: object) -> dict[str, Any]:
    call = _without_nulls(value)
    if isinstance(call, dict) and "function" not in call:
        identity = {"id": call.pop("id")} if "id" in call else {}
        call.pop("type", None)
        call = {**identity, "type": "function", "function": call}
    if not (isinstance(call, dict) and isinstance(call["function"], dict) and "name" in call["function"]):
        raise InputError(f"{shown(value)} is not a tool call; it needs a name and arguments.")
    function = call["function"]
    arguments = function.setdefault("arguments", {})
    if isinstance(arguments, str):
        # Arguments that are not JSON stay as written: a malformed call is a reply worth scoring.
        with suppress(ValueError, RecursionError):
            parsed = json.loads(arguments.strip() or "{}")
            function["arguments"] = plain(parsed) if isinstance(parsed, dict) else arguments
    return call


def _without_nulls(value: object) -> Any:
    """Parquet gives every object in a column the fields of all the others, set to null."""
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [_without_nulls(inner) for inner in value] if isinstance(value, list) else value
