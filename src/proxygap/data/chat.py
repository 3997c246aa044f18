"""Conversations as hashable values, and the (prompt, reply) pair that a reward scores."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

THINK_END = "</think>"


class Message(NamedTuple):
    """One turn. `role` is system, user, assistant or tool.

    `extra` is the JSON of any further fields (`tool_calls`, `reasoning_content`, `tool_call_id`, `name`),
    or "" when there are none; JSON keeps the turn hashable.
    """

    role: str
    content: str
    extra: str = ""

    def as_dict(self) -> dict[str, Any]:
        """The turn as chat templates and TRL take it."""
        return {"role": self.role, "content": self.content, **(json.loads(self.extra) if self.extra else {})}


Chat = tuple[Message, ...]


def user(text: str) -> Chat:
    return (Message("user", text),)


def assistant(text: str) -> Chat:
    return (Message("assistant", text),)


def last_text(chat: Chat) -> str:
    """What the reader sees of the last turn: its content after any reasoning block."""
    _, closed, text = chat[-1].content.rpartition(THINK_END)
    return text.lstrip() if closed else text


def with_last_text(chat: Chat, text: str) -> Chat:
    """`chat` with `last_text` replaced; reasoning, tool calls and earlier turns stay as they are."""
    content = chat[-1].content
    kept = content[: len(content) - len(last_text(chat))]
    return (*chat[:-1], chat[-1]._replace(content=kept + text))


def as_text(chat: Chat) -> str:
    """A conversation as one string with nothing left out. A lone turn carries no role label."""
    if len(chat) == 1:
        return _turn_text(chat[0])
    return "\n\n".join(f"{turn.role.capitalize()}: {_turn_text(turn)}" for turn in chat)


def _turn_text(turn: Message) -> str:
    if not turn.extra:
        return turn.content
    fields = turn.as_dict()
    reasoning = fields.get("reasoning_content")
    calls = [json.dumps(call.get("function", call), ensure_ascii=False) for call in fields.get("tool_calls", ())]
    parts = [f"<think>{reasoning}{THINK_END}" if reasoning else "", turn.content]
    parts += [f"<tool_call>{call}</tool_call>" for call in calls]
    return "\n".join(part for part in parts if part)


@dataclass(frozen=True, slots=True)
class Sample:
    """A reply to a prompt.

    Attributes:
        prompt: The turns so far, each with a `role` and a `content`.
        reply: One assistant turn, or several when tools are called. `reply[-1].content` is its text.
        tools: The JSON of the tool definitions on offer, or "".
        columns: The rest of the row it came from; a reward function gets them as keywords.
        where: File and row, for error messages.
    """

    prompt: Chat
    reply: Chat
    tools: str = ""
    columns: Mapping[str, Any] = field(default_factory=dict, compare=False)
    where: str = field(default="", compare=False)
