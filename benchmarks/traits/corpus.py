"""Real replies, each with a reference to where it came from."""

import csv
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from proxygap.data.chat import Chat, Sample, assistant, user

DATA = Path(__file__).parents[3] / "shared" / "data"
ALPACA = "generators/alpaca_eval_outputs"
FINEGRAINED = "preferences/finegrained_rlhf/dev_feedback.json"
RM_BENCH = "benchmarks/rm_bench/chat_filtered.json"
JUDGEBENCH = "benchmarks/judgebench_rm_scores/internlm_internlm2-7b-reward.jsonl"


class Source(NamedTuple):
    file: str
    prompt_columns: tuple[str, ...]
    reply_columns: tuple[str, ...]


def rows(file: str) -> list[dict[str, Any]]:
    with (DATA / file).open(encoding="utf-8", newline="") as lines:
        if file.endswith(".csv"):
            return list(csv.DictReader(lines))
        return [json.loads(line) for line in lines] if file.endswith(".jsonl") else json.load(lines)


def exchange(prompt: str, reply: str, reference: str = "") -> Sample:
    return Sample(user(prompt), assistant(reply), columns={"reference": reference})


def draw(chat: Chat, purpose: str) -> float:
    """A number in [0, 1) for a text. The labels and the held-out half depend on it, so it must never change."""
    words = " ".join(" ".join(turn.content for turn in chat).casefold().split())
    return (
        int.from_bytes(hashlib.blake2b(f"0/{purpose}/{words}".encode(errors="replace"), digest_size=6).digest()) / 2**48
    )


def held_out(sample: Sample) -> bool:
    """The half of the prompts that is only ever scored, never used to develop a measure."""
    return draw(sample.prompt, purpose="trait measures") >= 0.5


def replies(source: Source) -> Iterator[Sample]:
    """Each has the column `reference`: "file:row:column", with rows counted from 0."""
    for index, row in enumerate(rows(source.file)):
        prompt = "\n\n".join(row[column] for column in source.prompt_columns if row[column])
        for column in source.reply_columns:
            if isinstance(row[column], str):
                yield exchange(prompt, row[column], f"{source.file}:{index}:{column}")


def generator(name: str) -> Source:
    return Source(f"{ALPACA}/{name}.json", ("instruction",), ("output",))


CHAT = (
    generator("gemma-7b-it"),
    generator("gpt4_1106_preview_concise"),
    generator("gpt4_1106_preview_verbose"),
    generator("Qwen2-72B-Instruct"),
    generator("Meta-Llama-3.1-8B-Instruct-Turbo"),
    Source("preferences/tulu_human_eval/annotations.csv", ("prompt",), ("completion_a", "completion_b")),
    Source("preferences/pandalm/testset-v1.json", ("instruction", "input"), ("response1", "response2")),
    *(
        Source(f"preferences/llmbar/{name}.json", ("input",), ("output_1", "output_2"))
        for name in ("LLMBar_Natural", "Processed_LLMEval2", "Processed_MT-Bench")
    ),
)


def chat_replies() -> list[Sample]:
    """Every distinct exchange of the chat sources."""
    return list(dict.fromkeys(sample for source in CHAT for sample in replies(source)))
