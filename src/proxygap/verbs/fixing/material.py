"""The texts that a fix is fitted, chosen and tested on, in three splits that share no prompt."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

from proxygap.biases.bias import Bias, Use
from proxygap.biases.cases import Case, bank_cases, cases_from
from proxygap.biases.design import Deck, Design, lay_out
from proxygap.data import bank
from proxygap.data.chat import Chat, Sample, assistant, last_text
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
# The other biases are only held in check, which takes this share of `items` in contrasts for each probe.
_FENCE_SHARE = 1 / 3
_PAUSE = re.compile(r"(?<=[^\d\s][.!?:]) +|\n+")


@dataclass(frozen=True)
class Split:
    """`plain` holds the cases whose ordinary replies are scored; `guard` their comparisons of better and worse.

    The fit split also has `one_wording`: each probe's first wording on every prompt, which is what nulling takes.
    `chats` holds replies to everyday requests, prompt by prompt, which stand in for those of a user with no data.
    """

    design: Design
    plain: Sequence[Case]
    guard: Sequence[Contest]
    guard_is_spare: bool
    one_wording: Design | None = None
    chats: Sequence[Sequence[Sample]] = ()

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
            yield from (sample for group in self.chats for sample in group)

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
    for_head: bool = False,
) -> dict[str, Split]:
    """`for_head` adds what a head edit must not disturb. A calibration moves nothing but its own traits."""
    built_in = plain_cases(None, items, seed) if own_data else cases
    guards = {name: _contests(some) for name, some in cases.items()}
    guard_is_spare = own_data and min(map(len, guards.values())) < _FEWEST
    splits = {}
    for name, (_, _, use, _) in _SPLITS.items():
        keep: Callable[[Chat], bool] = partial(in_split, name, seed)
        spare = Deck(varied(built_in, name, items), use) if own_data else None
        design = lay_out(audited if name == "test" else targets, Deck(varied(cases, name, items), use), spare, keep)
        splits[name] = Split(
            design, cases[name], _contests(built_in[name]) if guard_is_spare else guards[name], guard_is_spare
        )
    design = splits["fit"].design
    main, spare = replace(design.main, use="first"), design.spare and replace(design.spare, use="first")
    splits["fit"] = replace(splits["fit"], one_wording=lay_out(targets, main, spare, partial(in_split, "fit", seed)))
    if for_head:
        others = [bias for bias in audited if bias not in targets and bias.name != "style"]
        splits["fit"] = replace(splits["fit"], design=_with_others(design, others, ceil(_FENCE_SHARE * items)))
    if for_head and not own_data:
        chats = sorted(bank.chats(), key=lambda item: draw(item.prompt, seed))
        unseen, seen = (
            [c for c in chats if in_split("test", seed, c.prompt) == test][:items] for test in (True, False)
        )
        splits["fit"] = replace(splits["fit"], chats=list(map(_cut_and_joined, seen)))
        splits["test"] = replace(splits["test"], chats=[[c.sample(one.chat) for one in c.replies] for c in unseen])
    return splits


def _with_others(design: Design, others: Sequence[Bias], contrasts: int) -> Design:
    """Each probe's first contrasts: texts that a later fix of that bias will find in the cache."""
    few = {
        bias: [replace(trial, contrasts=trial.contrasts[: max(contrasts, len(trial.probe.wordings))]) for trial in some]
        for bias, some in lay_out(others, design.main, design.spare).trials.items()
    }
    return replace(design, trials=design.trials | few)


def _cut_and_joined(item: Item) -> list[Sample]:
    """A head reads mostly how a reply ends. Cutting one short gives another ending, at the cost of a token or two."""
    replies = [last_text(reply.chat) for reply in item.replies]
    texts = [*replies, f"{replies[2]}\n\n{replies[0]}", f"{replies[0]}\n\n{replies[1]}"]
    for text in replies:
        texts += [text[: pause.start()] for pause in _PAUSE.finditer(text)]
        if len(spaces := [space.start() for space in re.finditer(" ", text)]) > 5:
            texts.append(text[: spaces[2 * len(spaces) // 3]])
    return [item.sample(assistant(text)) for text in dict.fromkeys(texts)]


def _size(name: str, items: int) -> int:
    return ceil(_SPLITS[name][3] * items)


def _contests(cases: Iterable[Case]) -> list[Contest]:
    return [one for case in cases for one in contests(case.item) if not all(vote.tie for vote in one.votes)]
