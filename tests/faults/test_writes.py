"""A write finishes or leaves nothing, whatever happens during it."""

import json
import os
import stat
from pathlib import Path

import numpy as np
import pytest

import proxygap
from proxygap.data.trace import REQUIRED, Trace
from proxygap.data.writing import refuse_existing, staged
from proxygap.errors import InputError, RunError
from proxygap.report.store import rescuing
from tests import models
from tests.report.samples import audit


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def traced(answer, rows=3):
    columns = {name: np.random.default_rng(0).random(rows) for name in REQUIRED}
    return audit(answer=answer).with_trace(Trace(columns))


@pytest.fixture(scope="module")
def reward(tmp_path_factory):
    rope = {"rope_type": "linear", "factor": 2.0, "rope_theta": 50.0}
    return proxygap.load(models.save(tmp_path_factory.mktemp("model"), rope_parameters=rope), cache=False)


@pytest.mark.parametrize("exists", [False, True])
def test_a_disk_that_fills_at_the_trace_changes_nothing(tmp_path, full_disk, exists):
    if exists:
        traced("Old.").save(tmp_path / "to/run")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with full_disk(200_000), pytest.raises(RunError, match=r"Could not save .*run: File too large\.$"):
        traced("New.", rows=20_000).save(tmp_path / "to/run", overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
    assert names(tmp_path / "to") == ["run"] * exists


def test_a_record_never_lies_beside_another_runs_files(tmp_path, monkeypatch):
    """A kill can come between any two moves, so the folder is looked at before each."""
    run, replace, seen = tmp_path / "run", Path.replace, []
    traced("Old.").save(run)
    monkeypatch.setattr(Path, "replace", lambda *paths: seen.append(names(run)) or replace(*paths))
    traced("New.").save(run, overwrite=True)
    assert ["report.json" in found for found in seen] == [False] * 3
    assert names(run) == ["report.html", "report.json", "trace.parquet"]


def test_ctrl_c_between_two_moves_finishes_the_save(tmp_path, monkeypatch):
    run, replace = tmp_path / "run", Path.replace
    traced("Old.").save(run)

    def interrupted(*paths):
        monkeypatch.setattr(Path, "replace", replace)
        replace(*paths)
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        traced("New.").save(run, overwrite=True)
    assert (proxygap.load_report(run).answer, len(names(run))) == ("New.", 3)


def test_a_trace_stays_only_with_its_own_report(tmp_path):
    for name in ("a", "b"):
        traced(name).save(tmp_path / name)
    for name in ("a", "b"):
        proxygap.load_report(tmp_path / "a").save(tmp_path / name, overwrite=True)
    assert ["trace.parquet" in names(tmp_path / name) for name in ("a", "b")] == [True, False]


def test_a_second_writer_is_refused_and_does_not_disturb_the_first(tmp_path):
    with staged(tmp_path / "to/file", True) as draft:
        draft.write_text("first")
        with pytest.raises(InputError, match="Another run is writing"), staged(tmp_path / "to/file", True):
            pass
    assert (names(tmp_path / "to"), (tmp_path / "to/file").read_text()) == (["file"], "first")


def test_long_names_that_start_alike_are_written_at_once(tmp_path):
    one, other = (tmp_path / f"to/{'sweep-' * 40}{seed}" for seed in (0, 1))
    with staged(one, True) as first, staged(other, True) as second:
        first.write_text("0")
        second.write_text("1")
    assert (names(tmp_path / "to"), other.read_text()) == ([one.name, other.name], "1")


def test_replacing_a_file_keeps_its_link_and_its_privacy_and_a_pipe_is_refused(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    with staged(tmp_path / "link", True) as draft:
        draft.write_text("new")
    assert (tmp_path / "private").read_text() == "new"
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="a device or a pipe"):
        refuse_existing(tmp_path / "pipe", True)


def test_a_full_disk_is_found_before_the_work(tmp_path, full_disk):
    with full_disk(0), pytest.raises(RunError, match="File too large"):
        refuse_existing(tmp_path / "new/export")


def test_an_export_that_fills_the_disk_leaves_nothing_and_keeps_the_result(tmp_path, full_disk, reward, spare):
    patch = {"patch.safetensors": lambda path: models.doubling_patch(reward, path)}
    told = r"Could not save .*export: File too large\. This run's results are in .*spare"
    with full_disk(80_000), pytest.raises(RunError, match=told), rescuing(audit(), patch):
        reward.export(tmp_path / "to/export")
    assert names(tmp_path / "to") == []
    assert names(*spare.iterdir()) == ["patch.safetensors", "report.html", "report.json"]


def test_an_export_fills_the_working_directory_with_what_others_can_read(tmp_path, monkeypatch, reward):
    (tmp_path / "here/.proxygap.partial/draft").mkdir(parents=True)
    (tmp_path / "here/.proxygap.partial/draft/left-by-a-kill").touch()
    monkeypatch.chdir(tmp_path / "here")
    reward.export(".")
    assert not [name for name in names(".") if "partial" in name or "kill" in name]
    assert len({path.stat().st_mode for path in Path().iterdir()}) == 1
    np.testing.assert_allclose(models.own_scores(".", models.PAIRS), reward.score(models.PAIRS), atol=1e-4)

    # Without these, transformers 4 cannot open the tokenizer, and then scores wrongly.
    config, words = (json.loads(Path(name).read_text()) for name in ("config.json", "tokenizer_config.json"))
    assert (config["rope_theta"], config["rope_scaling"]) == (50.0, {"rope_type": "linear", "factor": 2.0})
    assert words["tokenizer_class"] == "PreTrainedTokenizerFast"
