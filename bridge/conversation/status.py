"""What a conversation is doing, as one value, and every way in which that value can change.

How it works

`ConversationStatus` is immutable, and `StatusMachine.fire` is the only thing that replaces it.
Its main field is the phase:

    exited ──▶ starting ──▶ idle ◀──▶ running, compacting
      ▲                       ▲              │
      │                       └── stopping ◀─┘
      └── from any of these when pi goes; and only from here to closed

Three things overlap the phases, so they are fields beside it. A run can begin while pi is still starting, and goes on
while it is being stopped. A prompt can be on its way whether or not there is a run. The user's own `!commands` run
next to whatever else pi does.

`TRANSITIONS` lists, for each phase, every trigger that can happen in it. A trigger that is not listed means that our
picture of pi is wrong: it is logged as an error, and changes nothing.
"""

import logging
from collections.abc import Callable
from enum import Enum, auto
from typing import Literal

from attrs import evolve, frozen

from bridge.base.errors import Refusal
from bridge.conversation.run import Run

log = logging.getLogger(__name__)

Phase = Literal["starting", "idle", "running", "compacting", "stopping", "exited", "closed"]


class Trigger(Enum):
    PI_LAUNCHED = auto()
    PI_READY = auto()
    PI_GONE = auto()
    PROMPT_SENT = auto()
    PROMPT_ANSWERED = auto()
    RUN_STARTED = auto()
    RUN_ENDED = auto()
    COMPACTION_STARTED = auto()
    COMPACTION_ENDED = auto()
    SHELL_STARTED = auto()
    SHELL_ENDED = auto()
    STOP_STARTED = auto()
    STOP_ENDED = auto()
    CLOSED = auto()


# Besides a phase, a trigger can lead to "same", or to "ready": running if there is a run, and otherwise idle.
_Target = Phase | Literal["same", "ready"]

# Whoever waited for pi learns of its exit a moment later, so these can come in any phase.
_ANY_TIME: dict[Trigger, _Target] = {Trigger.PROMPT_ANSWERED: "same", Trigger.SHELL_ENDED: "same"}
# pi's extensions can start a run or a compaction whenever there is a pi.
_WITH_A_PI: dict[Trigger, _Target] = _ANY_TIME | {
    Trigger.PI_GONE: "exited",
    Trigger.COMPACTION_STARTED: "same",
    Trigger.COMPACTION_ENDED: "same",
}
_WHEN_READY: dict[Trigger, _Target] = _WITH_A_PI | {
    Trigger.PROMPT_SENT: "same",
    Trigger.SHELL_STARTED: "same",
    Trigger.STOP_STARTED: "stopping",
}
_RUN_KEEPS_PHASE: dict[Trigger, _Target] = {Trigger.RUN_STARTED: "same", Trigger.RUN_ENDED: "same"}

TRANSITIONS: dict[Phase, dict[Trigger, _Target]] = {
    "exited": _ANY_TIME | {Trigger.PI_LAUNCHED: "starting", Trigger.CLOSED: "closed"},
    "starting": _WITH_A_PI | _RUN_KEEPS_PHASE | {Trigger.PI_READY: "ready"},
    "idle": _WHEN_READY | {Trigger.RUN_STARTED: "running", Trigger.COMPACTION_STARTED: "compacting"},
    "running": _WHEN_READY | {Trigger.RUN_ENDED: "idle"},
    "compacting": _WHEN_READY | {Trigger.RUN_STARTED: "running", Trigger.COMPACTION_ENDED: "idle"},
    "stopping": _WITH_A_PI | _RUN_KEEPS_PHASE | {Trigger.STOP_ENDED: "ready"},
    "closed": _ANY_TIME,
}
_PHASE_ACTIVITIES: dict[Phase, str] = {"starting": "Starting pi", "compacting": "Compacting", "stopping": "Stopping"}


@frozen
class ConversationStatus:
    phase: Phase = "exited"
    # Set from the moment that pi accepts a prompt, or starts by itself, until the run has ended.
    run: Run | None = None
    # A prompt is with pi, which has not yet said what became of it. An extension's hook can make that take long.
    is_sending: bool = False
    # How many of the user's own commands are running.
    shells: int = 0

    @property
    def activity(self) -> str | None:
        """What pi is doing, for display. None if it has nothing that could be stopped."""
        if self.phase in ("exited", "closed"):
            return None
        if self.phase in _PHASE_ACTIVITIES:
            return _PHASE_ACTIVITIES[self.phase]
        if self.run:
            return self.run.activity
        if self.shells:
            return "Running your command"
        return "Sending" if self.is_sending else None

    @property
    def is_working(self) -> bool:
        """Whether pi is at work on the session, with a run or a compaction."""
        return self.run is not None or self.phase == "compacting"

    def require_not_working(self, action: str) -> None:
        if self.is_working:
            raise Refusal(f"Cannot {action} while pi is working. Wait for it, or stop it first.")


class StatusMachine:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._now = ConversationStatus()
        self._on_change = on_change

    @property
    def now(self) -> ConversationStatus:
        return self._now

    def fire(self, trigger: Trigger, run: Run | None = None) -> None:
        """Move on after something has happened. `run` goes with RUN_STARTED."""
        target = TRANSITIONS[self._now.phase].get(trigger)
        if target is None:
            log.error("A conversation that was %s had the unlisted transition %s", self._now.phase, trigger.name)
            return
        status = _with_overlapping_work(self._now, trigger, run)
        if target == "ready":
            status = evolve(status, phase="running" if status.run else "idle")
        elif target != "same":
            status = evolve(status, phase=target)
        self._now = status
        self._on_change()


def _with_overlapping_work(status: ConversationStatus, trigger: Trigger, run: Run | None) -> ConversationStatus:
    match trigger:
        case Trigger.RUN_STARTED | Trigger.RUN_ENDED:
            return evolve(status, run=run)
        case Trigger.PROMPT_SENT | Trigger.PROMPT_ANSWERED:
            return evolve(status, is_sending=trigger is Trigger.PROMPT_SENT)
        case Trigger.SHELL_STARTED:
            return evolve(status, shells=status.shells + 1)
        case Trigger.SHELL_ENDED:
            return evolve(status, shells=status.shells - 1)
    return status
