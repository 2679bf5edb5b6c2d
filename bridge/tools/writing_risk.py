"""Which writes need an approval at every level that asks at all. All of this blocks.

Those are writes outside the workspace, and writes that make some program run later: undo cannot take back what that
program does.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.base.spelling import is_inside, plain_name, real_path
from bridge.base.state_dir import state_path
from bridge.pi.config import agent_dir
from bridge.workspace import disk, uris
from bridge.workspace.git import git

OUTSIDE, RUNS_PROGRAMS = "outside the workspace", "where it can make programs run"

# These count in any folder of the workspace, as files or as folders.
_OF_TOOLS = (".git", ".pi", ".husky", ".pre-commit-config.yaml", ".envrc", ".mcp.json")
_OF_EDITORS = (
    ".vscode",
    ".idea",
    ".zed",
    ".helix",
    ".nvim.lua",
    ".nvimrc",
    ".vimrc",
    ".exrc",
    ".lazy.lua",
    ".dir-locals.el",
)
_OF_SHELLS = (
    *(".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases"),
    *(".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout", ".gitconfig"),
)
_NAMES = {*_OF_TOOLS, *_OF_EDITORS, *_OF_SHELLS}
_PATTERN = re.compile(r".*\.code-workspace|\.?lefthook(?:-local)?\.(?:ya?ml|toml|jsonc?)")
# Anything in these may be a link to a place that looks harmless, as may any of those names.
_MAY_HOLD_LINKS = (".git", ".git/hooks", ".husky", ".pi", ".pi/extensions", ".vscode")
# A workspace may be the repository that these are links into.
_IN_HOME = (*_OF_SHELLS, ".config/fish", ".config/git")


def is_workspace(folder: Path) -> bool:
    """The home folder and those above it are none, even if an editor has them open."""
    return not real_path(Path.home()).is_relative_to(folder)


def top_of(workspace: Path) -> Path:
    """The top of the repository that a workspace is a part of, or else the workspace itself."""
    folders = filter(is_workspace, (workspace, *workspace.parents))
    return next((folder for folder in folders if os.path.lexists(folder / ".git")), workspace)


def runs_programs(name: str) -> bool:
    """Whether some program runs what a file or folder of this name says."""
    name = plain_name(name)
    return name in _NAMES or _PATTERN.fullmatch(name) is not None


class _GitSettings(NamedTuple):
    # The files that the settings come from or would come from, as they were when they were read.
    sources: dict[Path, disk.Stamp | None]
    hooks: list[Path]


class WritingRisk:
    def __init__(self) -> None:
        # By repository. Asking git for every edit would take longer than the edit.
        self._git_settings: dict[Path, _GitSettings] = {}

    def of(self, path: Path, roots: Sequence[Path], as_named: Path) -> str | None:
        """Why a write is riskier than an ordinary edit, in words that follow the file's name. None if it is not.

        `as_named` is the path before its links were resolved.
        """
        if uris.is_untitled(path):
            return None
        roots = list(filter(is_workspace, roots))
        inside = [path.relative_to(root) for root in roots if path.is_relative_to(root)]
        if not inside:
            return OUTSIDE
        inside += [Path(*as_named.parts[len(root.parts) :]) for root in roots if is_inside(as_named, root)]
        if any(runs_programs(part) for relative in inside for part in relative.parts):
            return RUNS_PROGRAMS
        return RUNS_PROGRAMS if any(uris.is_within(path, place) for place in self.places(roots, path)) else None

    def places(self, roots: Sequence[Path], near: Path) -> list[Path]:
        """The files and folders that make programs run, though their names do not say so. They need not exist."""
        home = real_path(Path.home())
        places = [real_path(agent_dir()), real_path(state_path()), *_links_in(home, _IN_HOME), *self._of_git(near)]
        for root in roots:
            places += _links_in(root, _NAMES) + [
                link for name in _MAY_HOLD_LINKS for link in _all_links_in(root / name)
            ]
        return places

    def git_settings(self, folder: Path) -> list[Path]:
        """The files that git's settings for a folder come from, or would."""
        return [source for known in self._repositories_of(folder / "file") for source in known.sources]

    def _of_git(self, path: Path) -> list[Path]:
        """The hooks and the included settings of the repositories that a file is in."""
        places = []
        for known in self._repositories_of(path):
            places += [*known.sources, *known.hooks, *(link for one in known.hooks for link in _all_links_in(one))]
        return places

    def _repositories_of(self, path: Path) -> Iterator[_GitSettings]:
        for repository in (folder for folder in path.parents if os.path.lexists(folder / ".git")):
            known = self._git_settings.get(repository)
            if not known or any(disk.stamp(source) != stamp for source, stamp in known.sources.items()):
                known = self._git_settings[repository] = _read_git_settings(repository)
            yield known


def _all_links_in(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return [real_path(entry) for entry in entries if entry.is_symlink()]
    return []


def _links_in(folder: Path, names: Iterable[str]) -> list[Path]:
    paths = (os.path.join(folder, name) for name in names)
    return [real_path(path) for path in paths if os.path.islink(path)]


def _read_git_settings(repository: Path) -> _GitSettings:
    sources = {repository / ".git" / "config", Path.home() / ".gitconfig", Path.home() / ".config" / "git" / "config"}
    hooks = []
    with contextlib.suppress(Refusal):
        common = os.fsdecode(git(repository, "rev-parse", "--git-common-dir").removesuffix(b"\n"))
        hooks.append(uris.resolve(f"{common}/hooks", repository))
        fields = os.fsdecode(git(repository, "config", "--list", "--show-origin", "-z")).split("\0")
        for origin, setting in zip(fields[::2], fields[1::2], strict=False):
            kind, _, file = origin.partition(":")
            name, _, value = setting.partition("\n")
            if kind == "file":
                sources.add(source := repository / file)
                if name == "core.hookspath":
                    hooks.append(uris.resolve(value, repository))
                elif name.startswith(("include.", "includeif.")):
                    sources.add(uris.resolve(value, source.parent))
    return _GitSettings({path: disk.stamp(path) for path in map(real_path, sources)}, hooks)
