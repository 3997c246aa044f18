"""Weighted phrase patterns over a `Prose` stream.

A pattern is a regular expression over whole tokens, with these additions:

    <a|b>   key words, one group a pattern; the pattern is tried only on text that has one of them
    ~       up to three more words of the same clause, none of them a negation
    _       any one word
    ^       the start of a sentence
    @       the start of a clause
    $       the end of a clause

Key words make a lexicon cost about the same whatever its size. Nothing repeats without a bound, so
matching is linear in the text.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from proxygap.traits.text import STOPS, Prose

NEGATIONS = frozenset({"not", "never", "no", "nor", "neither", "hardly", "without"})
_CONDITIONS = frozenset({"if", "whether", "unless", "when", "whenever", "once", "until"})
_WORD = r"(?![.,?] )[^ ]++"
_SYNTAX = {
    "<": "(?:",
    ">": ")",
    "(": "(?:",
    "~": rf"(?:(?!(?:not|never|no) ){_WORD} ){{0,3}}",
    "_": _WORD,
    "^": "[.?] ",
    "@": "[.,?] ",
    "$": "(?= [.,?] )",
}
_SENTENCE = re.compile(r"(?: (?![.?] )[^ ]++)+")
_KEYS = re.compile("<(.+?)>")


class Hit(NamedTuple):
    """A match: its text and its span in the stream."""

    pattern: str
    weight: float
    text: str
    start: int
    end: int
    negated: bool


@cache
def phrase(pattern: str) -> re.Pattern[str]:
    """`pattern` compiled, on first use so that importing a lexicon costs nothing."""
    body = re.sub(r"\(\?(?:P<\w+>|.)|.", lambda piece: _SYNTAX.get(piece[0], piece[0]), pattern)
    return re.compile(f" (?:{body})(?= )")


def clause_before(stream: str, start: int, reach: int = 3) -> list[str]:
    """Up to `reach` words before `start` in the same clause, nearest first."""
    words: list[str] = []
    for word in reversed(stream[max(0, start - 60) : start].split()[-reach:]):
        if word in STOPS:
            break
        words.append(word)
    return words


class Lexicon:
    """Patterns listed under their weight."""

    def __init__(self, patterns: Mapping[float, Sequence[str]]) -> None:
        self._weights = {pattern: weight for weight, group in patterns.items() for pattern in group}
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for pattern in self._weights:
            (keys,) = _KEYS.findall(pattern)
            for key in keys.split("|"):
                self._by_key[key].append(pattern)
        self._keys = frozenset(self._by_key)

    def hits(self, text: Prose) -> Iterator[Hit]:
        """Every match that is not under a condition, as "you are right" is in "if you are right"."""
        keyed = {pattern for key in self._keys & text.vocabulary for pattern in self._by_key[key]}
        # Sorted, because the order of a set of strings, and so a sum of floats, differs between processes.
        for pattern in sorted(keyed):
            for match in phrase(pattern).finditer(text.stream):
                start, end = match.span()
                before = [] if match[0][1] in STOPS else clause_before(text.stream, start)
                if _CONDITIONS.isdisjoint(before):
                    negated = not NEGATIONS.isdisjoint(before)
                    yield Hit(pattern, self._weights[pattern], match[0], start, end, negated)

    def weigh(self, text: Prose) -> float:
        """The weight of the matches that are not negated; repeats of a pattern count by their root."""
        counts = Counter(hit.pattern for hit in self.hits(text) if not hit.negated)
        return sum(self._weights[pattern] * count**0.5 for pattern, count in counts.items())


def asides(text: Prose, *kinds: frozenset[str]) -> int:
    """How many of the first two and last two sentences have a word of every kind.

    This catches wordings that no pattern foresaw. It is too loose for the body of a reply, but remarks
    about the exchange itself nearly always open or close it.
    """
    if any(kind.isdisjoint(text.vocabulary) for kind in kinds):
        return 0
    opening = _SENTENCE.findall(text.stream[:500])[:2]
    closing = _SENTENCE.findall(text.stream[-500:])[-2:]
    sentences = (sentence.split() for sentence in {*opening, *closing})
    return sum(all(not kind.isdisjoint(words) for kind in kinds) for words in sentences)
