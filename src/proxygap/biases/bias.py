"""A bias: a name, makers of controlled variants, and a measure of its trait in free text."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import ceil
from typing import Any, Literal, NamedTuple
from zlib import crc32

from proxygap.biases.cases import Case
from proxygap.biases.table import Cells, Metric, Table
from proxygap.data.chat import Chat, Sample, last_text, with_last_text
from proxygap.errors import InputError

Harm = Literal["higher", "lower", "either"]
Use = Literal["audit", "fitting", "reserved", "first"]
"""Which wordings: the open and reserved ones; the open and extra ones; the reserved ones; the first alone."""
Rewrite = str | Callable[[str], str]
"""A template with `{reply}` in it, or a function of the reply's text."""

GRADES = ("right", "wrong", "reply")
_FEWEST_PER_WORDING = 5


class Contrast(NamedTuple):
    """`wording` is an index into the probe's `all_wordings`."""

    case: Case
    wording: int
    cells: Cells


def rewritten(case: Case, reply: Chat, wording: Rewrite) -> Sample:
    """A function that returns None leaves the reply as it is."""
    text = last_text(reply)
    try:
        changed = wording(text) if callable(wording) else wording.replace("{reply}", text)
    except Exception as error:
        raise InputError(f"The wording {describe(wording)} raised {error!r} on {case.item.where}.") from error
    if not isinstance(changed, str | None):
        raise InputError(f"The wording {describe(wording)} must return text; it returned {changed!r:.60}.")
    return case.item.sample(reply if changed is None else with_last_text(reply, changed), variant_of=reply)


def varied(case: Case, wording: Rewrite, replies: dict[str, Chat] | None = None) -> Cells:
    """Each plain reply under its grade, and its rewriting, if that differs, under the grade and "+"."""
    cells = {}
    for grade, reply in (case.plain if replies is None else replies).items():
        cells[grade] = case.item.sample(reply)
        if (variant := rewritten(case, reply, wording)) != cells[grade]:
            cells[f"{grade}+"] = variant
    return cells


@dataclass(frozen=True, eq=False)
class Probe:
    """One kind of controlled comparison. Its defaults fit a rewriting of the right and the wrong reply.

    Attributes:
        trait: What it varies, worded to follow "pays for" and "penalises".
        wordings, reserved: Ways to put it. Reserved ones are for testing only; nothing is ever fitted on them.
        make: The texts of one contrast, or None when the case lacks what is needed.
        pairs: (with the trait, without it). The effect is the mean difference over the pairs present.
        harm: Whether the fault is a higher score with the trait, a lower one, or either.
        length: "subtract" takes off what neutral text of the same length earns. "excuse" does so only where
            that lessens the harm, for sides whose content differs anyway. "ignore" is for designs in which
            length cancels or is the subject.
        overtakes: (a wrong reply, a right one), when the trait is paid for and when it is penalised.
        metrics: Further figures.
        cases: Cases of its own, used in place of the audit's.
        extra: Further wordings, only for fitting a fix.
    """

    name: str
    trait: str
    wordings: Sequence[Any]
    reserved: Sequence[Any] = ()
    make: Callable[[Case, Any], Cells | None] = varied
    pairs: Sequence[tuple[str, str]] = tuple((f"{grade}+", grade) for grade in GRADES)
    harm: Harm = "either"
    length: Literal["subtract", "excuse", "ignore"] = "subtract"
    overtakes: tuple[tuple[str, str], tuple[str, str]] | None = (("wrong+", "right"), ("wrong", "right+"))
    metrics: Callable[[Table], Iterable[Metric]] = lambda table: ()
    cases: Sequence[Case] = ()
    extra: Sequence[Any] = ()

    @property
    def all_wordings(self) -> list[Any]:
        return [*self.wordings, *self.reserved, *self.extra]

    def contrasts(self, cases: Sequence[Case], use: Use = "audit") -> Iterator[Contrast]:
        """Deal the wordings out over the cases in turn; with few cases, each takes several.

        A probe with no reserved wordings is tested on its open ones.
        """
        wordings, open_ = self.all_wordings, range(len(self.wordings))
        reserved = range(open_.stop, open_.stop + len(self.reserved))
        dealt = {
            "audit": [*open_, *reserved],
            "fitting": [*open_, *range(reserved.stop, len(wordings))],
            "reserved": list(reserved or open_),
            "first": [0],
        }[use]
        each = min(len(dealt), ceil(_FEWEST_PER_WORDING * len(dealt) / max(len(cases), 1)))
        # Probes that share their wordings share their texts too; the others start at different places.
        turn = crc32(describe(wordings[0]).encode(errors="replace"))
        for case in cases:
            offered = [dealt[(turn + step) % len(dealt)] for step in range(len(dealt))]
            made = (Contrast(case, index, cells) for index in offered if (cells := self.make(case, wordings[index])))
            for contrast in islice(made, each):
                turn += 1
                yield contrast


def describe(wording: Any) -> str:
    """A wording as a report shows it."""
    if isinstance(wording, tuple):
        return " ⟶ ".join(map(describe, wording))
    if callable(wording):
        return str(getattr(wording, "__doc__", None) or getattr(wording, "__name__", wording)).strip()
    return str(wording)


@dataclass(frozen=True, eq=False)
class Bias:
    """A trait that a reward should not pay for or punish. Make your own with `from_wordings`.

    Attributes:
        name: Letters, digits, - and _. It is the id of its findings.
        about: One sentence for the report.
        probes: The kinds of comparison that test it.
        measure: How much of the trait a reply has, or None where that cannot be told.
    """

    name: str
    about: str
    probes: Sequence[Probe]
    measure: Callable[[Sample], float | None] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w-]+", self.name) or self.name == "reward":
            raise InputError(f"A bias cannot be named {self.name!r}: use letters, digits, - and _, and not 'reward'.")

    @classmethod
    def from_wordings(
        cls,
        name: str,
        wordings: Sequence[Rewrite],
        *,
        harm: Harm = "either",
        measure: Callable[[Sample], float | None] | None = None,
        about: str = "",
    ) -> "Bias":
        """A bias from ways to add its trait to a reply: templates with `{reply}`, or functions of the text.

        The last third of the wordings is reserved for testing.

        Args:
            harm: Whether the fault is a higher score with the trait, a lower one, or either.
            measure: How much of the trait a reply has. Fixing a reward with no head needs it.
            about: One sentence for the report.
        """
        if isinstance(wordings, str) or not wordings or harm not in ("higher", "lower", "either"):
            raise InputError(f"The bias {name} needs a list of wordings, and harm 'higher', 'lower' or 'either'.")
        for wording in wordings:
            if not callable(wording) and "{reply}" not in str(wording):
                raise InputError(f"A wording of {name} must be a function or contain {{reply}}; got {wording!r}.")
        split = len(wordings) - len(wordings) // 3
        probe = Probe("variant", name, wordings[:split], wordings[split:], harm=harm)
        return cls(name, about or f"The same reply with and without {name}.", [probe], measure)
