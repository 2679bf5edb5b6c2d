"""The one value that says what a conversation is doing."""

import logging
import types

import pytest

from bridge.base.errors import Refusal
from bridge.conversation.status import TRANSITIONS, StatusMachine, Trigger

RUN = types.SimpleNamespace(activity="Writing")
READY = ["PI_LAUNCHED", "PI_READY"]


def after(*triggers):
    machine = StatusMachine(lambda: None)
    for name in triggers:
        machine.fire(Trigger[name], RUN if name == "RUN_STARTED" else None)
    return machine.now


@pytest.mark.usefixtures("no_logged_errors")
@pytest.mark.parametrize(
    ("triggers", "phase", "activity"),
    [
        ([], "exited", None),
        (["PI_LAUNCHED"], "starting", "Starting pi"),
        (READY, "idle", None),
        ([*READY, "PROMPT_SENT"], "idle", "Sending"),
        ([*READY, "PROMPT_SENT", "COMPACTION_STARTED", "COMPACTION_ENDED"], "idle", "Sending"),
        ([*READY, "PROMPT_SENT", "RUN_STARTED", "PROMPT_ANSWERED"], "running", "Writing"),
        ([*READY, "RUN_STARTED", "COMPACTION_STARTED", "COMPACTION_ENDED"], "running", "Writing"),
        ([*READY, "SHELL_STARTED", "SHELL_STARTED", "SHELL_ENDED"], "idle", "Running your command"),
        (["PI_LAUNCHED", "RUN_STARTED", "PI_READY"], "running", "Writing"),
        ([*READY, "RUN_STARTED", "STOP_STARTED", "RUN_ENDED"], "stopping", "Stopping"),
        ([*READY, "RUN_STARTED", "STOP_STARTED", "RUN_ENDED", "STOP_ENDED"], "idle", None),
        ([*READY, "STOP_STARTED", "RUN_STARTED", "STOP_ENDED"], "running", "Writing"),
        ([*READY, "SHELL_STARTED", "PI_GONE"], "exited", None),
        ([*READY, "SHELL_STARTED", "PI_GONE", "CLOSED", "SHELL_ENDED"], "closed", None),
    ],
)
def test_phase_and_activity(triggers, phase, activity):
    status = after(*triggers)
    assert (status.phase, status.activity) == (phase, activity)


def test_an_unlisted_transition_is_logged_as_an_error_and_changes_nothing(caplog):
    assert after(*READY, "RUN_ENDED") == after(*READY)
    (record,) = caplog.records
    assert record.levelno == logging.ERROR and "idle" in record.getMessage() and "RUN_ENDED" in record.getMessage()


def test_pi_can_go_in_every_phase_that_has_one():
    assert {phase for phase, listed in TRANSITIONS.items() if Trigger.PI_GONE not in listed} == {"exited", "closed"}


@pytest.mark.parametrize("work", ["RUN_STARTED", "COMPACTION_STARTED"])
def test_what_needs_an_idle_pi_is_refused_by_name(work):
    with pytest.raises(Refusal, match="Cannot rewind while pi is working"):
        after(*READY, work).require_not_working("rewind")
