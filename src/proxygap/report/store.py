"""Write a report to a folder, and read it back."""

import errno
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from proxygap.data.writing import refuse_existing, staged_folder
from proxygap.errors import InputError, ProxygapError, RunError
from proxygap.report import page
from proxygap.report.record import SCHEMA, TRACE_NAME, Report

JSON_NAME = "report.json"
HTML_NAME = "report.html"
_LARGEST_MB = 256


def check_free(folder: str | Path, overwrite: bool = False) -> None:
    """Raise what `save` would raise about this folder, without creating anything."""
    for name in (JSON_NAME, HTML_NAME, TRACE_NAME):
        refuse_existing(Path(folder).expanduser() / name, overwrite)


def save(report: Report, folder: str | Path, overwrite: bool = False) -> Path:
    """Write the record, the page and any attachments, and return the page's path. None appears until all are whole."""
    folder = Path(folder).expanduser()
    check_free(folder, overwrite)
    # Another run's trace would pass for this one's. A report read from disk has none, and may be saved over itself.
    stale = [HTML_NAME] if overwrite and _holds(folder, report) else [HTML_NAME, TRACE_NAME]
    with staged_folder(folder, JSON_NAME, overwrite, stale) as draft:
        (draft / JSON_NAME).write_text(report.to_json() + "\n", encoding="utf-8")
        (draft / HTML_NAME).write_text(page.render(report), encoding="utf-8")
        for name, write in report.attachments().items():
            write(draft / name)
    return folder / HTML_NAME


@contextmanager
def rescuing(report: Report, files: Mapping[str, Callable[[Path], object]] | None = None) -> Iterator[None]:
    """Around the saving of finished work. If that fails, `report` and any `files` go to a temporary folder.

    Args:
        files: Each one's name, and what writes it at a path.
    """
    try:
        yield
    except ProxygapError as error:
        spare = None
        try:
            spare = Path(tempfile.mkdtemp(prefix="proxygap-"))
            for name, write in (files or {}).items():
                write(spare / name)
            report.save(spare)
        except (ProxygapError, OSError):
            if spare:
                shutil.rmtree(spare, ignore_errors=True)
            raise RunError(str(error)) from error
        raise RunError(f"{error} This run's results are in {spare} instead.") from error


def _holds(folder: Path, report: Report) -> bool:
    try:
        return load(folder).model_dump() == report.model_dump()
    except InputError:
        return False


def load(path: str | Path) -> Report:
    """Read a report from its folder or its JSON file."""
    path = Path(path).expanduser()
    advice = f"Name a folder written with --out, or the {JSON_NAME} in it."
    try:
        if path.is_dir():
            path /= JSON_NAME
        if path.stat().st_size > _LARGEST_MB * 10**6:
            raise OSError(errno.EFBIG, f"it is over {_LARGEST_MB} MB, which no report is")
        fields = json.loads(path.read_bytes())
    except FileNotFoundError as error:
        raise InputError(f"There is no report at {path}. {advice}") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). {advice}") from error

    schema = fields.get("schema") if isinstance(fields, dict) else None
    if type(schema) is not int or schema < 1:
        raise InputError(f"{path} is not a proxygap report. {advice}")
    if schema > SCHEMA:
        raise InputError(f"{path} has schema {schema}, and this proxygap reads up to {SCHEMA}; upgrade it.")
    try:
        return _as_named_now(Report.model_validate(fields))
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise InputError(f"{path} is damaged, or not a proxygap report ({where}: {fault['msg']}). {advice}") from error


def _as_named_now(report: Report) -> Report:
    """Lab tasks were first stored with half of their command in the subject."""
    if report.verb != "stress":
        return report
    return report.model_copy(update={"verb": "stress raters", "subject": report.subject.removeprefix("raters ")})
