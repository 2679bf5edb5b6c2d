"""Carrying out undos or redos whole, or else as the user chooses: never half without asking."""

import asyncio
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.changes import undo_texts
from bridge.changes.confirmations import Choice, Confirmations
from bridge.changes.restorer import Restorer
from bridge.changes.reversal import Reversal, moved_with, reversals
from bridge.workspace import uris
from bridge.workspace.journal import Journal, Step
from bridge.workspace.text import MergeConflict

_Plan = dict[Step, list[Reversal]]


class Done(NamedTuple):
    # The paths that each step changed. It is empty if the steps were not taken.
    restored: dict[Step, list[Path]]
    left_alone: dict[Path, Refusal]


class WholeSteps:
    def __init__(
        self, journal: Journal, cwd: Path, restorer: Restorer, confirmations: Confirmations, lock: asyncio.Lock
    ) -> None:
        self._journal = journal
        self._cwd = cwd
        self._restorer = restorer
        self._confirmations = confirmations
        # Held while files are written, but not while a question waits.
        self._lock = lock
        # The steps of which nothing could be restored at the last try. Another try offers to go past them.
        self._refused: list[str] = []

    async def take(self, steps: list[Step]) -> Done:
        """Take the steps in order, with at most one question, unless a write fails that was expected to work."""
        failed: dict[Path, Refusal] = {}
        # Where an overlap showed only in the write. The next try finds it beforehand, if it came from typing.
        overlapped: set[Path] = set()
        while True:
            plan = await self._plan(steps)
            planned = [reversal for of_step in plan.values() for reversal in of_step]
            obstacles = await self._restorer.obstacles(planned) | failed
            left_alone = await self._choose(steps, planned, obstacles) if obstacles else {}
            if left_alone is None:
                return Done({}, obstacles)
            async with self._lock:
                await asyncio.to_thread(self._journal.begin, steps)
                restored, errors = await self._apply(plan, set(left_alone), overwrite=set(obstacles))
                if not errors:
                    await self._finish(steps)
                    return Done(restored, left_alone)
                await self._roll_back(steps)
            for path, error in errors.items():
                if isinstance(error, MergeConflict) and path not in overlapped:
                    overlapped.add(path)
                else:
                    failed[path] = Refusal(undo_texts.cause(error))
            steps = [Step.new(step.session, step.kind, step.title, step.target) for step in steps]

    async def resume(self, steps: list[Step]) -> Done:
        """Finish steps that a server died in. If the user wants none of them now, their first half is put back."""
        changes = await asyncio.to_thread(self._journal.changes, steps[0].session)
        if own := [change for change in changes if any(change.step == step.id for step in steps)]:
            await self._restorer.discard_if_not_landed(own[-1])
        done = await self.take(steps)
        stored = await asyncio.to_thread(self._journal.steps, steps[0].session)
        if unfinished := [one.step for one in stored if not one.is_finished]:
            async with self._lock:
                await self._roll_back(unfinished)
        return done

    async def _plan(self, steps: list[Step]) -> _Plan:
        return await asyncio.to_thread(lambda: reversals(self._journal.changes(steps[0].session), steps))

    async def _choose(
        self, steps: list[Step], planned: list[Reversal], obstacles: dict[Path, Refusal]
    ) -> dict[Path, Refusal] | None:
        """The paths to leave alone, with why. None to do nothing at all."""
        blocked = {path: why for path, why in obstacles.items() if not isinstance(why, MergeConflict)}
        for_everything, for_rest = _with_moves(blocked, planned), _with_moves(obstacles, planned)
        origins, kind = [step.origin for step in steps], steps[-1].kind
        if for_everything.keys() >= {reversal.path for reversal in planned} and self._refused != origins:
            self._refused = origins
            return None
        choices = [Choice.REST] if blocked == obstacles else [Choice.EVERYTHING, Choice.REST]
        named = {uris.display(path, self._cwd): why for path, why in obstacles.items()}
        choice = await self._confirmations.ask(*undo_texts.question(kind, named), kind.title(), choices)
        return {Choice.EVERYTHING: for_everything, Choice.REST: for_rest}.get(choice)

    async def _apply(
        self, plan: _Plan, left_alone: set[Path], overwrite: set[Path]
    ) -> tuple[dict[Step, list[Path]], dict[Path, Refusal]]:
        restored = {}
        for step, planned in plan.items():
            wanted = [reversal for reversal in planned if reversal.path not in left_alone]
            restored[step], errors = await self._restorer.apply(step, wanted, overwrite)
            if errors:
                return restored, errors
        return restored, {}

    async def _roll_back(self, steps: list[Step]) -> None:
        """Reverse what the steps have done so far. To the journal, that is an undo followed by its redo."""
        opposites = [
            Step.new(step.session, "redo" if step.kind == "undo" else "undo", step.title, step.target)
            for step in reversed(steps)
        ]
        await asyncio.to_thread(self._journal.begin, opposites)
        await self._finish(steps)
        failed: dict[Path, Refusal] = {}
        for step, planned in (await self._plan(opposites)).items():
            failed |= (await self._restorer.apply(step, planned, set())).failed
        await self._finish(opposites)
        if failed:
            causes = [f"{uris.display(path, self._cwd)}: {undo_texts.cause(why)}" for path, why in failed.items()]
            raise Refusal(
                f"The {steps[-1].kind} failed, and these files could not be put back:\n{undo_texts.rows(causes)}"
            )

    async def _finish(self, steps: list[Step]) -> None:
        await asyncio.to_thread(self._journal.finish, steps)


def _with_moves(obstacles: dict[Path, Refusal], planned: list[Reversal]) -> dict[Path, Refusal]:
    other_end = Refusal("it was moved from or to a file that is left alone")
    return obstacles | dict.fromkeys(sorted(moved_with(set(obstacles), planned)), other_end)
