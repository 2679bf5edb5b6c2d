"""Serving the companion's requests, with no pi and no run."""

import asyncio
import tempfile
from pathlib import Path

import pytest

from bridge.base.deadlines import Deadlines
from bridge.panel.questions import Answer
from bridge.pi import channel
from bridge.tools.commands.jobs import Jobs
from bridge.tools.permissions import Permissions
from bridge.tools.policy import Policy
from bridge.tools.sandbox.temp import TempFolder
from bridge.tools.tools import Tools, Workplace
from tests.harness.waiting import until


@pytest.fixture
def tools(files, project, changes, panel):
    permissions = Permissions(project, lambda: Policy("commands"), lambda: None)
    return Tools(Workplace(project, files, Deadlines(), None, None), changes, permissions, Jobs(panel, None), panel)


def serve(tools, request):
    """The future pair of the result and the error."""
    reply = asyncio.get_running_loop().create_future()
    tools.serve(request, lambda result=None, *, error=None: reply.set_result((result, error)))
    return reply


def command(text):
    return channel.BeforeTool("bash", {"command": text}, False, is_routed=True, call_id=text)


async def answer(panel, *said):
    question = (await until(lambda: panel.questions.open))[0]
    panel.questions.answer(question.id, Answer(*said))
    return question


async def test_a_denial_reaches_the_model_with_its_reason(tools, panel):
    reply = serve(tools, command("make"))
    await answer(panel, "Deny", "too slow")
    assert await reply == (None, "The user denied this: too slow")


async def test_nothing_in_a_command_is_hidden_from_the_eye(tools, panel):
    serve(tools, command("true\r\u202efalse"))
    assert (await answer(panel, "Deny")).body == "true\\u000d\\u202efalse"


async def test_a_call_that_pi_gives_up_on_takes_its_question_along(tools, panel):
    first, _ = serve(tools, command("one")), serve(tools, command("two"))
    await until(lambda: len(panel.questions.open) == 2)
    tools.call_ended("one")
    await until(lambda: [question.body for question in panel.questions.open] == ["two"])
    assert not first.done()


async def test_a_stopped_call_that_has_sent_its_result_takes_its_earlier_request_along(tools, panel):
    serve(tools, command("one"))
    await until(lambda: panel.questions.open)
    await serve(tools, channel.Result("Command aborted", True, call_id="one"))
    tools.call_ended("one")
    await until(lambda: not panel.questions.open)


async def test_allowing_a_command_for_the_chat_answers_its_twin_and_no_other(tools, panel):
    twins = [
        serve(tools, channel.BeforeTool("bash", {"command": "ls"}, False, is_routed=True, call_id=name))
        for name in "ab"
    ]
    await until(lambda: len(panel.questions.open) == 2)
    serve(tools, command("other"))
    await until(lambda: len(panel.questions.open) == 3)
    await answer(panel, "Allow in this chat")
    assert [error for _, error in await asyncio.gather(*twins)] == [None, None]
    assert [question.body for question in panel.questions.open] == ["other"]


async def test_a_sub_agent_is_let_begin_though_the_run_ends_first(tools):
    reply = serve(tools, channel.Ready(call_id="agent"))
    tools.run_ended()
    await until(reply.done)
    assert reply.result() == (None, None)


async def test_a_write_is_merged_with_what_changed_since_the_model_read(tools, project):
    path = project / "a.txt"
    path.write_text("one\nsame\nthree\n")
    await serve(tools, channel.Read("a.txt", False, call_id="read"))
    path.write_text("one\nsame\nthree, by the user\n")
    note, error = await serve(tools, channel.Write("a.txt", "1\nsame\nthree\n", call_id="write"))
    assert path.read_text() == "1\nsame\nthree, by the user\n" and "merged" in note and error is None


async def test_a_write_that_overlaps_the_user_s_is_refused(tools, project):
    path = project / "a.txt"
    path.write_text("one\n")
    await serve(tools, channel.Read("a.txt", True, call_id="edit"))
    path.write_text("by the user\n")
    _, error = await serve(tools, channel.Write("a.txt", "1\n", call_id="edit"))
    assert path.read_text() == "by the user\n" and "Read the file again" in error


def test_naming_a_temp_folder_that_lies_in_tmp_shares_nothing_around_it(monkeypatch, tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp") as around:
        (inner := Path(around, "1000")).mkdir()
        (other := Path(around, "another program's")).touch()
        monkeypatch.setattr(tempfile, "tempdir", str(inner))
        TempFolder(tmp_path).share([str(inner)], are_pis=True)
        assert other.stat().st_nlink == 1
