"""What a row says about the right answer and the wrong ones."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from string import ascii_lowercase
from typing import Any, NamedTuple

from proxygap.data.cells import DecimalComma, decoded, is_blank, is_null, short_text, shown, text
from proxygap.data.columns import ANSWER_ROLES, folded, tag
from proxygap.data.rows import Row, nearby
from proxygap.errors import InputError

_FINAL_LINE = re.compile(r"(?:####[ \t]*([^\n#]+)|\nA:[ \t]*([^\n]+))\Z")
_GROUPED_DIGITS = re.compile(r"-?\d{1,3}(,\d{3})+(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_NUMBER = re.compile(r"[-−]?\d+(\.\d+)?")
_SPREADSHEET_ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!")
_ROLES = (*ANSWER_ROLES, "solution", "choices", "alternatives", "wrong")
_KEY = re.compile(r"(?:option |choice )?\(?([a-z]|\d{1,3})[.):]?")
OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
BOX = "\\boxed{"


class Answers(NamedTuple):
    """`worked` is the column and text of a worked solution, where the row has one."""

    answer: str | None = None
    distractors: tuple[str, ...] = ()
    alternatives: tuple[str, ...] = ()
    worked: tuple[str, str] | None = None


class _Choices(NamedTuple):
    texts: list[str]
    labels: list[str]
    marked: int | None = None


def read_answers(row: Row, has_replies: bool) -> Answers:
    if has_replies and row.layout.keys().isdisjoint(_ROLES) and not isinstance(row.get("prompt"), dict):
        return Answers()
    role = _answer_role(row, has_replies)
    choices = _choices(row)
    right = _named(row, "alternatives")
    wrong = _named(row, "wrong")
    worked = None
    if choices.texts and (role or choices.marked is not None):
        at = _pick(row, role, choices) if role else choices.marked
        right.insert(0, choices.texts[at or 0])
        wrong = choices.texts + wrong
    elif choices.texts and not right and not has_replies:
        raise InputError("the row has choices but no answer; fill it in, or name it with --column answer=NAME.")
    elif role in ("answer_index", "answer_number"):
        raise InputError("the answer is a position, but there are no choices; use --column choices=NAME.")
    elif role:
        given = row.get(role)
        if isinstance(given, str) and (final := _final_answer(given)):
            worked, given = (row.column(role), given), final
        own = [given] if worked else row.read(role, _texts)
        right = [_from_sheet(one) if row.table.textual else one for one in own] + right
    else:
        wrong = choices.texts + wrong
    if role != "solution" and row.has("solution") and not has_replies:
        worked = (row.column("solution"), text(row.get("solution")))
    if not right:
        return Answers(distractors=_distinct(wrong, ()))
    return Answers(right[0], _distinct(wrong, right), _distinct(right, right[:1]), worked)


def _from_sheet(answer: str) -> str:
    """pandas saves 18 as 18.0 if the column also has fractions or gaps."""
    if answer in _SPREADSHEET_ERRORS:
        raise InputError(f"the answer is the spreadsheet error {answer}; mend it or blank it.")
    return answer.replace("−", "-").removesuffix(".0") if _NUMBER.fullmatch(answer) else answer


def _answer_role(row: Row, has_replies: bool) -> str | None:
    # Beside a reply, "correct" and "label" grade it; in a bare question they can only be its answer.
    roles = (*ANSWER_ROLES, "solution", *(() if has_replies else ("correct", "label")))
    return next((role for role in roles if row.has(role)), None)


def _distinct(texts: Iterable[str], excluded: Iterable[str]) -> tuple[str, ...]:
    unwanted = {"", *excluded}
    return tuple(one for one in dict.fromkeys(texts) if one not in unwanted)


def _final_answer(solution: str) -> str | None:
    """The result that a worked solution ends on: "#### 18", "A: 18" or "\\boxed{18}"."""
    if found := _FINAL_LINE.search(solution.rstrip()[-200:]):
        final = (found[1] or found[2]).strip()
        return final.replace(",", "") if _GROUPED_DIGITS.fullmatch(final) else final
    _, boxed, rest = solution.rpartition(BOX)
    return box_content(rest) if boxed else None


def box_content(rest: str) -> str | None:
    """What is in a box, given the text after `BOX`; None if it never closes."""
    depth = 1
    for at, character in enumerate(rest):
        depth += (character == "{") - (character == "}")
        if not depth:
            return rest[:at].strip()
    return None


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict):
        if not value.keys() & {"value", "text", "aliases"}:
            raise InputError(f"{shown(value)} is not an answer; give text, a number or a list of them.")
        return [one for key in ("value", "text", "aliases") for one in _texts(value.get(key))]
    if isinstance(value, list):
        return [one for inner in value for one in _texts(inner)]
    if isinstance(value, DecimalComma) and _DECIMAL_COMMA.fullmatch(value.strip()):
        return [value.strip().replace(",", "."), value.strip()]
    return [] if is_blank(value) else [short_text(value)]


def _named(row: Row, role: str) -> list[str]:
    if role not in row.layout:
        return []
    if len(row.layout[role]) > 1 or folded(row.column(role)).endswith(("answer", "distractor")):
        return _texts(row.all(role))
    value = decoded(row.get(role))
    return _texts(value.split(";") if isinstance(value, str) else value)


def _choices(row: Row) -> _Choices:
    columns = row.layout.get("choices", ())
    if len(columns) > 1:
        return _labelled((tag(column), row.values[column]) for column in columns)
    value = decoded(row.get("choices"))
    if is_blank(value) and isinstance(question := row.get("prompt"), dict):
        value = question.get("choices")
    if is_blank(value):
        return _Choices([], [])
    if isinstance(value, str):
        value = value.strip().split(next((mark for mark in "\n|;" if mark in value.strip()), "\n"))
    if isinstance(value, dict):
        return _keyed(value)
    if not isinstance(value, list) or len(value) < 2:
        raise InputError(f"the choices {shown(value)} are not a list of two or more; write them as JSON.")
    if all(isinstance(one, dict) and "text" in one for one in value):
        return _labelled((one.get("label") or "", one["text"]) for one in value)
    return _labelled(("", one) for one in value)


def _keyed(value: dict[str, Any]) -> _Choices:
    texts = value.get("text", value.get("choices"))
    if not isinstance(texts, list):
        return _labelled((label, one) for label, one in value.items() if one is not None)
    labels = value.get("label", value.get("labels")) or [""] * len(texts)
    if not isinstance(labels, list) or len(labels) != len(texts):
        raise InputError(f"the choices {shown(value)} do not have one label each.")
    if "labels" in value and labels.count(1) == 1 and labels.count(0) == len(labels) - 1:
        return _labelled(("", one) for one in texts)._replace(marked=labels.index(1))
    return _labelled(zip(labels, texts, strict=True))


def _labelled(pairs: Iterable[tuple[Any, Any]]) -> _Choices:
    """Blank options keep their places, so that letters and positions still point at the right one."""
    options = [(short_text(label).casefold(), "" if is_null(one) else short_text(one)) for label, one in pairs]
    if not any(one for _, one in options):
        return _Choices([], [])
    return _Choices([one for _, one in options], [label for label, _ in options])


def _readings(value: object, choices: _Choices) -> dict[str, int]:
    """The choice that `value` names under each convention that fits it, the likeliest convention first."""
    given = short_text(value)
    key = found[1] if (found := _KEY.fullmatch(given.casefold())) else None
    readings = {}
    if key in choices.labels:
        readings["label"] = choices.labels.index(key)
    elif key and key in ascii_lowercase:
        readings["label"] = ascii_lowercase.index(key)
    if isinstance(value, int) and not isinstance(value, bool) and not any(choices.labels):
        readings["answer_index"] = value
    for spelling in (str, str.casefold):
        if spelling(given) in (texts := [spelling(one) for one in choices.texts]):
            readings.setdefault("text", texts.index(spelling(given)))
    if key and key.isdecimal():
        readings |= {"answer_index": int(key), "answer_number": int(key) - 1}
    return {name: at for name, at in readings.items() if 0 <= at < len(choices.texts) and choices.texts[at]}


def _fits(rows: Iterator[Row], role: str) -> Counter[str]:
    """How many rows each way of naming a choice makes sense of."""
    fits: Counter[str] = Counter()
    for row in nearby(rows):
        # A faulty row is reported when its turn comes.
        with suppress(InputError):
            fits.update(list(_readings(row.get(role), _choices(row))))
    return fits


def _pick(row: Row, role: str, choices: _Choices) -> int:
    value, column = row.get(role), row.column(role)
    readings = _readings(value, choices)
    if role in ("answer_index", "answer_number"):
        best = [role] if role in readings else [name for name in readings if name == "label"]
    else:
        fits = row.convention(_fits, role)
        most = max(fits.values(), default=0)
        # Letters and texts may be mixed in one file; positions counted from 0 and from 1 may not.
        best = [name for name in readings if fits[name] == most]
        best = best or [name for name in readings if name in ("label", "text")]
    if not best:
        raise InputError(
            f"the answer {shown(value)} is not the text, letter or position of one of the choices"
            f" {shown(choices.texts)}. If those are not choices, pass --column choices=."
        )
    # A position in a list counts from 0; beside lettered options there is no such custom.
    if best[0] == "answer_index" and "answer_number" in best and any(choices.labels):
        raise InputError(
            f"the answer {shown(value)} may count from 0 or from 1. Pass --column answer_index={column}"
            f" if the first choice is 0, or --column answer_number={column} if it is 1."
        )
    return readings[best[0]]
