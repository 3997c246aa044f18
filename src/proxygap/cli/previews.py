"""`score --preview` as text."""

from collections.abc import Iterator
from typing import Any

from proxygap.report.escapes import printable


def render(previews: list[dict[str, Any]]) -> str:
    return printable("\n\n".join("\n".join(_lines(preview)) for preview in previews))


def _lines(preview: dict[str, Any]) -> Iterator[str]:
    yield f"── {preview['where']}"
    if "pooled" not in preview:
        yield from (f"{name}: {value!r}" for name, value in preview.items() if name != "where")
        return
    pooled = preview["pooled"]
    yield preview["text"]
    yield f"ids ({len(preview['ids'])}): {preview['ids']}"
    yield f"tokens: {' '.join(preview['tokens'])}"
    through = ", through the model's pooler" if pooled["through_pooler"] else ""
    yield f"pooled token: {pooled['token']!r}, id {pooled['id']}, at index {pooled['index']}{through}"
    yield from (f"left out by the template: {text!r}" for text in preview["lost"])
