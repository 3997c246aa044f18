"""The command line. A command imports its verb only when it runs, so that `--help` is quick."""

import atexit
import gc
import os
import sys
import traceback
from typing import Annotated

import typer

import proxygap
from proxygap.cli import audit, cache, evaluate, explain, fit, fix, gap, report, score, stress, watch
from proxygap.cli.options import with_groups
from proxygap.cli.stopping import stoppable
from proxygap.cli.streams import forgiving_streams, say
from proxygap.cli.usage import make_plain
from proxygap.data.plugins import any_imported
from proxygap.errors import ProxygapError, RunError

_REWARDS, _RECORDS, _KEPT = "Examine and mend a reward", "Read a training run or raters' votes", "Saved work"
COMMANDS = {
    "audit": (audit, _REWARDS),
    "fix": (fix, _REWARDS),
    "eval": (evaluate, _REWARDS),
    "score": (score, _REWARDS),
    "watch": (watch, _RECORDS),
    "gap": (gap, _RECORDS),
    "explain": (explain, _RECORDS),
    "fit": (fit, _RECORDS),
    "report": (report, _KEPT),
    "cache": (cache, _KEPT),
}

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    epilog="Exit codes: 0 ran, 1 a --fail-on gate tripped, 2 bad input, 3 the run failed.",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name, (module, heading) in COMMANDS.items():
    app.command(name, rich_help_panel=heading)(with_groups(module.command))
app.add_typer(stress.group, name="stress", rich_help_panel=_REWARDS)
make_plain(app)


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
    """Find what a reward pays for besides quality, remove it, and guard training.

    The usual order is audit, fix, stress, watch. To start: proxygap audit starter
    """


def _skip_last_sweep() -> None:
    """Python takes a second to sweep torch's objects as it exits. But that also closes what a user's code left open."""
    if not any_imported():
        gc.freeze()


def main() -> None:
    """Exit codes: 0 ran, 1 a `--fail-on` gate tripped, 2 bad input, 3 the run failed, 130 or 143 it was stopped."""
    # By default torch's idle threads spin for milliseconds, and on a busy machine starve those that have work.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    atexit.register(_skip_last_sweep)
    with forgiving_streams():
        try:
            with stoppable():
                app(prog_name="proxygap")
        except (ProxygapError, OSError) as error:
            say(f"Error: {error}")
            sys.exit(error.exit_code if isinstance(error, ProxygapError) else RunError.exit_code)
        except MemoryError:
            say("Error: out of memory. Use part of the data, or a machine with more.")
            sys.exit(RunError.exit_code)
        except Exception:
            # Python's own exit code, 1, would read as a tripped gate.
            traceback.print_exc()
            sys.exit(RunError.exit_code)
