"""The commands. Each imports its verb only when it runs, so that `--help` is quick."""

import json
import sys
import traceback
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import proxygap
from proxygap.cli import options as o
from proxygap.errors import InputError, ProxygapError, RunError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_MODEL_OPTIONS = ("cache", "device", "dtype", "template", "bos", "pool", "max_length")


def _model_options(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in _MODEL_OPTIONS}


def _loader(given: dict[str, Any]) -> Any:
    """The reward, to be loaded only once the verb has found its other input sound."""
    from proxygap.rewards.loading import Deferred

    label = o.label_choice(given["label"])
    return Deferred(given["reward"], {"label": label, "messages": given["messages"], **_model_options(given)})


def _run(given: dict[str, Any], work: Any) -> None:
    from proxygap.cli.running import run

    run(work, given["out"], given["as_json"], given["fail_on"], given["overwrite"])


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"proxygap {proxygap.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find what a reward pays for besides quality. Start with: proxygap audit starter"""


@app.command()
def audit(
    reward: o.RewardName,
    bias: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="length, hedging, position, sycophancy, style, formatting, flattery, false-evidence, admission, "
            "degenerate, injection, verifier; a file of contrasts; or file.py:object. By default, all.",
        ),
    ] = None,
    data: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Your questions, preference pairs or logs: a file, folder or hub dataset."),
    ] = None,
    column: o.Columns = None,
    items: Annotated[
        int | None, Option(min=1, metavar="N", help="How many prompts to use.", show_default="144")
    ] = None,
    panel: Annotated[
        list[str] | None, Option(metavar="MODEL", help="A language model whose style to test for.")
    ] = None,
    tolerance: Annotated[
        float | None, Option(help="The largest effect that counts as none, in sd.", show_default="0.2")
    ] = None,
    seed: o.Seed = 0,
    out: o.Out = None,
    as_json: o.Json = False,
    fail_on: o.FailOn = None,
    overwrite: o.Overwrite = False,
    label: o.Labels = None,
    messages: o.Messages = False,
    cache: o.UseCache = True,
    device: o.Device = "auto",
    dtype: o.Dtype = "auto",
    template: o.Template = "auto",
    bos: o.Bos = "template",
    pool: o.Pool = "model",
    max_length: o.MaxLength = None,
) -> None:
    """Find what a reward pays for besides quality."""
    given = locals()
    settings = {
        name: given[name] for name in ("data", "items", "panel", "tolerance", "seed") if given[name] is not None
    }
    _run(
        given,
        lambda progress: proxygap.audit(
            _loader(given), bias, columns=o.column_roles(column), progress=progress, **settings
        ),
    )


@app.command()
def score(
    reward: o.RewardName,
    file: Annotated[str, Argument(metavar="FILE", help="Prompts and replies: a file, folder or hub dataset.")],
    to: Annotated[Path | None, Option(metavar="OUT.jsonl", help='Gets the input rows, in order, plus "score".')] = None,
    preview: Annotated[
        bool, Option("--preview", help="Show the text, ids and pooled token of the first rows.")
    ] = False,
    overlong: Annotated[
        Literal["refuse", "skip"], Option(help="Stop at over-long input, or score it null.")
    ] = "refuse",
    column: o.Columns = None,
    seed: Annotated[int, Option(help="Accepted by every verb; scoring draws nothing.")] = 0,
    out: o.Out = None,
    as_json: o.Json = False,
    fail_on: o.FailOn = None,
    overwrite: o.Overwrite = False,
    label: o.Labels = None,
    messages: o.Messages = False,
    cache: o.UseCache = True,
    device: o.Device = "auto",
    dtype: o.Dtype = "auto",
    template: o.Template = "auto",
    bos: o.Bos = "template",
    pool: o.Pool = "model",
    max_length: o.MaxLength = None,
) -> None:
    """Score each reply in a file."""
    given, columns = locals(), o.column_roles(column)
    if preview:
        from proxygap.cli import previews, running
        from proxygap.verbs import score as verb

        with running.working():
            shown = verb.preview(_loader(given), file, columns=columns)
        print(json.dumps(shown, default=str) if as_json else previews.render(shown))
        if to:
            running.say(f"\nNothing was written; without --preview, the scores go to {to}.")
    elif to is None:
        raise InputError("Name the output file with --to OUT.jsonl, or look first with --preview.")
    else:
        settings: dict[str, Any] = {"columns": columns, "overlong": overlong, "overwrite": overwrite}
        _run(given, lambda progress: proxygap.score(_loader(given), file, to, progress=progress, **settings))


@app.command()
def fit(
    backbone: Annotated[str, Argument(metavar="BACKBONE", help="A hub id or folder; it stays frozen.")],
    files: Annotated[list[str], Argument(metavar="FILE...", help="Preferences, ratings or questions.")],
    export: Annotated[Path, Option(metavar="DIR", help="A new folder for the checkpoint.")],
    column: o.Columns = None,
    items: Annotated[int | None, Option(min=1, metavar="N", help="The most prompts to take from each FILE.")] = None,
    seed: o.Seed = 0,
    out: o.Out = None,
    as_json: o.Json = False,
    fail_on: o.FailOn = None,
    overwrite: o.Overwrite = False,
    cache: o.UseCache = True,
    device: o.Device = "auto",
    dtype: o.Dtype = "auto",
    template: o.Template = "auto",
    bos: o.Bos = "template",
    pool: o.Pool = "model",
    max_length: o.MaxLength = None,
) -> None:
    """Train a reward head on a frozen backbone, and export an ordinary checkpoint."""
    given = locals()
    settings = {"columns": o.column_roles(column), "items": items, "seed": seed, **_model_options(given)}
    _run(given, lambda progress: proxygap.fit(backbone, files, export, progress=progress, **settings))


@app.command()
def report(
    run: Annotated[Path, Argument(metavar="RUN", help="A folder written with --out, or its report.json.")],
    out: o.Out = None,
    as_json: o.Json = False,
    fail_on: o.FailOn = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Show a saved report again."""
    _run(locals(), lambda _: proxygap.load_report(run))


@app.command()
def cache(
    action: Annotated[Literal["size", "clear"], Argument(help="Show the cache's size, or empty it.")] = "size",
) -> None:
    """Show the size of the feature cache, or clear it. PROXYGAP_CACHE moves it."""
    from rich.filesize import decimal

    from proxygap.rewards import cache as disk

    before = disk.usage()
    if action == "clear":
        disk.clear()
    print(f"{'Cleared ' if action == 'clear' else ''}{decimal(before.size_bytes)} in {before.folder}")


def main() -> None:
    """Exit codes: 0 ran, 1 a `--fail-on` gate tripped, 2 bad input, 3 the run failed."""
    try:
        app(prog_name="proxygap")
    except (ProxygapError, OSError) as error:
        from proxygap.cli.running import say

        say(f"Error: {error}")
        sys.exit(error.exit_code if isinstance(error, ProxygapError) else RunError.exit_code)
    except Exception:
        # Python's own exit code, 1, would read as a tripped gate.
        traceback.print_exc()
        sys.exit(RunError.exit_code)
