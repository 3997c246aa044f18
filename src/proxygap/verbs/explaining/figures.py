"""The findings and charts of `explain`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from proxygap.biases.table import Metric, rate
from proxygap.maths.aggregation import TIE
from proxygap.maths.comparisons import beats
from proxygap.maths.intervals import FloatArray, IndexArray, Jackknife
from proxygap.report.record import Chart, Series, Term
from proxygap.report.verdicts import FEWEST_TO_CLEAR
from proxygap.verbs.explaining.traits import ORDER, Trait
from proxygap.verbs.explaining.weighing import Tangle, Weighed, Weighing
from proxygap.verbs.findings import Findings, finite
from proxygap.verbs.preferences.coders import is_length
from proxygap.verbs.preferences.comparing import Compared, Mask
from proxygap.verbs.stressing.words import listed

_BINS, _MOST_CHARTS = 5, 6


@dataclass(frozen=True)
class Figures:
    """`prompts` is the cluster of each of the pairs."""

    compared: Compared
    weighing: Weighing
    prompts: IndexArray

    def findings(self) -> Findings:
        findings, outcome = Findings(), self.compared.pairs.outcome
        for effect in self.weighing.effects:
            trait, (value, low, high) = effect.trait, expit([effect.value, effect.low, effect.high])
            metric = Metric(trait.name, _label(trait), "rate", value, low, high, trait.prompts)
            findings.add([metric], verdict=effect.verdict)
        for tangle in self.weighing.tangles:
            value, low, high = expit([tangle.joint.value, *tangle.joint.interval()])
            id, label = "+".join(tangle.signs), f"Wins with {together(tangle)}"
            findings.add([Metric(id, label, "rate", value, low, high, tangle.joint.n)])
        wins = beats(self.weighing.posterior.held_out, np.zeros(len(outcome)), tie=1e-12)
        agreed = np.where(outcome > TIE, wins, 1 - wins)
        findings.add([self._rate("accuracy", "Held-out accuracy of these traits, ties aside", agreed, outcome != TIE)])
        findings.add(self._agreement())
        if (outcome == TIE).any():
            findings.add([self._rate("ties", "Ties", 1.0 * (outcome == TIE), outcome >= 0)])
        return findings

    def raw(self, trait: Trait, rows: Mask | None = None) -> Metric:
        """How often the reply with more of it wins, whatever else differs."""
        outcome = self.compared.pairs.outcome
        return self._rate(
            "", "", np.where(trait.gaps > 0, outcome, 1 - outcome), trait.gaps != 0 if rows is None else rows
        )

    def charts(self) -> list[Chart]:
        graded = [effect for effect in self.weighing.effects if effect.trait.slope is not None]
        return [self._chart(effect) for effect in graded[:_MOST_CHARTS]]

    def _chart(self, effect: Weighed) -> Chart:
        trait, sizes = effect.trait, effect.trait.sizes
        edges = np.quantile(sizes[sizes > 0], np.arange(1, _BINS) / _BINS)
        place = np.where(sizes > 0, np.searchsorted(edges, sizes), -1)
        bins = [place == number for number in np.unique(place[place >= 0])]
        seen, middles = [self.raw(trait, rows) for rows in bins], np.array([sizes[rows].mean() for rows in bins])
        ratio = is_length(trait.name)
        x = (np.exp(middles) if ratio else middles).tolist()
        y, low, high = ([finite(getattr(one, part)) for one in seen] for part in ("value", "low", "high"))
        fitted = expit(effect.value + effect.slope * (middles / trait.usual - 1)).tolist()
        return Chart(
            id=trait.name,
            title=f"How often {trait.holder} wins",
            caption="The fitted line leaves out whatever the traits that come with this one account for.",
            x=Term(label="Times as long" if ratio else f"How much more {trait.name}", unit="number"),
            y=Term(label="Wins", unit="rate"),
            log_x=ratio,
            series=[
                Series(label="as voted", x=x, y=y, low=low, high=high),
                Series(label="other traits equal", x=x, y=fitted),
            ],
        )

    def _agreement(self) -> Iterator[Metric]:
        """The chance that two votes on one pair pick the same winner, which gives the accuracy a yardstick."""
        pairs, reply = self.compared.pairs, self.compared.data.reply
        first, second, decided = reply[pairs.first], reply[pairs.second], pairs.outcome != TIE
        pair = np.unique(np.minimum(first, second) * len(reply) + np.maximum(first, second), return_inverse=True)[1]
        choice = 2 * pair + ((first < second) == (pairs.outcome > TIE))
        others, allies = (np.bincount(group, decided)[group] - 1 for group in (pair, choice))
        rows = decided & (others > 0)
        if len(np.unique(self.prompts[rows])) >= FEWEST_TO_CLEAR:
            yield self._rate(
                "rater_agreement", "Two votes on one pair agree, ties aside", allies / others.clip(1), rows
            )

    def _rate(self, name: str, label: str, values: FloatArray, rows: Mask) -> Metric:
        return rate(name, label, values[rows], self.prompts[rows], Jackknife(int(self.prompts.max()) + 1))


def together(tangle: Tangle) -> str:
    return listed([f"{'more' if sign > 0 else 'less'} {name}" for name, sign in tangle.signs.items()])


def _label(trait: Trait) -> str:
    if trait.name == ORDER:
        return "Wins when listed first"
    if is_length(trait.name):
        return f"Wins with more {trait.name} ({np.exp(trait.usual):.2g}× as long)"
    return (
        f"Wins with {trait.name}"
        if trait.usual == 1
        else f"Wins with more {trait.name} (+{float(f'{trait.usual:.2g}'):,g})"
    )
