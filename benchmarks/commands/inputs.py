"""Input files of any size, made from public text: GSM8K's questions and solutions, and AlpacaEval's replies.

Where more rows are needed than there are, a prompt gets a number and a reply's lines are drawn afresh, so that no text
repeats and nothing is saved by remembering it. Scores, votes and logs are simulated.
"""

import json
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow
from pyarrow import csv, parquet

import proxygap
from benchmarks import watch_runs
from benchmarks.commands.reward import cheap
from benchmarks.gap.simulated import crossed_log

# A reply and its prompt must fit an encoder's 512 tokens.
LONGEST = 900


@dataclass
class Inputs:
    data: Path
    folder: Path

    @cached_property
    def _chats(self) -> list[tuple[str, list[str]]]:
        files = sorted((self.data / "generators/alpaca_eval_outputs").glob("*.json"))
        found: dict[str, list[str]] = {}
        for row in (row for file in files for row in json.loads(file.read_bytes())):
            lines = [line for line in row["output"].splitlines() if 0 < len(line) < LONGEST / 2 and line.isascii()]
            found.setdefault(row["instruction"], []).extend(lines)
        return [(prompt, lines) for prompt, lines in found.items() if len(prompt) < 300 and len(lines) > 20]

    def _replies(self, prompts: int, each: int) -> Iterator[tuple[str, list[str]]]:
        rng = random.Random(0)
        for index in range(prompts):
            prompt, lines = self._chats[index % len(self._chats)]
            yield f"{index}. {prompt}", ["\n".join(rng.sample(lines, rng.randint(2, 9)))[:LONGEST] for _ in range(each)]

    def _write(self, name: str, rows: Iterable[dict[str, object]]) -> Path:
        path = self.folder / f"{name}.jsonl"
        with path.open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        return path

    def questions(self, count: int) -> Path:
        """The whole file, since the verbs that read it draw `count` themselves."""
        return self.data / "questions/gsm8k/train.jsonl"

    def replies(self, count: int) -> Path:
        return self._write("replies", ({"prompt": p, "completion": one} for p, (one,) in self._replies(count, 1)))

    def pairs(self, count: int) -> Path:
        rows = ({"prompt": p, "chosen": a, "rejected": b} for p, (a, b) in self._replies(count, 2))
        return self._write("pairs", rows)

    def _scored(self, prompts: int, each: int) -> Iterator[dict[str, object]]:
        rng = random.Random(1)
        for prompt, replies in self._replies(prompts, each):
            for reply in replies:
                gold = rng.random() < 0.5
                yield {"prompt": prompt, "completion": reply, "proxy": gold + rng.gauss(0, 1), "gold": int(gold)}

    def pool(self, prompts: int) -> Path:
        return self._write("pool", self._scored(prompts, 16))

    def run_with_text(self, steps: int) -> Path:
        return self._write("run", ({"step": at // 32 + 1, **row} for at, row in enumerate(self._scored(8 * steps, 4))))

    def run(self, steps: int) -> Path:
        path = self.folder / "run.parquet"
        parquet.write_table(pyarrow.table(watch_runs.simulate(watch_runs.Scenario(steps=steps), 0)), path)
        return path

    def ratings(self, rows: int) -> Path:
        path = self.folder / "ratings.csv"
        csv.write_csv(pyarrow.table(crossed_log(raters=rows // 500, items=rows // 8, each=4)), path)
        return path

    def audits(self, count: int) -> list[Path]:
        folders = [self.folder / f"audit-{seed}" for seed in range(count)]
        for seed, folder in enumerate(folders):
            proxygap.audit(cheap, seed=seed).save(folder)
        return folders
