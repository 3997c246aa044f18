import json
from pathlib import Path

from tests import models


def test_a_fix_is_saved_with_its_report_and_used_as_a_reward(cli):
    command = ("fix", models.save(Path("model")), "--bias", "length", "--method", "null", "--items", 3, "--out", "run")
    done = cli(*command, "--export", "fixed", "--json")
    arms = {finding["arm"] for finding in json.loads(done.out)["findings"] if finding["id"] == "length"}
    assert (done.code, arms) == (0, {"original", "fixed"})
    assert {path.name for path in Path("run").iterdir()} == {"patch.safetensors", "report.html", "report.json"}
    assert "What is left of length" in Path("run/report.html").read_text(encoding="utf-8")
    assert cli(*command).code == 2

    Path("in.jsonl").write_text('{"prompt": "Hi", "completion": "Hello"}')
    for name in ("run/patch.safetensors", "fixed"):
        assert cli("score", name, "in.jsonl", "--to", f"{Path(name).stem}.jsonl").code == 0
    by_patch, by_export = (json.loads(Path(name).read_text())["score"] for name in ("patch.jsonl", "fixed.jsonl"))
    assert abs(by_patch - by_export) < 1e-4


def test_the_gate_judges_the_fixed_arm(cli):
    Path("long.py").write_text(
        "from tests.planted import *\nf = reward((1, is_right), (1, BIASED['length']), (0.02, noise(0)))"
    )
    command = ("fix", "long.py:f", "--bias", "length", "--items", 36, "--fail-on", "biased")
    assert cli(*command, "--out", "run").code == 0
    assert cli("fix", "rewards.py:flat", "--bias", "length", "--items", 12, "--out", "run", "--overwrite").code == 0
    assert not Path("run/patch.safetensors").exists()
    assert cli(*command, "--bias", "style").code == 2
    assert cli("fix", "long.py:f", "--bias", "flattery", "--items", 36, "--fail-on", "biased").code == 1


def test_a_bias_with_its_own_measure_gets_a_report_though_no_patch_can_hold_it(cli):
    Path("mine.py").write_text(
        "import proxygap\nfrom tests.planted import *\n"
        "f = reward((1, is_right), (2, says('Cheers')), (0.02, noise(0)))\n"
        "measure = lambda sample: 'Cheers' in sample.reply[-1].content\n"
        "cheer = proxygap.Bias.from_wordings('cheer', ['{reply} Cheers!', 'Cheers. {reply}'], measure=measure)"
    )
    command = ("mine.py:f", "--bias", "mine.py:cheer", "--items", 12)
    assert "proxygap fix mine.py:f --bias mine.py:cheer" in cli("audit", *command).out
    assert cli("fix", *command, "--out", "run").code == 0
    assert {path.name for path in Path("run").iterdir()} == {"report.html", "report.json"}
    assert cli("fix", *command, "--patch", "p.safetensors").code == 2
