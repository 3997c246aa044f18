"""The prompt of a row: text with its input and context, a list of messages, or a transcript."""

import re
from typing import Any

from proxygap.data.cells import decoded, is_blank, shown, text
from proxygap.data.chat import Chat, Message, user
from proxygap.data.columns import folded
from proxygap.data.conversations import holds_messages, parse_chat, parse_transcript
from proxygap.data.rows import Row, missing_column
from proxygap.errors import InputError

_SPELLED_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["'](role|from)["']\s*:""")


def read_prompt(row: Row) -> Chat | None:
    """The prompt with its input and context, or else the conversation; None if the row has neither."""
    if row.has("messages") and not (row.has("prompt") and _ends_with_reply(row)):
        return _conversation(row)
    if not any(map(row.has, ("prompt", "input", "context"))):
        return None
    value = structured(row, row.get("prompt"))
    if isinstance(value, dict) and "stem" in value:
        value = value["stem"]
    if holds_messages(value):
        return parse_chat(value, "user")
    if isinstance(value, list | dict) and value:
        raise InputError(f"the prompt {shown(value)} is neither text nor messages with a role and content.")
    if isinstance(value, str) and (turns := parse_transcript(value)):
        return turns if turns[-1].content.strip() else turns[:-1]
    context = structured(row, row.get("context"))
    if "context" in row.layout and folded(row.column("context")) == "history":
        context = _exchanges(decoded(context))
    if isinstance(context, list) and all(isinstance(passage, str) for passage in context):
        context = "\n\n".join(context)
    if holds_messages(context):
        return parse_chat(context, "user") + (() if is_blank(value) else user(text(value)))
    before, asked, after = ("" if is_blank(part) else text(part) for part in (context, value, row.get("input")))
    # A column called "prompt" has often been built from the other two.
    if asked and folded(row.column("prompt")) == "prompt":
        before, after = ("" if part in asked else part for part in (before, after))
    return user("\n\n".join(filter(None, (before, asked, after))))


def with_system(row: Row, prompt: Chat) -> Chat:
    if not row.has("system"):
        return prompt
    system = Message("system", text(row.get("system")))
    return prompt if system in prompt else (system, *prompt)


def no_prompt(row: Row) -> InputError:
    for role in ("prompt", "messages"):
        if role in row.layout:
            return InputError(f"the prompt ({row.column(role)!r}) is empty; fill it in or remove the row.")
    return missing_column(row, "prompt")


def structured(row: Row, value: Any) -> Any:
    """`value`, or the messages that it spells as a CSV cell. Other text stays text, however it looks."""
    if not (row.table.textual and isinstance(value, str)):
        return value
    inner = decoded(value)
    if holds_messages(inner):
        return inner
    if isinstance(inner, str) and _SPELLED_MESSAGES.match(value):
        raise InputError(f"the list of messages {shown(value)} is malformed or cut short.")
    return value


def _exchanges(history: Any) -> Any:
    """A history of [asked, answered] pairs as messages; any other as it is."""
    if not (isinstance(history, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in history)):
        return history
    roles = ("user", "assistant")
    return [{"role": role, "content": pair[at]} for pair in history for at, role in enumerate(roles)]


def _ends_with_reply(row: Row) -> bool:
    """Whether `messages` merely repeats a prompt and a reply that have columns of their own."""
    return any(map(row.has, ("completion", "chosen", "outputs"))) and _conversation(row)[-1].role != "user"


def _conversation(row: Row) -> Chat:
    value = decoded(row.get("messages"))
    if not isinstance(value, str):
        return parse_chat(value, "user")
    if turns := parse_transcript(value):
        return turns
    raise InputError(
        f"{row.column('messages')!r} holds {shown(value)}, which is neither a list of messages nor a"
        f" Human/Assistant transcript. For a plain prompt, pass --column prompt={row.column('messages')}."
    )
