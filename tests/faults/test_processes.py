"""The command line under signals, closed pipes, a poor locale, a lost race and no network."""

import json
import os
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import proxygap
from tests.faults.test_writes import names
from tests.report.samples import audit

FAULTY = """
import multiprocessing, os, pathlib, signal, time

def signalled(completions, **_):
    signal.raise_signal(int(os.environ["SIGNAL"]))

def swallowing(completions, **_):
    try:
        signal.raise_signal(signal.SIGTERM)
    except:
        return [0.0] * len(completions)

def child(ready):
    ready.set()
    time.sleep(60)

def forking(completions, **_):
    context = multiprocessing.get_context("fork")
    worker = context.Process(target=child, args=[ready := context.Event()])
    worker.start()
    ready.wait()
    worker.terminate()
    worker.join()
    return [worker.exitcode]

def logging(completions, **_):
    global log
    log = open("log.txt", "w")
    log.write("never flushed")
    return [1.0] * len(completions)

def overtaken(completions, **_):
    pathlib.Path("out").mkdir(exist_ok=True)
    pathlib.Path("out/report.json").write_text("another run's")
    return [1.0] * len(completions)
"""


@pytest.fixture(autouse=True)
def inputs(cli):
    Path("faulty.py").write_text(FAULTY)
    Path("in.jsonl").write_text('{"prompt": "Hi", "completion": "Hello"}\n')


def process(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **settings):
    words = [sys.executable, "-m", "proxygap", *command.split()]
    # A shell has its background jobs ignore Ctrl-C, and their children would inherit that.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.run(words, stdout=stdout, stderr=stderr, text=True, env=os.environ | settings, preexec_fn=heeding)


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_stopped_run_leaves_no_output_and_the_next_leaves_no_litter(cli, number, code):
    stopped = process("score faulty.py:signalled in.jsonl --to to/scores.jsonl", SIGNAL=str(int(number)))
    assert stopped.returncode == code
    if number == signal.SIGKILL:
        assert names("to") == [".scores.jsonl.partial"]
    else:
        assert (names("to"), stopped.stderr.count("\n"), stopped.stderr[:8]) == ([], 1, "Stopped.")
    assert cli("score", "rewards.py:long", "in.jsonl", "--to", "to/scores.jsonl").code == 0
    assert names("to") == ["scores.jsonl"]


def test_a_stop_that_a_reward_swallows_leaves_no_wrong_score(cli):
    assert cli("score", "faulty.py:swallowing", "in.jsonl", "--to", "to/scores.jsonl").code == 143
    assert names("to") == []


def test_a_reward_can_end_its_own_processes():
    done = process("score faulty.py:forking in.jsonl --to scores.jsonl")
    assert (json.loads(Path("scores.jsonl").read_text())["score"], done.stderr) == (-signal.SIGTERM, "")


def test_a_file_that_a_reward_leaves_open_is_written_out():
    process("score faulty.py:logging in.jsonl --to scores.jsonl")
    assert Path("log.txt").read_text() == "never flushed"


def test_ctrl_c_waits_for_torch_to_finish_loading():
    Path("stand_in").mkdir()
    Path("stand_in/torch.py").write_text("import signal\nsignal.raise_signal(2)\nopen('loaded', 'w').close()\n")
    Path("slow.py").write_text("def reward(completions, **_):\n    import time, torch\n    time.sleep(60)\n")
    stopped = process("score slow.py:reward in.jsonl --to scores.jsonl", PYTHONPATH="stand_in")
    assert (stopped.returncode, Path("loaded").exists()) == (130, True)


def test_closed_pipes_cost_neither_the_run_nor_its_exit_code():
    reader, writer = os.pipe()
    os.close(reader)
    # This reward prints.
    done = process("score rewards.py:long in.jsonl --to scores.jsonl --out out", writer, writer)
    os.close(writer)
    assert (done.returncode, proxygap.load_report("out")["scored"].value) == (0, 1)


def test_a_character_that_the_locale_lacks_is_escaped():
    audit(answer="χ² → fine.").save("run")
    done = process("report run", PYTHONIOENCODING="ascii")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, r"\u03c7\xb2 \u2192 fine.")


def test_the_loser_of_a_race_keeps_its_report_and_spares_the_winners(cli, spare):
    done = cli("score", "faulty.py:overtaken", "in.jsonl", "--to", "scores.jsonl", "--out", "out", "--json")
    [kept] = spare.iterdir()
    assert (done.code, Path("out/report.json").read_text()) == (3, "another run's")
    assert done.err.endswith(f"This run's results are in {kept} instead.\n")
    assert json.loads(done.out) == json.loads((kept / "report.json").read_text())


def test_running_out_of_memory_gets_one_line(cli, monkeypatch):
    monkeypatch.setattr("proxygap.verbs.compare.load_runs", lambda _: bytearray(2**60))
    done = cli("report", "run")
    assert (done.code, done.err.count("\n"), "out of memory" in done.err) == (3, 1, True)


def test_without_a_network_a_model_that_is_not_here_gets_one_line(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path / "hub")}
        done = process("score some/model in.jsonl --to scores.jsonl", **hub, HF_HUB_OFFLINE="0", NO_PROXY="127.0.0.1")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "Connection refused" in done.stderr
