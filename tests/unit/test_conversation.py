"""A conversation with a fake pi, for orders of events that the real one shows only by chance."""

import asyncio
import types
from functools import partial

import pytest

from bridge.base.errors import Refusal
from bridge.conversation import events
from bridge.conversation.agent import LaunchSettings
from bridge.conversation.conversation import Conversation
from bridge.conversation.prompts import PreparedPrompt
from bridge.conversation.trust import Trust
from bridge.panel.drafts import Draft
from bridge.pi import commands
from bridge.transcript.attachments import Attached
from tests.harness.waiting import until


@pytest.fixture
def heard():
    return []


@pytest.fixture
async def conversation(project, pool, panel, heard):
    async def no_notes():
        return {}

    notes = types.SimpleNamespace(unsent_notes=no_notes)
    conversation = Conversation(
        LaunchSettings(project, pool, Trust(), False), panel, notes, lambda _: False, heard.append
    )
    yield conversation
    await conversation.close()


@pytest.fixture
async def pi(conversation, pool):
    await conversation.agent.ready()
    pool.launcher.launched[0].hold("prompt")
    return pool.launcher.launched[0]


def send(conversation, text, **options):
    prompt = PreparedPrompt(Draft(text), text, [], [])._replace(**options)
    work = partial(conversation.prompts.send, prompt=prompt, on_accepted=lambda: None)
    return asyncio.create_task(conversation.outbox.run(work))


async def running(conversation, pi):
    sending = send(conversation, "first")
    pi.start_run(await pi.take("prompt"))
    run = (await sending).run
    await until(lambda: run.unstored_draft is None)
    return run


async def queued(conversation, pi, text):
    sending = send(conversation, text)
    pi.enqueue(await pi.take("prompt"))
    await sending


def composer_text(panel):
    return panel.composer.latest.draft.message


async def test_a_run_that_is_over_before_its_sender_wakes_up_is_not_missed(conversation, pi, heard):
    sending = send(conversation, "go")
    pi.start_run(await pi.take("prompt"))
    pi.end_run("done")
    assert (await (await sending).run.ended).text == "done"
    assert heard[1:] == [events.RunStarted(), events.RunEnded(pi_is_alive=True, outcome="completed")]


async def test_a_run_that_an_extension_starts_while_pi_is_starting_is_followed(conversation, pool):
    pool.launcher.held.add("get_state")
    await conversation.agent.launch()
    (pi,) = pool.launcher.launched
    pi.emit("agent_start")
    pi.answer(await pi.take("get_state"))
    await until(lambda: conversation.status.phase == "running")
    pi.end_run()
    await until(lambda: conversation.status.phase == "idle")


@pytest.mark.parametrize("deadlines", [{"slow_start": 0}], indirect=True)
async def test_a_slow_start_names_a_dialog_that_comes_after_its_notice(conversation, pool, panel):
    pool.launcher.held.add("get_state")
    await conversation.agent.launch()
    await until(lambda: panel.transcript.blocks)
    pool.launcher.launched[0].emit("extension_ui_request", id="d", method="confirm", title="Ready?")
    await until(lambda: panel.questions.open)
    (notice,) = [block for block in panel.transcript.blocks.values() if block.kind == "notice"]
    assert '"Ready?" in session_start' in notice.body


async def test_an_abort_is_sent_again_once_pi_has_answered_the_prompt_before_it(conversation, pi):
    sending = send(conversation, "go")
    prompt = await pi.take("prompt")
    stopping = asyncio.create_task(conversation.stopping.stop())
    await until(lambda: pi.sent("clear_queue"))
    await conversation.agent.process.request(commands.GetState())  # By then the stop has had pi's answer.
    assert pi.sent("abort") == []
    pi.hold("abort")
    pi.start_run(prompt)
    abort = await pi.take("abort")
    pi.end_run()
    pi.answer(abort)
    await stopping
    assert (await (await sending).run.ended).outcome == "aborted" and conversation.status.phase == "idle"


async def test_a_prompt_that_arrives_during_a_stop_goes_after_it(conversation, pi):
    pi.hold("abort")
    stopping = asyncio.create_task(conversation.stopping.stop())
    sending = send(conversation, "next")
    abort = await pi.take("abort")
    assert pi.sent("prompt") == []
    pi.answer(abort)
    pi.answer(await pi.take("prompt"))
    await asyncio.gather(stopping, sending)


async def test_queued_drafts_survive_a_pi_that_exits_between_emptying_its_queue_and_saying_so(conversation, pi, panel):
    await running(conversation, pi)
    await queued(conversation, pi, "later")
    pi.hold("clear_queue")
    stopping = asyncio.create_task(conversation.stopping.stop())
    await pi.take("clear_queue")
    pi.emit("queue_update", steering=[], followUp=[])
    pi.exit(1)
    await stopping
    await until(lambda: conversation.status.phase == "exited")
    assert composer_text(panel) == "later"


async def test_a_prompt_that_pi_accepted_and_never_stored_comes_back(conversation, pi, panel, heard):
    sending = send(conversation, "go")
    pi.reply(await pi.take("prompt"), {"disposition": "started"})
    pi.exit(1)
    assert (await (await sending).run.ended).outcome == "failed"
    assert composer_text(panel) == "go" and heard[-2:] == [
        events.RunEnded(pi_is_alive=False, outcome="failed"),
        events.PiLost(),
    ]


@pytest.mark.parametrize("deadlines", [{"stop": 0.05}], indirect=True)
async def test_a_pi_that_does_not_stop_is_killed_and_the_queue_comes_back(conversation, pi, panel):
    run = await running(conversation, pi)
    await queued(conversation, pi, "later")
    pi.hold("abort")
    await conversation.stopping.stop()
    assert (pi.returncode, (await run.ended).outcome, composer_text(panel)) == (-9, "aborted", "later")


async def test_a_pi_that_refuses_to_stop_is_ended_too(conversation, pi):
    run = await running(conversation, pi)
    pi.hold("clear_queue")
    stopping = asyncio.create_task(conversation.stopping.stop())
    pi.reply(await pi.take("clear_queue"), success=False, error="Unknown command")
    await stopping
    assert (await run.ended).outcome == "aborted" and conversation.status.phase == "exited"


async def test_the_queue_is_not_lost_when_the_one_who_stopped_is_cancelled(conversation, pi, panel):
    await running(conversation, pi)
    await queued(conversation, pi, "later")
    stopping = asyncio.create_task(conversation.stopping.stop_and_take_queue())
    await asyncio.sleep(0)
    stopping.cancel()
    await until(lambda: panel.composer.latest)
    assert composer_text(panel) == "later"


async def test_a_prompt_sent_as_a_compaction_ends_does_not_overtake_those_that_were_held(conversation, pi):
    pi.emit("compaction_start")
    await until(lambda: conversation.status.phase == "compacting")
    await asyncio.gather(send(conversation, "one"), send(conversation, "two"))
    assert [one.draft.message for one in conversation.queued] == ["one", "two"]
    preparing = conversation.outbox.join()
    pi.held.clear()
    pi.emit("compaction_end", aborted=True)
    await until(lambda: conversation.status.phase == "idle")
    await conversation.prompts.send(preparing, PreparedPrompt(Draft("three"), "three", [], []), lambda: None)
    assert pi.sent("prompt") == ["one", "two", "three"]


async def test_a_follow_up_waits_behind_a_held_template_and_a_steering_message_does_not(conversation, pi):
    await running(conversation, pi)
    pi.held.clear()
    await send(conversation, "/template", is_template=True, attached=[Attached("file", "text", "a.txt")])
    await send(conversation, "follow-up")
    await send(conversation, "steering", delivery="steer")
    pi.end_run()
    await until(lambda: "follow-up" in pi.sent("prompt"))
    typed = [text for text in pi.sent("prompt") if not text.startswith("/pi-bridge")]
    assert typed == ["first", "steering", "/template", "follow-up"]


async def test_a_held_prompt_that_pi_then_refuses_comes_back_with_the_reason(conversation, pi, panel):
    pi.emit("compaction_start")
    await until(lambda: conversation.status.phase == "compacting")
    await send(conversation, "held")
    pi.emit("compaction_end", aborted=True)
    pi.reply(await pi.take("prompt"), success=False, error="No credit")
    await until(lambda: panel.composer.latest)
    assert composer_text(panel) == "held" and list(panel.transcript.blocks.values())[-1].body == "No credit"


async def test_a_prompt_behind_a_new_session_survives_the_stop_that_it_needs(conversation, pi):
    await running(conversation, pi)
    pi.hold("abort")
    switching = asyncio.create_task(conversation.commands.send(commands.NewSession()))
    sending = send(conversation, "in the new one")
    abort = await pi.take("abort")
    pi.held.clear()
    pi.end_run()
    pi.answer(abort)
    await asyncio.gather(switching, sending)
    assert pi.sent("new_session", "prompt") == ["first", "new_session", "in the new one"]


async def test_a_fork_that_an_extension_makes_is_told_from_another_session(conversation, pi, heard):
    pi.hello(sessionId="fork", isFork=True)
    pi.hello(sessionId="other")
    await until(lambda: len(heard) == 3)
    assert heard[1:] == [events.SessionForked("fork", False), events.SessionChanged("other", False)]


@pytest.mark.parametrize("deadlines", [{"quick_command": 0.05}], indirect=True)
async def test_a_quick_command_has_a_deadline(conversation, pi):
    pi.hold("get_messages")
    with pytest.raises(Refusal, match=r"did not answer get_messages within 0\.05 s"):
        await conversation.commands.send(commands.GetMessages())
