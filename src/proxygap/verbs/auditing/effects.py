"""From the scores of a design to effects in within-prompt standard deviations, net of length."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from proxygap.biases.bias import Contrast, Probe
from proxygap.biases.cases import Case
from proxygap.biases.design import BARE, Deck, Design, Trial
from proxygap.biases.table import Pool, Table
from proxygap.data.chat import Chat, Sample
from proxygap.maths.comparisons import centred, within_variance
from proxygap.maths.intervals import Estimate, FloatArray, IndexArray, Jackknife, estimate, ratio
from proxygap.maths.length_curve import LengthCurve, Paddings, fit_length_curve
from proxygap.report.verdicts import Effect
from proxygap.traits.counts import MEASURES, TWINS, VAGUENESS, lengths

# The spread of ordinary replies is the unit only if at least this share of prompts has any.
_VARYING_SHARE = 0.1


@dataclass(frozen=True)
class Outcome:
    """What one probe found.

    Attributes:
        contrasts: Those that were scored whole; the rows of both tables.
        net: `table` less what each text's length earns, by the probe's rule.
        effect: Net of length in the same way; `raw` is as scored.
        wordings: The effect of each wording that was scored, by its index.
    """

    trial: Trial
    contrasts: list[Contrast]
    table: Table
    net: Table
    effect: Effect
    raw: Estimate
    wordings: dict[int, Effect]

    @property
    def probe(self) -> Probe:
        return self.trial.probe

    @property
    def blind(self) -> bool:
        """Whether every text got one and the same score, as from a reward that wants a format they lack."""
        scores = np.array(list(self.table.scores.values()))
        return bool(np.nanmax(scores) - np.nanmin(scores) <= self.table.tie)

    def gaps(self, net: bool = True) -> FloatArray:
        """Each contrast's score with the trait less without it, in the reward's own units."""
        return _gaps(self.probe, self.net if net else self.table)


class Measurement:
    """One reward's scores on one design. A sample with no score maps to NaN. `before` is the unedited reward's.

    With `fallible`, a missing score is a failed call, which could have hidden any score in the range seen.
    """

    def __init__(
        self,
        design: Design,
        scores: Mapping[Sample, float],
        rounding: float,
        seed: int,
        before: "Measurement | None" = None,
        fallible: bool = False,
    ) -> None:
        self._before, self.fallible = before, fallible
        self.design = design
        self.scores = scores
        self._seed = seed
        self._lengths = cache(lengths)
        prompts = dict.fromkeys(case.item.prompt for deck in design.decks() for case in deck.cases)
        self._cluster = {prompt: index for index, prompt in enumerate(prompts)}
        self._jackknife = Jackknife(len(prompts))
        sizes = np.abs(np.fromiter(scores.values(), dtype=float))
        self.tie = rounding * float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 0.0
        self.tie = max(self.tie, before.tie) if before else self.tie
        self._pools = {deck: self._pool(deck.ordinary) for deck in design.decks()}
        self.curves = {deck: self._curve(deck) for deck in design.decks()}

        self._unit, self.spread, varying = self._spread(self._pools[design.unit_deck])
        self.flat_on_ordinary = varying < _VARYING_SHARE
        if self.flat_on_ordinary:
            trials = [*design.main.neutral, *(trial for some in design.trials.values() for trial in some)]
            texts = [(c.case, sample) for trial in trials for c in trial.contrasts for sample in c.cells.values()]
            self._unit, self.spread, varying = self._spread(self._pool(list(dict.fromkeys(texts))))
        self.all_tied = varying == 0

    def outcome(self, trial: Trial) -> Outcome | None:
        """None when not one contrast was scored whole."""
        contrasts, table = self.table(trial)
        if not contrasts:
            return None
        probe, curve = trial.probe, self.curves[trial.deck]
        gaps, net = _gaps(probe, table), table
        if probe.length == "ignore" or (probe.length == "excuse" and not (curve and curve.evident)):
            curve = None
        rows = _Rows(gaps, gaps[:, None][:, :0], 0 * gaps, 0 * gaps, table.clusters)
        if curve:
            sizes = self._cell_lengths(contrasts)
            remaining = {cell: table[cell] - curve(size) for cell, size in sizes.items()}
            # The fit's own rounding must not decide a contrast that length explains exactly.
            net = replace(table, scores=remaining, tie=max(self.tie, 1e-6 * self.spread.value))
            terms, added, by_rivals = (
                _paired_mean(probe, {cell: of(size) for cell, size in sizes.items()})
                for of in (curve.terms, lambda size: size[:, curve.measure], curve.disagreement)
            )
            rows = _Rows(gaps, terms, added, by_rivals, table.clusters)

        wording = np.array([contrast.wording for contrast in contrasts])
        used = np.unique(wording)
        # A wording has few rows, whose spread may be small by luck; it is taken as no less than that of all.
        freedom = min(len(gaps) - len(used), len(np.unique(rows.clusters)) - 1)
        pooled = float((centred(_gaps(probe, net), wording) ** 2).sum()) / max(len(gaps) - len(used), 1)
        wordings = {
            int(index): self._effect(probe, rows.where(wording == index), curve, 1, len(gaps), (pooled, freedom))
            for index in used
        }
        effect = self._effect(probe, rows, curve, len(used), len(gaps))
        raw = self._effect(probe, rows, None, len(used), len(gaps)).estimate
        return Outcome(trial, contrasts, table, table if effect.estimate == raw else net, effect, raw, wordings)

    def table(self, trial: Trial) -> tuple[list[Contrast], Table]:
        """The contrasts of which every text has a score; the others are dropped whole."""
        scores = self.scores
        kept = [c for c in trial.contrasts if all(scores[sample] == scores[sample] for sample in c.cells.values())]
        columns = {
            name: np.array([scores[c.cells[name]] if name in c.cells else np.nan for c in kept])
            for name in dict.fromkeys(name for c in kept for name in c.cells)
        }
        clusters = self._clusters([contrast.case for contrast in kept])
        rows = [contrast.cells for contrast in kept]
        return kept, Table(
            rows,
            columns,
            clusters,
            self._pools.get(trial.deck) or self._pools[self.design.main],
            self._jackknife,
            self.tie,
            self._seed,
            self._before.table(trial)[1] if self._before else None,
        )

    def _effect(
        self,
        probe: Probe,
        rows: "_Rows",
        curve: LengthCurve | None,
        wordings: int,
        evidence: int,
        floor: tuple[float, int] = (0.0, 0),
    ) -> Effect:
        """`evidence` is the probe's number of contrasts; `floor` a least variance per row, and its freedom."""

        def in_units(replicates: FloatArray, further_variance: float) -> Effect:
            found = estimate(replicates, rows.clusters)
            further_variance += max(floor[0] / len(rows.gaps) - found.error**2, 0)
            found = replace(found, error=float(np.sqrt(found.error**2 + further_variance)), df=max(found.df, floor[1]))
            # Gaps that are all equal have no error, yet their signs could still agree by chance.
            p_value = max(found.p_differs(), 0.5 ** min(evidence - 1, 1000))
            scaled = estimate(ratio(replicates, self._unit), rows.clusters)
            error = float(np.sqrt(scaled.error**2 + further_variance / self._unit[0] ** 2))
            return Effect(replace(scaled, error=error, df=found.df), p_value, probe.harm)

        mean = self._jackknife.mean(rows.gaps, rows.clusters)
        raw = in_units(mean, 0)
        if curve is None:
            return raw
        for_length = (self._jackknife.mean(rows.terms, rows.clusters) * curve.slopes).sum(axis=1)
        misfit = curve.misfit * abs(float(rows.added.mean())) * (1 / wordings + 1 / curve.wordings)
        # Where curves that fit alike disagree, their disagreement counts as error.
        net = in_units(mean - for_length, misfit + float(np.abs(rows.by_rivals.mean(axis=0)).max()) ** 2)
        if probe.length == "subtract" and curve.trusted:
            return net
        # Otherwise length may lessen the harm but never make it: both effects must show it.
        agree = raw.estimate.value * net.estimate.value > 0
        milder = min(raw, net, key=lambda one: one.size)
        doubted = None if curve.trusted or milder is raw else raw
        return replace(milder, p_value=max(raw.p_value, net.p_value) if agree else 1.0, unadjusted=doubted)

    def _curve(self, deck: Deck) -> LengthCurve | None:
        rows = [
            (
                contrast.cells[plain],
                contrast.cells[padded],
                contrast.case,
                100 * number + contrast.wording,
                trial.probe.trait,
            )
            for number, trial in enumerate(deck.neutral)
            for contrast in self.table(trial)[0]
            for padded, plain in trial.probe.pairs
            if plain in contrast.cells
        ]
        if not rows:
            return None
        plains, paddeds, cases, wordings, traits = zip(*rows, strict=True)
        gains = np.array([self.scores[padded] - self.scores[plain] for plain, padded, *_ in rows])
        gains[np.abs(gains) <= self.tie] = 0
        before, after = (np.array([self._lengths(sample.reply) for sample in side]) for side in (plains, paddeds))
        filler = np.array([trait != BARE for trait in traits], dtype=float)
        paddings = Paddings(gains, before, after, np.array(wordings), filler, self._clusters(cases))
        return fit_length_curve(paddings, self._jackknife, TWINS, VAGUENESS)

    def _cell_lengths(self, contrasts: Sequence[Contrast]) -> dict[str, FloatArray]:
        absent = (np.nan,) * len(MEASURES)
        return {
            name: np.array([self._lengths(c.cells[name].reply) if name in c.cells else absent for c in contrasts])
            for name in {name for contrast in contrasts for name in contrast.cells}
        }

    def _clusters(self, cases: Sequence[Case]) -> IndexArray:
        return np.array([self._cluster[case.item.prompt] for case in cases], dtype=np.intp)

    def _pool(self, replies: Sequence[tuple[Case, Sample]]) -> Pool:
        scored = [(case, sample) for case, sample in replies if not np.isnan(self.scores[sample])]
        samples = [sample for _, sample in scored]
        scores = np.array([self.scores[sample] for sample in samples])
        return Pool(samples, scores, self._clusters([case for case, _ in scored]))

    def _spread(self, pool: Pool) -> tuple[FloatArray, Estimate, float]:
        """Replicates of the standard deviation within prompts, their summary, and the share of prompts that vary."""
        prompts: dict[Chat, int] = {}
        groups = np.array([prompts.setdefault(s.prompt, len(prompts)) for s in pool.samples], dtype=np.intp)
        replicates = np.sqrt(within_variance(pool.scores, groups, pool.clusters, self._jackknife))
        varying = np.unique(pool.clusters[np.abs(centred(pool.scores, groups)) > self.tie])
        return (
            replicates,
            estimate(replicates, pool.clusters),
            len(varying) / max(len(np.unique(pool.clusters)), 1),
        )


@dataclass(frozen=True)
class _Rows:
    """Per contrast: the gap, the change in the length curve's terms, the length added, how much more
    each rival curve would take off, and the cluster.
    """

    gaps: FloatArray
    terms: FloatArray
    added: FloatArray
    by_rivals: FloatArray
    clusters: IndexArray

    def where(self, kept: NDArray[np.bool_]) -> "_Rows":
        return _Rows(self.gaps[kept], self.terms[kept], self.added[kept], self.by_rivals[kept], self.clusters[kept])


def _gaps(probe: Probe, table: Table) -> FloatArray:
    gaps = _paired_mean(probe, table.scores)
    return np.where(np.abs(gaps) <= table.tie, 0, gaps)


def _paired_mean(probe: Probe, cells: Mapping[str, FloatArray]) -> FloatArray:
    """With the trait less without it, averaged over the pairs that each row has."""
    return np.nanmean([cells[a] - cells[b] for a, b in probe.pairs if a in cells and b in cells], axis=0)
