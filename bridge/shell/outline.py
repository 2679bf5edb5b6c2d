"""A best guess at the programs that a script runs and the files that it writes, for any script at all.

Unlike `parse`, this never gives up, and so it can be wrong. Use it to ask or to refuse, and never to allow.
"""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from bridge.base.system import from_shell_path

if TYPE_CHECKING:
    from tree_sitter import Node

SHELLS = {"sh", "bash", "dash", "zsh"}
# Programs that run the rest of their arguments, each with those of its options that take a value.
WRAPPERS = {
    "command": (),
    "env": ("-u", "-C"),
    "exec": (),
    "nice": ("-n",),
    "nohup": (),
    "setsid": (),
    "stdbuf": (),
    "sudo": ("-u",),
    "time": (),
    "timeout": ("-s", "-k"),
    "xargs": ("-I", "-n", "-P", "-L", "-d"),
}
_BEFORE_THE_PROGRAM = re.compile(r"-.*|\w+=.*|[\d.]+[smh]?", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})|\A(~)(?=/|\Z)")
_NEW_TEMP = re.compile(r"\$\(mktemp(?: -d)?\)")
_MOST_NESTING = 4


class Call(NamedTuple):
    """A simple command. Its words have no quotes. What could not be expanded stands as it was written."""

    words: list[str]
    folder: str

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0])

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if word and not word.startswith("-")]

    def path(self, word: str) -> str:
        return os.path.normpath(os.path.join(self.folder, from_shell_path(word)))


@dataclass
class Outline:
    # A wrapper such as `env` is listed, and then what it runs.
    calls: list[Call] = field(default_factory=list)
    # The paths that are redirected from, and to.
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    # The variables that are expanded.
    variables: set[str] = field(default_factory=set)
    starts_job: bool = False


def outline(text: str, folder: str, known: Mapping[str, str]) -> Outline:
    """`known` has the variables to expand. `HOME` among them also stands for `~`."""
    walk = _Walk(folder, known)
    walk.script(text, 0)
    return walk.found


class _Walk:
    def __init__(self, folder: str, known: Mapping[str, str]) -> None:
        self.found = Outline()
        self._folder = folder
        self._known = dict(known)

    def script(self, text: str, nesting: int) -> None:
        from bridge.shell.reader import syntax_tree  # Imported here, to keep tree-sitter out of start-up.

        # A string on this stack is the folder to go back to after a subshell.
        pending: list[Node | str] = [syntax_tree(text.encode(errors="replace"))]
        while pending:
            node = pending.pop()
            if isinstance(node, str):
                self._folder = node
                continue
            if node.type in ("subshell", "command_substitution"):
                pending.append(self._folder)
            self._visit(node, nesting)
            pending.extend(reversed(node.children))

    def _visit(self, node: "Node", nesting: int) -> None:
        if node.type == "command":
            parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            self._call(list(map(self._word, parts)), nesting)
        elif node.type == "file_redirect" and (target := node.child_by_field_name("destination")):
            operators = {child.type for child in node.children}
            if not operators & {">&", "<&"}:
                paths = self.found.inputs if "<" in operators else self.found.outputs
                paths.append(Call([], self._folder).path(self._word(target)))
        elif node.type == "variable_assignment" and node.parent and node.parent.type != "command":
            name, value = (node.child_by_field_name(part) for part in ("name", "value"))
            if name and value:
                self._known[self._word(name)] = self._word(value)
        elif node.type == "variable_name":
            self.found.variables.add((node.text or b"").decode(errors="replace"))
        elif node.type == "&":
            self.found.starts_job = True

    def _call(self, words: list[str], nesting: int) -> None:
        while words:
            call = Call(words, self._folder)
            self.found.calls.append(call)
            if call.program in ("cd", "pushd"):
                self._folder = call.path(next(iter(call.operands), self._known.get("HOME", ".")))
            elif nesting < _MOST_NESTING and (inner := _inner_script(call)):
                self.script(inner, nesting + 1)
                self._folder = call.folder
            words = _wrapped(call)

    def _word(self, node: "Node") -> str:
        source = _NEW_TEMP.sub("${TMPDIR}/tmp.new", (node.text or b"").decode(errors="replace"))
        try:
            (text,) = shlex.split(source)
        except ValueError:
            text = source
        if node.type == "raw_string":
            return text
        return _VARIABLE.sub(
            lambda found: self._known.get("HOME" if found[3] else found[1] or found[2], found[0]), text
        )


def _inner_script(call: Call) -> str | None:
    if call.program == "eval":
        return " ".join(call.words[1:])
    if call.program in SHELLS and any(re.fullmatch("-[a-z]*c", word) for word in call.words):
        return next(iter(call.operands), None)
    return None


def _wrapped(call: Call) -> list[str]:
    """The command that a wrapper runs, if any."""
    if call.program == "find":
        start = next((index for index, word in enumerate(call.words) if word in ("-exec", "-execdir")), None)
        return [] if start is None else call.words[start + 1 :]
    if call.program not in WRAPPERS or call.words[:2] == ["command", "-v"]:
        return []
    rest = call.words[1:]
    while rest and _BEFORE_THE_PROGRAM.fullmatch(rest[0]):
        del rest[: 2 if rest[0] in WRAPPERS[call.program] else 1]
    return rest
