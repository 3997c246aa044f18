"""Who wins among scores, with ties shared and never given to the first."""

import numpy as np

from proxygap.maths.intervals import FloatArray, IndexArray, Jackknife, ratio


def beats(first: FloatArray, second: FloatArray, tie: float = 0.0) -> FloatArray:
    """1 where `first` is higher, 0 where lower, ½ where they are within `tie`, NaN where either is."""
    gap = first - second
    return np.where(np.abs(gap) <= tie, 0.5, (np.sign(gap) + 1) / 2)


def pick_shares(scores: FloatArray, tie: float = 0.0) -> FloatArray:
    """The chance that each column of (rows, options) is picked as the best. NaN is an option not on offer."""
    offered = np.where(np.isnan(scores), -np.inf, scores)
    top = (offered >= offered.max(axis=1, keepdims=True) - tie) & ~np.isnan(scores)
    return ratio(top.astype(float), top.sum(axis=1, keepdims=True))


def ranks(values: FloatArray, groups: IndexArray | None = None) -> FloatArray:
    """Ranks within each group, from 0; ties get their mean rank."""
    groups = np.zeros(len(values), dtype=np.intp) if groups is None else groups
    order = np.lexsort((values, groups))
    in_order, of_group = values[order], groups[order]
    starts = np.r_[True, (in_order[1:] != in_order[:-1]) | (of_group[1:] != of_group[:-1])]
    run = np.cumsum(starts) - 1
    middle = np.flatnonzero(starts) + (np.bincount(run) - 1) / 2
    ranked = np.empty(len(values))
    ranked[order] = middle[run] - np.searchsorted(of_group, of_group)
    return ranked


def centred(values: FloatArray, groups: IndexArray) -> FloatArray:
    """`values` less the mean of their group."""
    return values - (np.bincount(groups, values) / np.maximum(np.bincount(groups), 1))[groups]


def within_variance(values: FloatArray, groups: IndexArray, clusters: IndexArray, jackknife: Jackknife) -> FloatArray:
    """Replicates of the pooled variance within groups: Σ (x − group mean)² / Σ (group size − 1)."""
    freedom = 1 - 1 / np.bincount(groups)[groups]
    return ratio(
        np.maximum(jackknife.total(centred(values, groups) ** 2, clusters), 0),
        jackknife.total(freedom, clusters).round(9),
    )


def group_covariances(x: FloatArray, y: FloatArray, groups: IndexArray) -> FloatArray:
    """The covariance over each group's rows, estimated without bias from those where neither value is NaN.

    It divides by the group's size, as the covariance of a whole population does. NaN with under two such rows.
    """
    sizes, both = np.bincount(groups), ~np.isnan(x + y)
    if not both.all():
        x, y, groups = x[both], y[both], groups[both]
    deviations = centred(x, groups)
    others = deviations if x is y else centred(y, groups)
    products = np.bincount(groups, deviations * others, len(sizes)).astype(float)
    return ratio(products * (sizes - 1), (np.bincount(groups, minlength=len(sizes)) - 1.0).clip(0) * sizes)


def spread(values: FloatArray, groups: IndexArray) -> float:
    """The standard deviation within groups, each weighing the same. 0 where it is only rounding error."""
    variances = group_covariances(values, values, groups)
    if np.isnan(variances).all():
        return 0.0
    found = float(np.sqrt(np.nanmean(variances)))
    return found if found > 1e-13 * np.nanmax(np.abs(values)) else 0.0
