"""Sub-agents: what an extension's tool has started, and what goes on after the tool has returned.

They work without the companion, so nobody is asked about what they do. As jobs, they are covered by undo and by Stop.
"""

from collections import deque
from pathlib import Path

from bridge.changes.changes import Changes
from bridge.pi import channel
from bridge.pi.tools import ToolCall
from bridge.tools.commands.jobs import Job, Jobs
from bridge.tools.commands.processes import Processes
from bridge.transcript.tools import heading

_STEPS_SHOWN = 8
_STOPPED = "The user stopped the sub-agents. Those that were still running did not finish, whatever they report."


class _InsidePi:
    """An agent that runs in pi's own process. It stops when its request is answered, and cannot be paused."""

    def __init__(self, reply: channel.Reply) -> None:
        self.has_ended = False
        # The titles of its latest tool calls.
        self.steps: deque[str] = deque(maxlen=_STEPS_SHOWN)
        self._reply = reply

    def alive(self) -> bool:
        return not self.has_ended

    def terminate(self) -> None:
        self._reply()

    def kill(self) -> None:
        self._reply()
        self.has_ended = True

    def pause(self) -> None:
        pass

    def resume(self) -> None:
        pass


class Agents:
    def __init__(self, cwd: Path, jobs: Jobs, changes: Changes) -> None:
        self._cwd = cwd
        self._jobs = jobs
        self._changes = changes
        # By the id of a call that is under way.
        self._calls: dict[str, tuple[channel.BeforeTool, Processes]] = {}
        self._inside_pi: dict[str, _InsidePi] = {}
        # Stop has ended some, and none has started since.
        self._were_stopped = False

    def call_starts(self, request: channel.BeforeTool) -> None:
        self._calls[request.call_id] = request, Processes(request.call_id)

    def call_ended(self, call_id: str) -> None:
        if call_id in self._calls:
            request, processes = self._calls.pop(call_id)
            processes.add_agents_of(request.pid, request.marker)
            if processes.alive():
                self._add(call_id, Job(heading(request.call, self._cwd).title, processes, is_agent=True))

    def started_inside_pi(self, request: channel.AgentRunning, reply: channel.Reply) -> None:
        agent = self._inside_pi[request.call_id] = _InsidePi(reply)
        self._add(request.call_id, Job(f"a sub-agent, on “{request.prompt}”", agent, is_agent=True))
        self._changes.jobs_changed()

    def took_step(self, step: channel.AgentStep) -> None:
        if agent := self._inside_pi.get(step.call_id):
            agent.steps.append(heading(ToolCall(step.name, step.input), self._cwd).title)
            self._jobs.show_output(step.call_id, "\n".join(agent.steps))

    def ended_inside_pi(self, event: channel.AgentEnded) -> None:
        if agent := self._inside_pi.pop(event.call_id, None):
            agent.has_ended = True

    async def stop(self) -> None:
        self._were_stopped |= any(job.is_agent for job in self._jobs)
        await self._jobs.stop(lambda _, job: job.is_agent)

    def note_of_stop(self) -> str | None:
        """For the model, if they were stopped. Their extension would otherwise have it go on, or start them again."""
        return _STOPPED if self._were_stopped else None

    def _add(self, call_id: str, job: Job) -> None:
        self._were_stopped = False
        self._jobs.add(call_id, job, lambda: None, self._changes.jobs_changed)
