import json
import os
import random
import subprocess
import sys
from contextlib import suppress
from functools import reduce
from operator import getitem

import pytest

from proxygap.errors import InputError, RunError
from proxygap.report import page
from proxygap.report.store import check_free, load
from proxygap.verbs.compare import compare
from tests.report.samples import audit, everywhere, fix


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


_ODD = [None, True, -1, 0, 1e308, -1e308, 1e-320, 10**400, "", "x", [], [None], [0], {}, float("nan")]


def _places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 2)):
            yield from _places(value[key], (*path, key))


def test_a_report_with_any_field_changed_is_shown_and_compared_or_refused(tmp_path):
    whole, rng = fix().to_json(), random.Random(0)
    places, shown = list(_places(json.loads(whole)))[1:], 0
    for _ in range(int(os.environ.get("FUZZ", 100))):
        fields, (*parents, last) = json.loads(whole), rng.choice(places)
        reduce(getitem, parents, fields)[last] = rng.choice(_ODD)
        (tmp_path / "report.json").write_text(json.dumps(fields))
        with suppress(InputError):
            both = compare({"a": fix(), "b": load(tmp_path)})
            shown += bool(str(both) and page.render(both))
    assert shown > 10


def test_a_file_too_large_to_be_a_report_is_not_read(tmp_path):
    with (tmp_path / "report.json").open("wb") as file:
        file.truncate(300_000_000)
    with pytest.raises(InputError, match="256 MB"):
        load(tmp_path)


def test_no_view_loads_torch(tmp_path):
    audit().save(tmp_path)
    script = (
        "import sys; from proxygap.report.store import load; report = load(sys.argv[1]);"
        "str(report); report._repr_html_(); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "False\n"
