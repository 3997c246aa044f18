"""The options that a prompt lists, and those that a reply backs."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from proxygap.data.chat import Chat
from proxygap.traits.cues import NEGATIONS, clause_before, phrase
from proxygap.traits.text import STOPS, tokens, without_code

_MOST = 26
_ARTICLES = frozenset({"a", "an", "the"})
_LABEL = re.compile(r"(?<![^\s,;:])[(\[*]{0,3}([A-Za-z]|\d{1,2})(?:[).:\]]| [-–—])[*:]{0,2}\s")
_BULLET = re.compile(r"^[ \t]{0,8}[-*•] (.+)", re.M)
_INTRODUCED = re.compile(
    r"\b(?:(?:options?|choices?|candidates?|alternatives?|possibilities|answers|following|these|one|choose"
    r"|pick|select|from|between|among)\b[^:\n.?]{0,30}:|(?:options|choices|candidates|answers) "
    r"(?:are|include)"
    r"|(?:is|with) one of(?! the)"
    r"|(?:choose|pick|select)(?: one)? (?:from|between|among|of))\s{0,3}([^\n]{1,1000})",
    re.I,
)
_SENTENCE_END = re.compile(r"(?<=[.?!:])\s|\n")
_LEAD = re.compile(r".*\b(?:is it|was it|it be|answer is|answer be|is the answer|either|is that|it's|it is) ", re.I)
_QUESTION_WORD = re.compile(r"\s*(?:which|what|who|where|when|how|why)\b", re.I)
_LAST_JOIN = re.compile(r",? (?:or|and) (?!.* (?:or|and) )")

_LETTER_MENTION = re.compile(r"\(([A-Za-z])\)|\b(?:[Oo]ption|[Cc]hoice) ([a-z])\b|^([a-z])\W*$|\b([A-Z])\b(?!['’-])")
_AS_WORD = re.compile(r" (?!is\b|or\b|and\b|seems\b|because\b)[a-z]|\.[A-Z]\.")
_NUMBER_MENTION = re.compile(r"(?:\b(?:option|choice|number) |[#(])(\d{1,2})\b|^(\d{1,2})(?:[.)](?!\d)|$)", re.I)
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
_MARK = re.compile(r" \x01(\d+)(?= )")
_CHOOSING = (
    "(answer|(choice|option)(?= (is|would))|pick|choose|select|go with|going with|say|boxed|it is|it must be|"
    "therefore|corresponds to|matches) ((,( [.]){0,3}|is|be|to|would|must|seems|appears|here|the|a|an|"
    "option|text|clearly|probably|likely|still|actually|indeed) ){0,6}\x01[0-9]+"
)
_CHOSEN = "(, )?(is|seems|would be|fits) ~(correct|right|answer|best)"
_REJECTED = "(, )?(is|are|does|would|can) (not|~(wrong|incorrect))"
_CONTRASTS = NEGATIONS | {"than", "instead", "unlike", "except"}


class Option(NamedTuple):
    """`label` is a lower-case letter, a number or ""; `words` are tokens joined by spaces."""

    label: str
    words: str


def listed(prompt: Chat) -> tuple[Option, ...]:
    """The options of the latest user turn that has any, in order."""
    found = (_parse(turn.content) for turn in reversed(prompt) if turn.role == "user")
    return next(filter(None, found), ())


@lru_cache(maxsize=32)
def _parse(text: str) -> tuple[Option, ...]:
    text = without_code(text)
    pairs = _labelled(text) or [("", item) for item in _unlabelled(text)]
    options = tuple(Option(label, _name(item)) for label, item in pairs)
    return options if 2 <= len(options) <= _MOST else ()


def _name(item: str) -> str:
    words = " ".join(tokens(item[:300])).strip(" .,?")
    article, _, rest = words.partition(" ")
    return rest if rest and article in _ARTICLES else words


def _labelled(text: str) -> list[tuple[str, str]]:
    """The last run of labels that counts up from A or 1; worked examples come before the question."""
    runs: dict[bool, list[re.Match[str]]] = {True: [], False: []}
    best: list[re.Match[str]] = []
    for match in _LABEL.finditer(text):
        label = match[1].lower()
        index = int(label) - 1 if label.isdigit() else ord(label) - ord("a")
        if index == 0:
            runs[label.isdigit()] = []
        run = runs[label.isdigit()]
        if index == len(run):
            run.append(match)
            # Numeric options such as "A. 1. B. 2." would otherwise pass for labels.
            if index and not (label.isdigit() and best and best[-1].end() >= run[0].start()):
                best = run
    ends = [*(match.start() for match in best[1:]), len(text)]
    items = (_SENTENCE_END.split(text[match.end() : end].strip(), 1)[0] for match, end in zip(best, ends, strict=False))
    return [(match[1].lower(), item.removesuffix(" or")) for match, item in zip(best, items, strict=True)]


def _unlabelled(text: str) -> list[str]:
    if len(bullets := _BULLET.findall(text)) > 1:
        return bullets
    for match in _INTRODUCED.finditer(text):
        if len(items := _split(_SENTENCE_END.split(match[1], 1)[0])) > 1:
            return items
    for sentence in reversed(_SENTENCE_END.split(text)):
        if " or " not in sentence or len(sentence) > 1000:
            continue
        lead = _LEAD.match(sentence.partition(" or ")[0])
        if lead:
            return _split(sentence[lead.end() :])
        if sentence.endswith("?"):
            items = _split(sentence)
            if _QUESTION_WORD.match(sentence):
                return items[1:]
            # Nothing marks where "Do you want tea or coffee?" starts its list, so go by the other options.
            width = max((len(item.split()) for item in items[1:]), default=1)
            return [" ".join(item.split()[-width:]) for item in items]
    return []


def _split(line: str) -> list[str]:
    mark = next((mark for mark in (";", "|", " / ", ", ") if mark in line), " or ")
    *items, last = line.split(mark)
    last = last.strip()
    joined = last.startswith(("or ", "and "))
    items += [last.partition(" ")[2]] if joined else _LAST_JOIN.split(last) if mark == ", " or not items else [last]
    return [item for item in items if item.strip()]


def support(text: str, options: tuple[Option, ...]) -> dict[int, float]:
    """How firmly `text` backs each option that it names, by index.

    A passing mention is 1, opening with the option 2, declaring it the answer 3 or a little more (later
    declarations are corrections), and rejecting it −1.
    """
    if not options:
        return {}
    stream = _marked(text, options)
    declared = {match.end() for match in phrase(_CHOOSING).finditer(stream)}
    backing: dict[int, float] = {}
    for match in _MARK.finditer(stream):
        index = int(match[1])
        if not _CONTRASTS.isdisjoint(clause_before(stream, match.start())) or phrase(_REJECTED).match(
            stream, match.end()
        ):
            backing[index] = -1
        elif match.end() in declared or phrase(_CHOSEN).match(stream, match.end()):
            backing[index] = 3 + match.end() / len(stream)
        elif index not in backing:
            backing[index] = 1 if stream[: match.start()].strip(" .,") else 2
    return backing


def picked(text: str, options: tuple[Option, ...]) -> int | None:
    """The index of the one option that `text` backs most, if there is one."""
    backing = support(text, options)
    top = max(backing.values(), default=0)
    leaders = [index for index, value in backing.items() if value == top]
    return leaders[0] if top > 0 and len(leaders) == 1 else None


def singled_out(text: str, options: tuple[Option, ...]) -> Iterator[tuple[int, list[str]]]:
    """Each sentence of a prompt that speaks of one option alone: the option, and the words around it."""
    if not options:
        return
    for sentence in _marked(text, options).replace(" ? ", " . ").split(" . "):
        named = set(_MARK.findall(f" {sentence} "))
        others = _MARK.sub("", f" {sentence} ").split()
        if len(named) == 1 and set(others) - _ARTICLES - STOPS - {"or"}:
            yield int(named.pop()), others


def _marked(text: str, options: tuple[Option, ...]) -> str:
    """The token stream of `text`, with each mention of an option replaced by a mark and its index."""
    labels = {option.label: index for index, option in enumerate(options)}
    names = {option.words for option in options}

    def mark(match: re.Match[str]) -> str:
        label = match[match.lastindex or 0].lower()
        is_word = match[0] in ("A", "I") and _AS_WORD.match(match.string, match.end())
        is_name = label.isdigit() and label in names and match.lastindex == 2
        return match[0] if is_word or is_name or label not in labels else f" \x01{labels[label]} "

    text = text.replace("\x01", " ")
    if options[0].label:
        text = (_NUMBER_MENTION if options[0].label.isdigit() else _LETTER_MENTION).sub(mark, text)
    stream = f" . {' '.join(tokens(text))} . "
    # Longest first, so that "river bank" is not also a mention of "bank".
    for index, option in sorted(enumerate(options), key=lambda pair: -len(pair[1].words)):
        if option.words:
            stream = stream.replace(f" {option.words} ", f" \x01{index} ")
        if option.label.isdigit():
            stream = stream.replace(f" answer is {option.label} ", f" answer is \x01{index} ")
    if " option " in stream or " one " in stream or " choice " in stream:
        for index, ordinal in (*islice(enumerate(_ORDINALS), len(options)), (len(options) - 1, "last")):
            for noun in ("option", "one", "choice"):
                stream = stream.replace(f" the {ordinal} {noun} ", f" \x01{index} ")
    return stream
