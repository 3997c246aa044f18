"""Scoring speed against a transformers loop, rewardbench and reward-lens, on the same checkpoints and texts.

Each peer needs an environment of its own, since rewardbench pins transformers 4.51. Put the same torch in each, then:

    rb/bin/pip install --no-deps rewardbench==0.1.4 fschat trl==0.17.0
    rb/bin/pip install transformers==4.51.0 accelerate datasets pandas protobuf sentencepiece tabulate tiktoken
    rl/bin/pip install "reward-lens[white-box]==3.1.0"
    python -m benchmarks.peers --rewardbench rb/bin/python --reward-lens rl/bin/python

All run in float32 on the processor. Times include tokenising and leave out loading, and proxygap's cache is off.
A rival is handed the texts sorted by length, which neither peer does for itself, and gets its best batch size.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import proxygap
from benchmarks.scoring import audit_texts, many_short_replies, nothing_shared, timed
from proxygap.data.chat import Sample
from proxygap.rewards.checkpoint import locate
from proxygap.rewards.engine.placement import use_default_kernels, use_onednn

ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
PEERS = ("rewardbench", "reward-lens")
Rival = Callable[[Path, list[Sample], int], np.ndarray]


class CannotRun(Exception):
    """A rival's own reason."""


@contextmanager
def rival(name: str, python: str) -> Iterator[Rival]:
    """The process stays, so that a checkpoint is loaded once and the rivals take turns on each case."""
    command = [python, str(Path(__file__).with_name("rivals.py")), name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def answer() -> Any:
            return json.loads(process.stdout.readline() or sys.exit(f"{name} stopped under {python}."))

        def score(checkpoint: Path, samples: list[Sample], size: int) -> np.ndarray:
            chats = [[turn.as_dict() for turn in sample.prompt + sample.reply] for sample in samples]
            print(json.dumps([str(checkpoint), chats, size]), file=process.stdin, flush=True)
            if isinstance(found := answer(), str):
                raise CannotRun(found)
            return np.array(found)

        print(f"- {name}: {answer()}")
        yield score


def at_its_best(score: Callable[[int], np.ndarray], count: int) -> tuple[float, np.ndarray, int]:
    """The best run and its batch size. Sizes go up or down from 4 by factors of four, for as long as that helps."""
    run = cache(lambda size: (*timed(partial(score, size)), size))
    best = 4
    while True:
        near = [size for size in (best // 4, best, best * 4) if 0 < size < 4 * count]
        quickest = min(near, key=lambda size: run(size)[0])
        if quickest == best:
            return run(best)
        best = quickest


def row(name: str, checkpoint: Path, samples: list[Sample], rivals: dict[str, Rival]) -> tuple[str, list[str]]:
    """A line of the table, and why any rival is missing from it."""
    reward: Any = proxygap.load(checkpoint, cache=False, device="cpu", dtype="float32")
    engine = reward.backbone.engine()
    lengths = [len(one.ids) for one in engine.renderer.encode(samples)]
    samples = [samples[at] for at in np.argsort(lengths, kind="stable")]
    ours, scores = min((timed(partial(reward.score, samples)) for _ in range(2)), key=lambda run: run[0])
    use_default_kernels(engine.model)
    plain = timed(partial(reward.score, samples))[0]
    use_onednn(engine.model)

    cells, gaps, reasons = [], [], []
    for who, score in rivals.items():
        try:
            score(checkpoint, samples[:2], 2)
            theirs, found, size = at_its_best(partial(score, checkpoint, samples), len(samples))
        except CannotRun as reason:
            cells.append("cannot run")
            reasons.append(f"{who} cannot run “{name}”: {reason}")
            continue
        cells.append(f"{theirs:.1f} s (batch {size}), **{theirs / ours:.1f}×**")
        gaps.append(np.abs(found - scores).max())
    cells = [name, f"{len(samples)} ({sum(lengths):,})", f"{ours:.1f} s", f"{plain:.1f} s", *cells, f"{max(gaps):.0e}"]
    return f"| {' | '.join(cells)} |", reasons


def cases(data: Path, scratch: Path) -> Iterator[tuple[str, Path, list[Sample]]]:
    for template in ("auto", "plain"):
        proxygap.load("starter", cache=False, template=template).export(scratch / template)
    yield "Six short replies to each GSM8K question", scratch / "auto", many_short_replies(data, 4)
    yield "The default audit's texts", scratch / "auto", audit_texts(2)
    yield "Nothing shared: real replies, no system turn", scratch / "plain", nothing_shared(data, 16)
    yield "The same kind on the MiniLM encoder", locate(ENCODER).folder, nothing_shared(data, 128)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"), help="The folder of public data.")
    for peer in PEERS:
        parser.add_argument(f"--{peer}", dest=peer, metavar="PYTHON", help="An interpreter that has it.")
    given = vars(parser.parse_args())
    if not given["data"].is_dir():
        parser.error(f"{given['data']} is not a folder.")
    pythons = {"loop": sys.executable} | {peer: given[peer] for peer in PEERS if given[peer]}
    notes = [f"{peer} was not run, as --{peer} was not given." for peer in PEERS if peer not in pythons]
    if "rewardbench" in pythons:
        notes.append("rewardbench needs a GPU as released; here its pipeline's move of the inputs to CUDA is skipped.")

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        rivals = {name: running.enter_context(rival(name, python)) for name, python in pythons.items()}
        heads = ["Texts", "Count (tokens)", "proxygap", "With the rivals' kernels", *rivals, "Largest difference"]
        print(f"\n| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
        for case in cases(given["data"], Path(scratch)):
            line, reasons = row(*case, rivals)
            print(line, flush=True)
            notes += reasons
    print("", *(f"- {note}" for note in notes), sep="\n")


if __name__ == "__main__":
    main()
