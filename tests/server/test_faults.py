"""Random sequences, a stalled editor, a full disk and a long life. `--long` runs each at its full length."""

import asyncio
import contextlib
import random
import resource

import psutil
import pytest
from pygls.exceptions import JsonRpcException

from tests.harness.editor import PLAIN, until
from tests.harness.model import Gate, Pause, bash, call, edit, texts

MIB = 2**20
STEPS = {"prompt": 6, "steer": 3, "abort": 2, "answer": 4, "switch": 1, "close": 0.3, "kill": 0.5, "wait": 6}


def reply(request):
    """What the model does is written in the prompt."""
    prompt = texts(request, "user")[-1]
    if request["messages"][-1]["role"] == "tool" or "say" in prompt:
        return ["one ", "two"]
    if "write" in prompt:
        return call("write", path=prompt.split()[0], content=prompt.split()[0])
    return bash("true") if "command" in prompt else ["stuck", Gate()]


class Sequence:
    """Random steps on one chat, and the account of every draft."""

    def __init__(self, editor, chat, seed, stored):
        self.editor, self.chat, self.seed, self.stored = editor, chat, seed, stored
        self.dice = random.Random(seed)
        self.first_message = len(editor.messages)
        self.requests, self.taken = [], []
        self.closed = False

    async def step(self, number):
        editor, chat = self.editor, self.chat
        self.taken += self.dice.choices(list(STEPS), STEPS.values())
        match self.taken[-1]:
            case ("prompt" | "steer") as kind:
                name = f"draft-{self.seed}-{number}."
                text = f"{name} {self.dice.choice(['say', 'write', 'command', 'hang'])}"
                delivery = "steer" if kind == "steer" else "followUp"
                self.requests.append(chat.prompt(text, streamingBehavior=delivery, draftId=name))
            case "abort":
                self.requests.append(chat.request("abort"))
            case "answer":
                self.requests.append(
                    editor.command("pi.answer", chat=chat.id, answer=self.dice.choice(["Allow", "Deny"]))
                )
            case "switch":
                switch = self.dice.choice([("newSession", {}), ("switchSession", {"sessionPath": self.stored})])
                self.requests.append(chat.request(switch[0], **switch[1]))
            case "close":
                self.requests.append(chat.request("closeChat"))
                self.closed = True
            case "kill":
                for process in editor.pis():
                    with contextlib.suppress(psutil.Error):
                        process.kill()
            case "wait":  # For the next few things that the server says, if it has any to say.
                heard = len(editor.messages) + self.dice.randrange(1, 12)
                await editor.request("pi/listChats")
                await until(lambda: len(editor.messages) > heard or self.is_at_rest())

    def is_at_rest(self):
        return self.closed or self.chat.state.get("activity") in (None, "Waiting for you", "Writing")

    async def finish(self):
        editor, chat = self.editor, self.chat
        async with asyncio.timeout(30):
            while not all(request.done() for request in self.requests) or chat.state.get("activity"):
                with contextlib.suppress(JsonRpcException):
                    await chat.request("abort")
        for request in self.requests:
            assert getattr(request.exception(), "code", None) in (None, -32602, -32803), self.seed
        await until(lambda: not chat.blocks(status="running") and not chat.blocks(status="waiting"))
        await until(lambda: all(reply.done() for _, reply in editor.dialogs))
        heard = editor.messages[self.first_message :]
        accepted = {m["params"]["draftId"] for m in heard if m.get("method") == "pi/promptAccepted"}
        # A draft that was accepted is in the transcript, or was given back.
        shown = str([m["params"]["patches"] for m in heard if m.get("method") == "pi/transcriptChanged"])
        offered = str([m["params"]["state"].get("composer") for m in heard if m.get("method") == "pi/stateChanged"])
        restored = str([m["result"] for m in heard if "result" in m])
        assert [name for name in accepted if name not in shown + offered + restored] == [], self.seed
        for block in chat.blocks("tool", tool="write", status="done"):
            name = block["title"].split()[1]
            assert (editor.sandbox.project / name).read_text() == name, self.seed


@pytest.mark.timeout(3600)
async def test_random_sequences(sandbox, editor, model, long):
    model.fallback = reply
    chat = None
    for seed in range(1000 if long else 40):
        chat = chat or await editor.open_chat()
        sequence = Sequence(editor, chat, seed, str(sandbox.session(2)))
        try:
            for number in range(12):
                await sequence.step(number)
            await sequence.finish()
        except Exception as error:
            error.add_note(f"seed {seed}: {sequence.taken}, then {chat.state}")
            raise
        chat = None if sequence.closed else chat
        model.requests.clear()
    answers = [message["id"] for message in editor.messages if "method" not in message]
    assert len(answers) == len(set(answers))
    last = lambda: {params["token"]: params["value"]["kind"] for params in editor.received("$/progress")}  # noqa: E731
    await until(lambda: set(last().values()) == {"end"})


async def test_an_editor_that_stops_reading(sandbox, editor, chat, model, long):
    await chat.prompt("warm up")
    words = [f"word{number} " * 20 for number in range(3000 if long else 20_000)]
    model.script([step for word in words for step in ([word, Pause(0.01)] if long else [word])], "after")
    pipe, memory = editor.client._server.stdout._transport, editor.process.memory_info().rss
    sandbox.configure_pi(compaction={"enabled": False})
    pipe.pause_reading()
    heard = len(editor.messages)
    result = chat.prompt()
    # pi can finish only if its stdout is being drained meanwhile.
    await until(lambda: words[-1] in next(sandbox.agent.rglob("*.jsonl")).read_text(), 90)
    assert editor.process.memory_info().rss - memory < 60 * MIB
    pipe.resume_reading()
    assert (await result)["outcome"] == "completed"
    await until(lambda: "".join(words) in chat.bodies("text"))
    assert len(editor.messages) - heard < 1500


async def test_a_pi_that_hangs_misses_the_deadline_of_a_quick_command(start):
    # With no diagnostics tool to add, the start needs no quick command.
    editor = await start(deadlines={"quick_command": 0.5}, capabilities={"experimental": {"pi": {}}})
    chat = await (await editor.open_chat()).ready()
    editor.pis()[0].suspend()
    with pytest.raises(JsonRpcException, match=r"did not answer get_state within 0\.5 s"):
        await chat.request("getState")
    editor.pis()[0].resume()
    assert (await chat.prompt())["outcome"] == "completed"


@pytest.mark.linux
async def test_a_full_disk_fails_the_edit_and_the_chat_goes_on(sandbox, editor, trusting, model):
    text = "a line\n" * 50_000 + "last\n"
    path = sandbox.write("a.txt", text)
    editor.process.rlimit(resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
    model.script(edit("a.txt", "last", "new"), bash("echo still works"))
    await trusting.prompt()
    assert "journal" in model.said("tool")[0] and model.said("tool")[1] == "still works\n" and path.read_text() == text
    editor.process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    model.script(edit("a.txt", "last", "new"))
    await trusting.prompt()
    assert path.read_text().endswith("new\n")


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"junk" * 2000])
async def test_a_damaged_journal_is_set_aside(sandbox, start, editor, chat, model, damage):
    path = sandbox.write("a.txt", "one\n")
    model.script(edit("a.txt", "one", "two"))
    await chat.prompt()
    await editor.stop()
    journal = sandbox.state / "journal-2.sqlite3"
    journal.write_bytes(damage(journal.read_bytes()))
    later = await (await start()).open_chat(sessionFile=chat.state["sessionFile"])
    await until(lambda: "journal was damaged" in later.notices)
    model.script(edit("a.txt", "two", "three"))
    await later.prompt()
    await later.request("undoRun")
    assert path.read_text() == "two\n" and list(sandbox.state.glob("journal.damaged-*"))


@pytest.mark.timeout(1800)
async def test_memory_is_flat_once_chats_are_closed(editor, model, long):
    model.fallback = lambda _: ["x" * 5000] * 4
    sizes = []
    for _ in range(100 if long else 10):
        chat = await editor.open_chat()
        for _ in range(20):
            await chat.prompt()
        await chat.request("closeChat")
        await until(lambda: not editor.pis())
        sizes.append(editor.process.memory_info().rss)
        model.requests.clear()
    print(f"MiB after each chat: {[round(size / MIB, 1) for size in sizes]}")
    assert sizes[-1] - sizes[len(sizes) // 3] < 2 * MIB
    assert editor.process.num_threads() < 12 and editor.process.num_fds() < 20


async def test_a_pi_that_does_not_read_holds_up_only_its_own_chat(editor, chat, model):
    (pi,) = editor.pis()
    pi.suspend()
    try:
        waiting = [chat.request("steer", message=f"{number} " + "x" * 300_000) for number in range(4)]
        assert (await (await editor.open_chat()).prompt())["text"] == "ok"
        assert not any(request.done() for request in waiting)
    finally:
        pi.resume()
    await asyncio.gather(*waiting)
    await until(lambda: [queued["text"][0] for queued in chat.state["queue"]] == list("0123"))


async def test_a_state_folder_that_cannot_be_made_is_named_with_the_fix(sandbox, start, model):
    in_the_way = sandbox.write(sandbox.home / ".local", "a file")
    path, fix = sandbox.write("a.txt", "one\n"), f"Make sure that {in_the_way} is a folder that you can write to."
    editor = await start(settings={"approval": "commands"})
    chat = await editor.open_chat()
    model.script(edit("a.txt", "one", "1"), bash("echo still works"))
    result = chat.prompt()
    await chat.answer("Always allow in this workspace")
    await result
    refused, output = model.said("tool")
    assert str(sandbox.state) in refused and fix in refused and path.read_text() == "one\n"
    assert output == "still works\n" and fix in chat.notices
    plain = await start(capabilities=PLAIN)
    await plain.command("pi.open")
    assert fix in await until(lambda: plain.received("window/showMessage")[0]["message"])
    in_the_way.unlink()
    model.script(edit("a.txt", "one", "1"))
    await chat.prompt()
    assert path.read_text() == "1\n"


@pytest.mark.timeout(3600)
async def test_editors_come_and_go_among_kills(sandbox, start, model, long):
    """Each accepted message reaches the model once, or is in the composer in the end."""
    dice, accepted, heard = random.Random(16), [], []

    def note_and_reply(request):
        if request["messages"][-1]["role"] == "user":
            heard.append(texts(request, "user")[-1].split()[0])
        return ["slow ", Pause(0.05), "ly"] if "hang" in texts(request, "user")[-1] else reply(request)

    model.fallback = note_and_reply
    for visit in range(100 if long else 8):
        editor = await start()
        chat = next(iter(await editor.list_chats()), None) or await editor.open_chat()
        for number in range(dice.randint(1, 4)):
            name = f"draft-{visit}-{number}."
            text = f"{name} {dice.choice(['say', 'write', 'command', 'hang'])}"
            await chat.request("saveDraft", message=text)
            result = chat.prompt(text, draftId=name, streamingBehavior=dice.choice(["steer", "followUp"]))
            result.add_done_callback(lambda request: request.cancelled() or request.exception())
            is_accepted = {"chat": chat.id, "draftId": name}
            await until(lambda: result.done() or is_accepted in editor.received("pi/promptAccepted"))  # noqa: B023
            accepted += [name] if is_accepted in editor.received("pi/promptAccepted") else []
            await chat.request("saveDraft", message="")
            for process in editor.pis() if dice.random() < 0.15 else []:
                process.kill()
        await getattr(editor, dice.choice(["vanish", "vanish", "stop", "kill_server"]))()
        await until(lambda: sandbox.unattended or not sandbox.processes())
    await until(lambda: not sandbox.processes())
    (chat,) = await (await start()).list_chats()
    stored = "".join(file.read_text() for file in sandbox.agent.rglob("*.jsonl"))
    assert [name for name in accepted if name not in stored + str(chat.offered)] == [] and len(accepted) > 8
    assert len(heard) == len(set(heard)) and all(stored.count(f'"text":"{name}') <= 1 for name in accepted)
