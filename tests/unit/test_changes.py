"""Review, undo and notes, built from the write path and a panel alone."""

import asyncio

import pytest

from bridge.base.deadlines import Deadlines
from bridge.changes.changes import Changes
from bridge.tools.commands.jobs import Jobs


@pytest.fixture
def path(project):
    (project / "a.txt").write_text("one\nsame\nthree\n")
    return project / "a.txt"


async def run(changes, path, *texts):
    changes.run_started()
    for text in texts:
        await changes.apply(path, lambda _, text=text: text.encode(), changes.current_step())
    changes.run_ended()
    await changes.wait_until_listed()


async def reopened(session, files, project, panel):
    other = Changes(files, project, panel, Jobs(panel, Deadlines()), lambda *_: None)
    other.open_session(session, None, is_stored=True)
    await other.unsent_notes()
    await other.wait_until_listed()
    return other


async def test_the_totals_follow_the_review(changes, path):
    await run(changes, path, "1\nsame\n3\n3\n")
    totals = changes.review.totals
    assert (totals.files, totals.added, totals.removed) == (1, 3, 2)
    await changes.keep()
    assert changes.review.totals.files == 0 and path.read_text() == "1\nsame\n3\n3\n"


async def test_all_changes_of_a_run_are_one_step(changes, path):
    await run(changes, path, "first run\n")
    await run(changes, path, "second run\n", "second run, again\n")
    await changes.undo("undo")
    assert path.read_text() == "first run\n"


async def test_a_prompt_right_behind_a_reject_gets_its_note_once(changes, path):
    await run(changes, path, "1\nsame\nthree\n")
    _, notes = await asyncio.gather(changes.reject(), changes.unsent_notes())
    assert len(notes) == 1 and "a.txt" in notes[max(notes)]
    changes.mark_notes_sent(max(notes))
    assert await changes.unsent_notes() == {}


@pytest.mark.parametrize("is_in_use", [False, True])
async def test_a_fork_takes_the_review_along_and_leaves_it_only_to_another_pi(
    changes, path, files, project, panel, is_in_use
):
    await run(changes, path, "1\nsame\n3\n")
    await changes.keep(path, changes.review.listed[0].hunks[0].id)
    changes.open_fork("fork", None, original_is_in_use=is_in_use)
    await changes.unsent_notes()
    fork, original = [await reopened(session, files, project, panel) for session in ("fork", "session")]
    assert [hunk.removed for hunk in fork.review.listed[0].hunks] == [["three"]]
    assert len(original.review.listed) == is_in_use
    await changes.undo("undo")
    assert path.read_text() == "one\nsame\nthree\n"


async def test_the_model_s_own_change_shows_it_nothing_of_what_the_user_typed(changes, path):
    changes.seen.remember(path, b"one\nsame\nthree\n")
    await changes.seen.apply_change(path, b"one typed\nsame\nthree\n", b"one typed\nsame\n3\n")
    assert changes.seen.get(path) == b"one\nsame\n3\n"


async def test_a_session_that_has_just_been_opened_is_listed_and_decided_on_whole(changes, files, project, panel, path):
    await run(changes, path, "changed\n")
    listing, rejecting = (Changes(files, project, panel, Jobs(panel, Deadlines()), lambda *_: None) for _ in range(2))
    listing.open_session(changes.review.session, None, is_stored=True)
    await listing.wait_until_listed()
    assert list(listing.review.changed_files) == [path]
    rejecting.open_session(changes.review.session, None, is_stored=True)
    await rejecting.reject()
    assert path.read_text() == "one\nsame\nthree\n"
