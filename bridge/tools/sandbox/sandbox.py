"""One chat's sandbox."""

import contextlib
import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.base.state_dir import sockets_path, state_dir
from bridge.changes.credentials import is_name_of_credentials, places_of_credentials
from bridge.tools.known_text import KnownText
from bridge.tools.rules import Rule
from bridge.tools.sandbox import caches, held, hidden
from bridge.tools.sandbox.mounts import GuardedFiles, Mounts
from bridge.tools.sandbox.namespaces import Namespaces, options_for
from bridge.tools.sandbox.survey import Findings, Survey
from bridge.tools.sandbox.temp import TempFolder
from bridge.tools.writing_risk import WritingRisk, is_workspace, top_of
from bridge.workspace import uris

MOST_FOLDERS = 100_000
_MOST_FOLDERS_ELSEWHERE = 5000
_MOST_NEIGHBOURS = 200
_MOST_SURVEYS = 20
# Running programs keep their sockets and secrets in these, or under WSL reach Windows through them.
_REPLACED = ("/run", "/var/run", "/var/tmp", "/mnt/wsl", "/mnt/wslg")
# NixOS has its programs in these.
_SHOWN = ("/run/current-system", "/run/wrappers", "/run/opengl-driver")


class Needs(NamedTuple):
    """What the sandbox has to know of one command."""

    # The paths that it names.
    named: Sequence[str]
    # Its PATH.
    search_path: Sequence[str]
    denied: Sequence[Rule]
    # What a snapshot does not cover, other than caches. None if the command is not to write in the workspace at all.
    uncovered: Sequence[Path] | None


class Entrance(NamedTuple):
    """How to start a command in the sandbox."""

    wrapper: list[str]
    options: list[str]
    variables: dict[str, str | None]
    # The files that are hidden from it or protected. The kernel drops such a mount when another file takes the name.
    guarded: GuardedFiles


class Sandbox:
    def __init__(self, cwd: Path, writing_risk: WritingRisk, known_text: KnownText) -> None:
        self._cwd = cwd
        self._writing_risk = writing_risk
        self._lock = threading.RLock()
        self._surveys = {cwd: Survey(cwd, MOST_FOLDERS if is_workspace(cwd) else _MOST_FOLDERS_ELSEWHERE)}
        self._stand_ins = hidden.StandIns(cwd, known_text)
        self._namespaces: Namespaces | None = None
        # Set once there is a sandbox.
        self.temp: TempFolder | None = None
        # What made programs run when the commands that are running now began.
        self._running_before: dict[held.Identity, Path] = {}
        self._neighbours = Survey(cwd.parent, _MOST_NEIGHBOURS)
        self._credentials: list[Path] = []
        self._is_closed = False

    def problem(self) -> str | None:
        """Why there is no sandbox, or None if there is one. The first call starts it and probes it."""
        with self._lock:
            try:
                self._start()
            except Refusal as error:
                return str(error)
        return None

    def holds(self, pid: int) -> bool:
        return self._namespaces is not None and self._namespaces.holds(pid)

    def survey(self) -> Findings:
        with self._lock:
            return self._surveys[self._cwd].run()

    def credentials(self, named: Sequence[str]) -> list[Path]:
        """The files that may have some: in and around the workspace, and in the trees that are named."""
        with self._lock:
            return self._credentials_near(self.survey(), named)

    def hidden_lately(self) -> list[Path]:
        """As `credentials`, when the last command entered."""
        return self._credentials

    def is_hidden(self, file: Path) -> bool:
        """Whether a command finds something else in place of this file with credentials."""
        with self._lock:
            return self._stand_ins.content_for(file) is not None

    def placeholders(self, files: Iterable[Path]) -> list[Path]:
        """Those of the files that are copies of what stands in for a hidden one."""
        return sorted(file for file in files if hidden.is_placeholder(file))

    def prepare(self, *, is_first: bool, may_write: bool) -> Findings:
        """Look at the workspace before a command, and before its snapshot, since this may make folders for caches."""
        with self._lock:
            found = self.survey()
            if may_write:
                for packages in found.packages:
                    caches.writable_in(packages)
                if is_first:
                    self._running_before = self._what_runs(found)
            return found

    def entrance(self, needs: Needs, found: Findings, roots: Sequence[Path]) -> Entrance:
        """Raises Refusal."""
        with self._lock:
            namespaces, temp = self._start()
            if not found.is_complete:
                raise Refusal(f"The workspace has more than {MOST_FOLDERS:,} folders, too many for the sandbox.")
            temp.make()
            with contextlib.suppress(OSError, Refusal):  # Only what exists can be hidden, and a socket may come.
                (state_dir() / sockets_path().name).mkdir(mode=0o700, exist_ok=True)
            caches.link_downloads(temp.base / "cache")
            repositories = self._repositories(found)
            mounts = self._replace_shared_folders(temp, needs, [*roots, *repositories])
            if needs.uncovered is not None:
                self._allow_writing(mounts, needs, found)
            self._credentials = self._credentials_near(found, [*map(str, roots), *needs.named])
            self._hide(mounts, temp, needs, found)
            options = options_for(mounts.options(), self._cwd)
            guarded = GuardedFiles(mounts.guarded_files(self._cwd))
            return Entrance(namespaces.wrapper(), options, caches.VARIABLES, guarded)

    def within_reach(self, guarded: GuardedFiles) -> list[Path]:
        """The files that would be hidden from a command now, and were not from this one."""
        return [path for path in self.survey().credentials if not guarded.knows(path) and self.is_hidden(path)]

    def take_back_what_runs(self, is_the_users: Callable[[Path], bool]) -> held.Held | None:
        """Move away what has come since `prepare` and would make programs run. Raises Refusal."""
        with self._lock:
            found, before = self.survey(), self._running_before
            now = self._what_runs(found)
            trusted = [path for path in before.values() if path.name == ".git"] + self._repositories(Findings())
            new = {key: path for key, path in now.items() if key not in before and not is_the_users(path)}
            # One that is harmless now can still be changed by the job that made it, so it is looked at again.
            taken = [path for path in new.values() if not held.is_harmless(path, trusted)]
            return held.take(taken, self._cwd) if taken else None

    def put_back(self, taken: held.Held) -> None:
        with self._lock:
            taken.put_back()
            self.accept(taken.paths)

    def accept(self, paths: Iterable[Path]) -> None:
        """What makes programs run at these paths, or holds one of them, was not made in the sandbox."""
        with self._lock:
            meant = set(paths)
            around = {above for path in meant for above in path.parents}
            now = self._what_runs(self.survey())
            self._running_before |= {
                key: path for key, path in now.items() if path in around or meant & {path, *path.parents}
            }

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._namespaces:
                self._namespaces.close()
            if self.temp:
                self.temp.share()

    def _start(self) -> tuple[Namespaces, TempFolder]:
        if self._is_closed:
            raise Refusal("The chat is closed.")
        if not self._namespaces or not self._namespaces.is_alive:
            if not is_workspace(self._cwd):
                raise Refusal("Your home folder is no workspace, so there is no sandbox for it. Open a project.")
            if any(Path(name).resolve().is_relative_to(self._cwd) for name in ("/tmp", tempfile.gettempdir())):
                raise Refusal("The temp folder is in this workspace, so there is no sandbox for it. Open a project.")
            self._namespaces = Namespaces(self._cwd)
        self.temp = self.temp or TempFolder(self._cwd)
        return self._namespaces, self.temp

    def _what_runs(self, found: Findings) -> dict[held.Identity, Path]:
        places = self._writing_risk.places([self._cwd], self._cwd / "file")
        inside = [
            path for path in places if self._cwd in path.parents and ".git" not in path.parts[len(self._cwd.parts) :]
        ]
        return held.identities([*found.running, *inside])

    def _repositories(self, found: Findings) -> list[Path]:
        """The folders in which git has its own data, for the repositories in and around the workspace."""
        folders = []
        for entry in [*(folder / ".git" for folder in (self._cwd, *self._cwd.parents)), *found.running]:
            with contextlib.suppress(OSError, ValueError):
                if entry.name == ".git" and entry.is_file():
                    entry = uris.resolve(entry.read_text().removeprefix("gitdir:").strip(), entry.parent)
                    common = entry / "commondir"
                    folders.append(uris.resolve(common.read_text().strip(), entry) if common.exists() else entry)
                elif entry.name == ".git" and entry.is_dir():
                    folders.append(entry.resolve())
        return list(dict.fromkeys(folders))

    def _replace_shared_folders(self, temp: TempFolder, needs: Needs, others: list[Path]) -> Mounts:
        mounts = Mounts()
        for name in _REPLACED:
            if os.path.isdir(name) and not os.path.islink(name):
                mounts.replace(Path(name), None)
        for real, own in temp.in_place_of.items():
            mounts.replace(real, own)
        mounts.replace(caches.CACHE, temp.base / "cache")
        usual = map(Path, filter(os.path.isabs, [*_SHOWN, *needs.search_path]))
        links = [Path(os.path.realpath(name)) for name in needs.named if os.path.islink(name) and not temp.is_own(name)]
        for path in sorted({Path.home().resolve(), *others, *usual, *temp.to_show(needs.named), *links}):
            if not mounts.is_visible(path) and os.path.exists(path) and path not in temp.in_place_of:
                if temp.prepare_mount(path):
                    mounts.show(path)
                elif path == self._cwd:
                    raise Refusal(f"A command has put a link in the workspace's place, in {temp.base}. Remove that.")
        return mounts

    def _allow_writing(self, mounts: Mounts, needs: Needs, found: Findings) -> None:
        mounts.allow_writing(self._cwd)
        denied = [Path(rule.subject) for rule in needs.denied if rule.kind == "write"]
        if any(self._cwd.is_relative_to(path) for path in denied):
            denied.append(self._cwd)
        places = self._writing_risk.places([self._cwd], self._cwd / "file")
        uncovered = [path for path in needs.uncovered or [] if path not in found.sockets]
        mounts.protect([*found.running, *places, *self._repositories(found), *denied, *uncovered])
        writable = [packages for packages in found.packages if mounts.is_writable(packages)]
        mounts.protect(writable)
        for packages in writable:
            for path in caches.writable_in(packages):
                mounts.allow_writing(path)

    def _hide(self, mounts: Mounts, temp: TempFolder, needs: Needs, found: Findings) -> None:
        nothing = temp.stand_in(hidden.NOTHING)
        for path in [
            *(Path(rule.subject) for rule in needs.denied if rule.kind == "read"),
            *hidden.sockets(found.sockets),
        ]:
            mounts.hide(path, nothing)
        known = [*places_of_credentials(), *self._credentials]
        settings = {os.path.realpath(path) for path in self._settings(found)}
        for path in dict.fromkeys(Path(os.path.realpath(name)) for name in known if os.path.exists(name)):
            if path.is_dir():
                mounts.hide(path, nothing)
            elif (content := self._stand_ins.content_for(path, has_settings=str(path) in settings)) is not None:
                mounts.hide(path, temp.stand_in(content))

    def _settings(self, found: Findings) -> list[Path]:
        return [*hidden.settings_with_logins(self._repositories(found)), *self._writing_risk.git_settings(self._cwd)]

    def _credentials_near(self, found: Findings, named: Iterable[str]) -> list[Path]:
        """Those in the workspace, its repository and the named trees, beside it, and in the folders above it."""
        files = [*found.credentials, *self._settings(found)]
        files += self._neighbours.run().credentials
        for folder in {*self._cwd.parents, Path.home()}:
            with contextlib.suppress(OSError), os.scandir(folder) as entries:
                files += [Path(one) for one in entries if is_name_of_credentials(one.name) and not one.is_dir()]
        trees = {Path(os.path.realpath(name)) for name in named if os.path.isdir(name)}
        others = [top_of(self._cwd), *sorted(trees)]
        for tree in [tree for tree in others if not tree.is_relative_to(self._cwd)][:_MOST_SURVEYS]:
            if len(self._surveys) > 2 * _MOST_SURVEYS:
                self._surveys = {self._cwd: self._surveys[self._cwd]}
            files += self._surveys.setdefault(tree, Survey(tree, _MOST_FOLDERS_ELSEWHERE)).run().credentials
        return list(dict.fromkeys(files))
