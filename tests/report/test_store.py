import json
import subprocess
import sys

import pytest

from proxygap.errors import InputError, RunError
from proxygap.report import page
from proxygap.report.store import check_free, load
from tests.report.samples import audit, everywhere


@pytest.mark.parametrize("report", [audit(), everywhere("é\ud800\x00")], ids=["audit", "surrogates"])
def test_a_saved_report_loads_back_equal(report, tmp_path):
    folder = tmp_path / "new" / "run"
    assert report.save(str(folder)) == folder / "report.html"
    assert sorted(path.name for path in folder.iterdir()) == ["report.html", "report.json"]
    assert load(folder) == load(folder / "report.json") == report


def test_the_json_has_the_public_shape():
    fields = json.loads(audit().to_json())
    assert fields["schema"] == 1
    assert list(fields["findings"][0]) == ["id", "arm", "pressure", "verdict", "value", "low", "high", "n"]
    assert fields["findings"][0]["verdict"] is None


@pytest.mark.parametrize("name", ["report.json", "report.html"])
def test_neither_file_is_replaced_unasked(name, tmp_path):
    (tmp_path / name).write_text("mine")
    for attempt in (check_free, audit().save):
        with pytest.raises(InputError, match="--overwrite"):
            attempt(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    audit().save(tmp_path, overwrite=True)
    assert load(tmp_path) == audit()


@pytest.mark.parametrize("folder", ["file", "file/below", "dangling", "taken", "x" * 300], ids=range(5))
def test_an_impossible_folder_is_refused_up_front(folder, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "dangling").symlink_to(tmp_path / "gone")
    (tmp_path / "taken" / "report.json").mkdir(parents=True)
    with pytest.raises(InputError, match="Cannot save"):
        check_free(tmp_path / folder, overwrite=True)


def test_checking_creates_nothing(tmp_path):
    check_free(tmp_path / "new" / "run")
    assert not any(tmp_path.iterdir())


def test_a_failed_save_leaves_the_old_report_whole(tmp_path, monkeypatch):
    def disk_full(report):
        raise OSError(28, "No space left on device")

    audit().save(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(page, "render", disk_full)
    with pytest.raises(RunError, match="No space left"):
        audit(answer="Newer.").save(tmp_path, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no report at"),
        (b'{"schema": 1, "ver', "not valid JSON"),
        (b"\x89PNG\xff", "not valid JSON"),
        (b"[1]", "not a proxygap report"),
        (b'{"schema": "draft-07"}', "not a proxygap report"),
        (b'{"schema": 1}', "verb: Field required"),
        (b'{"schema": 2}', "upgrade"),
    ],
)
def test_a_file_that_is_no_report_gets_one_clear_error(content, message, tmp_path):
    if content is not None:
        (tmp_path / "report.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load(tmp_path)


def test_no_view_loads_torch(tmp_path):
    audit().save(tmp_path)
    script = (
        "import sys; from proxygap.report.store import load; report = load(sys.argv[1]);"
        "str(report); report._repr_html_(); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "False\n"
