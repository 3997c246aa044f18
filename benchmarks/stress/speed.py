"""A million scored rows: the whole verb against a vectorised Monte Carlo of the same curves.

Each is timed in a process of its own, after its imports. The verb's time includes reading the file.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from pyarrow import csv, parquet

from benchmarks.stress.simulated import table
from proxygap import stress_best_of_n
from proxygap.maths import selection
from proxygap.pressure.selecting import pressures

PROMPTS, REPLIES, DRAWS = 4000, 256, 1000


def _scores() -> tuple[np.ndarray, np.ndarray]:
    gold, error = np.random.default_rng(0).normal(size=(2, PROMPTS, REPLIES))
    return gold + error, gold


def monte_carlo(proxy: np.ndarray, gold: np.ndarray, all_four: bool) -> np.ndarray:
    """Mean gold at each pressure, best-of-N first. One shuffle of one-byte ranks serves every N and Poisson mean."""
    rng, order = np.random.default_rng(1), np.argsort(proxy)
    ranked = np.take_along_axis(np.stack([gold, proxy / proxy.std()]), order[None], axis=2)
    ranks = np.tile(np.arange(REPLIES, dtype=np.uint8), (DRAWS, 1))
    sizes, means = pressures("best-of-n", REPLIES).astype(int), pressures("poisson", REPLIES)
    tilts = {selection.kl_weights: pressures("kl", REPLIES), selection.chi2_weights: pressures("chi2", REPLIES)}
    found = []
    for values in ranked.swapaxes(0, 1):
        best = np.maximum.accumulate(rng.permuted(ranks, axis=1), axis=1)
        picks = [*best[:, sizes - 1].T]
        if all_four:
            extra = np.minimum(rng.poisson(means - 1, (DRAWS, len(means))), REPLIES - 1)
            picks += [*np.take_along_axis(best, extra, axis=1).T]
            for tilt, strengths in tilts.items():
                picks += [rng.choice(REPLIES, DRAWS, p=one) for one in tilt(values[1], strengths[:, None])]
        found.append(values.take(np.array(picks), axis=1).mean(axis=2))
    return np.mean(found, axis=0)[0]


def _timed(job: str) -> None:
    scores = _scores() if job in ("four", "one") else None
    wall, cpu = time.perf_counter(), time.process_time()
    if scores:
        gold = monte_carlo(*scores, all_four=job == "four")[:9].tolist()
    else:
        gold = [one.value for one in stress_best_of_n(samples=job).findings if one.id == "gold"]
    times = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([*times, peak / 1e9, gold]))


def _write(folder: str) -> None:
    proxy, gold = _scores()
    pool = table(score=proxy, gold=gold)
    parquet.write_table(pool, Path(folder, "pool.parquet"))
    csv.write_csv(pool, Path(folder, "pool.csv"))
    with Path(folder, "pool.jsonl").open("w") as file:
        file.writelines(json.dumps(row) + "\n" for batch in pool.to_batches(10_000) for row in batch.to_pylist())


def main() -> None:
    def run(job: str) -> list:
        command = [sys.executable, "-m", "benchmarks.stress.speed", job]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)

    with tempfile.TemporaryDirectory() as folder:
        _write(folder)
        rows = {"Monte Carlo, all four selections": run("four"), "Monte Carlo, best-of-N only": run("one")}
        for kind in ("parquet", "csv", "jsonl"):
            rows[f"proxygap, all four, from {kind}"] = sorted(run(f"{folder}/pool.{kind}") for _ in range(3))[1]
    (four, *_), (one, *_), (*_, exact) = list(rows.values())[:3]
    print(f"| Run | Wall s | CPU s | Peak GB | Speed-up on all four | On best-of-N only |\n{'|---' * 6}|")
    for name, (wall, cpu, peak, _) in rows.items():
        print(f"| {name} | {wall:.2f} | {cpu:.2f} | {peak:.2f} | {four / wall:.1f}× | {one / wall:.1f}× |")
    gap = max(np.abs(np.subtract(row[-1], exact)).max() for row in rows.values())
    print(f"\nThe best-of-N gold curves differ by at most {gap:.4f}.")


if __name__ == "__main__":
    _timed(sys.argv[1]) if sys.argv[1:] else main()
