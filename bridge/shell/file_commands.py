"""The files that `mkdir`, `touch`, `cp`, `mv`, `rm` and `sed -i` change, where their text leaves no doubt."""

import os
from collections.abc import Sequence

from bridge.shell.options import Options
from bridge.shell.sed_and_awk import sed_only_prints
from bridge.shell.words import Word

# None of them takes a whole folder along, or makes a link.
_OPTIONS = {
    "mkdir": Options("pv"),
    "touch": Options(),
    "cp": Options("fnv"),
    "mv": Options("fnv"),
    "rm": Options("fv"),
    "sed": Options("iE", must_come_first=True),
}


def changed_by(words: Sequence[Word]) -> list[str] | None:
    """Every name that a command might create, change or remove, as it is written. None if that is not certain.

    One that ends in a slash is a folder.
    """
    program, *arguments = words
    if program.text not in _OPTIONS or not all(word.is_exact for word in words):
        return None
    found = _OPTIONS[program.text].split(arguments)
    if not found or not found.operands:
        return None
    names = [word.text for word in found.operands]
    if program.text == "sed":
        # To BSD's sed, the word after `-i` is a suffix for a backup. Models that know it give an empty one.
        script, *files = names[1:] or [""] if names[0] == "" else names
        return files if files and found.has("-i") and sed_only_prints(script) else None
    if program.text in ("cp", "mv"):
        *sources, target = names
        arrivals = [os.path.join(target, os.path.basename(source.rstrip("/"))) for source in sources]
        return [target, *arrivals, *(sources if program.text == "mv" else [])]
    return [os.path.join(name, "") for name in names] if program.text == "mkdir" else names
