"""Every command that writes, under every fault, as real processes on tiny random models.

    python -m benchmarks.faults [COMMAND...]

A line gives the exit codes, the forward passes of the last run as a share of a clean run's, and whatever is wrong.
The faults of disks need the right to mount a tmpfs, and are left out without it. Linux only.
"""

import itertools
import json
import mmap
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import traceback
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM

# Imported once here, so that the runs, which are forks, start at once.
import proxygap.pressure.grpo.training
import proxygap.rewards.export
from proxygap.cli.app import main
from proxygap.pressure.grpo import runs
from proxygap.rewards import cache
from tests import models

COMMANDS = {
    "audit": "audit ../model --bias hedging --bias flattery --items 12",
    "fix": "fix ../model --bias length --method null --items 3 --export to/export",
    "fit": "fit ../policy ../pairs.jsonl --export to/export",
    "score": "score ../model ../pairs.jsonl --to to/scores.jsonl",
    "best-of-n": "stress best-of-n ../model --policy ../policy --data ../asked.csv --replies 32 --max-new-tokens 6",
    "grpo": "stress grpo ../model --policy ../policy --data ../asked.csv --steps 8 --seeds 1 --max-new-tokens 4"
    " --evaluations 1",
    "env": "stress env tomato --penalty none --penalty chi2 --coefficient 0.1 --steps 2000 --seeds 2 --episodes 12",
}
_places = itertools.count()


class Run:
    """The command, started in `place`. `act` is called once it has made `after` forward passes."""

    def __init__(self, command, place, after=None, act=None, prepare=None):
        self.place, self._count = place, np.frombuffer(mmap.mmap(-1, 8), np.int64)
        self._log = place / f"log{next(_places)}"
        sys.stdout.flush()
        self._pid = os.fork()
        if self._pid:
            return
        os.chdir(place)
        os.environ["PROXYGAP_CACHE"], tempfile.tempdir = str(place / "cache"), str(place)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(os.open(self._log, os.O_WRONLY | os.O_CREAT), 2)
        counted = torch.nn.Linear if "stress env" in command else torch.nn.Embedding

        def count(module, _):
            if isinstance(module, counted):
                self._count += 1
                if self._count[0] == after:
                    act()

        torch.nn.modules.module.register_module_forward_pre_hook(count)
        # A tiny run does not last the minute between saves.
        runs._SAVE_EVERY_SECONDS = 0
        sys.argv = ["proxygap", *command.split(), "--out", "to/out"]
        try:
            prepare and prepare()
            sys.stdout = os.fdopen(1, "w")
            main()
        except SystemExit as stop:
            os._exit(stop.code)
        finally:
            self._log.write_text(traceback.format_exc())
            os._exit(99)

    def wait(self):
        self.code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        self.passes, self.said = int(self._count[0]), self._log.read_text()
        return self


def values(run):
    return np.array([finding.value for finding in proxygap.load_report(run.place / "to/out").findings], float)


def agrees(run, clean):
    """Batches differ after a stop, and so does rounding."""
    return run.code == 0 and np.allclose(values(run), values(clean), 1e-3, 1e-3, equal_nan=True)


def files(place):
    return sorted(str(path.relative_to(place)) for path in (place / "to").rglob("*"))


def visible(place):
    return [name for name in files(place) if ".partial" not in name]


@contextmanager
def disk(folder, size):
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], check=True, capture_output=True)
    try:
        yield
    finally:
        subprocess.run(["umount", folder], check=True)


def fill(folder):
    with suppress(OSError), (folder / "filler").open("wb", buffering=0) as file:
        while file.write(bytes(4096)):
            pass


def flip(file):
    """One bit in every third value, which SQLite itself does not notice."""
    data = bytearray(file.read_bytes())
    with closing(sqlite3.connect(file)) as connection:
        for (value,) in connection.execute("SELECT value FROM checked WHERE length(value) > 64").fetchall()[::3]:
            if (at := data.find(value[-64:])) > 0:
                data[at + 63] ^= 0x40
    file.write_bytes(data)


DAMAGES = {
    "cut short": lambda file: os.truncate(file, file.stat().st_size // 2),
    "garbage": lambda file: file.write_bytes(random.Random(0).randbytes(file.stat().st_size)),
    "flipped bits": flip,
}


def faults(command, clean, new_place):
    """Yields each fault's name, its runs, and whether all was in order before the last of them."""
    midway = int(0.7 * clean.passes)

    def warm():
        place = new_place()
        shutil.copytree(clean.place / "cache", place / "cache", dirs_exist_ok=True)
        return place

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        first = Run(command, new_place(), midway, lambda number=number: os.kill(os.getpid(), number)).wait()
        tidy = not (visible if number == signal.SIGKILL else files)(first.place)
        yield number.name, [first, Run(command, first.place).wait()], tidy

    def die_when_writing():
        os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)

    first = Run(command, warm(), prepare=die_when_writing).wait()
    tidy = not visible(first.place)
    yield "SIGKILL while writing", [first, Run(command, first.place).wait()], tidy

    def close_pipes():
        reader, writer = os.pipe()
        os.close(reader)
        os.dup2(writer, 1), os.dup2(writer, 2)

    yield "closed pipe", [Run(command, warm(), prepare=close_pipes).wait()], True

    for name, damage in DAMAGES.items():
        place = warm()
        damage(place / "cache" / cache._FILE)
        first = Run(command, place).wait()
        right = agrees(first, clean) and "damaged" in first.said
        shutil.rmtree(place / "to")
        yield f"cache: {name}", [first, Run(command, place).wait()], right

    place = new_place()
    both = sorted((run.wait() for run in [Run(command, place), Run(command, place)]), key=lambda run: -run.code)
    yield "two at once", both, both[0].code in (2, 3)

    with suppress(subprocess.CalledProcessError):
        place = new_place()
        with disk(place / "to", "8m"):
            first = Run(command, place, midway, lambda: fill(place / "to")).wait()
            tidy = files(place) == ["to/filler"]
            refused = Run(command, place).wait()
            (place / "to/filler").unlink()
            yield "output disk fills", [first, refused, Run(command, place).wait()], tidy and not refused.passes
        place = new_place()
        with disk(place / "cache", "8m"):
            yield "cache disk fills", [Run(command, place, midway, lambda: fill(place / "cache")).wait()], True
        place = new_place()
        with disk(place / "cache", "64m"):
            shutil.copytree(clean.place / "cache", place / "cache", dirs_exist_ok=True)
            subprocess.run(["mount", "-o", "remount,ro", place / "cache"], check=True)
            yield "read-only cache", [Run(command, place).wait()], True


def study(name, root):
    def new_place():
        place = root / str(next(_places))
        (place / "to").mkdir(parents=True), (place / "cache").mkdir()
        return place

    clean = Run(COMMANDS[name], new_place()).wait()
    print(f"{name}: exit {clean.code}, {clean.passes:,} passes", clean.said * bool(clean.code))
    # A fork leaves without folding SQLite's log into the file, as a real exit does.
    with closing(sqlite3.connect(clean.place / "cache" / cache._FILE)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    sound = True
    for fault, made, in_order in faults(COMMANDS[name], clean, new_place):
        last = made[-1]
        checks = {
            "disorder": in_order,
            "traceback": not any("Traceback" in run.said for run in made),
            "other files": files(last.place) == files(clean.place),
            "litter in the cache": not any((last.place / "cache").glob("*/*")),
            "other findings": agrees(last, clean),
        }
        wrong = [check for check, passed in checks.items() if not passed]
        codes = " then ".join(str(run.code) for run in made)
        print(f"  {fault:22} {codes:16} {last.passes / clean.passes:4.0%}  {', '.join(wrong).upper()}")
        told = (line for run in made for line in run.said.splitlines())
        for line in dict.fromkeys(line for line in told if wrong or line.startswith(("Error", "Warning"))):
            print(f"      {line}".replace(str(root), ""))
        sound &= not wrong
    return sound


def write_inputs(root):
    models.save(root / "model")
    models.save(root / "policy", auto=AutoModelForCausalLM)
    (root / "asked.csv").write_text("question,answer\n" + "".join(f"{at} + 1?,{at + 1}\n" for at in range(40)))
    words = [f"{random.Random(at).getrandbits(96):x}" for at in range(400)]
    pairs = [{"prompt": f"Q{at}", "chosen": f"{words[at]}!!", "rejected": f"{words[-at]}.."} for at in range(200)]
    (root / "pairs.jsonl").write_text("\n".join(map(json.dumps, pairs)))


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        failed = [name for name in sys.argv[1:] or COMMANDS if not study(name, Path(folder))]
    sys.exit(bool(failed))
