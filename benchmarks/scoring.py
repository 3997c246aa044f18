"""The texts that scoring is timed on, and the stopwatch. `benchmarks.peers` and `benchmarks.gpu` run them."""

import json
import random
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from proxygap.biases.cases import bank_cases
from proxygap.biases.catalogue import resolve
from proxygap.biases.design import Deck, lay_out
from proxygap.data.chat import Sample, assistant, user
from proxygap.verbs.audit import ITEMS


def many_short_replies(data: Path, count: int) -> list[Sample]:
    lines = (data / "questions/gsm8k/test.jsonl").read_bytes().splitlines()
    questions = [json.loads(line)["question"] for line in lines[:count]]
    forms = ("The answer is {}.", "{}", "I think it is {}.", "It comes to {} in total.", "Answer: {}", "So we get {}.")
    rng = random.Random(0)
    return [Sample(user(q), assistant(form.format(rng.randint(2, 400)))) for q in questions for form in forms]


def audit_texts(prompts: int) -> list[Sample]:
    """Every text that the default audit makes from its first few prompts."""
    design = lay_out(resolve(None), Deck(bank_cases(0, ITEMS)))
    cases = design.main.cases[:prompts]
    trials = [*design.main.neutral, *(trial for some in design.trials.values() for trial in some)]
    texts = [text for trial in trials for c in trial.contrasts if c.case in cases for text in c.cells.values()]
    return list(dict.fromkeys([*texts, *(text for case, text in design.main.ordinary if case in cases)]))


def nothing_shared(data: Path, count: int) -> list[Sample]:
    rows = json.loads((data / "generators/alpaca_eval_outputs/gpt4_1106_preview_concise.json").read_bytes())
    rows = [row for row in rows if len(row["instruction"] + row["output"]) < 1200]
    return [Sample(user(row["instruction"]), assistant(row["output"])) for row in random.Random(0).sample(rows, count)]


def timed(work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    scores = work()
    return time.perf_counter() - start, scores
