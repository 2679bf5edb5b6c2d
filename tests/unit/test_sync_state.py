"""The states of a buffer's relation to its file."""

import pytest

from bridge.workspace.disk import Stored
from bridge.workspace.sync_state import TRANSITIONS, Event, State, SyncState


def after(*events):
    sync = SyncState()
    for event in events:
        sync = sync.after(event, Stored(event.name.encode()), b"edited")
    return sync


def test_a_buffer_is_not_trusted_until_its_file_has_been_compared():
    assert SyncState().may_lack_changes and after(Event.BASE_UNKNOWN).may_lack_changes
    assert after(Event.BASE_FOUND) == SyncState(State.CURRENT, Stored(b"BASE_FOUND"))


@pytest.mark.parametrize("event", [Event.MERGED, Event.WRITTEN])
def test_the_editor_does_not_know_the_newer_file_until_it_saves(event):
    assert after(Event.BASE_FOUND, event, Event.TOUCHED, Event.RELOADED).state is State.OVERTAKEN
    assert after(Event.BASE_FOUND, event, Event.SAVED).state is State.CURRENT


@pytest.mark.parametrize("cause", [Event.CLASHED, Event.BASE_UNKNOWN])
def test_a_missing_change_outlasts_later_merges_until_the_user_saves_or_reloads(cause):
    events = (Event.BASE_FOUND, cause, Event.TOUCHED, Event.MERGED)
    assert after(*events).state is State.CONFLICT
    assert not after(*events, Event.SAVED).may_lack_changes and not after(*events, Event.RELOADED).may_lack_changes


@pytest.mark.parametrize("event", [Event.MERGED, Event.CLASHED, Event.TOUCHED, Event.SAVED_EARLIER_TEXT])
def test_an_edit_stays_unwritten_until_the_file_has_it(event):
    events = (Event.BASE_FOUND, Event.EDITED, event)
    assert after(*events).has_unwritten_edits
    assert not after(*events, Event.SAVED).has_unwritten_edits
    assert not after(*events, Event.WRITTEN).has_unwritten_edits


def test_an_unlisted_event_is_logged_and_makes_the_bridge_overwrite_nothing(caplog):
    assert after(Event.BASE_FOUND, Event.MERGED, Event.EDITED).state is State.UNCERTAIN
    assert [(record.levelname, record.message) for record in caplog.records] == [
        ("ERROR", "A document in the state OVERTAKEN cannot have the event EDITED")
    ]


def test_every_state_and_event_is_used_and_nothing_leads_back_to_opened():
    assert set(TRANSITIONS) == set(State)
    assert {event for row in TRANSITIONS.values() for event in row} == set(Event)
    assert {state for row in TRANSITIONS.values() for state in row.values()} == set(State) - {State.OPENED}
