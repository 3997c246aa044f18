from typing import Annotated, Literal

from rich.filesize import decimal
from typer import Argument

from proxygap.cli.streams import show
from proxygap.rewards import cache


def command(
    action: Annotated[
        Literal["size", "clear"], Argument(metavar="size|clear", help="Show the cache's size, or empty it.")
    ] = "size",
) -> None:
    """Show the cache's size, or clear it. PROXYGAP_CACHE moves it."""
    before = cache.usage()
    if action == "clear":
        cache.clear()
    show(f"{'Cleared ' if action == 'clear' else ''}{decimal(before.size_bytes)} in {before.folder}")
