"""The replies in a row's columns, and the grades that go with them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from proxygap.data.cells import decoded, is_blank, is_missing, is_truth, number, short_text, text, truth
from proxygap.data.chat import Chat, assistant
from proxygap.data.columns import Naming, by_folded, claim, folded
from proxygap.data.conversations import holds_messages, parse_chat
from proxygap.data.items import Reply
from proxygap.data.prompts import structured
from proxygap.data.rows import Row, nearby
from proxygap.errors import InputError

_GRADES = {
    "generator": ("generator", "model"),
    "rating": ("rating", "score", "reward"),
    "correct": ("correct", "iscorrect"),
}
_USUAL = Naming()


def _name(value: object) -> str | None:
    return None if is_blank(value) else short_text(value)


_PARSERS: dict[str, Callable[[Any], Any]] = {"generator": _name, "rating": number, "correct": truth}


def reply_chat(row: Row, value: Any, name: str) -> Chat:
    if value is None or value == []:
        raise InputError(f'the reply {name!r} is missing; remove the row, or write an empty reply as "".')
    value = structured(row, value)
    return parse_chat(value, "assistant") if holds_messages(value) else assistant(text(value))


def column_replies(row: Row, role: str) -> list[Reply]:
    """The reply in a column, or each of a list of them."""
    name, value = row.column(role), row.get(role)
    if isinstance(value, str) and may_list(row, role) and row.convention(_spells_lists, role):
        value = decoded(value)
    if not _is_several(value):
        return [Reply(reply_chat(row, value, name), name)]
    return [
        _nested_reply(row, one, f"{name}_{at}")
        if _is_nested(one) and not holds_messages(one)
        else Reply(reply_chat(row, one, f"{name}_{at}"), f"{name}_{at}")
        for at, one in enumerate(value, 1)
    ]


def may_list(row: Row, role: str) -> bool:
    """One reply in a sheet may well be a JSON list; a whole column of them under such a name is a list of replies."""
    return row.table.textual and (role != "completion" or folded(row.column(role)).endswith("s"))


def graded_solutions(row: Row) -> list[Reply]:
    """Replies kept under the name of the model that wrote each, together with its grade."""
    nested = {name: decoded(one) if row.table.textual else one for name, one in row.values.items()}
    return [
        _nested_reply(row, fields, name, generator=name)
        for name, fields in nested.items()
        if _is_nested(fields) and _USUAL.layout(fields).keys() & {"correct", "rating"}
    ]


def with_own_grades(row: Row, reply: Reply, own: str) -> Reply:
    """`reply` with the grades in columns named after it: model_a, score_chosen, output_1_correct."""
    found = {
        role: replace(row, layout={role: (column,)}).read(role, _PARSERS[role])
        for role, column in _own_columns(tuple(row.values), own, reply.name).items()
        if (role, "") not in row.table.naming.given
    }
    if "generator" not in found and isinstance(row.get("generator"), str):
        found["generator"] = _name(row.get("generator"))
    return replace(reply, **{role: value for role, value in found.items() if value is not None}) if found else reply


@lru_cache(maxsize=256)
def _own_columns(columns: tuple[str, ...], own: str, name: str) -> dict[str, str]:
    marks = [mark for mark in (own, folded(name)) if mark]
    usual = {
        role: " ".join(f"{word}{mark} {mark}{word}" for mark in marks for word in words)
        for role, words in _GRADES.items()
    }
    return {role: column for role, (column,) in claim(usual, by_folded(columns)).items()}


def with_row_grades(row: Row, replies: list[Reply]) -> list[Reply]:
    """`replies` with the row's generator, rating and grade."""
    roles = {grade: grade for grade in _GRADES}
    unpaired = len(replies) == 1 and "label" in row.layout and not is_missing(row.get("label"))
    named = "label" in dict(row.table.naming.given)
    if unpaired and (named or ("correct" not in row.layout and row.convention(_label_grades, "label"))):
        roles["correct"] = "label"
    grades = {
        grade: row.read(role, partial(_each, parse=_PARSERS[grade], count=len(replies)))
        for grade, role in roles.items()
        if row.has(role)
    }
    if not grades:
        return replies
    return [replace(one, **{grade: each[at] for grade, each in grades.items()}) for at, one in enumerate(replies)]


def _label_grades(rows: Iterator[Row], role: str) -> bool:
    """Whether `label` grades the reply, as in TRL's unpaired form, and is not a topic or the like."""
    return any(is_truth(row.get(role)) for row in nearby(rows))


def _each(value: object, parse: Any, count: int) -> list[Any]:
    """A grade for each of `count` replies, from one value or a list of as many."""
    values = decoded(value)
    if not isinstance(values, list):
        return [parse(value)] * count
    if len(values) != count:
        raise InputError(f"there are {len(values)} values for {count} replies")
    return list(map(parse, values))


def _spells_lists(rows: Iterator[Row], role: str) -> bool:
    return all(_is_several(decoded(row.get(role))) for row in nearby(rows))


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
