"""Commands act on the chat on screen, and that chat keeps up with the server."""

import pytest

from tests.harness.model import call, edit
from tests.harness.proxy import Proxy


@pytest.fixture
def two_chats(sandbox, nvim, model):
    """Both have changed a.py, and each has made a file. The first is on screen, but was not the last to be used."""
    for name, line in (("first", 2), ("second", 18)):
        nvim.run("Pi new")
        nvim.see("New chat")
        changes = [edit("a.py", f"value_{line} =", f"{name} ="), call("write", path=f"{name}.txt", content="x\n")]
        model.script(changes, f"{name} is done")
        nvim.keys(f"the {name}<CR>")
        nvim.see(f"{name} is done", "2 files")
        nvim.until_idle()
    second = nvim.lua("require('pi.chats').current.id")
    nvim.run("Pi chats")
    nvim.choose("the first")
    nvim.see("first is done")
    nvim.lua("require('pi.client').request('pi/getSnapshot', { chat = ... }, function() vim.g.used = 1 end)", second)
    nvim.until(lambda: nvim.api.vars.get("used"))
    nvim.keys("<Esc><C-w>h")
    return nvim


def files_by_chat(nvim):
    return nvim.lua("""vim.iter(require('pi.chats').all):fold({}, function(found, _, chat)
        return vim.tbl_extend('error', found, { [chat.state.title] = chat.state.review.files })
    end)""")


@pytest.mark.parametrize("decision", ["keep", "reject"])
def test_keeping_or_rejecting_a_file_and_all_leaves_another_chat_s_newer_changes(sandbox, two_chats, decision):
    nvim = two_chats
    nvim.run(f"Pi {decision} file")
    nvim.until(lambda: files_by_chat(nvim) == {"the first": 1, "the second": 2})
    nvim.run(f"Pi {decision} all")
    nvim.until(lambda: files_by_chat(nvim) == {"the first": 0, "the second": 2})
    nvim.run(f"Pi {decision} all")
    nvim.see("this chat has no changes, but another has")
    text = (sandbox.project / "a.py").read_text()
    assert "second = 18" in text and (sandbox.project / "second.txt").exists()
    assert ("first = 2" in text) == (sandbox.project / "first.txt").exists() == (decision == "keep")


def test_asking_goes_to_the_chat_on_screen(two_chats, model):
    two_chats.run("Pi ask more")
    two_chats.until(lambda: model.typed()[-1] == "more")
    assert model.typed() == ["the first", "more"]


def test_a_snapshot_that_fails_is_asked_for_again(sandbox, start_nvim, model):
    proxy = Proxy(sandbox, sandbox.root / "bin" / "pi-bridge").put_on_path(sandbox)
    nvim = start_nvim()
    model.script("first answer", "second answer")
    proxy.fail_next_snapshot()  # That of a chat which the server has opened.
    nvim.run("Pi ask one")
    nvim.see("first answer")
    assert proxy.has_failed
    nvim.until_idle()
    proxy.fail_next_snapshot()  # That after the transcript was replaced.
    nvim.run("Pi send /new")
    nvim.see_no("first answer")
    assert proxy.has_failed
    nvim.run("Pi ask two")
    nvim.see("second answer")
    assert nvim.api.command_output("messages").count("pi: No snapshot.") == 2


def test_pi_starts_while_the_first_question_is_typed(sandbox, nvim, model):
    def pis():
        return [one for one in sandbox.processes() if (one.info["cmdline"] or [])[:1] == ["pi"]]

    nvim.keys("Vj:Pi ask wh")
    early = nvim.until(pis)[0]
    nvim.keys("y?<CR>")
    nvim.until(lambda: model.requests and pis() == [early])
    assert model.typed() == ["why?"] and "value_2 = 2" in model.said("user")[0]
