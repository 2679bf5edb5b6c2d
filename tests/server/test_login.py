"""/login and /logout, and where a key may not be found afterwards."""

import asyncio
import contextlib
import copy
import http.client
import json
import os
import socket
from urllib.parse import urlsplit

import pytest
from pygls.exceptions import JsonRpcException

from tests.harness.editor import PLAIN, PLUGIN, until
from tests.harness.logins import CODE, KEY, TOKEN, USER_CODE, OAuthProvider, files_with, stored_logins, take_login_away

MASKING = copy.deepcopy(PLUGIN)
MASKING["experimental"]["pi"] |= {"secrets": True, "cards": True}
PI_S_OWN_FILE = ["home/.pi/agent/auth.json"]


@pytest.fixture
def oauth(sandbox):
    with contextlib.closing(OAuthProvider(sandbox)) as provider:
        yield provider


@pytest.fixture
async def masking(start):
    """An editor with a masked prompt, into which the user types what the test puts in `typed`. None dismisses it."""
    editor = await start(capabilities=MASKING, settings={"trace": True}, deadlines={"setup_poll": 0.05})
    editor.typed = asyncio.Queue()

    async def ask_secret(params):
        if (line := await editor.typed.get()) is not None:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(params["address"])
                connection.sendall(f"{line}\n".encode())
        return line is not None

    editor.serve("pi/askSecret", ask_secret)
    return editor


def get(url):
    """One request, as a browser makes it. Returns where that is sent next."""
    address = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(address.netloc)) as connection:
        connection.request("GET", f"{address.path}?{address.query}")
        return connection.getresponse().getheader("Location")


async def card_with(chat, button):
    def cards():
        return [card for card in chat.blocks("question") if button in [one["title"] for one in card["actions"]]]

    return (await until(cards))[0]


async def press(chat, button):
    card = await card_with(chat, button)
    await chat.editor.command("pi.answer", chat=chat.id, question=card["id"], answer=button)


async def page_opened_by(editor):
    shown = await until(lambda: [one for one in editor.received("window/showDocument") if one.get("external")])
    return shown[0]["uri"]


async def assert_kept_only_in(editor, secret, files):
    await editor.stop()
    assert "to pi" in editor.log and secret not in json.dumps(editor.messages)
    assert files_with(editor.sandbox, secret) == files


async def test_from_no_login_to_an_answer_with_a_key_and_out_again(sandbox, masking, model):
    take_login_away(sandbox)
    chat = await (await masking.open_chat()).ready()
    other = await (await masking.open_chat()).ready()
    assert chat.state["problem"]["needsLogin"]
    choices = (await chat.request("getChoices", topic="login"))["choices"]
    assert {"/login anthropic", "/login test"} <= {choice["message"] for choice in choices}
    masking.typed.put_nowait(f" {KEY} ")
    await chat.prompt("/login test")
    assert stored_logins(sandbox) == {"test": {"type": "api_key", "key": KEY}}
    assert "problem" not in chat.state and "Logged in to test" in chat.notices and not chat.blocks("question")
    assert (await chat.prompt())["text"] == "ok" and model.keys == [KEY]
    await until(lambda: "problem" not in other.state)
    assert not os.path.exists(os.path.dirname(masking.received("pi/askSecret")[0]["address"]))
    assert files_with(sandbox, KEY) == PI_S_OWN_FILE

    (choice,) = (await chat.request("getChoices", topic="logout"))["choices"]
    await chat.prompt(choice["message"])
    assert stored_logins(sandbox) == {} and chat.state["problem"]["needsLogin"]
    await assert_kept_only_in(masking, KEY, [])


async def test_a_key_that_is_typed_after_login_is_neither_kept_nor_used(sandbox, masking, model):
    take_login_away(sandbox)
    chat = await masking.open_chat()
    masking.typed.put_nowait(None)
    for text in (f"/login test {KEY}", f"/login {KEY}", f"/login\n{KEY}"):
        await chat.request("saveDraft", message=text, serial=0)
        assert files_with(sandbox, KEY) == []
        assert (await chat.prompt(text))["outcome"] == "handled"
    assert "was left out" in chat.notices and "no such provider" in chat.notices
    assert (await chat.request("getPromptHistory"))["texts"] == ["/login …", "/login test …"]
    assert stored_logins(sandbox) == {} and model.requests == []
    await assert_kept_only_in(masking, KEY, [])


async def test_while_a_key_is_awaited_none_goes_to_the_model_and_a_stop_ends_the_login(sandbox, masking, model):
    masking.notify("workspace/didChangeConfiguration", settings={"trace": False})  # It logs a refusal as a fault.
    chat = await masking.open_chat()
    login = chat.prompt("/login test")
    await card_with(chat, "Enter it")
    with pytest.raises(JsonRpcException, match="a login is waiting"):
        await chat.prompt(KEY)
    await chat.request("abort")
    await login
    assert not os.path.exists(masking.received("pi/askSecret")[0]["address"]) and not chat.blocks("question")
    await chat.prompt("hello")
    assert model.said("user") == ["hello"] and stored_logins(sandbox) == {}
    assert KEY not in (await chat.request("getPromptHistory"))["texts"]


async def test_an_empty_key_is_not_stored(sandbox, masking):
    chat = await masking.open_chat()
    masking.typed.put_nowait("")
    assert "Nothing was entered" in (await chat.prompt("/login test"))["error"] and stored_logins(sandbox) == {}


async def test_oauth_in_the_browser(sandbox, oauth, masking, model):
    chat = await masking.open_chat()
    login = chat.prompt("/login loopback")
    await press(chat, "In the browser")
    page = await page_opened_by(masking)
    assert page.startswith(oauth.url) and page in (await card_with(chat, "Paste the code"))["body"]
    await asyncio.to_thread(lambda: get(get(page)))
    await login
    assert not chat.blocks("question") and masking.received("pi/askSecret") == []
    assert (await chat.prompt())["text"] == "ok" and model.keys == [TOKEN]
    await assert_kept_only_in(masking, TOKEN, PI_S_OWN_FILE)


@pytest.mark.parametrize("code", [CODE, "a-wrong-code-4471"])
async def test_oauth_with_a_pasted_code_which_no_error_quotes(sandbox, oauth, masking, code):
    chat = await masking.open_chat()
    login = chat.prompt("/login loopback")
    await press(chat, "In the browser")
    await asyncio.to_thread(get, await page_opened_by(masking))
    masking.typed.put_nowait(code)
    await press(chat, "Paste the code")
    await login
    assert ("loopback" in stored_logins(sandbox)) == (code == CODE)
    assert ("Logged in to Loopback" if code == CODE else "[hidden] is not a code of ours") in chat.notices
    await assert_kept_only_in(masking, code, [])


async def test_a_login_that_waits_for_the_provider_can_be_cancelled_and_begun_again(sandbox, oauth, masking):
    chat = await masking.open_chat()
    for button in ("Cancel", "Open the browser"):
        login = chat.prompt("/login loopback")
        await press(chat, "With a device code")
        assert USER_CODE in (await card_with(chat, "Open the browser"))["detail"]
        await press(chat, button)
        if button != "Cancel":
            await asyncio.to_thread(get, await page_opened_by(masking))
        assert (await login)["outcome"] == "handled"
        assert list(stored_logins(sandbox)) == ([] if button == "Cancel" else ["loopback"])


async def test_an_editor_that_cannot_mask_is_never_asked_for_a_key_but_can_use_the_browser(sandbox, oauth, start):
    editor = await start(capabilities=PLAIN | {"experimental": {"pi": {"transcript": True, "input": True}}})
    chat = await editor.open_chat()
    assert "Run `pi` in a terminal" in (await chat.prompt("/login test"))["error"]
    login = chat.prompt("/login loopback")
    await press(chat, "In the browser")
    await until(lambda: "cannot hide what you type" in str(chat.blocks("question")))
    page = await page_opened_by(editor)
    await asyncio.to_thread(lambda: get(get(page)))
    await login
    assert list(stored_logins(sandbox)) == ["loopback"]
    assert editor.received("pi/input") == editor.received("pi/askSecret") == []


async def test_a_chat_file_says_to_use_the_terminal_and_notices_the_login_there(sandbox, start, model):
    take_login_away(sandbox)
    editor = await start(capabilities=PLAIN, deadlines={"setup_poll": 0.05})
    await editor.command("pi.open")
    (file,) = await until(lambda: [one for one in editor.buffers.values() if "no model" in one.text])
    file.type("-->\n", f"/login test {KEY}")
    await editor.run((await editor.actions(file))["pi: Send"])
    await until(lambda: "cannot hide what you type" in file.text and KEY not in file.text)
    assert files_with(sandbox, KEY) == [] and editor.dialogs == []
    sandbox.write(sandbox.agent / "auth.json", json.dumps({"test": {"type": "api_key", "key": KEY}}))
    await until(lambda: "Scripted" in file.text and "no model" not in file.text)


async def test_a_login_from_elsewhere_brings_its_models_into_a_chat_that_is_open(sandbox, oauth, editor):
    sandbox.write(sandbox.agent / "auth.json", json.dumps({"test": {"type": "api_key", "key": KEY}}))
    chat = await (await editor.open_chat()).ready()
    login = {"type": "oauth", "access": TOKEN, "refresh": "none", "expires": 2**45}
    sandbox.write(sandbox.agent / "auth.json", json.dumps(stored_logins(sandbox) | {"loopback": login}))
    await chat.prompt("/model loopback/plain")
    await chat.prompt()
    assert sandbox.model.keys == [TOKEN]
