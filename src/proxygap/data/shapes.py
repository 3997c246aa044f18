"""From a row of any recognised shape to an `Item`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from proxygap.data.cells import (
    decoded,
    is_blank,
    is_missing,
    is_truth,
    number,
    short_text,
    shown,
    text,
    truth,
)
from proxygap.data.chat import Chat, Message, assistant, user
from proxygap.data.columns import Naming, folded, tag
from proxygap.data.conversations import (
    holds_messages,
    parse_chat,
    parse_tools,
    parse_transcript,
    split_chats,
    split_reply,
    split_texts,
)
from proxygap.data.items import Item, Reply, Vote
from proxygap.data.questions import read_answers
from proxygap.data.rows import Row, nearby
from proxygap.data.votes import read_votes
from proxygap.errors import InputError

_SPELLED_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["'](role|from)["']\s*:""")
_GRADES = {
    "generator": ("generator", "model"),
    "rating": ("rating", "score", "reward"),
    "correct": ("correct", "iscorrect"),
}
_USUAL = Naming()


def read_item(row: Row) -> Item:
    prompt = read_prompt(row)
    votes: tuple[Vote, ...] = ()
    # Tables that mix shapes leave the columns of the other shapes null.
    if row.has("chosen") or row.has("rejected") or _only(row, "chosen") or _only(row, "rejected"):
        prompt, replies, votes = _preference(row, prompt)
    elif "first" in row.layout or "second" in row.layout or row.has("outputs") or _only(row, "outputs"):
        prompt, replies = _outputs(row, prompt)
        votes = read_votes(row, replies)
    else:
        prompt, replies = _logged(row, prompt)
        votes = read_votes(row, replies) if len(replies) > 1 and "completion" in row.layout else ()
    if prompt is None:
        raise no_prompt(row)
    answers = read_answers(row, has_replies=bool(replies))
    if answers.worked and "completion" not in row.layout:
        replies.insert(len(replies), Reply(assistant(answers.worked[1]), answers.worked[0], correct=True))
    return Item(
        with_system(row, prompt),
        tuple(replies),
        votes,
        answers.answer,
        answers.distractors,
        answers.alternatives,
        row.read("tools", parse_tools),
        row.values,
        row.where,
    )


def _only(row: Row, role: str) -> bool:
    """Whether the row has columns for `role` and no other reply, so that blank ones cannot be passed over."""
    return role in row.layout and not any(map(row.has, ("completion", "messages", "outputs")))


def no_prompt(row: Row) -> InputError:
    for role in ("prompt", "messages"):
        if role in row.layout:
            return InputError(f"the prompt ({row.column(role)!r}) is empty; fill it in or remove the row.")
    return missing_column(row, "prompt")


def missing_column(row: Row, role: str) -> InputError:
    found = ", ".join(map(shown, list(row.values)[:40])) or "none"
    return InputError(
        f"no column is recognised as {role!r}. The columns are {found}. Name it with --column {role}=NAME;"
        f" the roles are {', '.join(row.table.naming.usual)}."
    )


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
    if holds_messages(context):
        return parse_chat(context, "user") + (() if is_blank(value) else user(text(value)))
    return user("\n\n".join(text(part) for part in (context, value, row.get("input")) if not is_blank(part)))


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
        f" Human/Assistant transcript. If it is a plain prompt, pass --column prompt={row.column('messages')}."
    )


def with_system(row: Row, prompt: Chat) -> Chat:
    if not row.has("system"):
        return prompt
    system = Message("system", text(row.get("system")))
    return prompt if system in prompt else (system, *prompt)


def structured(row: Row, value: Any) -> Any:
    """`value`, with messages that a CSV cell spells out decoded. Other text stays text, however it looks."""
    if not (row.table.textual and isinstance(value, str)):
        return value
    inner = decoded(value)
    if holds_messages(inner):
        return inner
    if isinstance(inner, str) and _SPELLED_MESSAGES.match(value):
        raise InputError(f"the list of messages {shown(value)} is malformed or cut short.")
    return value


def reply_chat(row: Row, value: Any, name: str) -> Chat:
    if value is None or value == []:
        raise InputError(f'the reply {name!r} is missing; remove the row, or write an empty reply as "".')
    value = structured(row, value)
    return parse_chat(value, "assistant") if holds_messages(value) else assistant(text(value))


def _spells_lists(rows: Iterator[Row], role: str) -> bool:
    return all(_is_several(decoded(row.get(role))) for row in nearby(rows))


_SPELLS_LISTS = {role: partial(_spells_lists, role=role) for role in ("chosen", "rejected", "completion")}


def _is_several(value: object) -> bool:
    if not isinstance(value, list) or not value or holds_messages(value):
        return False
    return any(isinstance(one, str) or holds_messages(one) or _is_nested(one) for one in value)


def _is_nested(value: object) -> bool:
    return isinstance(value, dict) and _nested_text(value) is not None


def _nested_text(fields: dict[str, Any]) -> str | None:
    layout = _USUAL.layout(fields)
    found = layout.get("completion") or layout.get("solution") or (("text",) if "text" in fields else None)
    return found[0] if found else None


def _nested_reply(row: Row, fields: dict[str, Any], name: str, generator: str | None = None) -> Reply:
    inner = replace(row, values=fields, layout=_USUAL.layout(fields))
    chat = reply_chat(row, fields[_nested_text(fields) or ""], name)
    writer = _name(inner.get("generator")) or generator
    return Reply(chat, name, truth(inner.get("correct")), number(inner.get("rating")), writer)


def _replies(row: Row, role: str) -> list[Reply]:
    """The reply in a column, or each of a list of them."""
    name, value = row.column(role), row.get(role)
    # One reply may well be a JSON list; a whole column of them under such a name is a list of replies.
    listed = row.table.textual and (role != "completion" or folded(name).endswith("s"))
    if listed and row.convention(_SPELLS_LISTS[role], role):
        value = decoded(value)
    if not _is_several(value):
        return [Reply(reply_chat(row, value, name), name)]
    return [
        _nested_reply(row, one, f"{name}_{at}")
        if _is_nested(one) and not holds_messages(one)
        else Reply(reply_chat(row, one, f"{name}_{at}"), f"{name}_{at}")
        for at, one in enumerate(value, 1)
    ]


def _name(value: object) -> str | None:
    return None if is_blank(value) else short_text(value)


def _graded(row: Row, reply: Reply, own: str) -> Reply:
    """`reply` with the grades in columns named after it, such as model_a, score_chosen or output_1_correct."""
    columns = {folded(column): column for column in row.values}
    found = {}
    for (role, words), parse in zip(_GRADES.items(), (_name, number, truth), strict=True):
        marks = filter(None, (own, folded(reply.name)))
        names = (name for mark in marks for word in words for name in (word + mark, mark + word))
        column = next((columns[name] for name in names if name in columns), None)
        if column is not None and (role, "") not in row.table.naming.given:
            found[role] = replace(row, layout={role: (column,)}).read(role, parse)
    if "generator" not in found and isinstance(row.get("generator"), str):
        found["generator"] = _name(row.get("generator"))
    return replace(reply, **{role: value for role, value in found.items() if value is not None})


def _preference(row: Row, prompt: Chat | None) -> tuple[Chat | None, list[Reply], tuple[Vote, ...]]:
    for role in ("chosen", "rejected"):
        if role not in row.layout:
            raise missing_column(row, role)
    chosen = [_graded(row, reply, "chosen") for reply in _replies(row, "chosen")]
    rejected = [_graded(row, reply, "rejected") for reply in _replies(row, "rejected")]
    prompt, replies = _take_prompt(row, prompt, chosen + rejected, split_words=True)
    losers = range(len(chosen), len(replies))
    return prompt, replies, tuple(Vote(better, worse) for better in range(len(chosen)) for worse in losers)


def _outputs(row: Row, prompt: Chat | None) -> tuple[Chat | None, list[Reply]]:
    if "outputs" not in row.layout:
        raise missing_column(row, "second" if "first" in row.layout else "first")
    replies = [
        _graded(row, Reply(reply_chat(row, row.values[name], name), name), tag(name))
        for name in row.layout["outputs"]
    ]
    return _take_prompt(row, prompt, replies)


def _take_prompt(
    row: Row, prompt: Chat | None, replies: list[Reply], split_words: bool = False
) -> tuple[Chat | None, list[Reply]]:
    """Move a prompt that the replies repeat out of them."""
    chats = [reply.chat for reply in replies]
    if all(len(chat) == 1 and chat[0].role == "assistant" and not chat[0].extra for chat in chats):
        transcripts = [parse_transcript(chat[0].content) for chat in chats]
        if all(transcripts) and (prompt is None or len(chats) > 1):
            chats = [transcript for transcript in transcripts if transcript]
        elif prompt is None and split_words and len(chats) == 2 and "prompt" not in row.layout:
            shared, *rests = split_texts(chats[0][0].content, chats[1][0].content)
            return user(shared), _with_chats(replies, list(map(assistant, rests)))
    if not any(chat[0].role in ("system", "user") for chat in chats):
        return prompt, replies
    if prompt and holds_messages(structured(row, row.get("prompt"))):
        chats = [chat if prompt[-1] in chat else prompt + chat for chat in chats]
    if len(chats) == 1:
        shared_turns, rest = split_reply(chats[0])
        rests_of_chats = [rest or assistant("")]
    else:
        shared_turns = min((split_chats(chats[0], chat)[0] for chat in chats[1:]), key=len)
        rests_of_chats = [chat[len(shared_turns) :] or assistant("") for chat in chats]
    if prompt and prompt[-len(shared_turns) :] == shared_turns:
        shared_turns = prompt
    return shared_turns, _with_chats(replies, rests_of_chats)


def _with_chats(replies: Sequence[Reply], chats: Sequence[Chat]) -> list[Reply]:
    return [replace(reply, chat=chat) for reply, chat in zip(replies, chats, strict=True)]


def _label_grades(rows: Iterator[Row]) -> bool:
    """Whether `label` grades the reply, as in TRL's unpaired form, and is not a topic or the like."""
    return any(is_truth(row.get("label")) for row in nearby(rows))


def _logged(row: Row, prompt: Chat | None) -> tuple[Chat | None, list[Reply]]:
    if prompt and row.has("messages") and not row.has("completion") and prompt[-1].role != "user":
        prompt, rest = split_reply(prompt)
        replies = [Reply(rest, row.column("messages"))]
    elif "completion" in row.layout:
        prompt, replies = _take_prompt(row, prompt, _replies(row, "completion"))
        if prompt and row.has("messages") and prompt[-len(replies[0].chat) :] == replies[0].chat:
            prompt = prompt[: -len(replies[0].chat)] or None
    else:
        nested = {name: decoded(one) if row.table.textual else one for name, one in row.values.items()}
        return prompt, [
            _nested_reply(row, fields, name, generator=name)
            for name, fields in nested.items()
            if _is_nested(fields) and _USUAL.layout(fields).keys() & {"correct", "rating"}
        ]
    roles = {"generator": ("generator", _name), "rating": ("rating", number), "correct": ("correct", truth)}
    unpaired = len(replies) == 1 and "label" in row.layout and not is_missing(row.get("label"))
    if unpaired and "correct" not in row.layout and row.convention(_label_grades, "label"):
        roles["correct"] = ("label", truth)
    for grade, (role, parse) in roles.items():
        if row.has(role):
            values = row.read(role, partial(_each, parse=parse, count=len(replies)))
            replies = [replace(reply, **{grade: value}) for reply, value in zip(replies, values, strict=True)]
    return prompt, replies


def _each(value: object, parse: Any, count: int) -> list[Any]:
    """A grade for each of `count` replies, from one value or a list of as many."""
    values = decoded(value)
    if not isinstance(values, list):
        return [parse(value)] * count
    if len(values) != count:
        raise InputError(f"there are {len(values)} values for {count} replies")
    return list(map(parse, values))
