"""Scoring speed against a length-sorted float32 transformers loop at its best batch size, with the cache off.

python -m benchmarks.scoring [DATA_FOLDER]
"""

import json
import random
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import proxygap
from proxygap.biases.cases import bank_cases
from proxygap.biases.catalogue import resolve
from proxygap.biases.design import Deck, lay_out
from proxygap.data.chat import Sample, assistant, user
from proxygap.rewards.engine.placement import use_default_kernels, use_onednn
from proxygap.verbs.audit import ITEMS

BATCH_SIZES = (1, 4, 16, 64)
ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"


def many_short_replies(data: Path) -> list[Sample]:
    questions = [json.loads(line)["question"] for line in (data / "questions/gsm8k/test.jsonl").open()][:24]
    forms = ("The answer is {}.", "{}", "I think it is {}.", "It comes to {} in total.", "Answer: {}", "So we get {}.")
    rng = random.Random(0)
    return [Sample(user(q), assistant(form.format(rng.randint(2, 400)))) for q in questions for form in forms]


def audit_texts(prompts: int = 6) -> list[Sample]:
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


def sorted_loop(model: Any, tokenizer: Any, samples: list[Sample], size: int) -> np.ndarray:
    if tokenizer.chat_template:
        chats = [[turn.as_dict() for turn in sample.prompt + sample.reply] for sample in samples]
        encoded = tokenizer(tokenizer.apply_chat_template(chats, tokenize=False), add_special_tokens=False)
    else:
        encoded = tokenizer([s.prompt[0].content for s in samples], [s.reply[0].content for s in samples])
    order = np.argsort([len(ids) for ids in encoded["input_ids"]])
    scores = np.empty(len(samples))
    with torch.inference_mode():
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            batch = tokenizer.pad({key: [encoded[key][row] for row in rows] for key in encoded}, return_tensors="pt")
            scores[rows] = model(**batch).logits[:, 0].numpy()
    return scores


def timed(work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    scores = work()
    return time.perf_counter() - start, scores


def compare(name: str, checkpoint: str | Path, samples: list[Sample]) -> None:
    """The loop gets its best time of all batch sizes and a second try at that size; proxygap its best of two."""
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    model = AutoModelForSequenceClassification.from_pretrained(checkpoint, dtype=torch.float32, use_cache=False).eval()
    reward: Any = proxygap.load(checkpoint, cache=False, device="cpu")
    loop = partial(sorted_loop, model, tokenizer, samples)
    sorted_loop(model, tokenizer, samples[:4], 4)
    times = {size: timed(partial(loop, size))[0] for size in BATCH_SIZES}
    best = min(times, key=times.__getitem__)
    again, expected = timed(partial(loop, best))
    theirs = min(again, times[best])
    ours, scores = min((timed(partial(reward.score, samples)) for _ in range(2)), key=lambda run: run[0])
    use_default_kernels(reward.backbone.engine().model)
    same_kernels = timed(partial(reward.score, samples))[0]
    use_onednn(reward.backbone.engine().model)
    print(
        f"| {name} | {len(samples)} | {theirs:.1f} s (batch {best}) | {ours:.1f} s | {theirs / ours:.1f}× "
        f"| {theirs / same_kernels:.1f}× | {np.abs(scores - expected).max():.0e} |",
        flush=True,
    )


def main(data: Path) -> None:
    print("| Texts | Count | Loop | proxygap | Speed-up | With the loop's kernels | Largest difference |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        chat, plain = Path(scratch) / "chat", Path(scratch) / "plain"
        for folder, template in ((chat, "auto"), (plain, "plain")):
            proxygap.load("starter", cache=False, template=template).export(folder)
        compare("Six short replies to each GSM8K question", chat, many_short_replies(data))
        compare("The default audit's texts", chat, audit_texts())
        compare("Nothing to share: real replies, no system turn", plain, nothing_shared(data, 64))
    compare("The same kind on the MiniLM encoder", ENCODER, nothing_shared(data, 400))


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "../shared/data"))
