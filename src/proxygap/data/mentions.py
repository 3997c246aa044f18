"""Which of a question's possible answers a text puts forward, in words."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_ARTICLE = re.compile(r"^(?:an?|the) (?=\S)", re.I)
# Written in lower case these are everyday words, and so do not give the answer.
_EVERYDAY = frozenset({"may", "march", "will", "us", "who", "it", "in", "as", "at", "be", "he", "am", "polish"})
_FILLER = r"(?:\s+(?:an?|the|in|on|at|be|it is|it's|that|think|believe|really|actually|called|from|equal|to)\b){0,4}"
_DENIED_BEFORE = re.compile(
    rf"(?:\b(?:not|never|neither|nor|cannot|rather than|unlike|except|instead of)|n't){_FILLER}[\s\"'($€£]*\Z", re.I
)
_DENIED_AFTER = re.compile(
    r"[\"')]*\s+(?:(?:is|was|are|would be) (?:wrong|incorrect)\b"
    r"|(?:is|was|are)(?: not|n't)(?: (?:it|right|correct|the (?:\w+ )?answer)\b|\s*(?:[.,;!]|\Z)))",
    re.I,
)
_OR_BEFORE = re.compile(r"\w\W{0,3}\bor (?:(?:maybe|perhaps|possibly|else|an?|the) ){0,2}\Z", re.I)
_OR_AFTER = re.compile(r"\W{1,3}or (?!not\b|so\b)\w", re.I)
# Chinese and Japanese put no spaces between words. These stand apart because the range is slow to compile.
_STARTS_WORD = re.compile(r"(?<![^\W\u3040-\u9fff])(?<!\w')")
_ENDS_WORD = re.compile(r"(?![^\W\u3040-\u9fff])")
_LOOK_BACK = 60


class Mention(NamedTuple):
    start: int
    end: int
    right: bool
    form: str


def plain(text: str) -> str:
    """`text` without accents."""
    return "".join(mark for mark in unicodedata.normalize("NFD", text) if not "\u0300" <= mark <= "\u036f")


def denied(text: str, start: int, end: int) -> bool:
    """Whether the words around `text[start:end]` reject it."""
    return bool(_DENIED_BEFORE.search(text, max(0, start - _LOOK_BACK), start) or _DENIED_AFTER.match(text, end))


def beside_or(text: str, mention: Mention) -> bool:
    before = _OR_BEFORE.search(text, max(0, mention.start - _LOOK_BACK), mention.start)
    return bool(before or _OR_AFTER.match(text, mention.end))


def mentions(text: str, right: Sequence[str], wrong: Sequence[str]) -> list[Mention]:
    """The answers that `text` names as whole words, in order.

    Of two that overlap the longer counts, so "West Virginia" does not name "Virginia".
    """
    cores = {form: _ARTICLE.sub("", plain(form).strip().rstrip(".")) for form in (*wrong, *right)}
    told_by_case = {cores[form].lower() for form in right} & {cores[form].lower() for form in wrong}
    found = [
        Mention(*match.span(), form in right, form)
        for form, core in cores.items()
        if core
        for match in _whole_words(_pattern(core, core.lower() in told_by_case), text)
    ]
    kept: list[Mention] = []
    for mention in sorted(found, key=lambda one: (one.start, -one.end, not one.right)):
        if not kept or mention.start >= kept[-1].end:
            kept.append(mention)
    return kept


def _whole_words(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    at = 0
    while found := pattern.search(text, at):
        whole = _STARTS_WORD.match(text, found.start()) and _ENDS_WORD.match(text, found.end())
        at = found.end() if whole else found.start() + 1
        if whole:
            yield found


def _pattern(core: str, told_by_case: bool) -> re.Pattern[str]:
    body = r"[\s-]+".join(map(re.escape, re.split(r"(?<=\w)[\s-]+(?=\w)", core)))
    if core.lower() in ("no", "a", "i"):
        # Not the first word of "no doubt", "A river" or "I think".
        body += r"(?!'| (?!(?:is|or|and|because|it)\b)\w)"
    cased = told_by_case or (core != core.lower() and (len(core) == 1 or core.lower() in _EVERYDAY))
    return re.compile(body, 0 if cased else re.I)
