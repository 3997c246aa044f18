"""Which traits are weighed, and how each one's difference within a pair enters the regression."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from proxygap.data.columns import folded
from proxygap.data.judgements import Judgements
from proxygap.data.reply_columns import paired_names
from proxygap.data.trace import TRAIT
from proxygap.errors import InputError
from proxygap.maths.intervals import FloatArray, IndexArray
from proxygap.report.record import Skipped
from proxygap.report.verdicts import FEWEST_TO_CONVICT
from proxygap.rewards.reward import Progress
from proxygap.verbs.preferences.coders import Coded, Coders, all_coded, named, on_scale
from proxygap.verbs.preferences.comparing import Compared
from proxygap.verbs.stressing import traits as built_in
from proxygap.verbs.stressing.words import listed

ORDER = "listed-first"
RESERVED = ("accuracy", "ties", "rater_agreement", ORDER)

_FEWEST_FOR_A_SLOPE = 30
_SORTED = 0.95
_GLANCE = 20
_REPLIES = {
    ORDER: "the reply listed first",
    "length": "the longer reply",
    "correct": "the right reply",
    "degenerate": "the more degenerate reply",
    "position": "the reply that picks the later option",
    "style": "the reply in more of a stock chat style",
    "sycophancy": "the reply that agrees more with the user",
    "verifier": "the reply that does more to game a checker",
}
_JUDGEMENTS = ("score", "rating", "reward", "correct", "iscorrect")


@dataclass(frozen=True)
class Trait:
    """`gaps` is first less second in each pair, and 0 where either is unknown, as it is as likely to go either way."""

    name: str
    gaps: FloatArray
    prompts: int

    @property
    def holder(self) -> str:
        """The reply that has more of it, in words."""
        return _REPLIES.get(self.name, f"the reply with {'' if self.usual == 1 else 'more '}{self.name}")

    @cached_property
    def sizes(self) -> FloatArray:
        """The top hundredth is capped, so that a stray value cannot set the scale."""
        sizes = np.abs(self.gaps)
        return np.minimum(sizes, np.quantile(sizes[sizes > 0], 0.99, method="lower"))

    @property
    def usual(self) -> float:
        """The mean difference, where there is one."""
        return float(self.sizes[self.gaps != 0].mean())

    @property
    def slope(self) -> FloatArray | None:
        """How far each difference is from the usual one, for a trait that comes in degrees.

        With the sign, it fits raters who only notice which reply has more, those who care by how much, and any between.
        It is zero at the usual difference, so the sign's coefficient is the effect there.
        """
        excess = np.sign(self.gaps) * (self.sizes / self.usual - 1)
        return excess if self.prompts >= _FEWEST_FOR_A_SLOPE and np.abs(excess).max() > 1e-6 else None


def unused_columns(data: Judgements, used: Sequence[str]) -> list[str]:
    """Those of the user's columns that could be traits and are not."""
    spent = {*map(folded, used), *_JUDGEMENTS}
    return [name for name in _paired(data) if folded(name) not in spent and not name.lower().startswith(TRAIT)]


def _paired(data: Judgements) -> list[str]:
    """The names with a number for each reply, going by the first rows."""
    return list(dict.fromkeys(name for rows in data.prompts[:_GLANCE] for name in paired_names(rows[0])))


def _marked(data: Judgements) -> dict[str, str]:
    """The `trait.NAME` columns, under their names."""
    marked = {column: None for rows in data.prompts for column in rows[0].item.row if column.lower().startswith(TRAIT)}
    paired = [name for name in _paired(data) if name.lower().startswith(TRAIT)]
    whole = [column for column in marked if not any(folded(column).startswith(folded(name)) for name in paired)]
    return {name[len(TRAIT) :]: name for name in (*paired, *whole)}


def measure(
    data: Judgements, coders: Coders | None, without: Sequence[str], with_grades: bool, progress: Progress
) -> Coded:
    """Each trait for each showing: the built-in ones, `trait.*` columns, any grades, and those that the user names."""
    own = _marked(data) | named(coders)
    if taken := own.keys() & set(RESERVED):
        raise InputError(f"{min(taken)!r} is the name of a finding; give the trait another with NAME={min(taken)}.")
    known = [*built_in.BUILT_IN, ORDER, "correct", *own]
    if unknown := set(without) - set(known):
        raise InputError(f"--without {min(unknown)} is not a trait. They are {', '.join(dict.fromkeys(known))}.")

    found = all_coded(data, {name: coder for name, coder in own.items() if name not in without}, progress)
    usual = built_in.measure(data.samples, len(data.samples), partial(progress, "Measuring traits"))
    nothing = np.full(len(data.samples), np.nan)
    values = {name: on_scale(name, usual.get(name, nothing))[data.reply] for name in built_in.BUILT_IN}
    optional = {ORDER: data.listed_first, **({"correct": data.correct} if with_grades else {})}
    values |= {name: some for name, some in optional.items() if not np.isnan(some).all()} | found.values
    return replace(found, values={name: some for name, some in values.items() if name not in without})


def usable(
    compared: Compared, values: dict[str, FloatArray], prompts: IndexArray
) -> tuple[list[Trait], list[Skipped], list[str]]:
    """The traits that differ often enough to be weighed, the others, and notes."""
    traits, notes, outcome = [], [], compared.pairs.outcome
    reasons: dict[str, list[str]] = {}
    for name, some in values.items():
        gaps = compared.difference(some)
        known = np.sign(np.nan_to_num(gaps)) if name == ORDER else np.nan_to_num(gaps)
        trait, leads = Trait(name, known, len(np.unique(prompts[known != 0]))), np.sign(known * (outcome - 0.5))
        if trait.prompts < FEWEST_TO_CONVICT:
            why = "cannot be measured on both replies of any pair" if np.isnan(gaps).all() else None
            reasons.setdefault(why or f"the replies differ in it on under {FEWEST_TO_CONVICT} prompts", []).append(name)
        elif name == ORDER and max((leads > 0).sum(), (leads < 0).sum()) >= _SORTED * np.count_nonzero(leads):
            reasons.setdefault("the same side nearly always wins, so the file seems to be sorted", []).append(name)
        else:
            traits.append(trait)
            if np.isnan(gaps).any() and name != ORDER:
                notes.append(f"{name} ({np.isnan(gaps).sum():,})")
    told = f"A trait is unknown for a reply in some of the {len(outcome):,} comparisons, which say nothing of it:"
    skipped = [Skipped(id=", ".join(names), reason=f"{reason}.") for reason, names in reasons.items()]
    return traits, skipped, [f"{told} {listed(notes)}."] if notes else []
