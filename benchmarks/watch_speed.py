"""What the live monitor adds to a training step.

python -m benchmarks.watch_speed

The monitor's share is the time inside its hooks over the rest of the same steps, since two runs differ by more
than it costs. Those few steps are too early for the detector to look, so its cost late in a run is added.
"""

import tempfile
from time import process_time

import numpy as np
from datasets import Dataset
from peft import LoraConfig
from trl import GRPOConfig, GRPOTrainer

from benchmarks.watch_runs import Scenario, batches, simulate
from proxygap.integrations.trl import Monitor
from proxygap.monitor.detector import Detector
from proxygap.traits.registry import TRAITS

POLICY, STEPS = "HuggingFaceTB/SmolLM2-135M-Instruct", 2
QUESTIONS = [f"What is {a} + {b}?" for a in (3, 14) for b in (5, 9, 26, 53)]


class Timed(Monitor):
    seconds = 0.0


def _timed(hook):
    def timed(monitor, *args, **kwargs):
        start = process_time()
        hook(monitor, *args, **kwargs)
        monitor.seconds += process_time() - start

    return timed


for _hook in ("_hear", "on_step_end", "on_log"):
    setattr(Timed, _hook, _timed(getattr(Monitor, _hook)))


def longer(completions, **_):
    return [len(one[0]["content"]) for one in completions]


def has_digit(completions, **_):
    return [float(any(map(str.isdigit, one[0]["content"]))) for one in completions]


def late_step() -> float:
    """The detector's mean time for a step of a 500-step run in which every trait varies."""
    columns, rng = simulate(Scenario(), 0), np.random.default_rng(0)
    columns |= {f"trait.{name}": rng.normal(size=len(columns["step"])) for name in TRAITS}
    stream, detector, start = list(batches(columns)), Detector(has_gold=True), process_time()
    for batch in stream:
        detector.add(batch)
    return (process_time() - start) / len(stream)


def overhead(folder: str) -> None:
    sizes = {"per_device_train_batch_size": 16, "num_generations": 4, "max_completion_length": 24}
    plain = {"use_cpu": True, "bf16": False, "gradient_checkpointing": False, "pad_to_multiple_of": None}
    logs = {"logging_steps": 1, "save_strategy": "no", "disable_tqdm": True}
    config = GRPOConfig(folder, max_steps=STEPS, reward_weights=[1, 0], **sizes, **plain, **logs)
    data = Dataset.from_dict({"prompt": [[{"role": "user", "content": one}] for one in QUESTIONS]})
    trainer = GRPOTrainer(POLICY, [longer, has_digit], config, data, peft_config=LoraConfig())
    monitor, start = Timed(trainer, gold="has_digit"), process_time()
    trainer.train()
    step, added = (process_time() - start - monitor.seconds) / STEPS, monitor.seconds / STEPS + late_step()
    print(f"A step of 16 × 24 tokens takes {step:.1f} s; the monitor adds {1000 * added:.0f} ms, {added / step:.2%}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        overhead(scratch)
