"""A whole chat, through the methods that a front end has, with a fake pi and an editor that only listens."""

import asyncio

import pytest

from bridge.base.errors import Refusal
from bridge.chat.chats import Chats
from bridge.chat.settings import Settings
from bridge.chat.submitting import Submission
from bridge.panel.drafts import ContextItem, Draft
from bridge.panel.questions import NoDialog
from bridge.workspace.frozen import FrozenDocuments
from bridge.workspace.positions import Range
from tests.harness.waiting import until


class ListeningEditor:
    has_diagnostics = False
    diagnostics = environment = languages = None

    def __init__(self):
        self.states, self.patches = [], []
        self.is_reading = asyncio.Event()
        self.is_reading.set()

    def is_congested(self):
        return not self.is_reading.is_set()

    async def drain(self):
        await self.is_reading.wait()

    def transcript_changed(self, chat_id, version, patches, *, reset):
        self.patches += patches

    def state_changed(self, chat_id, version, state):
        self.states.append(state)

    async def show_dialog(self, chat_id, question):
        raise NoDialog

    def ignore(self, *_):
        pass

    review_changed = chat_closed = open_picker = notify = shows = tell = ignore


@pytest.fixture
def listening():
    return ListeningEditor()


@pytest.fixture
async def chats(listening, files, pool, project, no_logged_errors):
    chats = Chats(listening, files, pool)
    chats.configure(Settings(spare=False))
    yield chats
    await chats.close_all()


@pytest.fixture
async def chat(chats, project):
    chat = await chats.open(project)
    await chat.snapshot()
    await until(lambda: chat.state().phase == "idle")
    return chat


@pytest.fixture
def pi(chat, pool):
    return pool.launcher.launched[0]


@pytest.fixture
def submit(chat, files):
    def start(message, *context):
        submission = Submission(Draft(message, list(context)), FrozenDocuments(files.documents))
        return asyncio.create_task(chat.submit(submission))

    return start


@pytest.mark.parametrize(
    "answer",
    [{"data": {"accepted": True}}, {"data": None}, {"success": "yes"}, {"success": False, "error": {"code": 7}}],
)
async def test_an_answer_to_a_prompt_in_an_unknown_shape_is_an_error_and_the_chat_goes_on(chat, pi, submit, answer):
    pi.hold("prompt")
    first = submit("first")
    pi.reply(await pi.take("prompt"), **answer)
    with pytest.raises(Refusal, match="a form that this pi-bridge does not know"):
        await first
    assert chat.state().activity is None
    second = submit("second")
    pi.start_run(await pi.take("prompt"))
    pi.end_run()
    assert (await second).outcome == "completed"


@pytest.mark.parametrize("deadlines", [{"stop": 0.05}], indirect=True)
@pytest.mark.parametrize("how", ["stop", "close"])
async def test_a_prompt_that_pi_never_answers_is_freed(chats, chat, pi, submit, how):
    pi.hold("prompt")
    sending = submit("first")
    await until(lambda: chat.state().activity == "Sending")
    await (chat.stop() if how == "stop" else chats.close(chat))
    with pytest.raises(Refusal, match="stopped before it answered"):
        await sending
    assert chat.state().activity is None


async def test_a_refused_draft_does_not_let_the_next_prompt_overtake_a_switch_of_model(project, pi, submit):
    pi.hold("get_available_models")
    missing = ContextItem((project / "missing.txt").as_uri())
    switch, refused, prompt = submit("/model second"), submit("look", missing), submit("go")
    pi.answer(await pi.take("get_available_models"))
    with pytest.raises(Refusal, match="no such file"):
        await refused
    await asyncio.gather(switch, prompt)
    assert pi.sent("set_model", "prompt") == ["set_model", "go"]


async def test_a_stop_takes_what_was_sent_before_it_and_not_what_was_sent_after(pi, submit):
    before, stop, after = submit("before"), submit("/stop"), submit("after")
    await asyncio.gather(before, stop, after, return_exceptions=True)
    assert "Stopped before" in str(before.exception()) and pi.sent("abort", "prompt") == ["abort", "after"]


async def test_an_undo_right_behind_a_prompt_does_not_run_into_its_run(chat, pi, submit):
    pi.hold("prompt")
    prompt, undo = submit("go"), asyncio.create_task(chat.undo())
    pi.start_run(await pi.take("prompt"))
    with pytest.raises(Refusal, match="while pi is working"):
        await undo
    pi.end_run()
    await prompt


async def test_a_selection_is_read_as_it_was_sent_and_shown_where_it_is_now(chat, pi, submit, files, project):
    uri = (project / "a.txt").as_uri()
    files.documents.opened(uri, 1, "above\npicked\n")
    pi.hold("prompt")
    result = submit("why?", ContextItem(uri, Range.of_lines(1, 2)))
    files.documents.changed(uri, 2, [(Range.of_lines(0, 0), "typed\n")])
    prompt = await pi.take("prompt")
    assert "```\npicked\n```" in prompt["message"]
    pi.start_run(prompt)
    assert (await until(lambda: chat.state().anchors))[0].range.start.line == 2
    pi.end_run()
    await result
    assert chat.state().anchors == []


async def test_drafts_that_come_back_while_the_editor_is_not_reading_all_reach_it(chat, listening):
    listening.is_reading.clear()
    for text in ("one", "two"):
        chat.put_in_composer(Draft(text))
        chat.publish_now()
    listening.is_reading.set()
    assert (await until(lambda: listening.states[-1].composer)).draft.message == "one\n\ntwo"


async def test_a_question_of_a_tool_is_withdrawn_when_pi_exits(chat, pi):
    request = '{"type":"tool","callId":"c","name":"bash","input":{"command":"make"},"isBuiltin":true}'
    pi.emit("extension_ui_request", id="d", method="input", title="pi-bridge", placeholder=request)
    await until(lambda: chat.state().needs_answer)
    pi.exit(1)
    await until(lambda: chat.state().phase == "exited")
    assert not chat.state().needs_answer and chat.state().activity is None


async def test_a_failed_start_is_shown_once_however_many_wait_for_it(chats, project, pool):
    pool.launcher.held.add("get_state")
    chat = await chats.open(project)
    waiting = [asyncio.create_task(chat.show_refusal_of(chat.choices("model"))) for _ in range(3)]
    await pool.launcher.launched[0].take("get_state")
    pool.launcher.launched[0].exit(1)
    await asyncio.gather(*waiting)
    assert [block.title for block in await chat.all_blocks()] == ["pi could not start"]
