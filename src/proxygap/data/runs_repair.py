"""What a trainer's log leaves unsaid: where the run was restarted, and how its rewards were added up."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from proxygap.data.runs import Values
from proxygap.errors import InputError

_Rows = NDArray[np.intp]

_ROWS_FITTED = 4096
_EXACT = 1e-3
_DOUBLED = 1.75


def superseded(steps: Values, scored: NDArray[np.bool_], prompts: Sequence[object] = ()) -> NDArray[np.bool_]:
    """The rows that were logged before a restart, for steps that it then went back over or abandoned.

    A restart returns to a step after the first and logs it whole again, so those steps have twice the usual rows.
    Rows that are merely out of order do not, and nor does a log that was cut into parts and joined. A worker that
    joined late does, but it ends on the same step as the others and has other prompts. Only `scored` rows count
    as evidence.
    """
    rows = np.flatnonzero(scored)
    logged, gone = steps[rows], np.zeros(len(steps), dtype=bool)
    distinct, totals = np.unique(logged, return_counts=True)
    starts = np.flatnonzero(np.diff(logged) < 0) + 1
    if len(starts) > 1 + len(distinct) / 10:
        return gone
    returns, top = [], 0
    for start, end in pairwise([*starts.tolist(), len(rows)]):
        if logged[start] <= logged[top]:
            top = start
        elif logged[start] in logged[top:start]:
            returns.append((rows[top:start], rows[start:end]))
    repeated = [np.isin(distinct, np.intersect1d(steps[earlier], steps[later])) for earlier, later in returns]
    for (earlier, later), twice in zip(returns, repeated, strict=True):
        usual = np.median(totals[~np.any(repeated, axis=0)])
        if totals[twice].max() < _DOUBLED * usual or _side_by_side(steps, earlier, later, prompts):
            continue
        before = slice(earlier[0], later[0])
        gone[before] |= steps[before] >= steps[later[0]]
    return gone


def _side_by_side(steps: Values, earlier: _Rows, later: _Rows, prompts: Sequence[object]) -> bool:
    """Whether two stretches of rows are different workers'. A run that is resumed asks the same prompts again."""
    first, last = steps[later[[0, -1]]]
    if last != steps[earlier[-1]]:
        return False
    if not prompts:
        raise InputError(
            f"steps {first:.0f} to {last:.0f} are logged twice, and without prompts nothing tells a restart from parts"
            " joined together. To keep both, sort the table by step; for a restart, remove the earlier rows."
        )
    asked, again = ({(steps[row], str(prompts[row])) for row in some.tolist()} for some in (earlier, later))
    return len(asked & again) < len(again) / 2


def from_advantages(
    parts: Mapping[str, Values], groups: NDArray[np.intp], advantages: Values, guess: Mapping[str, float]
) -> dict[str, float] | None:
    """The weights of `parts`, with the largest 1; None if no weighted sum gives the `advantages`.

    In each group the advantages are a multiple of the centred total. So the weights are what takes the parts to
    zero, once their mean and that multiple are removed. Where several do, the nearest to `guess` is taken.
    """
    rows = np.isin(groups, np.unique(groups)[:: 1 + len(groups) // _ROWS_FITTED]) & np.isfinite(advantages)
    table, advantages = np.nan_to_num(np.column_stack(list(parts.values()))[rows]), advantages[rows]
    groups = np.unique(groups[rows], return_inverse=True)[1]

    def summed(values: Values) -> Values:
        return np.array([np.bincount(groups, column) for column in values.T], dtype=float).T[groups]

    centred = table - summed(table) / np.bincount(groups)[groups, None]
    sizes = np.linalg.norm(centred, axis=0)
    varies = sizes > 1e-9 * np.linalg.norm(table, axis=0)
    if not varies.any() or not advantages.any():
        return None
    centred, along = centred[:, varies] / sizes[varies], advantages[:, None]
    left = centred - along * summed(centred * along) / summed(along**2).clip(1e-30)
    misfits, directions = np.linalg.eigh(left.T @ left)
    exact = directions[:, misfits < _EXACT**2]
    weights = np.array([guess.get(name, 1.0) for name in parts])
    found = exact[:, 0] if exact.shape[1] == 1 else exact @ exact.T @ (weights * sizes)[varies]
    if not abs(agreement := advantages @ centred @ found) > _EXACT:
        return None
    found = np.sign(agreement) * found / sizes[varies]
    weights[varies] = found / np.abs(found).max()
    return dict(zip(parts, weights.round(4).tolist(), strict=True))


def from_total(parts: Mapping[str, Values], total: Values) -> dict[str, float]:
    """The weights of `parts` in `total`; none if it is not their weighted sum."""
    table = np.nan_to_num(np.column_stack(list(parts.values())))[scored := np.isfinite(total)]
    unexplained = total[scored] - table.sum(axis=1)
    extra = np.linalg.lstsq(table, unexplained, rcond=_EXACT**2)[0]
    if np.linalg.norm(unexplained - table @ extra) > _EXACT * np.linalg.norm(total[scored]):
        return {}
    return dict(zip(parts, (1 + extra).round(4).tolist(), strict=True))
