import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import proxygap
from proxygap.cli.options import Columns, Output, RewardName, RewardOptions, Seed, column_roles, given
from proxygap.cli.running import run, working
from proxygap.cli.streams import say, show
from proxygap.errors import InputError
from proxygap.report.escapes import printable


def command(
    reward: RewardName,
    file: Annotated[str, Argument(metavar="FILE", help="Prompts and replies: a file, folder or hub dataset.")],
    reading: RewardOptions,
    output: Output,
    to: Annotated[
        Path | None, Option(metavar="OUT.jsonl", help='The file to write: the input rows, in order, plus "score".')
    ] = None,
    preview: Annotated[
        bool, Option("--preview", help="Show the text, ids and pooled token of the first rows.")
    ] = False,
    overlong: Annotated[
        Literal["refuse", "skip"], Option(help="For input too long for the model: stop, or give it a null score.")
    ] = "refuse",
    column: Columns = None,
    seed: Seed = 0,
) -> None:
    """Score each reply in a file."""
    if preview:
        from proxygap.verbs import score

        with working():
            shown = score.preview(reading.of(reward), file, columns=column_roles(column))
        text = "\n\n".join("\n".join(_lines(one)) for one in shown)
        show(json.dumps(shown, default=str) if output.as_json else printable(text))
        if to:
            say(f"\nNothing was written; without --preview, the scores go to {to}.")
    elif to is None:
        raise InputError("Name the output file with --to OUT.jsonl, or look first with --preview.")
    else:
        settings = given(columns=column_roles(column), overlong=overlong, overwrite=output.overwrite)
        run(partial(proxygap.score, reading.of(reward), file, to, **settings), output)


def _lines(preview: dict[str, Any]) -> Iterator[str]:
    yield f"── {preview['where']}"
    if "pooled" not in preview:
        yield from (f"{name}: {value!r}" for name, value in preview.items() if name != "where")
        return
    pooled = preview["pooled"]
    yield preview["text"]
    yield f"ids ({len(preview['ids'])}): {preview['ids']}"
    yield f"tokens: {' '.join(preview['tokens'])}"
    through = ", through the model's pooler" if pooled["through_pooler"] else ""
    yield f"pooled token: {pooled['token']!r}, id {pooled['id']}, at index {pooled['index']}{through}"
    yield from (f"left out by the template: {text!r}" for text in preview["lost"])
