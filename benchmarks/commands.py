"""Wall time and peak memory of whole commands, each in a process of its own.

python -m benchmarks.commands
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from proxygap.data import bank

ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"


def run(name: str, cache: Path, *arguments: object) -> float:
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "proxygap", *map(str, arguments)],
        env={**os.environ, "PROXYGAP_CACHE": str(cache)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{name} failed; run proxygap {' '.join(map(str, arguments))} to see why.")
    print(f"| {name} | {seconds:.1f} s | {usage.ru_maxrss / 1024:.0f} MB |", flush=True)
    return seconds


def write_rows(path: Path, count: int) -> None:
    questions = bank.questions()
    with path.open("w") as file:
        for index in range(count):
            item = questions[index % len(questions)]
            row = {"prompt": f"{index}. {item.prompt[0].content}", "completion": item.replies[0].chat[0].content}
            file.write(json.dumps(row) + "\n")


def main() -> None:
    print("| Command | Time | Peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        cache = scratch / "cache"
        run("`--help`", cache, "--help")
        first, again = (
            run(f"`audit starter`, {n}", cache, "audit", "starter", "--out", scratch / n) for n in ("first", "again")
        )
        run("`audit` of MiniLM", cache, "audit", ENCODER)
        (scratch / "reward.py").write_text("def f(prompts, completions): return [len(c) % 7 for c in completions]")
        function = f"{scratch}/reward.py:f"
        for items in (144, 1440):
            run(f"`audit` of a function, {items:,} items", cache, "audit", function, "--items", items)
        for label, reward, count in (("MiniLM", ENCODER, 4000), ("a function", function, 40_000)):
            for rows in (count, 10 * count):
                write_rows(scratch / "in.jsonl", rows)
                command = ("score", reward, scratch / "in.jsonl", "--to", scratch / "out.jsonl", "--overwrite")
                run(f"`score` with {label}, {rows:,} rows", scratch / f"cache-{rows}", *command)
    print(f"\nA repeated audit is {first / again:.0f}× faster than the first.")


if __name__ == "__main__":
    main()
