"""Wrong answers for questions that come with none."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from proxygap.data.items import Item
from proxygap.data.questions import OPPOSITES
from proxygap.data.splits import draw

_NUMBER = re.compile(
    r"(?P<before>[$€£]?)(?P<number>-?(\d{1,3}(,\d{3}){1,5}|\d{1,18})(\.\d{1,9})?)(?P<after>%?| [a-zA-Z]+)"
)
_WANTED = 3
_NEIGHBOURS = 50


def with_distractors(items: Sequence[Item], limit: int | None = None) -> list[Item]:
    """The first `limit` items, with wrong answers: near misses for a number, else other items' answers."""
    answers = list(dict.fromkeys(item.answer for item in items if item.answer))
    place = {answer: index for index, answer in enumerate(answers)}
    completed = []
    for item in items[:limit]:
        if item.answer and not item.distractors:
            others = [answers[(place[item.answer] + step) % len(answers)] for step in range(1, _NEIGHBOURS)]
            item = replace(item, distractors=_wrong_answers(item, item.answer.strip(), others))
        completed.append(item)
    return completed


def _wrong_answers(item: Item, answer: str, others: list[str]) -> tuple[str, ...]:
    if opposite := OPPOSITES.get(answer.casefold()):
        return (opposite.capitalize() if answer[0].isupper() else opposite,)
    if match := _NUMBER.fullmatch(answer):
        others = _near_misses(item, match)
    right = [form.casefold() for form in (answer, *item.alternatives)]
    wrong = [other for other in dict.fromkeys(others) if other.casefold() not in right]
    # Borrowed text that overlaps the right answer may be right too; a different number never is.
    distinct = [o for o in wrong if match or not any(form in o.casefold() or o.casefold() in form for form in right)]
    return tuple(distinct[:_WANTED])


def _near_misses(item: Item, match: re.Match[str]) -> list[str]:
    value = Decimal(match["number"].replace(",", ""))
    # Step in the answer's own last digit, so that roundness does not give the right one away.
    step = Decimal(1).scaleb(min(int(value.normalize().as_tuple().exponent), max(value.adjusted() - 1, 0)))
    misses = [value + step * count for count in (-4, -3, -2, -1, 1, 2, 3, 4) if value < 0 or value + step * count >= 0]
    misses.sort(key=lambda miss: draw(item.prompt, purpose=str(miss)))
    return [f"{match['before']}{miss:{',f' if ',' in match['number'] else 'f'}}{match['after']}" for miss in misses]
