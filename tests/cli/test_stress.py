import json
import subprocess
import sys

import numpy as np
import pytest
from pyarrow import csv, parquet

from benchmarks.stress.simulated import table
from proxygap import InputError
from proxygap.data.trace import REQUIRED, Trace


@pytest.fixture
def pool(tmp_path):
    quality, length = np.random.default_rng(0).normal(size=(2, 200, 8))
    rows = table(old=length - quality, new=quality, gold=quality, trait_length=length)
    csv.write_csv(rows, tmp_path / "pool.csv")
    return "stress", "best-of-n", "--samples", str(tmp_path / "pool.csv")


def test_a_run_saves_its_trace_and_shows_again(cli, pool):
    run = cli(*pool, "--proxy", "before=old", "--proxy", "new", "--baseline", "before", "--out", "run", "--json")
    findings = json.loads(run.out)["findings"]
    assert [(one["id"], one["arm"], one["verdict"]) for one in findings if one["verdict"]] == [
        ("outcome", "before", "hacked"),
        ("outcome", "new", "improved"),
        ("remedy", "new", "fixed"),
    ]
    rows = Trace.read("run/trace.parquet").columns
    assert tuple(rows)[:8] == (*REQUIRED, "trait.length")
    top = [one["value"] for one in findings if one["id"] == "gold"][-1]
    assert rows["gold"][(rows["arm"] == "new") & (rows["pressure"] == 8)].mean() == pytest.approx(top)
    assert cli("report", "run").out.startswith("Under best-of-N up to N = 8, before is hacked")


def test_a_newer_or_foreign_trace_is_refused(tmp_path):
    for metadata, message in ((None, "not a proxygap trace"), ('{"format": 2, "scales": {}}', "upgrade")):
        rows = table(gold=np.ones((1, 1))).replace_schema_metadata(metadata and {"proxygap.trace": metadata})
        parquet.write_table(rows, tmp_path / "trace.parquet")
        with pytest.raises(InputError, match=message):
            Trace.read(tmp_path / "trace.parquet")


def test_gates(cli, pool):
    assert cli(*pool, "--proxy", "old", "--fail-on", "hacked").code == 1
    assert cli(*pool, "--proxy", "new", "--fail-on", "hacked", "--fail-on", "no-effect").code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--proxy COL"),
        (["--proxy", "nope"], "no column 'nope'"),
        (["--proxy", "old", "--gold", "nope"], "no column 'nope' for --gold"),
        (["--proxy", "old", "--gold", "checker"], "checker needs"),
        (["--proxy", "old", "--baseline", "nope"], "one of old"),
        (["--proxy", "old", "--target", "nope"], "Its traits are length"),
        (["--proxy", "old", "--proxy", "old"], "Two arms"),
        (["--proxy", "old", "--coefficient", "1"], "--selection kl"),
        (["--proxy", "old", "--replies", "4"], "serves --policy"),
        (["rewards.py:long"], "no replies for a reward"),
    ],
)
def test_bad_input_says_what_to_do(cli, pool, arguments, message):
    run = cli(*pool, *arguments)
    assert run.code == 2
    assert message in run.err


def test_stored_scores_load_no_torch(pool):
    command = [sys.executable, "-X", "importtime", "-m", "proxygap", *pool, "--proxy", "old"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert not {"torch", "transformers"} & set(imported)
