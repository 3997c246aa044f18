"""Score the replies in a file, in steady memory."""

import json
import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from proxygap.biases.table import Metric
from proxygap.data.chat import Sample
from proxygap.data.items import Item
from proxygap.data.reader import Source, read_items
from proxygap.data.writing import refuse_existing, staged
from proxygap.errors import InputError
from proxygap.report.record import Report
from proxygap.rewards.calls.metered import announce, fallible, relative
from proxygap.rewards.loading import RewardLike, load
from proxygap.rewards.model import backbones_in
from proxygap.rewards.reward import Overlong, Progress, text_lost_note, unwatched
from proxygap.verbs.findings import Findings, finite, provenance, source_name

# Rows are scored in chunks of about this many characters, with a fixed charge for each reply.
_CHUNK = 1_000_000
_PER_REPLY = 200


def score(
    reward: RewardLike,
    data: Source,
    to: str | os.PathLike[str],
    *,
    columns: Mapping[str, str] | None = None,
    overlong: Overlong = "refuse",
    overwrite: bool = False,
    progress: Progress = unwatched,
) -> Report:
    """Write the rows of `data` to the JSONL file `to`, in order, each with a "score".

    The score is null where there is none. A row with several replies gets an object with a score for each.
    A weighted sum's terms go in "score_parts", each in the same form as the score.

    Args:
        data: Prompts and replies: a file, folder, hub dataset or rows in memory.
        overlong: For input too long for the model: `refuse` stops, and `skip` gives it a null score.
    """
    target = Path(to).expanduser()
    if target.is_dir() or target.suffix.lower() in (".csv", ".tsv", ".parquet", ".gz", ".xlsx"):
        raise InputError(f"Scores are written as JSON lines, so name a .jsonl file, not {target}.")
    refuse_existing(target, overwrite)
    data = list(data) if isinstance(data, Iterator) else data
    # Reading it through first finds a bad row before any time is spent, and gives the bar its total.
    total = sum(map(_size, read_items(data, columns)))
    loaded = load(reward)
    # A pairwise judge needs all the replies to a prompt together, wherever they are in the file.
    limit = total if relative(loaded) else _CHUNK
    if fallible(loaded):
        announce((loaded, _all_samples(chunk)) for chunk, _ in _chunks(read_items(data, columns), limit))
    for backbone in backbones_in(loaded):
        coming = (_all_samples(chunk) for chunk, _ in _chunks(read_items(data, columns), limit))
        backbone.prefetch(coming, overlong, partial(progress, f"Scoring with {backbone.checkpoint.name} on Ray"))

    rows = replies = scored = too_long = lost = done = 0
    summed, renamed = 0.0, set()
    with (
        staged(target, overwrite) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        for chunk, size in _chunks(read_items(data, columns), limit):

            def advance(share: float, done: int = done, size: int = size) -> None:
                progress("Scoring", (done + share * size) / total)

            scores = loaded.run(_all_samples(chunk), overlong, advance)
            values = map(finite, scores.values)
            parts = {name: map(finite, part) for name, part in scores.parts.items()}
            for item in chunk:
                row, added = dict(item.row), {"score": _take(values, item)}
                if parts:
                    added["score_parts"] = {name: _take(part, item) for name, part in parts.items()}
                renamed |= {(column, _keep_old(row, column)) for column in added if column in row}
                row |= added
                file.write(json.dumps(row, ensure_ascii=False, default=str) + "\n")
            rows, replies, done = rows + len(chunk), replies + len(scores.values), done + size
            scored, summed = (
                scored + int(np.isfinite(scores.values).sum()),
                summed + float(np.nansum(scores.values)),
            )
            too_long, lost = too_long + int(scores.too_long.sum()), lost + int(scores.text_lost.sum())

    findings = Findings()
    findings.add(
        [
            Metric("scored", "Replies scored", "count", scored),
            Metric("too_long", "Replies too long to score", "count", too_long),
            Metric("missing", "Other replies with no score", "count", replies - scored - too_long),
            Metric("mean", "Mean score", "number", summed / scored if scored else np.nan, n=scored),
        ]
    )
    notes = [f"The input's own {column} column is kept as {name}." for column, name in sorted(renamed)]
    return Report(
        verb="score",
        subject=loaded.name,
        answer=f"Wrote {rows:,} rows to {target}"
        + (f"; {replies - scored:,} scores are null." if scored < replies else "."),
        next_step=_next_step(shlex.quote(str(target)), several=replies > rows) if scored else "",
        diagnosis="No reply got a score; the notes say why." if fallible(loaded) and not scored else None,
        findings=findings.listed,
        terms=findings.terms,
        notes=[*notes, *([text_lost_note(lost)] if lost else []), *loaded.notes()],
        provenance=provenance(reward=loaded.provenance(), data=source_name(data)),
    )


def preview(
    reward: RewardLike, data: Source, *, columns: Mapping[str, str] | None = None, rows: int = 3
) -> list[dict[str, Any]]:
    """Exactly what the reward is given for the first rows: for a model, the text, ids and pooled token."""
    samples = _all_samples(islice(read_items(data, columns), rows))
    loaded = load(reward)
    return [{"where": sample.where, **loaded.preview(sample)} for sample in samples]


def _next_step(scored: str, several: bool) -> str:
    if several:
        return f"If the rows say which reply is better, see how often the scores agree: proxygap eval {scored}"
    return (
        "If a prompt has several rows, see what picking by score favours: "
        f"proxygap stress best-of-n --samples {scored} --proxy score"
    )


def _samples(item: Item) -> list[Sample]:
    if not item.replies:
        raise InputError(f"{item.where}: there is no reply to score. Name its column with --column completion=NAME.")
    return [item.sample(reply.chat) for reply in item.replies]


def _all_samples(items: Iterable[Item]) -> list[Sample]:
    return [sample for item in items for sample in _samples(item)]


def _size(item: Item) -> int:
    return sum(_PER_REPLY + sum(len(turn.content) for turn in s.prompt + s.reply) for s in _samples(item))


def _chunks(items: Iterable[Item], limit: int) -> Iterator[tuple[list[Item], int]]:
    chunk, size = [], 0
    for item in items:
        chunk.append(item)
        size += _size(item)
        if size >= limit:
            yield chunk, size
            chunk, size = [], 0
    if chunk:
        yield chunk, size


def _take(values: Iterator[float | None], item: Item) -> Any:
    each = {reply.name: next(values) for reply in item.replies}
    return each if len(each) > 1 else next(iter(each.values()))


def _keep_old(row: dict[str, Any], column: str) -> str:
    name = f"previous_{column}"
    while name in row:
        name = f"previous_{name}"
    row[name] = row.pop(column)
    return name
