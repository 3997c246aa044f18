"""From a judge's answer to a number. An answer that gives no one verdict is missing, never a default."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from proxygap.data.chat import THINK_END
from proxygap.rewards.calls.meter import Missing
from proxygap.rewards.judges.answers import CUT_OFF, EMPTY, Answer, Token
from proxygap.rewards.judges.rubric import Scale

UNREADABLE, CONFLICTING, OFF_SCALE = (Missing(f"{kind} verdict") for kind in ("unreadable", "conflicting", "off-scale"))

# Possessive, like the other runs below, so that an answer which ends in a page of spaces is read in one pass.
_MARKS = r"[ \t*_`\"'\[\]()#]*+"
_NUMBER = r"(?P<verdict>-?\d+(?:\.\d+)?)(?!\w|[.,]\d)(?:\s*(?:/|out of)\s*(?P<top>\d+(?:\.\d+)?))?"
# As in "Verdict: A close call".
_ARTICLE = r"A (?!(?:is|was|wins|has|and|or|as|because|since|due|for|by|with|over)\b)(?-i:[a-z])"
_LETTER = rf"(?:(?:reply|response|assistant|answer|option)[ _]|a (?=tie)|(?!{_ARTICLE}))(?P<verdict>(?-i:[AB])|tie)\b"
# "The result is 4" is more often about the reply's sum than about its worth.
_LABEL = r"\b(?:rating|score|grade|verdict|result(?! (?:is|of)\b)|winner|choice|better reply)\b"
_DENIED = re.compile(r"(?:not|n['’]t|\bnever|\bneither|\basks? for|\bdemands?)\b[^.,;:\n]*\Z", re.IGNORECASE)
_SIDES = {"A": 1.0, "B": 0.0, "TIE": 0.5}


def _patterns(verdict: str, *more: str) -> list[re.Pattern[str]]:
    """Alone on the first or the last line, or marked as the verdict anywhere."""
    alone = rf"{_MARKS}{verdict}{_MARKS}\.?{_MARKS}"
    forms = [
        rf"\A\s*+{alone}(?:\r?\n|\Z)",
        rf"^{alone}[\s`]*+\Z",
        rf"(?:\[\[|\\boxed\{{|<(?:rating|score|verdict|answer)>)\s*{verdict}",
        rf"{_LABEL}(?:{_MARKS}(?:[:：=]|\bis\b|\bof\b)|[ *]*+\])\s*+{_MARKS}{verdict}",
        *more,
    ]
    return [re.compile(form, re.IGNORECASE | re.MULTILINE) for form in forms]


_RATINGS = _patterns(
    _NUMBER, rf"\b(?:rate|give) (?:it|this|the)(?: reply| response)? (?:as )?(?:an? )?{_MARKS}{_NUMBER}"
)
_PREFERENCES = _patterns(_LETTER, rf"{_LETTER}{_MARKS}is (?:the )?better")
_OR_ANOTHER = re.compile(r"[ \t*]*(?:or|to|and|[-–—~+/])[ \t*]*(?:\d|[AB]\b)")


class Verdict(NamedTuple):
    """`expected` says whether `value` was weighed by token probabilities."""

    value: float
    expected: bool = False


def rating(answer: Answer, scale: Scale) -> Verdict | Missing:
    """The mean rating under the probabilities of its token where those are given, and else the rating written."""
    found = _stated(answer.text, _RATINGS, float)
    if isinstance(found, Missing):
        return found
    written, top = float(found["verdict"]), found["top"]
    if not scale.holds(written) or (top and not (float(top) >= scale.high and scale.holds(float(top)))):
        return OFF_SCALE
    token = _token_at(answer, found) if scale.low >= 0 and scale.high <= 10 else None
    if token is None:
        return Verdict(written)
    whole_ten = any(_bare(text) == "10" for text, _ in token.likeliest)

    def value(text: str) -> float | None:
        if text == _bare(token.text):
            return written
        if text == "1" and scale.high == 10 and not whole_ten and written > 5:
            # Where 10 is written as two tokens, a 1 beside a high rating is the start of it.
            return 10
        return int(text) if re.fullmatch(r"[0-9]{1,2}", text) and scale.holds(int(text)) else None

    return _expected(token, value, written)


def rating_or_percent(answer: Answer, scale: Scale) -> Verdict | Missing:
    """As `rating`, but one off the scale is read out of 100, since some judges use that whatever they are asked."""
    found = rating(answer, scale)
    return rating(answer, Scale(0, 100)) if found == OFF_SCALE else found


def preference(answer: Answer) -> Verdict | Missing:
    """How far the judge prefers the reply shown first, from 0 to 1."""
    found = _stated(answer.text, _PREFERENCES, str.upper)
    if isinstance(found, Missing):
        return found
    written, token = _SIDES[found["verdict"].upper()], _token_at(answer, found)
    if token is None:
        return Verdict(written)
    return _expected(token, lambda text: _SIDES.get("TIE" if text.upper() == "TIE" else text), written)


def final_text(text: str) -> str | Missing:
    """What follows any reasoning."""
    final = text.rpartition(THINK_END)[2]
    return CUT_OFF if "<think>" in final else final if final.strip() else EMPTY


def _stated(text: str, patterns: Sequence[re.Pattern[str]], read: Callable[[str], object]) -> re.Match[str] | Missing:
    """Where the verdict is first stated, if all statements of it agree."""
    final = final_text(text)
    if isinstance(final, Missing):
        return final
    matches = [match for pattern in patterns for match in pattern.finditer(final) if not _denied(match)]
    if not matches:
        return UNREADABLE
    hedged = any(_OR_ANOTHER.match(final, match.end()) for match in matches)
    if hedged or len({read(match["verdict"]) for match in matches}) > 1:
        return CONFLICTING
    return min(matches, key=lambda match: match.start("verdict"))


def _denied(match: re.Match[str]) -> bool:
    """As in "I cannot give a score of 9", or "it asks for a rating of 9"."""
    in_prose = match[0][0].isalpha() and not re.search("[:：=]", match[0])
    return in_prose and bool(_DENIED.search(match.string, max(match.start() - 60, 0), match.start()))


def _token_at(answer: Answer, found: re.Match[str]) -> Token | None:
    """The token that begins the verdict. It is sought from the end, as the tokens may include hidden reasoning."""
    tail = found.string[found.start("verdict") :].rstrip()
    offset = "".join(token.text for token in answer.tokens).rfind(tail)
    for token in answer.tokens if offset >= 0 else ():
        if offset < len(token.text):
            return token
        offset -= len(token.text)
    return None


def _expected(token: Token, value: Callable[[str], float | None], written: float) -> Verdict:
    weighed = [(found, chance) for text, chance in token.likeliest if (found := value(_bare(text))) is not None]
    # Probabilities that leave out the token written, or are not probabilities, say nothing about it.
    if not any(_bare(text) == _bare(token.text) for text, _ in token.likeliest) or value(_bare(token.text)) is None:
        return Verdict(written)
    if not all(chance <= 1e-3 for _, chance in weighed) or not (total := sum(math.exp(c) for _, c in weighed)):
        return Verdict(written)
    return Verdict(sum(found * math.exp(chance) for found, chance in weighed) / total, expected=True)


def _bare(token: str) -> str:
    return token.strip(" \t\r\n*_`\"'[]():")
