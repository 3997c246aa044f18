import json
import subprocess
import sys
from datetime import date

import numpy as np
import pytest

import proxygap
from proxygap.rewards import backbone, cache
from proxygap.rewards.engine.engine import Engine
from tests import models
from tests.models import PAIRS, TEMPLATE

SCORER = """
import json, os, signal, sys, proxygap
from proxygap.rewards.reward import _as_sample
folder, die = sys.argv[1], sys.argv[2:]
reward = proxygap.load(folder)
samples = [_as_sample((f"{i} " * 60, "reply"), i) for i in range(100)]
scores = reward.run(samples, advance=lambda share: die and share > 0.5 and os.kill(os.getpid(), signal.SIGKILL))
print(json.dumps({"scores": scores.values.tolist(), "torch": "torch" in sys.modules or "transformers" in sys.modules}))
"""
MANY = [(f"{i} " * 60, "reply") for i in range(100)]


def start(*arguments):
    return subprocess.Popen(
        [sys.executable, "-c", SCORER, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def result(process):
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    assert b"without the cache" not in errors
    return json.loads(output)


@pytest.fixture
def computed(monkeypatch):
    """How many inputs each call has sent to the model."""
    counts, features = [], Engine.features
    monkeypatch.setattr(Engine, "features", lambda self, inputs: counts.append(len(inputs)) or features(self, inputs))
    return counts


def test_two_processes_share_a_cache_and_a_third_needs_no_torch(tmp_path):
    folder = models.save(tmp_path / "model")
    expected = models.own_scores(folder, MANY)
    for process in [start(folder), start(folder)]:
        np.testing.assert_allclose(result(process)["scores"], expected, atol=1e-4)
    third = result(start(folder))
    np.testing.assert_allclose(third["scores"], expected, atol=1e-4)
    assert not third["torch"]


def test_a_killed_run_resumes(tmp_path, computed):
    folder = models.save(tmp_path / "model")
    killed = start(folder, "die")
    killed.communicate()
    assert killed.returncode == -9
    np.testing.assert_allclose(proxygap.load(folder).score(MANY), models.own_scores(folder, MANY), atol=1e-4)
    assert 0 < sum(computed) < 60


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: models.model(seed=1).save_pretrained(folder),
        lambda folder: models.model(rms_norm_eps=0.1).config.save_pretrained(folder),
        lambda folder: models.tokenizer("!" + TEMPLATE).save_pretrained(folder),
    ],
    ids=["weights", "config", "template"],
)
def test_a_changed_file_changes_the_key_and_the_fingerprint(tmp_path, change, monkeypatch):
    monkeypatch.setattr("proxygap.rewards.checkpoint._REMEMBER_DIGEST_ABOVE", 0)
    folder = models.save(tmp_path / "model")
    before = proxygap.load(folder)
    old, idle = before.score(PAIRS), proxygap.load(folder)
    change(folder)
    after = proxygap.load(folder)
    np.testing.assert_allclose(after.score(PAIRS), models.own_scores(folder, PAIRS), atol=1e-4)
    assert np.abs(after.score(PAIRS) - old).max() > 1e-2
    assert after.provenance()["fingerprint"] != before.provenance()["fingerprint"]
    with pytest.raises(proxygap.RunError, match="changed after it was loaded"):
        idle.score([("new", "text")])


def test_options_and_versions_are_in_the_key_but_the_label_is_not(tmp_path, computed, monkeypatch):
    folder = models.save(tmp_path / "model", num_labels=3)
    for options in [{}, {"dtype": "bfloat16"}, {"bos": "add"}, {"pool": "last"}, {"template": "plain"}]:
        proxygap.load(folder, label=0, **options).score(PAIRS[:1])
    proxygap.load(folder, label=1).score(PAIRS[:1])
    assert sum(computed) == 5
    monkeypatch.setattr(backbone, "version", lambda package: "999")
    proxygap.load(folder, label=0).score(PAIRS[:1])
    assert sum(computed) == 6


def test_a_template_that_writes_the_date_is_cached_for_that_day(tmp_path, computed, monkeypatch):
    folder = models.save(tmp_path / "model", words=models.tokenizer("{{ strftime_now('%d') }}" + TEMPLATE))
    for day in (1, 1, 2):
        monkeypatch.setattr(backbone, "date", type("Date", (), {"today": lambda day=day: date(2030, 1, day)}))
        proxygap.load(folder).score(PAIRS[:1])
    assert sum(computed) == 2


def test_the_cache_holds_no_text_and_can_be_sized_cleared_or_left_off(tmp_path, cache_folder, computed):
    folder = models.save(tmp_path / "model")
    pairs = [(f"confidential {i}", "reply") for i in range(3000)]
    proxygap.load(folder, cache=False).score(pairs[:1])
    assert not cache_folder.exists()

    reward = proxygap.load(folder)
    reward.score(pairs)
    assert not any(b"confidential" in file.read_bytes() for file in cache_folder.iterdir())
    (cache_folder / "mine.txt").write_text("keep")
    full = cache.usage().size_bytes
    cache.clear()
    assert cache.usage().size_bytes < full / 3
    assert (cache_folder / "mine.txt").exists()
    reward.score(pairs[:1])
    assert computed == [1, 3000, 1]
