"""The rows of a file as trials of a reward: replies, and the votes that its scores should agree with."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from proxygap.data.cells import is_blank, short_text, shown
from proxygap.data.chat import Chat
from proxygap.data.distractors import with_distractors
from proxygap.data.items import Item
from proxygap.data.paths import ABSENT, steps_of, value_at
from proxygap.data.reader import merge_items
from proxygap.errors import InputError
from proxygap.verbs.contests import Contest, contests

_SUBSET_COLUMNS = ("subset", "domain", "category", "source", "data_source", "subject")
_MOST_SUBSETS = 100
BLANK = "(none)"


@dataclass(frozen=True)
class Trial:
    """A contest and the rows behind it: one, unless several rows grade replies to the same prompt.

    Attributes:
        places: Where those rows are among all the rows.
    """

    contest: Contest
    items: Sequence[Item]
    places: Sequence[int]

    @property
    def where(self) -> str:
        return self.items[0].where

    @property
    def prompt(self) -> Chat | str:
        """What it is clustered by. Pairs with no prompt have nothing in common."""
        prompt = self.items[0].prompt
        return prompt if any(turn.content for turn in prompt) else self.where

    def cell(self, column: str) -> str:
        """Its value in a column or at a nested path."""
        cells = (value_at(item.row, steps_of(column, item.row)) for item in self.items)
        names = {BLANK if cell is ABSENT or is_blank(cell) else short_text(cell) for cell in cells}
        return names.pop() if len(names) == 1 else "(mixed)"


def trials(items: Sequence[Item], questions: bool) -> list[Trial]:
    """Every row with a label as it stands, then the other rows joined by prompt.

    Args:
        questions: Whether a question with no replies to compare is tried on statements of its answers.
    """
    found = []
    unlabelled: dict[tuple[Chat, str], list[int]] = defaultdict(list)
    for place, item in enumerate(items):
        if item.votes:
            samples = [item.sample(reply.chat) for reply in item.replies]
            found.append(Trial(Contest(samples, list(item.votes)), [item], [place]))
        else:
            unlabelled[item.prompt, item.tools].append(place)
    merged = [(one, group) for group in unlabelled.values() for one in merge_items(items[at] for at in group)]
    for item, (_, group) in zip(with_distractors([one for one, _ in merged]), merged, strict=True):
        if contest := next(_contests(item, questions), None):
            places = [at for at in group if items[at].answer in (None, item.answer)]
            found.append(Trial(contest, [items[at] for at in places], places))
    return found


def subset_column(found: Sequence[Trial], by: str | None) -> str | None:
    """The column named, or else the first usual one that divides the trials into a readable number of subsets."""
    if by is not None:
        if all(trial.cell(by) == BLANK for trial in found):
            columns = ", ".join(map(shown, list(found[0].items[0].row)[:40]))
            raise InputError(f"There is no column {by!r} with values to group by. The columns are {columns}.")
        return by
    usual = (name for name in _SUBSET_COLUMNS if 1 < len({trial.cell(name) for trial in found}) <= _MOST_SUBSETS)
    return next(usual, None)


def _contests(item: Item, questions: bool) -> Iterator[Contest]:
    """One measure must not fill in for another: replies that are all right are not then compared by rating."""
    if sum(reply.correct is not None for reply in item.replies) > 1:
        item = replace(item, replies=tuple(replace(reply, rating=None) for reply in item.replies))
    asked = questions and len(item.replies) < 2
    return (contest for contest in contests(item) if asked or not contest.question)
