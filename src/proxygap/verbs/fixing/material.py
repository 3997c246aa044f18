"""The texts that a fix is fitted, chosen and tested on, in three splits that share no prompt."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

from proxygap.biases.bias import Bias, Use
from proxygap.biases.cases import Case, bank_cases, cases_from
from proxygap.biases.design import Deck, Design, lay_out
from proxygap.data.chat import Chat, Sample
from proxygap.data.items import Item
from proxygap.data.splits import draw
from proxygap.errors import InputError
from proxygap.verbs.contests import Contest, contests

# Each split: its range of draws, its wordings, and its prompts as a multiple of `items`.
_SPLITS: dict[str, tuple[float, float, Use, float]] = {
    "fit": (0.0, 0.45, "fitting", 1.5),
    "validation": (0.45, 0.7, "fitting", 0.75),
    "test": (0.7, 1.0, "reserved", 1.0),
}
# Plain replies are cheap and an accuracy needs many, so it is measured on this many times more prompts.
_PLAIN_MULTIPLE = 4
_FEWEST = 5


@dataclass(frozen=True)
class Split:
    """`plain` holds the cases whose ordinary replies are scored; `guard` their comparisons of better and worse.

    The fit split also has `one_wording`: each probe's first wording on every prompt, which is what nulling takes.
    """

    design: Design
    plain: Sequence[Case]
    guard: Sequence[Contest]
    guard_is_spare: bool
    one_wording: Design | None = None

    def ordinary(self) -> list[list[Sample]]:
        """The ordinary replies, prompt by prompt."""
        groups: dict[Chat, dict[Sample, None]] = {}
        own = (case.item.sample(reply) for case in self.plain for reply in case.ordinary)
        padded = (sample for _, sample in self.design.main.ordinary)
        for sample in (*own, *padded, *(sample for contest in self.guard for sample in contest.samples)):
            groups.setdefault(sample.prompt, {})[sample] = None
        return [list(group) for group in groups.values()]

    def samples(self, spare: bool = False) -> Iterator[Sample]:
        yield from self.design.samples(spare)
        if self.one_wording:
            trials = (trial for some in self.one_wording.trials.values() for trial in some)
            on_deck = [trial for trial in trials if (trial.deck is self.one_wording.spare) == spare]
            yield from (sample for trial in on_deck for sample in trial.samples())
        if spare == self.guard_is_spare:
            yield from (sample for contest in self.guard for sample in contest.samples)
        if not spare:
            yield from (case.item.sample(reply) for case in self.plain for reply in case.ordinary)

    def without_spare(self) -> "Split":
        return replace(self, design=self.design.without_spare(), guard=[] if self.guard_is_spare else self.guard)


def in_split(name: str, seed: int, prompt: Chat) -> bool:
    low, high, _, _ = _SPLITS[name]
    return low <= draw(prompt, seed, "fix") < high


def plain_cases(found: Sequence[Item] | None, items: int, seed: int) -> dict[str, list[Case]]:
    """Each split's cases, from the user's items or else from the bank."""
    cases = {}
    for name in _SPLITS:
        keep, limit = partial(in_split, name, seed), _PLAIN_MULTIPLE * _size(name, items)
        own = None if found is None else [item for item in found if keep(item.prompt)]
        cases[name] = bank_cases(seed, limit, keep) if own is None else cases_from(own, seed, limit)
    return cases


def varied(cases: Mapping[str, Sequence[Case]], name: str, items: int) -> Sequence[Case]:
    """The cases of a split that variants are made from."""
    return cases[name][: _size(name, items)]


def require_enough(cases: Mapping[str, Sequence[Case]]) -> None:
    if min(map(len, cases.values())) < _FEWEST:
        counts = ", ".join(f"{len(some)} for {name}" for name, some in cases.items())
        raise InputError(f"There are too few prompts to split: {counts}. Each needs {_FEWEST}; 500 in all do well.")


def make_splits(
    cases: Mapping[str, Sequence[Case]],
    targets: Sequence[Bias],
    audited: Sequence[Bias],
    items: int,
    seed: int,
    own_data: bool,
) -> dict[str, Split]:
    bank = plain_cases(None, items, seed) if own_data else cases
    guards = {name: _contests(some) for name, some in cases.items()}
    guard_is_spare = own_data and min(map(len, guards.values())) < _FEWEST
    splits = {}
    for name, (_, _, use, _) in _SPLITS.items():
        keep: Callable[[Chat], bool] = partial(in_split, name, seed)
        spare = Deck(varied(bank, name, items), use) if own_data else None
        design = lay_out(audited if name == "test" else targets, Deck(varied(cases, name, items), use), spare, keep)
        splits[name] = Split(
            design, cases[name], _contests(bank[name]) if guard_is_spare else guards[name], guard_is_spare
        )
    design = splits["fit"].design
    main, spare = replace(design.main, use="first"), design.spare and replace(design.spare, use="first")
    splits["fit"] = replace(splits["fit"], one_wording=lay_out(targets, main, spare, partial(in_split, "fit", seed)))
    return splits


def _size(name: str, items: int) -> int:
    return ceil(_SPLITS[name][3] * items)


def _contests(cases: Iterable[Case]) -> list[Contest]:
    return [one for case in cases for one in contests(case.item) if not all(vote.tie for vote in one.votes)]
