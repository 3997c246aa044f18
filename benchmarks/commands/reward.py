"""A reward that costs next to nothing, so that the time is all proxygap's own."""

from zlib import crc32


def cheap(prompts, completions, **_):
    return [len(text) / 50 + crc32(text.encode()) % 7 for text in completions]
