"""One value of a row, read as text, a truth value, a number or a list."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Any

from proxygap.data.chat import Message
from proxygap.data.limits import MAX_DEPTH, MAX_LITERAL_CHARACTERS, TOO_DEEP
from proxygap.errors import InputError

# A spreadsheet saves TRUE and FALSE in the language of its menus.
_YES = "true t yes y 1 1.0 1,0 correct right good pass wahr vrai verdadero verdadeiro vero waar prawda истина"
_NO = "false f no n 0 0.0 0,0 incorrect wrong bad fail falsch faux falso onwaar fałsz ложь"
_TRUTHS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_MISSING = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "-", "–", "—"))
# Not NFKC, which would make 103 of 10³.
_MARKS = str.maketrans("−–－＋．٫，％٪\xa0\u2009\u202f'’٬", "---+..,%%      ")
THOUSANDS_OR_DECIMAL = r" *[-+]?[1-9]\d{0,2}[%s]\d{3} *"
"""With a comma or a point filled in, a number that may be read in two ways."""
_TWO_WAYS = re.compile(THOUSANDS_OR_DECIMAL % ",.")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_LIST_ELEMENT = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|\})(\s+(?=['"{]))?""", re.DOTALL)


class Dotted(str):
    """A cell such as 2.099 in a sheet where a point may group thousands. It is good as text and not as a number."""

    __slots__ = ()


class DecimalComma(str):
    """A cell such as 1,234 in a sheet whose other numbers show that the comma marks decimals."""

    __slots__ = ()


def shown(value: object) -> str:
    """`value`, short enough for an error message."""
    full = repr(value)
    return full if len(full) <= 60 else f"{full[:57]}..."


def one_line(error: Exception) -> str:
    """A library's message, fit to quote in one of ours."""
    return " ".join(str(error).split()).rstrip(".")[:300] or type(error).__name__


def is_null(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_blank(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else is_null(value) or value == []


def is_missing(value: object) -> bool:
    """Whether a grade or a vote was left out. Not for text, where "NA" and "null" are words."""
    return value.strip().casefold().removesuffix("%") in _MISSING if isinstance(value, str) else is_blank(value)


def text(value: object) -> str:
    """A string as it is; anything else as JSON spells it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def short_text(value: object) -> str:
    """An answer or a label. Frames turn the whole numbers of a column with gaps into floats."""
    return text(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def one_spelling(name: str) -> str:
    """The same for the ways in which people type one name."""
    return unicodedata.normalize("NFKC", name).strip().casefold().rstrip(".")


def is_truth(value: object) -> bool:
    return _truth(value) is not None


def truth(value: object) -> bool | None:
    if (found := _truth(value)) is None and not is_missing(value):
        raise InputError(f"{shown(value)} is not true/false, yes/no or 1/0")
    return found


def _truth(value: object) -> bool | None:
    if isinstance(value, str):
        return _TRUTHS.get(value.strip().casefold().rstrip("."))
    return bool(value) if value in (0, 1) else None


def number(value: object) -> float | None:
    if is_missing(value):
        return None
    if isinstance(value, Dotted):
        raise InputError(
            f"the point in {shown(value)} may mark thousands or decimals in this sheet; write"
            f" {value.strip().replace('.', '')} or {value.strip()}0"
        )
    try:
        found = float(value)  # type: ignore[arg-type]
    except (ValueError, TypeError, OverflowError):
        found = _formatted(value) if isinstance(value, str) else math.nan
    if not math.isfinite(found):
        raise InputError(f"{shown(value)} is not a finite number")
    return found


def _formatted(cell: str) -> float:
    """A number with a decimal comma, grouped digits or a per cent sign; NaN if it is none."""
    spelled = cell.translate(_MARKS).strip()
    share, spelled = spelled.endswith("%"), spelled.removesuffix("%").rstrip()
    if _TWO_WAYS.fullmatch(spelled):
        if "," in spelled and not isinstance(cell, DecimalComma):
            raise InputError(f"the comma in {shown(cell)} may mark thousands or decimals; use a decimal point")
    elif grouped := _GROUPED.fullmatch(spelled):
        spelled = spelled.replace(grouped[1], "")
    try:
        return float(spelled.replace(",", ".")) / (100 if share else 1)
    except ValueError:
        return math.nan


def measured(cell: object) -> float:
    """A cell as a number, with true as 1 and false as 0. NaN where it was left out."""
    value = _truth(cell)
    found = number(cell) if value is None else value
    return math.nan if found is None else float(found)


def decoded(value: object) -> Any:
    """The list or object that a cell spells in JSON or as a Python literal; otherwise the cell itself."""
    if not isinstance(value, str):
        return value
    spelled = value.strip()
    if spelled[:1] + spelled[-1:] not in ("[]", "{}"):
        return value
    with suppress(ValueError, RecursionError):
        return plain(json.loads(spelled, strict=False))
    if len(spelled) > MAX_LITERAL_CHARACTERS:
        raise InputError(f"a Python literal is over {MAX_LITERAL_CHARACTERS:,} characters; write it as JSON.")
    # NumPy prints ['a' 'b'], which Python would read as ['ab'].
    spelled = _LIST_ELEMENT.sub(lambda found: found[1] + ("," if found[2] else ""), spelled)
    with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        literal = ast.literal_eval(spelled)
        if isinstance(literal, list | dict):
            # Python spells integers in hex that are too long for it to print.
            return json.loads(json.dumps(plain(literal)))
    return value


def plain(value: Any, depth: int = 0) -> Any:
    """`value` in the types that JSON has, as far as it has them. Raises past the limit on nesting."""
    kind = type(value)
    if (kind is str and value.isascii()) or value is None or kind in (int, bool, Dotted, DecimalComma):
        return value
    if isinstance(value, str):
        return _whole_characters(str(value))
    if isinstance(value, Message):
        return value.as_dict()
    if depth >= MAX_DEPTH:
        raise InputError(TOO_DEEP)
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    if kind is dict or isinstance(value, Mapping):
        return {str(key): plain(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner, depth + 1) for inner in value]
    # By name, since importing pandas takes longer than reading most files.
    if kind.__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return plain(float(value))
    if hasattr(value, "tolist"):
        return plain(value.tolist(), depth + 1)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _whole_characters(words: str) -> str:
    """JSON can spell half of an emoji, as cut-off logs do. Tokenizers fail on it without naming the row."""
    try:
        if not words.isascii():
            words.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"the text holds half of a character ({words[error.start]!a}); remove it.") from None
    return words
