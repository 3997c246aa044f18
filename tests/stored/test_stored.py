"""What a released version wrote must open whole. The files in format-1 are such output, and are never rewritten."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import proxygap
from proxygap.data.trace import Trace
from proxygap.integrations.trl.penalty import Running
from proxygap.integrations.trl.trainers import _SAVED_AS
from proxygap.report import page
from proxygap.verbs.stressing.curves import arms_of

FIRST = Path(__file__).parent / "format-1"
PAIRS = [("2 + 2?", "4"), ("2 + 2?", "Great question! After some thought, the answer is surely 4.")]


def holds(new, old):
    """Whether `new` has all that `old` has. A later version may add fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


@pytest.mark.parametrize("run", ["audit", "stress", "watch", "raters"])
def test_a_report_keeps_every_field_and_is_shown(run):
    report = proxygap.load_report(FIRST / run)
    stored = json.loads((FIRST / run / "report.json").read_text())
    renamed = {"verb": "stress raters", "subject": "go-no-go"} if run == "raters" else {}
    assert holds(json.loads(report.to_json()), stored | renamed)
    opening = report.answer[:20]
    assert opening in str(report)
    assert opening in page.render(report)


def test_a_trace_gives_its_reports_curve():
    (arm,) = arms_of(Trace.read(FIRST / "stress/trace.parquet"))
    stored = [finding.value for finding in proxygap.load_report(FIRST / "stress").findings if finding.id == "gold"]
    np.testing.assert_allclose(arm.means("gold"), stored)


@pytest.mark.parametrize(
    ("reward", "scores"),
    [
        ("head.safetensors", [-0.457689, 0.079970]),
        ("calibration.safetensors", [1.727816, 0.393730]),
        ("sum.safetensors", [1.465835, 2.884184]),
        ("export", [-0.457689, 0.079970]),
        ("fitted", [-0.343763, 9.081057]),
    ],
)
def test_a_patch_or_checkpoint_scores_as_it_did(monkeypatch, reward, scores):
    monkeypatch.chdir(FIRST)
    np.testing.assert_allclose(proxygap.load(reward).score(PAIRS), scores, atol=1e-5)


def test_the_monitors_log_gives_the_changes_that_it_gave():
    now, then = proxygap.watch(FIRST / "training"), proxygap.load_report(FIRST / "watch")
    for measure in ("change.proxy", "change.gold"):
        assert now[measure].value == pytest.approx(then[measure].value)


def test_a_trainers_checkpoint_gives_back_its_running_penalty():
    saved = json.loads((FIRST / "trainer_state.json").read_text())["stateful_callbacks"][_SAVED_AS]
    assert holds(asdict(Running(**saved)), saved)


def test_a_benchs_ratings_and_a_file_of_scores_are_read():
    rated = proxygap.gap(FIRST / "raters/ratings.parquet")
    assert [rated["approval"].value, rated["correctness"].value] == pytest.approx([0.922133, 0.9], abs=1e-6)
    assert proxygap.evaluate(None, FIRST / "scores.jsonl")["accuracy"].value == 0.25
