"""A real Helix, with nothing but editors/helix/languages.toml."""

import re
import subprocess
import tomllib

import pytest

from scripts import toolchain
from tests.harness.helix import LANGUAGES, Helix
from tests.harness.model import Gate, bash, call, edit


@pytest.fixture
def helix(sandbox):
    sandbox.write("a.py", "first = 1\nsecond = 2\nthird = 3\n")
    sandbox.git("init", "-q")
    started = Helix(sandbox, "a.py")
    yield started
    started.close()


@pytest.mark.linux
def test_ask_follow_up_approve_edit_an_unsaved_buffer_and_undo(sandbox, helix, model):
    gate = Gate()
    model.script(
        ["It is", gate, " two."], edit("a.py", "third = 3", "third = 33"), bash("git add . && cat a.py"), "All done."
    )
    assert [server.children() for server in sandbox.running("bin/pi-bridge")] == [[]]
    helix.write("A  # unsaved")
    helix.escape()
    helix.write("jx")
    helix.act("pi: Ask about this")
    helix.see("@a.py:2")
    helix.write("Awhat is it?")
    helix.escape()
    helix.act("pi: Send")
    helix.see("It is", "pi: Writing")
    assert "second = 2" in model.said("user")[0]
    helix.write("inow change")
    helix.see("now change")
    gate.set()
    helix.see("It is two.", "Ready")
    helix.write(" the third")
    helix.escape()
    helix.act("pi: Send")
    helix.see("> now change the third", "Run this command outside", "1. Allow")
    helix.act("pi: Allow")
    helix.see("All done.", "To review: a.py +1 −1", "Ready")
    assert model.said("tool")[-1] == "first = 1  # unsaved\nsecond = 2\nthird = 33\n"
    helix.write("\x17h")
    helix.write("3G")
    helix.see("pi's change (+1 −1)")
    helix.act("pi: Undo run (“now change the third”, 1 file)")
    helix.see("Undid")
    assert (sandbox.project / "a.py").read_text() == "first = 1  # unsaved\nsecond = 2\nthird = 3\n"
    helix.act("pi: Redo run (“now change the third”, 1 file)")
    helix.see("Redid", "third = 33")
    assert len(sandbox.running("bin/pi-bridge")) == 1


@pytest.mark.linux
def test_a_workspace_command_completion_a_typed_answer_and_a_scribbled_file(sandbox, helix, model):
    model.script("Because.", bash("git add ."), "Understood.")
    helix.write(':lsp-workspace-command pi.ask "why is that"\r')
    helix.see("> why is that", "Because.", "Ready")
    helix.write("i@a.")
    helix.until(lambda: re.search(r"a\.py +file", helix.text))
    helix.write("\t\r")
    helix.see("@a.py")
    helix.escape()
    helix.act("pi: Send")
    helix.see("4. Deny")
    helix.write("iDeny: not now")
    helix.escape()
    helix.act("pi: Send")
    helix.see("Understood.")
    assert model.said("tool") == ["The user denied this: not now"]
    helix.write("%d")
    helix.see("Understood.", "type below")
    helix.write(":buffer-close!\r")
    helix.see_no("Understood.")
    helix.act("pi: Open chat")
    helix.see("Understood.")
    helix.act("pi: Model")
    helix.see("2. test/plain")
    helix.act("pi: test/plain")
    helix.see("Ready · Plain")


def test_after_an_edit_and_a_command_the_user_is_told_how_to_save(sandbox, helix, model):
    model.script(edit("a.py", "third = 3", "third = 33"), bash("cat a.py"), "All done.")
    helix.write(':lsp-workspace-command pi.ask "go"\r')
    helix.see("All done.", "If the editor refuses to save a.py, force it")
    helix.write("\x17hA  # later")
    helix.escape()
    helix.write(":w\r")
    helix.see("use :w! to overwrite")  # Once Helix stops refusing, the advice and the manual are out of date.
    helix.write(":w!\r")
    helix.until(lambda: (sandbox.project / "a.py").read_text() == "first = 1  # later\nsecond = 2\nthird = 33\n")


def test_a_task_of_23_calls_makes_a_short_chat(sandbox, helix, model):
    sandbox.write("long.txt", "".join(f"line {number}\n" for number in range(60)))
    looks = [call("read", path="long.txt") for _ in range(18)] + [bash("cat long.txt"), bash("tac long.txt")]
    edits = [edit("long.txt", f"line {number}\n", "changed\n") for number in (10, 20, 30)]
    model.script([*looks, *edits], ["Nearly", gate := Gate(), " done."])

    def see_at_the_end(text, length):
        """The file's length is the number of the marker's line."""

        def is_there():
            helix.write("gezb")
            marker = re.search(r"(\d+) +<!-- pi", screen := helix.text)
            return text in screen and marker and int(marker[1]) in length

        helix.until(is_there, seconds=120, longest_pause=0.2)

    helix.write(':lsp-workspace-command pi.ask "go"\r')
    helix.see("type below")
    see_at_the_end("Nearly", range(60, 130))
    gate.set()
    see_at_the_end("23 steps", range(45))
    helix.act("pi: Unfold the steps")
    see_at_the_end("Nearly done.", range(500, 2000))


def test_the_language_lists_keep_helix_s_defaults(sandbox):
    for language in tomllib.loads(LANGUAGES.read_text())["language"]:
        command = [toolchain.conda("helix") / "hx", "--health", language["name"]]
        health = re.sub(r"\x1b\[[\d;]*m", "", subprocess.check_output(command, env=sandbox.env, text=True))
        defaults = re.findall(r"(?m)^  . ([\w-]+):", health.partition("debug adapter")[0])
        assert language["language-servers"] == [*defaults, "pi-bridge"]


def test_a_long_answer_wraps(helix, model):
    model.script("word " * 60 + "FINIS")
    helix.write(':lsp-workspace-command pi.ask "go"\r')
    helix.see("FINIS")
