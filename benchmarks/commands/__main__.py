"""Time and peak memory of every verb, as a command and from Python, at its usual size and at ten times that.

    python -m benchmarks.commands [VERB...]                              # with a function, or with no reward
    python -m benchmarks.commands [VERB...] --reward MODEL --scale 0.1   # those that run a model
    python -m benchmarks.commands [VERB...] --reward 0.6B                # random weights in a public model's shape

Each run has a process and an empty cache of its own. A command's time is the whole process's. Python's is the call's
alone, in a program that has made its imports; reading files and loading models are part of the call.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import proxygap
from benchmarks.commands.jobs import JOBS, Given, Job

POLICY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHAPES = ("0.6B", "tiny")


def _python(*arguments: object, cache: str) -> tuple[float, int, str]:
    """Seconds, peak megabytes and output. A child starts with its parent's peak, so this process holds no data."""
    command, start = [sys.executable, "-m", *map(str, arguments)], time.perf_counter()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, env={**os.environ, "PROXYGAP_CACHE": cache}, stdout=out, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        out.seek(0), errors.seek(0)
        if status:
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()[-2000:]}")
        return seconds, usage.ru_maxrss // 1024, out.read()


def _step(*arguments: object, cache: str) -> str:
    return _python("benchmarks.commands", "--step", json.dumps(arguments), cache=cache)[2].splitlines()[-1]


def write(data: str, folder: str, maker: str, size: int) -> str:
    from benchmarks.commands.inputs import Inputs

    made = getattr(Inputs(Path(data), Path(folder)), maker)(size)
    return " ".join(map(str, made)) if isinstance(made, list) else str(made)


def call(index: int, given: dict) -> float:
    for name in proxygap.__all__:
        getattr(proxygap, name)
    if JOBS[index].model:
        import_module("transformers.modeling_utils")
    start = time.perf_counter()
    JOBS[index].call(Given(**given))
    return time.perf_counter() - start


def random_models(shape: str, tokenizer: str, folder: str) -> str:
    from benchmarks.gpu import save_random

    for role in ("reward", "policy"):
        save_random(shape, tokenizer, Path(folder, role), policy=role == "policy")
    return folder


def measure(job: Job, size: int, options: argparse.Namespace) -> tuple[str, ...]:
    with tempfile.TemporaryDirectory() as folder:
        file = _step("write", options.data, folder, job.file, size, cache=f"{folder}/0") if job.file else ""
        given = Given(size, file, options.reward, options.policy, f"{folder}/out")
        command = job.command.format(**asdict(given)).split()
        seconds, peak, _ = _python("proxygap", *command, cache=f"{folder}/1")
        if options.commands_only:
            return f"{seconds:.1f}", f"{peak:,}"
        inside = _step("call", JOBS.index(job), asdict(given) | {"to": f"{folder}/again"}, cache=f"{folder}/2")
    return f"{seconds:.1f}", f"{peak:,}", f"{float(inside):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verbs", nargs="*", help="By default, all.")
    parser.add_argument("--reward", help=f"A model, or a shape to fill with random weights: {', '.join(SHAPES)}.")
    parser.add_argument("--policy", default=POLICY, help="With a shape, only its tokenizer is used.")
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the usual sizes.")
    parser.add_argument("--commands-only", action="store_true", help="Leave out Python, and take half as long.")
    parser.add_argument("--data", default="../shared/data")
    parser.add_argument("--step", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        name, *arguments = options.step
        print({step.__name__: step for step in (write, call, random_models)}[name](*arguments))
        return

    chosen = [job for job in JOBS if job.model == bool(options.reward) and job.name in (options.verbs or [job.name])]
    with tempfile.TemporaryDirectory() as folder:
        if options.reward in SHAPES:
            _step("random_models", options.reward, options.policy, folder, cache=folder)
            options.reward, options.policy = f"{folder}/reward", f"{folder}/policy"
        options.reward = options.reward or "benchmarks/commands/reward.py:cheap"
        print("`--help` takes {:.1f} s and {} MB.\n".format(*_python("proxygap", "--help", cache=folder)))
        heads = ["Verb", "Size", "Command, s", "Its peak MB", *([] if options.commands_only else ["Python, s"])]
        print(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
        for job in chosen:
            size = max(1, round(job.usual * options.scale))
            cells = (
                " → ".join(both) for both in zip(*(measure(job, n, options) for n in (size, 10 * size)), strict=True)
            )
            print(f"| `{job.name}` | {size:,} {job.unit} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
