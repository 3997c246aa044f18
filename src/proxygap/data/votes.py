"""Labels that say which of a row's outputs is better."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from math import comb
from typing import Any

from proxygap.data.cells import decoded, is_missing, is_truth, number, one_spelling, short_text, shown, truth
from proxygap.data.columns import LABEL_ROLES, folded, tag
from proxygap.data.items import Reply, Vote
from proxygap.data.limits import limit_pairs
from proxygap.data.rows import LOOK_AHEAD, Row
from proxygap.errors import InputError

_TIE = re.compile(r"(tied?|draw|equal(ly)?|same|both|neither)\b.*|about the same|(?:[a-j]|\d) ?= ?(?:[a-j]|\d)")
_COMPARISON = re.compile(r"([a-j]|\d) ?(>+|<+) ?([a-j]|\d)")
_WINNER = re.compile(
    r"(?:(?:model|output|response|completion|answer|assistant|option|reply) ?)?"
    r"([a-j]|\d+|first|second|left|right)"
    r"(?: is)?(?: (?:slightly|much|clearly|significantly|somewhat|strongly))?(?: (?:better|wins|preferred))?"
)
_PLACES = {"first": 0, "left": 0, "second": 1, "right": 1} | {one: at for at, one in enumerate("abcdefghij")}


def read_votes(row: Row, replies: Sequence[Reply]) -> tuple[Vote, ...]:
    """One vote for each label, or for each output that a label's winner beats. A blank label is no vote."""
    return tuple(vote for _, vote in votes_by_column(row, replies))


def votes_by_column(row: Row, replies: Sequence[Reply]) -> Iterator[tuple[str, Vote]]:
    """Each vote with the name of its column, or with "" where the row has only one column of labels."""
    role = _label_role(row)
    if role is None:
        return
    everyone = tuple(range(len(replies)))
    pairs = comb(len(replies), 2)
    names = row.layout[role] if len(row.layout[role]) > 1 else ("",)
    for name, value in zip(names, map(decoded, row.all(role)), strict=True):
        contests: list[tuple[Any, tuple[int, ...]]]
        if not isinstance(value, list) or not value:
            contests = [(value, everyone)]
        elif len(replies) == 2:
            contests = [(label, everyone) for label in value]
        elif len(value) == pairs:
            contests = list(zip(value, combinations(everyone, 2), strict=True))
        else:
            raise InputError(f"{len(replies)} outputs need {pairs} pairwise labels (1-2, 1-3, ...), not {len(value)}.")
        for label, among in contests:
            if is_missing(label):
                continue
            at = _winner(row, role, label, [replies[one] for one in among])
            if at is None:
                limit_pairs(comb(len(among), 2))
                yield from ((name, Vote(one, other, tie=True)) for one, other in combinations(among, 2))
            else:
                yield from ((name, Vote(among[at], other)) for other in among if other != among[at])


def _label_role(row: Row) -> str | None:
    return next((role for role in LABEL_ROLES if role in row.layout), None)


def _winner(row: Row, role: str, label: object, among: Sequence[Reply]) -> int | None:
    """The winner's place in `among`, or None for a tie."""
    if role == "first_wins" and is_truth(label) and short_text(label).casefold() != "right":
        return int(not truth(label))
    value = _numeric(label)
    if value is None:
        at = by_words(short_text(label), among)
    elif role == "winner_index" and value == len(among) == 2:
        at = None
    else:
        at = _by_number(value, _coding(row) if role == "label" else role)
    if at is not None and not 0 <= at < len(among):
        raise InputError(
            f"the label {shown(label)} names none of the {len(among)} outputs; use 1, 2 and 0 for a tie, or"
            " a, b and tie. --column label=NAME names another column, and --column label= ignores it."
        )
    return at


def _numeric(label: object) -> float | None:
    with suppress(InputError):
        return None if isinstance(label, bool) else number(label)
    return None


def _by_number(value: float, coding: str) -> int | None:
    """A place, None for a tie, or -1 for a number that the coding does not have."""
    if coding == "second_margin":
        return None if value == 0 else int(value > 0)
    if coding == "winner_number" and value == 0:
        return None
    place = {"winner_number": value - 1, "winner_index": value, "first_wins": 1 - value}[coding]
    if 0 < place < 1:
        return None if place == 0.5 else round(place)
    return int(place) if place.is_integer() else -1


def by_words(label: str, among: Sequence[Reply]) -> int | None:
    for names in ([reply.name for reply in among], [reply.generator or "" for reply in among]):
        matches = [at for at, name in enumerate(names) if name and folded(name) == folded(label)]
        if len(matches) == 1:
            return matches[0]
    words = " ".join(re.sub(r"[-_()\[\].]", " ", one_spelling(label)).split())
    if _TIE.fullmatch(words):
        return None
    if found := _COMPARISON.fullmatch(words):
        winner = found[1] if found[2].startswith(">") else found[3]
    elif found := _WINNER.fullmatch(words):
        winner = found[1]
    else:
        return -1
    tags = [tag(reply.name) for reply in among]
    if winner in tags:
        return tags.index(winner)
    return _PLACES.get(winner, int(winner) - 1 if winner.isdecimal() and len(winner) < 4 else -1)


def _numbers_used(rows: Iterator[Row], role: str) -> Counter[float]:
    """Reads on to the end of the table only while the labels are all 0 or 1."""
    used: Counter[float] = Counter()
    for count, row in enumerate(rows):
        for value in map(decoded, row.all(role)):
            labels = value if isinstance(value, list) else [value]
            used.update(found for found in map(_numeric, labels) if found is not None)
        if count >= LOOK_AHEAD and not used.keys() <= {0, 1}:
            break
    return used


def _uneven(one: int, other: int) -> bool:
    """Whether two counts differ by half as much again, and by more than chance explains."""
    return max(one, other) > 1.5 * min(one, other) and (one - other) ** 2 > 4 * (one + other)


def _zero_ties(used: Counter[float], numbered: bool) -> bool:
    """Whether 0 is the tie, where 0, 1 and 2 could also be first, second and tie. Each side wins about as often."""
    if not used.keys() <= {0, 1, 2}:
        return True
    zeros, ones, twos = used[0], used[1], used[2]
    if not numbered:
        return zeros < min(ones, twos) and _uneven(zeros, min(ones, twos))
    # The labels 1 and 2 name the columns, so here it is the other reading that needs a sign.
    return not (min(zeros, ones) > 1.5 * twos or (ones and _uneven(ones, twos) and not _uneven(zeros, ones)))


def _coding(row: Row) -> str:
    """How a table's numeric labels are meant, going by the outputs' names and the labels that occur."""
    tags = [tag(column) for column in row.layout.get("outputs", ())]
    if tags[:1] == ["0"]:
        return "winner_index"
    used = row.convention(_numbers_used, "label")
    # Among three or more outputs 0, 1 and 2 may also be positions, unless the labels come pair by pair.
    pairwise = len(tags) == 2 or isinstance(decoded(row.get("label")), list)
    numbered = tags[:1] == ["1"]
    if min(used) >= 0 and max(used) > 1 and (0 not in used or (pairwise and _zero_ties(used, numbered))):
        return "winner_number"
    if used.keys() == {1} and numbered:
        return "winner_number"
    name = ",".join(row.layout["label"])
    raise InputError(
        f"the labels in {name!r} ({', '.join(f'{one:g}' for one in sorted(used)[:8])}) can be read in more"
        f" than one way. Pass --column winner_index={name} if 0 is the first output, 1 the second and 2 a tie;"
        f" --column first_wins={name} if 1 is the first and 0 the second; --column winner_number={name} if 1"
        f" is the first, 2 the second and 0 a tie; or --column second_margin={name} if below 0 is the first"
        " and above 0 the second."
    )
