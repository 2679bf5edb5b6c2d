"""Questions, the composer, history and extensions' UI, with nothing above them."""

import asyncio

import pytest

from bridge.base.errors import BadInput, Refusal
from bridge.panel.drafts import ContextItem, Draft
from bridge.panel.panel import Panel
from bridge.panel.questions import Answer, Question
from bridge.pi.events import UiRequest
from bridge.pi.messages import Entry, Message
from bridge.workspace.positions import Range
from tests.harness.waiting import until

SURE = Question("Sure?", options=["Yes", "No"])


def stored(count):
    def entry(number):
        parent = f"e{number - 1}" if number else None
        return Entry(id=f"e{number}", parent_id=parent, message=Message(f"prompt {number}", role="user"))

    async def source():
        return map(entry, reversed(range(count)))

    return source


async def test_the_first_answer_counts_and_closes_the_dialog(project):
    dialog, answers = asyncio.get_running_loop().create_future(), []
    shown = asyncio.Event()
    panel = Panel("chat", project, lambda _: shown.set() or dialog, print, lambda: None)
    question_id = panel.questions.ask_with_callback(SURE, answers.append)
    await shown.wait()
    panel.questions.answer(question_id, Answer("No"))
    with pytest.raises(Refusal, match="no longer open"):
        panel.questions.answer(question_id, Answer("Yes"))
    assert answers == [Answer("No")] and dialog.cancelled()


async def test_an_answer_that_is_no_option_leaves_the_question_open(panel):
    question_id = panel.questions.ask_with_callback(SURE, print)
    with pytest.raises(BadInput, match="one of: Yes, No"):
        panel.questions.answer(question_id, Answer("Maybe"))
    assert [block.id for block in panel.questions.open] == [question_id]


async def test_a_question_whose_asker_has_gone_is_withdrawn(panel):
    asking = asyncio.create_task(panel.questions.ask(SURE))
    (block,) = await until(lambda: panel.questions.open)
    asking.cancel()
    await asyncio.wait([asking])
    assert (block.status, block.answer, block.actions) == ("cancelled", "Withdrawn", [])


async def test_no_question_stays_open_during_a_stop(panel):
    answers = []
    panel.questions.ask_with_callback(SURE, answers.append)
    with panel.questions.withdrawing():
        panel.questions.ask_with_callback(SURE, answers.append)
    panel.questions.ask_with_callback(SURE, answers.append)
    assert answers == [Answer(None)] * 2 and len(panel.questions.open) == 1


async def test_an_open_question_outlasts_a_change_of_session(panel):
    panel.notice("Of the old session")
    panel.questions.ask_with_callback(SURE, print)
    panel.replace_transcript(stored(1))
    assert [block.kind for block in await panel.history.everything()] == ["user", "question"]


async def test_history_is_folded_only_as_far_as_it_is_read(panel):
    panel.replace_transcript(stored(500))
    page = await panel.history.page(size=10)
    assert page.has_older and page.blocks[-1].body == "prompt 499" and len(panel.transcript.blocks) == 10
    older = await panel.history.page(page.blocks[0].id, size=10)
    assert older.blocks[-1].body == "prompt 489"


async def test_a_draft_is_joined_only_to_one_that_the_editor_never_got(panel, project):
    panel.composer.add(Draft("sent"))
    panel.composer.mark_sent()
    panel.composer.add(Draft("one"))
    panel.composer.add(Draft("two", [ContextItem((project / "a.py").as_uri(), Range.of_lines(0, 2))]))
    panel.composer.drop_if_sent()
    assert (panel.composer.latest.draft.message, panel.composer.latest.labels) == ("one\n\ntwo", ["a.py:1-2"])


async def test_an_extension_gets_back_the_option_that_it_gave_and_not_what_was_shown(panel):
    answers = []
    request = UiRequest("d", "select", "Pick", options=["\x1b[1mbold  one"])
    panel.extension_ui.handle(request, lambda *answer: answers.append(answer))
    panel.questions.answer(panel.questions.open[0].id, Answer("bold one"))
    assert answers == [("d", "\x1b[1mbold  one")]
