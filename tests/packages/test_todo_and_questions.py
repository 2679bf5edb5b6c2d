"""@juicesharp's rpiv-todo and rpiv-ask-user-question."""

import pytest

from tests.harness.editor import until
from tests.harness.model import call

pytestmark = pytest.mark.timeout(600)


def shown(chat):
    return "\n".join(line for widget in chat.state["widgets"] for line in widget["lines"])


async def test_the_to_do_list_is_drawn_and_asked_about_once(chat_with, model):
    chat = await chat_with("@juicesharp/rpiv-todo")
    steps = [call("todo", action="create", subject=subject) for subject in ("Parse it", "Test it")]
    assert len(await chat.asked_for(*steps, answer="Allow")) == 1
    await until(lambda: shown(chat) == "● Todos (0/2)\n├─ ○ Parse it\n└─ ○ Test it")
    assert chat.blocks("tool")[0]["title"] == "todo create · Parse it"

    await chat.request("setApproval", level="plan")
    assert await chat.asked_for(call("todo", action="update", id=1, status="completed")) == []
    await until(lambda: "Todos (1/2)" in shown(chat))

    session = chat.state["sessionFile"]
    await chat.prompt("/new")
    await until(lambda: shown(chat) == "")
    await chat.prompt(f"/resume {session}")
    await until(lambda: "Test it" in shown(chat))


async def test_the_user_s_answers_reach_the_model_after_one_approval(chat_with, model):
    chat = await chat_with("@juicesharp/rpiv-ask-user-question")
    options = [{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cold"}]
    questions = [{"question": "Which colour?", "header": "Colour", "options": options}]
    model.script(*(call("ask_user_question", questions=questions) for _ in "123"))
    result = chat.prompt()
    assert (await chat.answer("Allow"))["title"] == "Use the tool ask_user_question?"
    assert (await chat.answer("2. Blue — cold"))["title"] == "[Colour] Which colour?"
    await chat.answer("3. Type something.")
    await chat.answer("Mauve")
    await chat.question()
    first, second = model.said("tool")
    assert "Blue" in first and "Mauve" in second
    await chat.request("abort")
    assert (await result)["outcome"] == "aborted" and "did not stop" not in chat.notices
    assert "only pi's terminal" not in chat.notices
