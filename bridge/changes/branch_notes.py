"""What pi has to be told after the conversation has moved to another point of the session's tree. It blocks.

Notes travel with prompts, so a branch has heard of all that happened before its last prompt, and of nothing since. What
it lacks is the difference between the history then and now, as far as that is about the branch's own runs.
"""

import bisect
from collections import defaultdict
from pathlib import Path

from bridge.changes import undo_texts
from bridge.changes.notes import reject_headline
from bridge.changes.steps import Stacks
from bridge.workspace import uris
from bridge.workspace.journal import Journal


def notes_for_branch(journal: Journal, session: str, cwd: Path, prompts: dict[int, bool]) -> dict[str, str]:
    """The notes by origin. `prompts` has the time of each prompt of the session, and whether it is on the branch."""
    steps, times = journal.steps(session), sorted(prompts)
    last_prompt = max((time for time in times if prompts[time]), default=0)
    then, now = Stacks([stored for stored in steps if stored.time < last_prompt]), Stacks(steps)
    paths: dict[str, list[Path]] = defaultdict(list)
    for change in journal.changes(session):
        paths[change.step].append(change.path)
    notes: dict[str, str] = {}
    changed_by_branch: set[Path] = set()
    for stored in steps:
        step, stands = stored.step, stored.step.id in now.done
        earlier_prompts = bisect.bisect(times, stored.time)
        if step.kind == "run" and earlier_prompts and prompts[times[earlier_prompts - 1]]:
            changed_by_branch.update(paths[step.id])
        elif step.kind != "reject":
            continue
        names = [uris.display(path, cwd) for path in dict.fromkeys(paths[step.id]) if path in changed_by_branch]
        stood = step.id not in then.undone if step.kind == "run" else step.id in then.done
        if not names or stands == stood:
            continue
        if step.kind == "reject" and stands:
            notes[step.id] = reject_headline(names)
        else:
            notes[step.id] = undo_texts.note("redo" if stands else "undo", names, of_reject=step.kind == "reject")
    return notes
