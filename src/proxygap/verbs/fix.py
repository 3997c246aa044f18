"""Remove biases from a reward, and show on unseen prompts and wordings what that did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from proxygap.biases import style
from proxygap.biases.catalogue import BUILT_IN, BiasLike, resolve
from proxygap.data.reader import Source
from proxygap.errors import InputError
from proxygap.report.record import Report
from proxygap.report.verdicts import TOLERANCE
from proxygap.rewards.loading import RewardLike, load
from proxygap.rewards.model import ModelReward
from proxygap.rewards.patch import Patch
from proxygap.rewards.reward import Progress, Reward, unwatched
from proxygap.verbs.audit import ITEMS
from proxygap.verbs.auditing.inputs import check_settings, data_name, own_items, require_usable, with_style
from proxygap.verbs.findings import provenance
from proxygap.verbs.fixing import material
from proxygap.verbs.fixing.account import Account
from proxygap.verbs.fixing.decision import Request, decide
from proxygap.verbs.fixing.pressing import next_step, open_pools, pressed
from proxygap.verbs.fixing.saving import Place, Places
from proxygap.verbs.fixing.workbench import Workbench
from proxygap.verbs.stressing.pools import Samples

Method = Literal["auto", "null", "leace"]
MOST_LOST = 0.01


@dataclass(frozen=True)
class Fixed:
    """What `fix` returns.

    Attributes:
        reward: The fixed reward; None when no edit was made.
        patch: The same, as something to save; None when no edit was made.
        report: What the edit did, or why none was made.
    """

    reward: Reward | None
    patch: Patch | None
    report: Report

    def __repr__(self) -> str:
        return repr(self.report)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def fix(
    reward: RewardLike,
    biases: BiasLike | Sequence[BiasLike],
    *,
    method: Method = "auto",
    dose: float | None = None,
    all_wordings: bool = False,
    clean: bool | None = None,
    max_accuracy_loss: float = MOST_LOST,
    restore_scale: bool = True,
    data: Source | Sequence[Source] | None = None,
    columns: Mapping[str, str] | None = None,
    items: int = ITEMS,
    panel: Sequence[str] = (),
    tolerance: float = TOLERANCE,
    seed: int = 0,
    samples: Samples | Sequence[Samples] | None = None,
    policy: str | Sequence[str] = (),
    gold: str | None = None,
    export: Place = None,
    patch: Place = None,
    overwrite: bool = False,
    progress: Progress = unwatched,
) -> Fixed:
    """Edit a model's head, or calibrate the scores of a reward that has none.

    Args:
        method: "auto" chooses an edit and a dose under the guard. "null" and "leace" are applied whatever they cost.
        dose: How much of the edit to apply; 1 is all of it.
        all_wordings: Give "null" all the wordings that the other methods get. Its paper uses one.
        clean: Whether "null" cleans its directions against correctness. By default only position's are.
        max_accuracy_loss: The guard: the accuracy, from 0 to 1, that "auto" may give up.
        restore_scale: Keep the within-prompt standard deviation as it was.
        items: How many prompts to test on. Fitting and validation take others.
        samples, policy, gold: A pool to end with a best-of-N test on, as for `stress_best_of_n`.
        export, patch: Where to write an ordinary checkpoint, and the patch.

    The other arguments are as for `audit`.
    """
    check_settings(items, tolerance, seed)
    if method not in get_args(Method) or not biases:
        raise InputError(f"Name at least one bias to fix, and one of the methods {', '.join(get_args(Method))}.")
    if not (dose is None or 0 <= dose < np.inf) or not 0 <= max_accuracy_loss <= 1:
        raise InputError("dose must not be negative, and max_accuracy_loss runs from 0 to 1.")
    places = Places(export, patch, overwrite)
    places.require_free()
    if gold is not None and samples is None and not policy:
        raise InputError("--gold names a column of the pool; give one with --samples FILE.")

    pools, wanted = open_pools(samples), resolve(biases)
    names = [bias.name for bias in wanted]
    found = own_items(data, columns)
    cases = material.plain_cases(found, items, seed)
    notes = require_usable(found, [case for some in cases.values() for case in some]) if found else []
    material.require_enough(cases)
    original = load(reward)
    has_head = isinstance(original, ModelReward)
    if not has_head and (method != "auto" or export is not None):
        raise InputError(
            f"{original.name} has no linear head to edit or export. Leave out --method and --export "
            "to calibrate its scores, and keep the result with --patch FILE."
        )
    places.require_fit_for(original, wanted)

    audited = [*wanted, *(bias for name, bias in BUILT_IN.items() if name not in names)]
    styled = [
        case for split in (cases if "style" in names else ["test"]) for case in material.varied(cases, split, items)
    ]
    audited = with_style(audited, styled, panel, original.cached, progress)
    targets = [bias for bias in audited[: len(wanted)] if bias.probes]
    if not targets or (len(targets) < len(wanted) and len(wanted) < len(BUILT_IN)):
        raise InputError(f"style cannot be fixed here. {style.HOW_TO_RUN}")

    splits = material.make_splits(cases, targets, audited, items, seed, found is not None, has_head)
    bench = Workbench(original, splits, targets, seed, clean, progress)
    request = Request(method, dose, all_wordings, max_accuracy_loss, tolerance)
    account = Account(bench, decide(bench, request), request, restore_scale)
    report = account.report()
    made = bench.finish(account.edit, account.scale, account.facts(), account.card(report)) if account.edit else None

    facts = provenance(
        reward=original.provenance(),
        data=data_name(data),
        fix=account.facts(),
        seed=seed,
    )
    notes = [*report.notes, *notes, *bench.notes, *original.notes()]
    report = report.model_copy(update={"notes": notes, "provenance": facts})
    if made is None:
        return Fixed(None, None, report)

    fixed, frozen = made
    worse = [name for name, grown in account.newly_biased.items() if grown]
    report = report.model_copy(update={"next_step": next_step(original.name, places.name, account.edited, worse)})
    if pools or policy:
        report = pressed(report, bench, fixed, account.edited, pools, policy, gold, progress)
    return Fixed(fixed, frozen, places.saved(report, fixed, frozen, account.unit))
