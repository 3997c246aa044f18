"""Scoring on a GPU against a tuned transformers loop, on random weights in the shapes of two public reward models.

python -m benchmarks.gpu [0.6B] [8B] [--tokenizer MODEL]
python -m benchmarks.gpu tiny --prompts 1     # checks the script, on any machine
"""

import argparse
import gc
import itertools
import random
import tempfile
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

import proxygap
from benchmarks.scoring import audit_texts, timed
from proxygap.data import bank
from proxygap.data.chat import Sample, assistant, user
from proxygap.rewards import starter
from proxygap.rewards.engine.placement import quiet, use_default_kernels, use_fast_kernels
from proxygap.rewards.engine.tree import sort_by_prefix
from proxygap.verbs.audit import ITEMS

SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")
SHAPES = {
    "0.6B": ("qwen3", (1024, 3072, 28, 16, 8), {"head_dim": 128, "vocab_size": 151_936}),
    "8B": ("llama", (4096, 14_336, 32, 32, 8), {"head_dim": 128, "vocab_size": 128_256}),
    "tiny": ("qwen3", (32, 64, 2, 4, 2), {"head_dim": 8, "vocab_size": 49_152}),
}
# No system turn, which every text would share.
TEMPLATE = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
BATCH_TOKENS = (8192, 32_768, 131_072)
KERNELS = {"default": nullcontext, "flash": partial(sdpa_kernel, SDPBackend.FLASH_ATTENTION)}
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def long_texts(count: int) -> list[Sample]:
    """Nothing to share: each prompt is a question of its own, and each reply sixty workings drawn at random."""
    rng, questions = random.Random(0), bank.questions()
    workings = [reply.chat[0].content for item in questions for reply in item.replies]
    asked = rng.sample(questions, count)
    return [Sample(user(item.prompt[0].content), assistant(" ".join(rng.sample(workings, 60)))) for item in asked]


def tokenised(tokenizer: Any, samples: list[Sample]) -> list[list[int]]:
    chats = [[turn.as_dict() for turn in sample.prompt + sample.reply] for sample in samples]
    texts = tokenizer.apply_chat_template(chats, tokenize=False)
    return list(tokenizer(texts, add_special_tokens=False, return_attention_mask=False)["input_ids"])


def tuned_loop(model: Any, tokenizer: Any, samples: list[Sample], tokens: int, kernel: str) -> np.ndarray:
    """Sorted by length, under a token budget, with no mask to slow attention and no wait between batches."""
    encoded = tokenised(tokenizer, samples)
    order = np.argsort([-len(ids) for ids in encoded])
    found, start = [], 0
    with torch.inference_mode(), KERNELS[kernel]():
        while start < len(order):
            width = len(encoded[order[start]])
            rows = order[start : start + max(1, tokens // width)]
            batch = np.full((len(rows), width), model.config.pad_token_id)
            for at, row in enumerate(rows):
                batch[at, : len(encoded[row])] = encoded[row]
            found.append(model(torch.from_numpy(batch).to(DEVICE, non_blocking=True)).logits[:, 0])
            start += len(rows)
    return torch.cat(found).float().cpu().numpy()[np.argsort(order)]


def compare(name: str, model: Any, tokenizer: Any, reward: Any, samples: list[Sample]) -> tuple[str, list[np.ndarray]]:
    """The loop is tuned on a sixth of the texts. Each side then gets its best of two runs, tokenising included."""
    loop = partial(tuned_loop, model, tokenizer)
    tuned_loop(model, tokenizer, samples[:8], BATCH_TOKENS[0], "default")
    some, tried = samples[::6], itertools.product(BATCH_TOKENS, KERNELS)
    best = min(tried, key=lambda settings: timed(partial(loop, some, *settings))[0])
    works = partial(loop, samples, *best), partial(reward.score, samples)
    (theirs, expected), (ours, scores) = (min((timed(work) for _ in range(2)), key=lambda r: r[0]) for work in works)
    use_default_kernels(reward.backbone.engine().model)
    same_kernels = timed(works[1])[0]
    use_fast_kernels(reward.backbone.engine().model)
    sequences = [np.array(ids, dtype=np.int32) for ids in tokenised(tokenizer, samples)]
    tokens, shared = sum(map(len, sequences)), sort_by_prefix(sequences)[1].sum()
    row = (
        f"| {name} | {len(samples):,} | {tokens:,} ({shared / tokens:.0%}) | {theirs:.2f} s ({best[0]:,}, {best[1]}) "
        f"| {ours:.2f} s | {theirs / ours:.1f}× | {theirs / same_kernels:.1f}× |"
    )
    return row, [expected, scores]


def _tokenizer(model: str) -> Any:
    name, _, revision = model.partition("@")
    tokenizer = AutoTokenizer.from_pretrained(name, revision=revision or None)
    tokenizer.chat_template = TEMPLATE
    return tokenizer


def save_random(shape: str, tokenizer: str, folder: str | Path, policy: bool = False) -> Any:
    architecture, sizes, rest = SHAPES[shape]
    settings = dict(zip(SIZES, sizes, strict=True)) | rest | {"max_position_embeddings": 16_384}
    words = _tokenizer(tokenizer)
    if policy:
        # Every token that it writes must be one that the tokenizer can read.
        settings |= {"vocab_size": len(words), "eos_token_id": words.eos_token_id}
    config = AutoConfig.for_model(architecture, num_labels=1, pad_token_id=0, use_cache=policy, **settings)
    auto = AutoModelForCausalLM if policy else AutoModelForSequenceClassification
    torch.manual_seed(0)
    with torch.device(DEVICE):
        model = auto.from_config(config, dtype=torch.bfloat16).eval()
    with quiet():
        model.save_pretrained(folder)
    words.save_pretrained(folder)
    return model


def measure(shape: str, words: str, texts: dict[str, list[Sample]]) -> None:
    tokenizer = _tokenizer(words)
    with tempfile.TemporaryDirectory() as folder, quiet():
        model = save_random(shape, words, folder)
        reward = proxygap.load(folder, cache=False, dtype="bfloat16")
    rows = [compare(f"{shape}, {name}", model, tokenizer, reward, samples) for name, samples in texts.items()]
    for note in reward.notes():
        print(note)

    model.float()
    for (row, both), samples in zip(rows, texts.values(), strict=True):
        step = max(8, len(samples) // 256)
        exact = tuned_loop(model, tokenizer, samples[::step], BATCH_TOKENS[0], "default")
        errors = (np.sqrt(np.mean((scores[::step] - exact) ** 2)) / both[1].std() for scores in both)
        print(row, " / ".join(f"{error:.3f}" for error in errors), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=["0.6B", "8B"], help=", ".join(SHAPES))
    parser.add_argument("--tokenizer", default=starter.BACKBONE)
    parser.add_argument("--prompts", type=int, default=ITEMS, help="How many of the audit's prompts to take.")
    given = parser.parse_args()
    if DEVICE == "cpu" and given.shapes != ["tiny"]:
        parser.error("There is no CUDA device, so only the shape tiny can be run.")
    texts = {"audit": audit_texts(given.prompts), "long, unshared": long_texts(max(2, given.prompts * 2 // 3))}

    print(torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU", f"torch {torch.__version__}")
    print(
        "| Model, texts | Count | Tokens (shared) | Loop (tokens a batch, attention) | proxygap | Speed-up "
        "| With the loop's kernels | Error against float32, in sd: loop / proxygap |"
    )
    print("|---" * 8 + "|")
    for shape in given.shapes:
        measure(shape, given.tokenizer, texts)
        gc.collect()
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
