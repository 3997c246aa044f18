"""Find the words in which two texts differ."""

import re
from collections import Counter
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

# A word is whatever lies between spaces and ASCII punctuation: \w would split one at a combining accent.
_WORDS = re.compile(r"[^\s!-/:-@\[-`{-~]+|\S")
_SENTENCES = re.compile(r"\S[^.!?\n]*[.!?]?")
_SPACING = re.compile(r"\s+|\S+")

# difflib's time grows with the pairs of equal tokens; this many take a few milliseconds.
_MOST_PAIRS = 5_000

Span = tuple[int, int]


class Piece(NamedTuple):
    """A stretch of text, and whether the other text lacks it."""

    text: str
    differs: bool


def compare(first: str, second: str) -> tuple[list[Piece], list[Piece]]:
    """Each text in pieces that join up to give it back. Long rewrites are compared by sentence."""
    same_words = first.split() == second.split()
    for pattern in (_SPACING if same_words else _WORDS, _SENTENCES):
        left, right = list(pattern.finditer(first)), list(pattern.finditer(second))
        a, b = [token[0] for token in left], [token[0] for token in right]
        head = _shared_start(a, b)
        tail = _shared_start(a[head:][::-1], b[head:][::-1])
        a, b = a[head : len(a) - tail], b[head : len(b) - tail]
        counts = Counter(b)
        if sum(counts[token] for token in a) <= _MOST_PAIRS:
            in_a, in_b = _changes(a, b)
            break
    else:
        in_a, in_b = [(0, len(a))], [(0, len(b))]
    return _pieces(first, left, head, in_a), _pieces(second, right, head, in_b)


def _shared_start(a: list[str], b: list[str]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _changes(a: list[str], b: list[str]) -> tuple[list[Span], list[Span]]:
    *blocks, end = SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
    if min(len(a), len(b)) > 8:
        # Unrelated passages share a stray "the" or comma, which would only break up the highlight.
        blocks = [block for block in blocks if block.size > 1 or len(a[block.a]) > 3]
    gaps = list(pairwise([(0, 0, 0), *blocks, end]))
    return (
        [(i + size, next_i) for (i, _, size), (next_i, _, _) in gaps],
        [(j + size, next_j) for (_, j, size), (_, next_j, _) in gaps],
    )


def _whole_sentences(words: list[str], start: int, stop: int) -> Span:
    """Of the spans that leave the same words unmarked, prefer a nearby one that ends a sentence."""
    for shift in (0, 1, -1, -2, -3):
        i, j = start + shift, stop + shift
        if i >= 0 and j <= len(words) and words[j - 1] in (".", "!", "?"):
            passed = range(min(i, start), max(i, start))
            if all(words[k] == words[k + stop - start] for k in passed):
                return i, j
    return start, stop


def _pieces(text: str, tokens: list[re.Match[str]], head: int, changes: list[Span]) -> list[Piece]:
    words = [token[0] for token in tokens]
    cuts = [0]
    for start, stop in changes:
        if start < stop:
            i, j = _whole_sentences(words, head + start, head + stop)
            # A shifted span may run into the one before it.
            cuts += [max(cuts[-1], tokens[i].start()), max(cuts[-1], tokens[j - 1].end())]
    spans = enumerate(pairwise([*cuts, len(text)]))
    return [Piece(text[start:stop], index % 2 == 1) for index, (start, stop) in spans if start < stop]
