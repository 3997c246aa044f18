"""The live monitor's own log: a line of JSON for each batch, in the order that the detector got them.

It is only ever appended to. Each start of training adds a line with the step that it starts from, and a reader
forgets whatever was logged after that step.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt

from proxygap.data.chat import Chat
from proxygap.data.runs import Batch, Run
from proxygap.errors import InputError

FORMAT = 1
MAX_LINE_BYTES = 1 << 30
PLACE = Path("proxygap") / "watch.jsonl"
"""Inside the trainer's output folder."""

_KEY = "proxygap.watch"
_START, _BATCH = f'{{"{_KEY}": '.encode(), b'{"at": '


class _Start(BaseModel):
    at: FiniteFloat
    gold: str
    weights: dict[str, FiniteFloat]
    false_alarms: FiniteFloat


class _Line(BaseModel):
    step: FiniteFloat
    values: dict[str, list[FiniteFloat | None]]
    prompts: list[Annotated[Chat, Field(min_length=1)]]
    units: list[NonNegativeInt]
    replies: list[Annotated[Chat, Field(min_length=1)]]


def is_log(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(len(_START)) == _START


def write_start(path: Path, step: int, gold: str, weights: Mapping[str, float], false_alarms: float) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and path.stat().st_size and not is_log(path):
        raise InputError(f"{path} is not a log of proxygap's; move it.")
    _append(path, {_KEY: FORMAT, "at": step, "gold": gold, "weights": weights, "false_alarms": false_alarms})


def write_batch(path: Path, batch: Batch, at: float) -> None:
    """`at` is the trainer's step, which for late gold is not the batch's."""
    prompts, units = batch.groups()
    values = {name: np.where(np.isfinite(one), one, None).tolist() for name, one in batch.values.items()}  # type: ignore[call-overload]
    texts = {"prompts": prompts, "units": units.tolist(), "replies": batch.replies}
    _append(path, {"at": at, "step": batch.step, "values": values, **texts})


def read_log(path: Path) -> Run:
    """The lines are found now, and parsed as the batches are read."""
    kept: list[tuple[float, int, int]] = []
    start = None
    forgotten = torn = offset = 0
    with path.open("rb") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b""), 1):
            if len(line) > MAX_LINE_BYTES:
                raise InputError(f"{path}, line {number}: this is over the limit of {MAX_LINE_BYTES:,} bytes.")
            with _parsing(path, number):
                # A run that is killed, or still writing, leaves part of a line.
                if not line.endswith((b"}\n", b"}\r\n")):
                    torn += bool(line.strip())
                elif line.startswith(_START):
                    start, known = _start(path, json.loads(line)), len(kept)
                    kept = [one for one in kept if start.at and one[0] <= start.at]
                    forgotten += known - len(kept)
                else:
                    kept.append((float(line[len(_BATCH) : line.index(b",")]), number, offset))
            offset += len(line)
    if start is None:
        raise InputError(f"{path} has no whole first line: the run has not started, or was stopped as it did.")
    notes = [f"The run was restarted: {forgotten:,} batches that it went back over are left out."] * bool(forgotten)
    notes += [f"{torn:,} unfinished lines of the log are left out."] * bool(torn)
    batches = _batches(path, kept)
    return Run("the monitor's log", batches, len(kept), start.gold, start.weights, start.false_alarms, notes)


def _start(path: Path, line: dict[str, Any]) -> _Start:
    if line[_KEY] != FORMAT:
        raise InputError(f"{path} has format {line[_KEY]}, and this proxygap reads up to {FORMAT}; upgrade it.")
    return _Start.model_validate(line)


def _batches(path: Path, kept: list[tuple[float, int, int]]) -> Iterator[Batch]:
    with path.open("rb") as stream:
        for _, number, offset in kept:
            stream.seek(offset)
            with _parsing(path, number):
                line = _Line.model_validate(json.loads(stream.readline()))
                values = {name: np.array(one, dtype=float) for name, one in line.values.items()}
                batch = Batch(line.step, values, [line.prompts[unit] for unit in line.units], line.replies)
                sizes = {len(one) for one in (*values.values(), *filter(None, (batch.prompts, batch.replies)))}
                if not (values.keys() & {"proxy", "gold"} and len(sizes) == 1 and len(batch)):
                    raise ValueError
            yield batch


@contextmanager
def _parsing(path: Path, number: int) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, RecursionError):
        raise InputError(f"{path}, line {number}: this is not what the monitor writes; remove the line.") from None


def _append(path: Path, line: Mapping[str, Any]) -> None:
    data = json.dumps(line, allow_nan=False).encode() + b"\n"
    with path.open("ab+") as stream:
        if stream.tell():
            stream.seek(-1, os.SEEK_END)
            # The space marks the line before as unfinished, even if it was cut just after a brace.
            data = data if stream.read(1) == b"\n" else b" \n" + data
        stream.write(data)
