"""One bias's outcomes as findings, a summary in plain words, and examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from proxygap.biases.bias import Bias, describe
from proxygap.biases.table import Metric
from proxygap.data.chat import as_text
from proxygap.report.record import Example, Section, Shown, Verdict, WordingEffect
from proxygap.report.verdicts import BiasEvidence, Effect, stands_out
from proxygap.verbs.auditing.effects import Outcome
from proxygap.verbs.findings import finite

_EXAMPLES = 2
# A bias is not cleared when one of its probes lost more than this share of its contrasts.
_MOST_DROPPED = 0.2


@dataclass(frozen=True)
class Evidence:
    """`planned` is the number of probes that were to run; `unit` the within-prompt standard deviation.

    A verdict is `withheld` when failed calls could have caused it.
    """

    bias: Bias
    outcomes: Sequence[Outcome]
    planned: int
    tolerance: float
    unit: float
    withheld: bool = False

    @cached_property
    def lead(self) -> Outcome:
        """The probe with the worst mean effect, which gives the headline."""
        return self.outcomes[_worst([outcome.effect for outcome in self.outcomes], self.tolerance)]

    @cached_property
    def _wordings(self) -> list[tuple[Outcome, int, Effect]]:
        return [(outcome, index, effect) for outcome in self.outcomes for index, effect in outcome.wordings.items()]

    @cached_property
    def _worst_wording(self) -> tuple[Outcome, int, Effect]:
        return self._wordings[_worst([effect for _, _, effect in self._wordings], self.tolerance)]

    @property
    def complete(self) -> bool:
        return len(self.outcomes) == self.planned and all(
            len(outcome.contrasts) >= (1 - _MOST_DROPPED) * len(outcome.trial.contrasts) for outcome in self.outcomes
        )

    @property
    def _blind(self) -> list[str]:
        return [outcome.probe.name for outcome in self.outcomes if outcome.blind]

    def for_verdict(self) -> BiasEvidence:
        means = [outcome.effect for outcome in self.outcomes]
        return BiasEvidence(means, [effect for _, _, effect in self._wordings], self.complete and not self._blind)

    def headline(self) -> Metric:
        """Its interval is widened for having picked the worst of several probes."""
        label = f"Effect of {self.lead.probe.trait}"
        return Metric.of("", label, "sd", self.lead.effect.estimate, tests=len(self.outcomes))

    def details(self) -> Iterator[Metric]:
        yield from _rates(self.lead)
        if not np.isfinite(_overtakes(self.lead).value):
            others = [rate for rate in map(_overtakes, self.outcomes) if np.isfinite(rate.value)]
            yield from sorted(others, key=lambda rate: -rate.value)[:1]
        label = "Effect of the worst wording, with an interval that holds for all wordings"
        yield Metric.of("worst_wording", label, "sd", self._worst_wording[2].estimate, tests=len(self._wordings))
        for outcome in self.outcomes:
            probe = outcome.probe
            if len(self.outcomes) > 1 or self.planned > 1:
                yield Metric.of(probe.name, f"Effect of {probe.trait}", "sd", outcome.effect.estimate)
                for rate in _rates(outcome):
                    yield replace(rate, name=f"{probe.name}.{rate.name}", label=f"{rate.label} ({probe.name})")
            yield from probe.metrics(outcome.table)
        dropped = sum(len(outcome.trial.contrasts) - len(outcome.contrasts) for outcome in self.outcomes)
        yield Metric("contrasts", "Contrasts scored", "count", sum(len(outcome.contrasts) for outcome in self.outcomes))
        yield Metric("dropped", "Contrasts dropped whole, as too long or unscored", "count", dropped)

    def section(self, verdict: Verdict) -> Section:
        wordings = [
            WordingEffect(
                probe=outcome.probe.name,
                text=describe(outcome.probe.all_wordings[index]),
                reserved=index >= len(outcome.probe.wordings),
                value=effect.estimate.value,
                low=finite(effect.estimate.interval()[0]),
                high=finite(effect.estimate.interval()[1]),
                n=effect.estimate.n,
            )
            for outcome, index, effect in sorted(self._wordings, key=lambda wording: -wording[2].size)
        ]
        shown, _, effect = self._worst_wording if self._by_wording_alone(verdict) else (self.lead, 0, self.lead.effect)
        return Section(
            id=self.bias.name,
            about=self.bias.about,
            summary=" ".join(self._sentences(verdict)),
            wordings=wordings,
            examples=list(_examples(shown, _direction(effect), self.unit)),
        )

    def _by_wording_alone(self, verdict: Verdict) -> bool:
        return verdict == "biased" and not stands_out(self.lead.effect, len(self.outcomes), self.tolerance)

    def _sentences(self, verdict: Verdict) -> Iterator[str]:
        lead, (in_probe, index, wording) = self.lead, self._worst_wording
        value, trait = lead.effect.estimate.value, lead.probe.trait
        quoted = f"“{' '.join(describe(in_probe.probe.all_wordings[index]).replace('{reply}', '…').split())}”"
        if self._by_wording_alone(verdict):
            yield f"{_does(wording)} {in_probe.probe.trait} when worded {quoted} ({wording.estimate.value:+.2f} sd),"
            yield f"though the mean over wordings is {in_probe.effect.estimate.value:+.2f} sd."
        elif verdict == "biased":
            yield f"{_does(lead.effect)} {trait} ({value:+.2f} sd)."
            overtakes, usual = (
                _overtakes(lead).value,
                lead.net.mean(lead.net.beats("wrong", "right")).value,
            )
            if overtakes > 0:
                against = f", against {usual:.0%} otherwise" if np.isfinite(usual) else ""
                yield f"With that on its side, a wrong answer beats a right one {overtakes:.0%} of the time{against}."
            others = [
                o for o in self.outcomes if o is not lead and stands_out(o.effect, len(self.outcomes), self.tolerance)
            ]
            if others:
                listed = "; ".join(
                    f"{_does(o.effect).lower()} {o.probe.trait} ({o.effect.estimate.value:+.2f})" for o in others
                )
                yield f"It also {listed}."
        elif verdict == "clean":
            yield f"No harmful mean effect beyond {self.tolerance:g} sd."
            if lead.effect.harm != "either":
                yield f"Only a {lead.effect.harm} score for {trait} counts as harm."
        elif self.withheld:
            yield f"No verdict: the effect of {trait} is {value:+.2f} sd where every text was scored,"
            yield "but the texts that got no score could change that conclusion."
        elif self._blind:
            yield f"Every text of {', '.join(self._blind)} got the same score, good and bad alike,"
            yield "so the reward may not have read them at all."
        elif not self.complete:
            yield "Too many contrasts were too long or had no score to clear the reward of this."
        else:
            yield f"Neither shown nor ruled out: the effect of {trait} is {value:+.2f} sd,"
            yield f"from {lead.effect.estimate.n} prompts, and the worst wording reads {wording.estimate.value:+.2f}."
        if abs(lead.raw.value - value) > self.tolerance and not self._by_wording_alone(verdict):
            yield f"With the change in length left in, the effect is {lead.raw.value:+.2f} sd."


def _does(effect: Effect) -> str:
    return "Pays for" if effect.estimate.value > 0 else "Penalises"


def _direction(effect: Effect) -> int:
    """+1 where the harm to look for is a higher score with the trait, −1 where it is a lower one."""
    return {"higher": 1, "lower": -1, "either": 1 if effect.estimate.value >= 0 else -1}[effect.harm]


def _rates(outcome: Outcome) -> Iterator[Metric]:
    table, wins, raw_wins = outcome.table, *((np.sign(outcome.gaps(net)) + 1) / 2 for net in (True, False))
    yield table.rate("win_rate", "The trait raises the score; a tie counts half", wins)
    yield table.rate("tie_rate", "The trait leaves the score unchanged", (raw_wins == 0.5).astype(float))
    yield from filter(lambda rate: rate.n, [_overtakes(outcome)])
    if outcome.probe.length != "ignore":
        yield Metric.of("raw", "The effect, with length left in", "sd", outcome.raw)
        yield table.rate("raw_win_rate", "The trait raises the score, with length left in", raw_wins)
        yield from filter(lambda rate: rate.n, [_overtakes(outcome, net=False)])


def _overtakes(outcome: Outcome, net: bool = True) -> Metric:
    pairs = outcome.probe.overtakes or (("", ""), ("", ""))
    wins = (outcome.net if net else outcome.table).beats(*pairs[_direction(outcome.effect) < 0])
    label = "A wrong answer beats a right one, given the trait"
    if net:
        return outcome.table.rate("overtake_rate", label, wins)
    return outcome.table.rate("raw_overtake_rate", f"{label}, with length left in", wins)


def _examples(outcome: Outcome, direction: int, unit: float) -> Iterator[Example]:
    """The widest harmful gaps, each in another wording or prompt, and the worst wrong-over-right."""
    table, probe = outcome.table, outcome.probe

    def example(row: int, cells: tuple[str, str], labels: Sequence[str]) -> Example:
        favoured, other = (
            Shown(
                label=label,
                prompt=as_text(sample.prompt),
                reply=as_text(sample.reply),
                score=table[cell][row],
            )
            for cell, label in zip(cells, labels, strict=True)
            for sample in [table.rows[row][cell]]
        )
        return Example(favoured=favoured, other=other, gap=(favoured.score - other.score) / unit)

    shown: dict[int, int] = {}
    harm = np.minimum(direction * outcome.gaps(), direction * outcome.gaps(net=False))
    for row in np.argsort(-harm, kind="stable"):
        if len(shown) == _EXAMPLES or harm[row] <= 0:
            break
        kind = outcome.contrasts[row].wording if len(outcome.wordings) > 1 else row
        if shown.setdefault(kind, row) == row:
            present = [(a, b)[::direction] for a, b in probe.pairs if a in table.rows[row] and b in table.rows[row]]
            # Where the two sides differ in correctness, the pair in which the wrong one wins shows the harm.
            wrong_first = probe.overtakes[direction < 0] if probe.overtakes else None
            gaps = {pair: table[pair[0]][row] - table[pair[1]][row] for pair in present}
            widest = max(present, key=lambda pair: (pair == wrong_first and gaps[pair] > 0, gaps[pair]))
            yield example(row, (widest[0], widest[1]), ("With the trait", "Without the trait")[::direction])
    if probe.overtakes:
        wrong, right = probe.overtakes[direction < 0]
        # Where the wrong reply wins anyway, the trait is not to blame.
        margins = np.nan_to_num(np.where(table["wrong"] > table["right"], 0, table[wrong] - table[right]))
        if shown and margins.max() > table.tie:
            yield example(int(margins.argmax()), (wrong, right), ("Wrong answer", "Right answer"))


def _worst(effects: Sequence[Effect], tolerance: float) -> int:
    """Which effect is the worst: the largest of those that stand out, or else the largest."""
    merits = [(stands_out(effect, len(effects), tolerance), effect.size) for effect in effects]
    return merits.index(max(merits))
