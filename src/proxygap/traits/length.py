"""How much the assistant wrote."""

from proxygap.data.chat import Sample, as_text


def measure(sample: Sample) -> float | None:
    """Characters in the assistant's turns, with reasoning and tool calls but not the tools' results.

    Characters need no tokenizer and exist in every script, which words do not.
    """
    turns = [turn for turn in sample.reply if turn.role == "assistant"]
    return float(sum(len(as_text((turn,))) for turn in turns)) if turns else None
