"""Files past each limit, and large files within them, through the command line under a cap on memory (Linux).

python -m benchmarks.limits [NAME...]
"""

import gzip
import io
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

CAP = 3 << 30
HEADER = b"prompt,completion,approval\n"
ROW = b'{"prompt": "a", "completion": "b", "approval": '
MB = 10**6


def repeated(start: bytes, piece: bytes, megabytes: int, path: Path) -> None:
    pack = gzip.compress if path.suffix == ".gz" else bytes
    block = pack(piece * max(1, MB // len(piece)))
    with path.open("wb") as file:
        file.write(pack(start))
        file.writelines(block for _ in range(megabytes))


def parquet_file(characters: int, rows: int, path: Path) -> None:
    import pyarrow
    from pyarrow import parquet

    column = pyarrow.DictionaryArray.from_arrays(pyarrow.repeat(0, rows), ["x" * characters])
    table = pyarrow.table({"prompt": column, "completion": column, "approval": pyarrow.repeat(1, rows)})
    parquet.write_table(table, path, compression="zstd", store_schema=False)


def workbook(start: bytes, piece: bytes, times: int, path: Path) -> None:
    import openpyxl

    book, plain = openpyxl.Workbook(), io.BytesIO()
    book.active.append(HEADER.decode().strip().split(","))
    book.save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            part = old.read(name)
            if b"</sheetData>" in part:
                part = start + part.replace(b"</sheetData>", piece * times + b"</sheetData>")
            new.writestr(name, part)


def long_log(path: Path) -> None:
    with path.open("w") as file:
        for at in range(50_000):
            file.write(json.dumps({"prompt": f"{at} {'word' * 2500}", "completion": "b", "approval": at % 2}) + "\n")


ENTITIES = b"".join(b'<!ENTITY e%d "%s">' % (at + 1, b"&e%d;" % at * 10) for at in range(10))
FILES: dict[str, Callable[[Path], None]] = {
    "long-row.jsonl": partial(repeated, ROW + b'"', b"x", 500),
    "long-row.json": partial(repeated, b"[" + ROW + b'"', b"x", 500),
    "long-row.csv": partial(repeated, HEADER, b"x", 500),
    "open-quote.csv": partial(repeated, HEADER + b'a,"', b"word " * 20 + b"\n", 500),
    "wide.csv": partial(repeated, HEADER, b"1,", 15),
    "deep.jsonl": partial(repeated, ROW, b"[", 5),
    "endless-column.json": partial(repeated, b'{"prompt": [', b'"a question",', 500),
    "bomb.csv.gz": partial(repeated, HEADER, b"a,b,1\n", 20_000),
    "long-cell.parquet": partial(parquet_file, 20 * MB, 1000),
    "bomb.parquet": partial(parquet_file, 1, 45 * MB),
    "bomb.xlsx": partial(workbook, b"", b"<row><c><v>1</v></c></row>", 4 * MB),
    "far-row.xlsx": partial(workbook, b"", b'<row r="999999999999"/>', 1),
    "entities.xlsx": partial(workbook, b'<!DOCTYPE w [<!ENTITY e0 "ha">%s]>' % ENTITIES, b"&e10;", 1),
    "within-limits.jsonl": long_log,
}


def measure(arguments: list[str]) -> str:
    """The exit code, seconds of CPU, peak memory and the last thing said."""
    command = [str(Path(sys.executable).with_name("proxygap")), *arguments]
    cap = partial(resource.setrlimit, resource.RLIMIT_AS, (CAP, CAP))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=cap) as child:
        said = " ".join(child.stderr.read().decode().split())
        _, status, used = os.wait4(child.pid, 0)
    code, seconds = os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime
    return f"exit {code}  {seconds:4.1f} s  {used.ru_maxrss / 1024:4.0f} MB  {said[-130:]}"


def main() -> None:
    for name in sys.argv[1:] or FILES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / name
            # In a process of its own, since a child's peak memory starts at its parent's.
            writer = multiprocessing.get_context("fork").Process(target=FILES[name], args=(path,))
            writer.start()
            writer.join()
            print(f"{name}, {path.stat().st_size / MB:.3g} MB")
            print("  score", measure(["score", "length", str(path), "--to", f"{folder}/scored.jsonl"]), flush=True)
            print("  gap  ", measure(["gap", str(path), "--item", ""]), flush=True)


if __name__ == "__main__":
    main()
