"""Why a command would plainly fail in the sandbox, or do only a part of its work there. It blocks."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from bridge.base.limits import FILE_BYTES
from bridge.changes.credentials import with_credentials
from bridge.shell.outside import need_of
from bridge.tools.commands.assessment import Assessment
from bridge.tools.sandbox.sandbox import Sandbox
from bridge.tools.sandbox.survey import Findings
from bridge.tools.writing_risk import WritingRisk
from bridge.workspace import disk, uris
from bridge.workspace.snapshots.coverage import Coverage

_MOST_LOOKED_AT = 20_000
_PACKAGES = "It changes installed packages, which undo does not cover."


class OutsideNeeds:
    def __init__(self, cwd: Path, sandbox: Sandbox, writing_risk: WritingRisk) -> None:
        self._cwd = cwd
        self._sandbox = sandbox
        self._writing_risk = writing_risk
        self._coverage = Coverage(cwd, [])

    def of(self, assessment: Assessment, *, has_job: bool) -> str:
        """A sentence, or nothing. `has_job` says whether one runs in the sandbox."""
        outline, temp = assessment.outline, self._sandbox.temp
        for call in outline.calls:
            # A repository in the sandbox's temp folder is the sandbox's own.
            is_own = call.program == "git" and temp and temp.is_own(call.folder) and "clone" not in call.words
            if not is_own and (need := need_of(call, has_job=has_job or outline.starts_job)):
                return need
        if not assessment.written and not assessment.copied:
            return ""
        found = self._sandbox.survey()
        needs = itertools.chain(
            (self._of_writing(name, found) for name in assessment.written),
            (self._of_removing(Path(name), found) for name in assessment.removed),
            (self._of_copying(Path(name), found) for name in assessment.copied),
        )
        return next(filter(None, needs), "")

    def _of_writing(self, name: str, found: Findings) -> str | None:
        path, temp = uris.resolve(name, self._cwd), self._sandbox.temp
        is_unknown = "$" in name or "`" in name
        if is_unknown or name.startswith("/dev/") or (temp and temp.is_own(name)) or path == self._cwd:
            return None
        if risk := self._writing_risk.of(path, [self._cwd], Path(name)):
            return f"It writes to {self._name(path)}, {risk}."
        if any(path == one or (one in path.parents and "/." not in name[len(str(one)) :]) for one in found.packages):
            return _PACKAGES
        if os.path.exists(path) and with_credentials([name], self._cwd) and self._sandbox.is_hidden(path):
            return f"It writes to {self._name(path)}, which the sandbox hides."
        if self._is_too_large(path):
            return f"It changes {self._name(path)}, which is too large for undo."
        return None

    def _of_removing(self, folder: Path, found: Findings) -> str | None:
        """A folder cannot go, and is not brought back by undo, if something in it is hidden or protected."""
        if not folder.is_relative_to(self._cwd) or folder.is_symlink() or not folder.is_dir():
            return None
        if folder.name == "node_modules" or any(folder in path.parents for path in found.packages):
            return _PACKAGES
        guarded = itertools.chain(
            found.running, self._hidden_in(folder, found), filter(self._is_too_large, self._walk(folder))
        )
        if path := next((path for path in guarded if folder in path.parents), None):
            return f"It moves or removes {self._name(path)} with its folder, which the sandbox does not allow."
        return None

    def _of_copying(self, folder: Path, found: Findings) -> str | None:
        path = next(self._hidden_in(folder, found), None)
        return f"It copies {self._name(path)}, which the sandbox hides." if path else None

    def _hidden_in(self, folder: Path, found: Findings) -> Iterator[Path]:
        return (path for path in found.credentials if folder in path.parents and self._sandbox.is_hidden(path))

    def _walk(self, top: Path) -> Iterator[Path]:
        def files() -> Iterator[Path]:
            for folder, subfolders, names in os.walk(top):
                if self._is_cache(Path(folder)):
                    subfolders.clear()
                else:
                    yield from (Path(folder, name) for name in names)

        return itertools.islice(files(), _MOST_LOOKED_AT)

    def _is_too_large(self, file: Path) -> bool:
        stamp = disk.stamp(file)
        return stamp is not None and stamp.size > FILE_BYTES and not any(map(self._is_cache, file.parents))

    def _is_cache(self, folder: Path) -> bool:
        return self._cwd in folder.parents and bool(
            self._coverage.folder_omission(folder.relative_to(self._cwd).as_posix())
        )

    def _name(self, path: Path) -> str:
        return uris.display(path, self._cwd)
