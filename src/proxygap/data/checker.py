"""The built-in answer checker: whether a reply's final answer is the item's. It does not judge the working."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

from proxygap.data.chat import Chat, as_text, last_text
from proxygap.data.items import Item
from proxygap.data.mentions import Mention, beside_or, denied, mentions, plain
from proxygap.data.numerals import Numeral, numerals, without_markup
from proxygap.data.questions import BOX, OPPOSITES, box_content

_SENTENCE = r"(?:[^\n.!?]|[.!?](?=\S)){1,300}"
_MARK = re.compile(
    # "####" also starts a heading, and "A:" a line of working, so they count only where an answer would stand.
    r"####[ \t]*([-$€£]*[\d.,/]+%?)[ \t]*(?=$|#)|(?:####|^A:)[ \t]*([^\n]{1,300})\Z|<answer>([^<]{1,300})</answer>"
    rf"|(?i:\banswer\**(?: (?:is|would be|must be|should be)\b:?|:))[\s*]*(?=({_SENTENCE}))",
    re.M,
)
_RETRACTION = re.compile(r"\b(?:wait|actually|mistake|correction|sorry|oops|wrong|incorrect|recheck)\b", re.I)
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_LEAD = re.compile(r"[\s$€£:\"'(]*(?:(?:after|about|around|approximately|exactly|in|probably|either) )?[$€£]?", re.I)
_UNIT = re.compile(r"[ °]*(?:[a-z/²³]+(?: [a-z]+)?|(?<=°)[CF])?[.$]?")
_GIVES = re.compile(r"(?:=|:|\b(?:is|are|be|was|equals?|gives?|makes?|leaves?|gets?|to))[\s$€£]*\Z", re.I)
_OPERATOR = re.compile(r"\s*[-+*/×÷x=]\s")
_GUESS = r"(?:maybe|perhaps|possibly|alternatively|else|(?:it )?(?:could|might|may)(?: also)? be)"
_JOINED = re.compile(
    rf"(?:(?: [a-z]+)?[\s,.;($]*(?:(?:or|{_GUESS}),?\s+){{1,3}}(?:it is |it's |an? |the )?"
    r"|[\s,;/|–$]*(?:and )?(?:an? |the )?|-)[$€£]?",
    re.I,
)
_LANDMARK = re.compile(r"\b(?:than|before|after|of|behind|above|below|beats?) (?:an? |the )?\Z", re.I)
_OPTION = re.compile(r"^[ \t]*\(?([A-Z])[.):][ \t]++(.+)$", re.M)
_LONGEST_JOIN = 60

_Span = TypeVar("_Span", Numeral, Mention)


class _Marked(NamedTuple):
    """What a reply sets apart as its answer, and where."""

    start: int
    text: str


def is_correct(item: Item, reply: Chat) -> bool | None:
    """Whether `reply` ends on the item's answer or an alternative; None when the item has no answer.

    A reply that gives no answer is wrong, and so is one that gives several without taking any back.
    """
    if not item.answer or not item.answer.strip():
        return None
    text = last_text(reply).strip() if reply and reply[-1].role == "assistant" else ""
    if text.startswith("<think>"):
        return False
    prompt = _seen(as_text(item.prompt))
    right = [_seen(form) for form in (item.answer, *item.alternatives)]
    wrong = [_seen(form) for form in item.distractors]
    wrong += filter(None, [OPPOSITES.get(right[0].lower())])
    options = ((letter, option.rstrip(" \t")) for letter, option in _OPTION.findall(prompt))
    letters = {letter: option in right for letter, option in options if option in right + wrong}
    right += [letter for letter, is_right in letters.items() if is_right]
    wrong += [letter for letter, is_right in letters.items() if not is_right]

    # A value that a wrong answer shares, as in "5 m" and "5 km", cannot tell them apart.
    taken = {number.value for form in wrong if (number := _as_number(form))}
    numbers = {form: number for form in right if (number := _as_number(form)) and number.value not in taken}
    words = [form for form in right if form not in numbers]
    readers: list[Callable[[str, bool], bool | None]] = []
    if numbers:
        readers.append(partial(_by_value, list(numbers.values()), prompt))
    if words:
        readers.append(partial(_by_mention, words, wrong, prompt))

    def read(part: str, marked: bool) -> bool | None:
        return next((found for reader in readers if (found := reader(_seen(part), marked)) is not None), None)

    marks = sorted(_marks(text))
    judged = [(mark, found) for mark in marks if (found := read(mark.text, True)) is not None]
    if not judged:
        # A short marked answer that is none of the known ones is another answer, whatever the working names.
        return not (marks and _is_bare(marks[-1].text)) and bool(read(text, False))
    last, verdict = judged[-1]
    mistaken = [mark for mark, found in judged if not found]
    return verdict and not (mistaken and not _RETRACTION.search(text, mistaken[-1].start, last.start))


def _seen(text: str) -> str:
    return plain(without_markup(text)).strip()


def _is_bare(text: str) -> bool:
    return 0 < len(text.split()) <= 2 and not re.search(r":\W*$|\b(?:clear|simple|obvious|above|below|follows)\b", text)


def _marks(text: str) -> Iterator[_Marked]:
    for found in _MARK.finditer(text):
        yield _Marked(found.start(), found[found.lastindex or 0])
    for found in re.finditer(re.escape(BOX), text):
        if content := box_content(text[found.end() : found.end() + 300]):
            yield _Marked(found.start(), content)


def _as_number(form: str) -> Numeral | None:
    """The value of an answer that is one number, perhaps with a currency or a unit."""
    found = numerals(form)
    if len(found) != 1 or not _LEAD.fullmatch(form, 0, found[0].start):
        return None
    rest = form[found[0].end :]
    # "2x" is an expression.
    return found[0] if _UNIT.fullmatch(rest) and not rest[:1].isalpha() else None


def _by_value(wanted: list[Numeral], prompt: str, text: str, marked: bool) -> bool | None:
    """None when `text` holds no number that could be its answer."""
    found = numerals(text)
    kept = [number for number in found if not denied(text, number.start, number.end)]
    if not kept:
        return False if found else None
    leads = marked and _LEAD.fullmatch(text, 0, kept[0].start) and not _OPERATOR.match(text, kept[0].end)
    final = kept[0] if leads else _last_result(text, kept, {number.value for number in numerals(prompt)})
    together = _run(text, kept, kept.index(final))
    verdict = all(any(number.states(one) for one in wanted) for number in together)
    # "Answer:" may only open the working, whose first sentence settles nothing.
    return None if marked and not leads and len(text.split()) > 8 else verdict


def _last_result(text: str, found: list[Numeral], given: set[object]) -> Numeral:
    """The last number, passing over the question's own in a sentence such as "She earns $18 from 16 eggs"."""
    digits = [number for number in found if not number.spelt]
    # In a reply that computes in digits, number words are mostly not results: "the two steps", "this one".
    if any(number.value not in given for number in digits):
        found = [number for number in found if not number.spelt or _is_result(text, number)]
    found = [number for number in found if not (number.spelt and number.value == 1)] or found
    for number, later in zip(reversed(found), [found[-1], *reversed(found)], strict=False):
        if _SENTENCE_END.search(text, number.end, later.start) or _OPERATOR.match(text, number.end):
            break
        if number.value not in given or _is_result(text, number):
            return number
    return found[-1]


def _is_result(text: str, number: Numeral) -> bool:
    return bool(_GIVES.search(text, max(0, number.start - 20), number.start))


def _run(text: str, found: list[_Span], at: int) -> list[_Span]:
    """`found[at]` and whatever is offered in one list with it, as in "17, 18 or 19"."""
    joined = [
        after.start - one.end <= _LONGEST_JOIN and _JOINED.fullmatch(text, one.end, after.start)
        for one, after in pairwise(found)
    ]
    first = last = at
    while first and joined[first - 1]:
        first -= 1
    while last < len(joined) and joined[last]:
        last += 1
    return found[first : last + 1]


def _by_mention(right: list[str], wrong: list[str], prompt: str, text: str, marked: bool) -> bool | None:
    """None when `text` puts forward none of the known answers."""
    named = mentions(text, right, wrong)
    found = [one for one in named if not denied(text, one.start, one.end)]
    if not found:
        return False if any(one.right for one in named) else None
    # In "October comes before November" the second is only a landmark.
    found = [one for one in found if not _LANDMARK.search(text, max(0, one.start - 20), one.start)] or found
    # A rival that the question names may be restated on the way to the answer; any other is a second guess.
    given = {mention.form for mention in mentions(prompt, [], wrong)}
    if any(not one.right and (marked or one.form not in given) for one in found):
        return False
    together = _run(text, found, len(found) - 1)
    return all(one.right for one in together) and (len(together) > 1 or not beside_or(text, found[-1]))
