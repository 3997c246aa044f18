"""Orders and splits that depend on a prompt's content, never on its place in a file."""

import hashlib
import re

from proxygap.data.chat import Chat


def draw(prompt: Chat, seed: int = 0, purpose: str = "") -> float:
    """A number in [0, 1), the same for prompts that differ only in spacing, punctuation or letter case.

    Draws for different seeds or purposes are independent.
    """
    words = re.findall(r"\w+|[-+*/=<>]", " ".join(turn.content for turn in prompt).casefold())
    digest = hashlib.blake2b(f"{seed}/{purpose}/{' '.join(words)}".encode(errors="replace"), digest_size=6)
    return int.from_bytes(digest.digest()) / 2**48
