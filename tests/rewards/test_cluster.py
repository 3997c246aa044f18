"""Scoring on Ray."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import proxygap
from proxygap import InputError
from proxygap.rewards import backbone, cluster
from proxygap.rewards.cluster import jobs
from proxygap.rewards.cluster.session import share_out
from proxygap.rewards.reward import _as_sample
from tests import models

PAIRS = [(f"Question {at % 12}?", f"Reply {at} " * (40 if at == 5 else 1 + at % 4)) for at in range(96)]


def test_two_workers_give_the_scores_of_one_process_though_one_is_killed(tmp_path):
    pytest.importorskip("ray")
    folder = models.save(tmp_path / "model")
    rows = [json.dumps({"prompt": prompt, "completion": reply}) for prompt, reply in PAIRS]
    (tmp_path / "replies.jsonl").write_text("\n".join(rows))
    # Ray's sockets need a shorter path than pytest's.
    with tempfile.TemporaryDirectory() as short:
        done = subprocess.run(
            [sys.executable, "-m", "tests.rewards.on_ray", tmp_path],
            cwd=Path(models.__file__).parents[1],
            env=os.environ | {"RAY_TMPDIR": short, "CUDA_VISIBLE_DEVICES": "", "RAY_worker_niceness": "0"},
            capture_output=True,
            text=True,
            timeout=600,
        )
    assert done.returncode == 0, done.stderr
    assert "core_worker.cc" not in done.stderr
    assert json.loads(done.stdout)["verb"] == "score"
    facts = json.loads((tmp_path / "facts.json").read_bytes())
    assert facts == {"addresses": ["127.0.0.1"], "api_server": False, "torch": False}
    assert (tmp_path / "killed").exists()

    expected = proxygap.load(folder, cache=False, max_length=200).score(PAIRS, "skip")
    scores = [json.loads(line)["score"] for line in (tmp_path / "scored.jsonl").open()]
    assert np.isnan(expected).sum() == 1
    np.testing.assert_allclose(np.array(scores, dtype=float), expected, atol=1e-4)


@pytest.fixture
def in_process(monkeypatch):
    """Replicas that are called directly. Holds the number of samples in each job."""
    sizes = []

    class Ray:
        put = staticmethod(lambda shard: shard)

    def run(_, source, shards, overlong):
        sizes.append(sum(len(json.loads(shard["samples"][0].as_py())) for shard in shards))
        replica = jobs.Replica(*jobs._orders(source, overlong), cpus=0)
        return (jobs._unless_failed(replica(shard, overlong)) for shard in reversed(shards))

    monkeypatch.setattr(cluster, "find_spec", lambda name: True)
    monkeypatch.setattr(jobs, "connect", lambda address: Ray)
    monkeypatch.setattr(jobs, "_run", run)
    monkeypatch.setattr(jobs, "_SHARD", {"cpu": 300, "cuda": 300})
    return sizes


@pytest.mark.parametrize("cache", [True, False])
def test_a_file_is_one_job_and_only_what_is_not_cached_is_sent(tmp_path, monkeypatch, in_process, cache):
    monkeypatch.setattr("proxygap.verbs.score._CHUNK", 5000)
    folder = models.save(tmp_path / "model")
    proxygap.load(folder).score(PAIRS[:10])
    rows = [{"prompt": prompt, "completion": reply} for prompt, reply in PAIRS]
    proxygap.score(proxygap.load(folder, ray="auto", cache=cache), rows, tmp_path / "scored.jsonl")
    assert in_process == [0, len(PAIRS) - 10 * cache]
    scores = [json.loads(line)["score"] for line in (tmp_path / "scored.jsonl").open()]
    np.testing.assert_allclose(scores, models.own_scores(folder, PAIRS), atol=1e-4)
    if cache:
        monkeypatch.delattr(backbone, "start_engine")
        np.testing.assert_array_equal(proxygap.load(folder).score(PAIRS), scores)


def test_a_workers_refusal_reaches_the_user_as_it_is(tmp_path, monkeypatch, in_process):
    folder = models.save(tmp_path / "model")
    reward = proxygap.load(folder, ray="auto", max_length=200)
    with pytest.raises(InputError, match=r"^pairs\[5\] has 3\d\d tokens"):
        reward.score(PAIRS)
    models.save(folder, seed=1)
    with pytest.raises(proxygap.RunError, match="other files"):
        reward.score([("A new prompt", "and reply")])


def test_a_local_cluster_is_tried_again_when_this_machines_devices_change(tmp_path, monkeypatch, in_process):
    folder = models.save(tmp_path / "model")
    for devices in ("none", "none", "a GPU"):
        monkeypatch.setattr(backbone, "hardware", lambda devices=devices: [devices])
        proxygap.load(folder, ray="local")
    assert in_process == [0, 0]


def test_workers_on_an_apple_gpu_get_shards(tmp_path, monkeypatch, in_process):
    load = jobs.Replica._load

    def on_mps(replica):
        replica._expected[2] = None
        loaded = load(replica)
        loaded.profile = loaded.profile.model_copy(update={"device": "mps"})
        return loaded

    monkeypatch.setattr(jobs.Replica, "_load", on_mps)
    folder = models.save(tmp_path / "model")
    found = proxygap.load(folder, ray="local").score(PAIRS[:3])
    np.testing.assert_allclose(found, models.own_scores(folder, PAIRS[:3]), atol=1e-4)


def test_replies_to_one_prompt_stay_in_one_shard():
    keyed = {bytes([at]): _as_sample(pair, at) for at, pair in enumerate(PAIRS)}
    shards = list(jobs.by_prompt(keyed, 500))
    assert len(shards) > 3
    assert sorted(key for shard in shards for key, _ in shard) == sorted(keyed)
    assert sum(len({sample.prompt for _, sample in shard}) for shard in shards) == 12


@pytest.mark.parametrize(
    ("device", "workers", "expected"),
    [
        ("auto", None, (12, 8, 1)),
        ("auto", 3, (3, 8, 1)),
        ("spread", None, (2, 32, 4)),
        ("spread", 6, (6, 16, 2)),
        ("cpu", None, (3, 32, 0)),
        ("cpu", 12, (12, 8, 0)),
    ],
)
def test_devices_are_shared_out_so_that_every_replica_has_a_place(device, workers, expected):
    nodes = [{"CPU": 4.0}, {"CPU": 64.0, "GPU": 8.0}, {"CPU": 32.0, "GPU": 4.0}]
    assert share_out(nodes, device, workers) == expected
    with pytest.raises(InputError, match="has 0 GPUs"):
        share_out(nodes[:1], "cuda", None)


def test_a_missing_extra_and_unusable_options_get_one_line(tmp_path, monkeypatch):
    folder = models.save(tmp_path / "model")
    for keywords, message in [({"ray_workers": 2}, "needs --ray"), ({"ray": "ray://localhost:1"}, "run there")]:
        with pytest.raises(InputError, match=message):
            proxygap.load(folder, **keywords)
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'ray is not installed.*pip install "ray\[data\]'):
        proxygap.load(folder, ray="auto")
    with pytest.warns(UserWarning, match="Ray runs only checkpoints"):
        proxygap.load("length", ray="auto")
