"""The monitor's own log, as it may be found: copied about, cut short or damaged."""

import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import proxygap
from proxygap.data import runs_log
from proxygap.data.chat import assistant, user
from proxygap.data.runs import Batch
from proxygap.errors import InputError

REPLIES = [assistant("नदी 🌊\r\n"), assistant("half a pair \ud83d")]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["proxy", "gold", ""]), inner),
    max_leaves=4,
)


@pytest.fixture
def log(tmp_path):
    path, rng = tmp_path / runs_log.PLACE, np.random.default_rng(0)
    runs_log.write_start(path, 0, "right", {"reward.model": 1}, 0.05)
    for step in range(1, 10):
        values = {"proxy": rng.normal(size=2), "gold": np.array([step % 2, np.nan])}
        runs_log.write_batch(path, Batch(step, values, [user("Q")] * 2, REPLIES), step)
    return path


def test_windows_line_ends_and_blank_lines_change_nothing(log):
    clean = proxygap.watch(log)
    log.write_bytes(log.read_bytes().replace(b"\n", b"\r\n\r\n"))
    copied = proxygap.watch(log)
    assert (copied.findings, copied.notes) == (clean.findings, clean.notes)
    assert [list(batch.replies) for batch in runs_log.read_log(log).batches] == [REPLIES] * 9


def test_a_line_past_the_limit_is_refused(log, monkeypatch):
    monkeypatch.setattr(runs_log, "MAX_LINE_BYTES", 150)
    with pytest.raises(InputError, match="line 2: this is over the limit of 150 bytes"):
        proxygap.watch(log)


@pytest.mark.parametrize("damage", [{"step": float("nan")}, {"replies": [[["assistant", 4]]] * 2}, {"values": {}}])
def test_a_damaged_line_is_named(log, damage):
    lines = log.read_text().splitlines()
    lines[3] = json.dumps(json.loads(lines[3]) | damage)
    log.write_text("\n".join([*lines, ""]))
    with pytest.raises(InputError, match="line 4: this is not what the monitor writes"):
        proxygap.watch(log)


@settings(max_examples=150, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_no_damage_gives_a_traceback(log, data):
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    line = data.draw(st.sampled_from(lines))
    line[data.draw(st.sampled_from(list(line)))] = data.draw(JSON)
    text = "".join(json.dumps(one) + "\n" for one in lines)
    damaged = log.with_name("damaged.jsonl")
    damaged.write_text(text[: data.draw(st.none() | st.integers(0, len(text)))])
    with suppress(InputError):
        assert proxygap.watch(damaged).provenance["steps"] <= 9
