"""What goes with applying a chat template, for a local model and a served one alike. Loads no torch."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jinja2 import TemplateError

from proxygap.data.chat import Sample
from proxygap.errors import InputError

PLAIN_TEMPLATE = "{{ messages | map(attribute='content') | join('\n\n') }}"
_THINK_TAG = re.compile(r"</?think>")


@contextmanager
def blaming(sample: Sample) -> Iterator[None]:
    """Around rendering `sample` and encoding the result, so that a failure names its row."""
    try:
        yield
    except UnicodeEncodeError as error:
        raise InputError(f"{sample.where or 'An input'} holds half of a surrogate pair, which is not text.") from error
    except (TemplateError, TypeError, ValueError) as error:
        raise InputError(f"The chat template rejects {sample.where or 'an input'}: {error}") from error


def _name(tool_or_call: dict[str, Any]) -> str:
    return str(tool_or_call.get("function", tool_or_call).get("name", ""))


def lost_text(sample: Sample, rendered: str) -> list[str]:
    """The parts of a sample that its rendering does not contain."""
    parts = [_name(tool) for tool in json.loads(sample.tools)] if sample.tools else []
    for turn in sample.prompt + sample.reply:
        parts += _THINK_TAG.split(turn.content)
        if turn.extra:
            fields = turn.as_dict()
            parts.append(fields.get("reasoning_content") or "")
            parts += map(_name, fields.get("tool_calls", ()))
    # Some templates write a tool's result as a JSON string.
    return [
        part
        for part in map(str.strip, parts)
        if part not in rendered and json.dumps(part, ensure_ascii=False)[1:-1] not in rendered
    ]
