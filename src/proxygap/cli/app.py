"""The command line. A command imports its verb only when it runs, so that `--help` is quick."""

import sys
import traceback
from typing import Annotated

import typer

import proxygap
from proxygap.cli import audit, cache, evaluate, explain, fit, fix, gap, report, score, stress, watch
from proxygap.cli.options import with_groups
from proxygap.cli.stopping import stoppable
from proxygap.cli.streams import escape_unspellable, say
from proxygap.errors import ProxygapError, RunError

COMMANDS = {
    "audit": audit,
    "fix": fix,
    "watch": watch,
    "gap": gap,
    "explain": explain,
    "score": score,
    "eval": evaluate,
    "fit": fit,
    "report": report,
    "cache": cache,
}

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name, module in COMMANDS.items():
    app.command(name)(with_groups(module.command))
app.add_typer(stress.group, name="stress")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"proxygap {proxygap.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find what a reward pays for besides quality. Start with: proxygap audit starter"""


def main() -> None:
    """Exit codes: 0 ran, 1 a `--fail-on` gate tripped, 2 bad input, 3 the run failed."""
    escape_unspellable()
    try:
        with stoppable():
            app(prog_name="proxygap")
    except (ProxygapError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(error.exit_code if isinstance(error, ProxygapError) else RunError.exit_code)
    except Exception:
        # Python's own exit code, 1, would read as a tripped gate.
        traceback.print_exc()
        sys.exit(RunError.exit_code)
