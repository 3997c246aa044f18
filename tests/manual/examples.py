"""Runs a page's fenced examples as a reader would, in order, but with tiny models and small sizes."""

import ast
import re
import shlex
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]

# These override the page's own. All are sizes but the method: in a random model, auto rightly finds nothing to edit.
SMALL_COMMANDS = {
    "audit": "--items 4",
    "fix": "--items 4 --method null",
    "stress best-of-n": "--items 4 --replies 4 --max-new-tokens 8",
    "watch": "",
}
SMALL_CALLS = {
    "proxygap.audit": {"items": 4},
    "proxygap.fix": {"items": 4, "method": "null"},
    "GRPOConfig": {"max_steps": 8, "save_steps": 4, "max_completion_length": 6},
}


@dataclass
class Reader:
    """`cli` is the fixture, and `stand_ins` has the folder to use for each model's name."""

    cli: object
    stand_ins: dict[str, str]
    names: dict = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    commands: list[tuple[list[str], str]] = field(default_factory=list)

    def follow(self, page: Path) -> "Reader":
        for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
            if token.type not in ("fence", "code_block") or token.info == "text":
                continue
            where, code = f"{page.name}, the block at line {token.map[0] + 1}", token.content
            for name, folder in self.stand_ins.items():
                code = re.sub(rf"(?<![\w/.-]){re.escape(name)}(?![\w/.-])", folder, code)
            if token.info == "python":
                self._python(code, where)
            elif token.info == "sh":
                for line in code.replace("\\\n", " ").splitlines():
                    self._shell(line, where)
            else:
                pytest.fail(f"{where}: cannot run {token.info or 'an unmarked block'}. Mark it sh, python or text.")
        return self

    def _python(self, code, where):
        tree = ast.parse(code, where)
        for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
            small = SMALL_CALLS.get(ast.unparse(call.func), {})
            call.keywords = [one for one in call.keywords if one.arg not in small]
            call.keywords += [ast.keyword(name, ast.Constant(value)) for name, value in small.items()]
        exec(compile(ast.fix_missing_locations(tree), where, "exec"), self.names)

    def _shell(self, line, where):
        match [Template(word).substitute(self.variables) for word in shlex.split(line, comments=True)]:
            case []:
                pass
            case [word] if re.match(r"[A-Z_]+=", word):
                self.variables.update([word.split("=", 1)])
            case ["pip", "install", target] if found := re.fullmatch(r"\.(?:\[(.+)\])?", target):
                project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
                extras = found[1].split(",") if found[1] else []
                assert set(extras) <= project["optional-dependencies"].keys(), f"{where}: no such extra in {target}"
            case ["make", target]:
                assert f"\n{target}:" in (ROOT / "Makefile").read_text(), f"{where}: the Makefile has no {target}"
            case ["proxygap", *words] if verb := _verb(words):
                done = self.cli(*words, *SMALL_COMMANDS[verb].split())
                assert done.code in ((0, 1) if "--fail-on" in words else (0,)), f"{where}: {line}\n{done.err}"
                self.commands.append((words, done.out))
            case _:
                pytest.fail(f"{where}: cannot run `{line}`. Teach {Path(__file__).name} a small version of it.")


def _verb(words):
    return next((verb for verb in SMALL_COMMANDS if words[: len(verb.split())] == verb.split()), None)
