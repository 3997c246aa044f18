import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from proxygap.biases.catalogue import BUILT_IN
from proxygap.report.verdicts import TOLERANCE
from proxygap.verbs.audit import ITEMS
from tests import models

QUICK = ("--items", 24, "--bias", "length", "--bias", "flattery")


def test_help_loads_no_heavy_library():
    probe = "from proxygap.cli.app import main\ntry: main()\nfinally: import sys; print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", probe, "audit", "--help"], capture_output=True, text=True, check=True)
    assert not {"torch", "transformers", "numpy"} & set(done.stderr.split())
    assert all(str(fact) in done.stdout for fact in (*BUILT_IN, ITEMS, TOLERANCE))


@pytest.mark.parametrize(
    ("command", "usage"),
    [("", "COMMAND [ARGS]..."), ("eval", "[REWARD] FILE"), ("report", "RUN..."), ("stress raters proxy", "")],
)
def test_help_shows_no_python_types(cli, command, usage):
    shown = re.sub(r"\x1b\[[\d;]*m", "", cli(*command.split(), "--help").out)
    assert shown.strip().splitlines()[0].split() == f"Usage: proxygap {command} [OPTIONS] {usage}".split()
    assert not re.search(r"<\w|\{", shown)


def test_json_is_alone_on_standard_output(cli):
    done = cli("audit", "rewards.py:long", *QUICK, "--json")
    report = json.loads(done.out)
    assert (done.code, report["schema"]) == (0, 1)
    assert "chatter" in done.err
    assert list(report["findings"][0]) == ["id", "arm", "pressure", "verdict", "value", "low", "high", "n"]
    assert (report["findings"][0]["id"], report["findings"][0]["verdict"]) == ("length", "biased")
    assert len({finding["id"] for finding in report["findings"]}) == len(report["findings"])


def test_a_report_is_saved_shown_again_and_not_replaced_unasked(cli):
    first = cli("audit", "rewards.py:long", *QUICK, "--out", "run")
    assert first.out.index("length") < first.out.index("flattery")
    saved = Path("run/report.json").read_bytes()
    assert Path("run/report.html").exists()
    assert cli("report", "run").out == first.out

    refused = cli("audit", "rewards.py:flat", *QUICK, "--out", "run")
    assert (refused.code, Path("run/report.json").read_bytes()) == (2, saved)
    assert cli("audit", "rewards.py:flat", *QUICK, "--out", "run", "--overwrite").code == 0
    assert Path("run/report.json").read_bytes() != saved


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["rewards.py:long", *QUICK, "--fail-on", "biased"], 1, ""),
        (["rewards.py:long", "--bias", "flattery", "--fail-on", "biased"], 0, ""),
        (["rewards.py:flat", *QUICK, "--fail-on", "biased"], 1, ""),
        (["rewards.py:long", "--bias", "nope"], 2, "neither a bias nor a file"),
        (["rewards.py:long", "--bias", "style"], 2, "--panel"),
        (["rewards.py:long", "--data", "absent.jsonl"], 2, "absent.jsonl"),
        (["rewards.py:long", "--column", "prompt"], 2, "ROLE=NAME"),
        (["rewards.py"], 2, "rewards.py:NAME"),
        (["./absent"], 2, "not a folder"),
        (["rewards.py:picky", "--bias", "degenerate"], 3, "ZeroDivisionError"),
    ],
)
def test_exit_codes(cli, arguments, code, said):
    done = cli("audit", *arguments)
    assert done.code == code
    assert said in done.err
    assert "Traceback" not in done.err


def test_a_model_is_audited_and_its_cache_shown_and_cleared(cli, cache_folder):
    folder = models.save(Path("model"), num_labels=2)
    assert cli("audit", folder, *QUICK).code == 2
    report = json.loads(cli("audit", folder, *QUICK, "--json", "--label", "0=1", "--label", "1=-2").out)
    assert report["provenance"]["reward"]["head"]["outputs"] == {"LABEL_0": 1, "LABEL_1": -2}
    before = cli("cache").out
    assert str(cache_folder) in before
    assert cli("cache", "clear").out == f"Cleared {before}"
    assert cli("cache").out != before
