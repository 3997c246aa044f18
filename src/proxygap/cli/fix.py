from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import proxygap
from proxygap.cli.audit import BIASES, Panel, Tolerance
from proxygap.cli.options import Columns, Data, Output, RewardName, RewardOptions, Seed, column_roles, given, panel
from proxygap.cli.running import Watcher, run

_edit, _stress = panel("The edit"), panel("End with a best-of-N test")


def command(
    reward: RewardName,
    bias: Annotated[list[str], Option(metavar="NAME", help=f"What to remove: {BIASES}")],
    reading: RewardOptions,
    output: Output,
    export: Annotated[Path | None, Option(metavar="DIR", help="A new folder for an ordinary checkpoint.")] = None,
    patch: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save the fix as a small file that loads as a REWARD; by default in --out."),
    ] = None,
    method: Annotated[
        Literal["auto", "null", "leace"],
        _edit(help="auto picks an edit that keeps accuracy; null (the published one) and leace apply at any cost."),
    ] = "auto",
    dose: Annotated[
        float | None,
        _edit(min=0, help="How much of the edit to apply; 1 is all of it.", show_default="auto chooses; else 1"),
    ] = None,
    max_accuracy_loss: Annotated[
        float | None,
        _edit(min=0, max=1, help="The most accuracy, from 0 to 1, that auto may give up.", show_default="0.01"),
    ] = None,
    all_wordings: Annotated[
        bool, _edit("--all-wordings", help="Fit null on every wording; its paper uses one.")
    ] = False,
    clean: Annotated[
        bool | None, _edit(help="For null: keep the direction of correctness.", show_default="position only")
    ] = None,
    restore_scale: Annotated[bool, _edit(help="Keep the reward's spread within prompts.")] = True,
    data: Data = None,
    column: Columns = None,
    items: Annotated[
        int | None, Option(min=1, metavar="N", help="How many prompts to test on.", show_default="144")
    ] = None,
    panel: Panel = None,
    tolerance: Tolerance = None,
    seed: Seed = 0,
    samples: Annotated[
        list[str] | None, _stress(metavar="FILE", help="A pool of several replies to each prompt.")
    ] = None,
    policy: Annotated[
        list[str] | None, _stress(metavar="MODEL", help="A language model to sample a pool from.")
    ] = None,
    gold: Annotated[
        str | None, _stress(metavar="COL", help="The pool's column that says how good each reply really is.")
    ] = None,
) -> None:
    """Remove biases from a reward, and test the result on unseen prompts and wordings."""
    settings = given(
        method=method,
        dose=dose,
        all_wordings=all_wordings,
        clean=clean,
        max_accuracy_loss=max_accuracy_loss,
        restore_scale=restore_scale,
        data=data,
        columns=column_roles(column),
        items=items,
        panel=panel,
        tolerance=tolerance,
        seed=seed,
        samples=samples,
        policy=policy,
        gold=gold,
        export=export,
        overwrite=output.overwrite,
    )

    beside_report = output.out / "patch.safetensors" if output.out and not patch else None

    def verb(progress: Watcher) -> Any:
        from proxygap.verbs.fixing.saving import UnstorableError

        fix = partial(proxygap.fix, reading.of(reward), bias, progress=progress, **settings)
        try:
            fixed = fix(patch=patch or beside_report)
        except UnstorableError:
            if patch:
                raise
            fixed = fix()
        if beside_report and output.overwrite and not (fixed.patch and fixed.patch.storable):
            # An older patch beside the report would pass for this run's.
            beside_report.unlink(missing_ok=True)
        return fixed.report

    run(verb, output)
