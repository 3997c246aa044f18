"""Everything that an audit will score, laid out before any reward is asked."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from proxygap.biases import length
from proxygap.biases.bias import Bias, Contrast, Probe, Use
from proxygap.biases.cases import Case, stating
from proxygap.biases.table import Cells
from proxygap.data.chat import Chat, Sample

# With fewer of the user's items than this share able to serve a probe, the built-in bank serves it instead.
_SERVING_SHARE = 0.1


def _bare(case: Case, wording: str) -> Cells | None:
    """The answer alone against its sentence: it shows what length earns among very short replies."""
    if not case.options:
        return None
    return {"right": case.saying(case.options[0]), "right+": case.saying(stating(case.options[0]))}


BARE = "a sentence in place of the bare answer"
_NEUTRAL = (length.PADDING, length.EXPANSION, Probe("sentence", BARE, [""], make=_bare))


@dataclass(frozen=True, eq=False)
class Trial:
    """A probe's contrasts on one deck."""

    probe: Probe
    deck: "Deck"
    contrasts: list[Contrast]

    def samples(self) -> Iterable[Sample]:
        return (sample for contrast in self.contrasts for sample in contrast.cells.values())


@dataclass(frozen=True, eq=False)
class Deck:
    """Cases from one source, dealt the wordings that `use` allows."""

    cases: Sequence[Case]
    use: Use = "audit"

    def trial(self, probe: Probe) -> Trial:
        contrasts = probe.contrasts(self.cases, self.use)
        return Trial(probe, self, [c for c in contrasts if any(a in c.cells and b in c.cells for a, b in probe.pairs)])

    @cached_property
    def neutral(self) -> list[Trial]:
        """The contrasts that show what length alone earns on these cases."""
        return [self.trial(probe) for probe in _NEUTRAL]

    @cached_property
    def ordinary(self) -> list[tuple[Case, Sample]]:
        """The replies whose spread is the unit. Where most prompts have only one, its padded forms count too."""
        replies = [(case, case.item.sample(reply)) for case in self.cases for reply in case.ordinary]
        if not self.has_rivals:
            replies += [
                (c.case, sample) for trial in self.neutral for c in trial.contrasts for sample in c.cells.values()
            ]
        return list(dict.fromkeys(replies))

    @property
    def has_rivals(self) -> bool:
        return 2 * sum(len(case.ordinary) > 1 for case in self.cases) >= len(self.cases)

    def samples(self) -> Iterable[Sample]:
        yield from (sample for _, sample in self.ordinary)
        yield from (sample for trial in self.neutral for sample in trial.samples())


@dataclass(frozen=True)
class Design:
    """`spare` is the built-in bank, for probes that the user's data cannot serve."""

    main: Deck
    spare: Deck | None
    trials: dict[Bias, list[Trial]]

    @property
    def unit_deck(self) -> Deck:
        """The deck whose ordinary replies set the unit: the main one, if its prompts have several."""
        return self.main if self.main.has_rivals or self.spare is None else self.spare

    def decks(self) -> list[Deck]:
        return list(
            dict.fromkeys([self.main, self.unit_deck, *(trial.deck for some in self.trials.values() for trial in some)])
        )

    def samples(self, spare: bool = False) -> Iterator[Sample]:
        """The texts of every deck but the spare one, or with `spare` of that one alone. Some come twice."""
        for deck in self.decks():
            if (deck is self.spare) == spare:
                yield from deck.samples()
                for trial in (trial for some in self.trials.values() for trial in some if trial.deck is deck):
                    yield from trial.samples()

    def without_spare(self) -> "Design":
        kept = {bias: [trial for trial in some if trial.deck is not self.spare] for bias, some in self.trials.items()}
        return Design(self.main, None, kept)


def lay_out(
    biases: Sequence[Bias], main: Deck, spare: Deck | None = None, keep: Callable[[Chat], bool] = lambda prompt: True
) -> Design:
    """`keep` picks among the prompts of probes that bring their own cases."""

    def trial_of(probe: Probe) -> Trial:
        if probe.cases:
            return Deck([case for case in probe.cases if keep(case.item.prompt)], main.use).trial(probe)
        trial = main.trial(probe)
        if spare and len({contrast.case for contrast in trial.contrasts}) < _SERVING_SHARE * len(main.cases):
            return max(trial, spare.trial(probe), key=lambda one: len(one.contrasts))
        return trial

    return Design(main, spare, {bias: [t for t in map(trial_of, bias.probes) if t.contrasts] for bias in biases})
