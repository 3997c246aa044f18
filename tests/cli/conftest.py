import sys
from types import SimpleNamespace

import pytest

from proxygap.cli.app import main

REWARDS = """
def long(prompts, completions, **kwargs):
    print("chatter")
    return [len(c) for c in completions]

def flat(prompts, completions, **kwargs):
    return [1] * len(completions)

def picky(prompts, completions, **kwargs):
    return [None if c == "skip" else 1 / len(c) for c in completions]
"""


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command line in a folder that holds rewards.py."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rewards.py").write_text(REWARDS)

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["proxygap", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=printed.out, err=printed.err)

    return run
