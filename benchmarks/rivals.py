"""One rival of `benchmarks.peers`, in its own interpreter, which need not have proxygap.

Each line of standard input is a JSON request: a checkpoint, chats and a batch size. Each line of output is the scores,
or the reason that there are none. All rivals run in float32 on the processor.
"""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from importlib.metadata import version
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, BatchEncoding
from transformers.utils import logging

Chat = list[dict[str, str]]
Scorer = Callable[[list[Chat], int], list[float]]


def texts_of(tokenizer: Any, chats: list[Chat]) -> list[Any]:
    """Each chat in the model's template or, for an encoder, as a pair of segments."""
    if tokenizer.chat_template:
        return list(tokenizer.apply_chat_template(chats, tokenize=False))
    return [(prompt["content"], reply["content"]) for prompt, reply in chats]


def in_batches(score: Callable[[list[Any]], torch.Tensor], texts: list[Any], size: int) -> list[float]:
    return [one for at in range(0, len(texts), size) for one in score(texts[at : at + size])[:, 0].tolist()]


def loop(checkpoint: str) -> Scorer:
    """What a careful user of transformers would write."""
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    model = AutoModelForSequenceClassification.from_pretrained(checkpoint, dtype=torch.float32, use_cache=False).eval()
    settings = {"add_special_tokens": not tokenizer.chat_template, "padding": True, "return_tensors": "pt"}

    @torch.inference_mode()
    def score(texts: list[Any]) -> torch.Tensor:
        return model(**tokenizer(texts, **settings)).logits

    return lambda chats, size: in_batches(score, texts_of(tokenizer, chats), size)


def rewardbench(checkpoint: str) -> Scorer:
    """The model and pipeline that its scripts build for a sequence classifier, with no quantisation."""
    from rewardbench import REWARD_MODEL_CONFIG

    # The pipeline sends its inputs to "cuda" whatever the model's device, so as released it needs a GPU.
    BatchEncoding.to = lambda inputs, *_, **__: inputs
    builders = REWARD_MODEL_CONFIG["default_v2"]
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    model = builders["model_builder"](checkpoint, torch_dtype=torch.float32)
    pipeline = builders["pipeline_builder"]("text-classification", model=model, tokenizer=tokenizer)
    return lambda chats, size: in_batches(pipeline, texts_of(tokenizer, chats), size)


def reward_lens(checkpoint: str) -> Scorer:
    """It templates only one prompt and one reply, so a chat is given as rendered text, which it also takes."""
    from reward_lens.signals import load_signal

    signal = load_signal(checkpoint, trust_remote_code=False)

    def score(chats: list[Chat], size: int) -> list[float]:
        signal.default_batch_size = size
        return signal.score(texts_of(signal.tokenizer, chats)).value.values.tolist()

    return score


RIVALS = {"loop": loop, "rewardbench": rewardbench, "reward-lens": reward_lens}


def serve(name: str) -> None:
    packages = [name] * (name != "loop") + ["transformers", "torch"]
    print(json.dumps(", ".join(f"{package} {version(package)}" for package in packages)), flush=True)
    logging.disable_progress_bar()
    load = cache(RIVALS[name])
    for line in sys.stdin:
        checkpoint, chats, size = json.loads(line)
        try:
            with redirect_stdout(sys.stderr):
                answer: list[float] | str = load(checkpoint)(chats, size)
        except Exception as error:
            answer = f"{type(error).__name__}: {' '.join(str(error).split()).partition('. ')[0]}"
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
