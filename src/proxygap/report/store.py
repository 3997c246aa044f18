"""Write a report to a folder, and read it back."""

import json
import os
from pathlib import Path

from pydantic import ValidationError

from proxygap.data.writing import refuse_existing, staged
from proxygap.errors import InputError, RunError
from proxygap.report import page
from proxygap.report.record import SCHEMA, Report

JSON_NAME = "report.json"
HTML_NAME = "report.html"
TRACE_NAME = "trace.parquet"


def check_free(folder: str | Path, overwrite: bool = False) -> None:
    """Raise what `save` would raise about this folder, without creating anything."""
    folder = Path(folder).expanduser()
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.is_symlink() or path.exists())
        if not nearest.is_dir():
            raise InputError(f"Cannot save a report in {folder}: {nearest} is not a folder; name another.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"Cannot save a report in {folder}: {nearest} is not writable; name another.")
        for path in (folder / JSON_NAME, folder / HTML_NAME, folder / TRACE_NAME):
            if path.is_dir():
                raise InputError(f"Cannot save a report in {folder}: {path} is a folder; name another.")
            refuse_existing(path, overwrite)
    except OSError as error:
        raise InputError(f"Cannot save a report in {folder}: {error.strerror}; name another.") from error


def save(report: Report, folder: str | Path, overwrite: bool = False) -> Path:
    """Write the record, the page and any trace, and return the page's path. None appears until all are whole."""
    folder = Path(folder).expanduser()
    check_free(folder, overwrite)
    try:
        with staged(folder / HTML_NAME, overwrite) as html, staged(folder / JSON_NAME, overwrite) as record:
            record.write_text(report.to_json() + "\n", encoding="utf-8")
            html.write_text(page.render(report), encoding="utf-8")
            if report.trace is not None:
                with staged(folder / TRACE_NAME, overwrite) as rows:
                    report.trace.write(rows)
        if overwrite and not report.accounts:
            # An older trace would pass for this report's. One with accounts may be a stress report saved again.
            (folder / TRACE_NAME).unlink(missing_ok=True)
    except OSError as error:
        raise RunError(f"Could not save the report in {folder}: {error.strerror or error}.") from error
    return folder / HTML_NAME


def load(path: str | Path) -> Report:
    """Read a report from its folder or its JSON file."""
    path = Path(path).expanduser()
    advice = f"Name a folder written with --out, or the {JSON_NAME} in it."
    try:
        if path.is_dir():
            path /= JSON_NAME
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
        return Report.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise InputError(f"{path} is damaged, or not a proxygap report ({where}: {fault['msg']}). {advice}") from error
