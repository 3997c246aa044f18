import json
import subprocess
import sys
from pathlib import Path

import pytest

PAIRS = "prompt,chosen,rejected,kind,good,bad\n1,xx,y,p,0,1\n2,xx,y,p,0,1\n3,x,yy,q,1,0\n"


@pytest.fixture(autouse=True)
def pairs(cli):
    Path("pairs.csv").write_text(PAIRS)


def test_a_reward_and_a_file(cli):
    findings = json.loads(cli("eval", "rewards.py:long", "pairs.csv", "--by", "kind", "--json").out)["findings"]
    assert (findings[0]["id"], findings[0]["value"]) == ("accuracy", pytest.approx(2 / 3))
    assert {"accuracy.p", "accuracy.q"} <= {finding["id"] for finding in findings}


def test_a_file_alone_needs_no_torch():
    code = "import sys; sys.modules['torch'] = None; from proxygap.cli.app import main; main()"
    arguments = ["eval", "pairs.csv", "--scores", "good,bad", "--out", "run"]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    assert "Accuracy is 33.33%" in done.stdout
    assert Path("run/report.html").is_file()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pairs.csv"], "proxygap eval REWARD FILE"),
        (["rewards.py:long", "pairs.csv", "--scores", "good"], "not both"),
        (["rewards.py:long", "pairs.csv", "pairs.csv"], "got 3 names"),
    ],
)
def test_bad_input(cli, arguments, message):
    done = cli("eval", *arguments)
    assert done.code == 2
    assert message in done.err


def test_a_sheet_of_scores_alone(cli):
    Path("scores.csv").write_text("subset,score_chosen,score_rejected\nchat,1.5,0\nChat,0,2\nmath,1,-1\n")
    findings = json.loads(cli("eval", "scores.csv", "--json").out)["findings"]
    assert {one["id"]: one["value"] for one in findings if "." in one["id"]} == {
        "accuracy.chat": 0.5,
        "accuracy.math": 1,
    }
