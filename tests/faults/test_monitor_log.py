import numpy as np
import pytest

from proxygap.data import runs_log
from proxygap.data.chat import assistant, user
from proxygap.data.runs import Batch


def test_a_disk_that_fills_and_is_freed_costs_only_the_steps_between(tmp_path, full_disk):
    def write(step):
        batch = Batch(step, {"proxy": np.arange(4.0)}, [user("Hi")] * 4, [assistant("Hello")] * 4)
        runs_log.write_batch(log, batch, step)

    log = tmp_path / runs_log.PLACE
    runs_log.write_start(log, 0, "", {}, 0.05)
    write(1)
    with full_disk(log.stat().st_size + 30), pytest.raises(OSError, match="too large"):
        write(2)
    write(3)
    run = runs_log.read_log(log)
    assert [batch.step for batch in run.batches] == [1, 3]
    assert "unfinished" in run.notes[0]
