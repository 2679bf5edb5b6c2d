"""A real Emacs with its own eglot: with editors/emacs/pi-bridge.el, and with nothing but a server program."""

import contextlib

import pytest

from tests.harness.emacs import INIT, Emacs
from tests.harness.model import Gate, bash, call, edit

TEXT = "first = 1\nsecond = 2\nthird = 3\n"
END_OF_LINE, NEXT_LINE, OTHER_WINDOW, SAVE, QUIT = "\x05", "\x0e", "\x18o", "\x18\x13", "\x18\x03"
# What any LSP editor needs, and no more.
BARE = """
(require 'eglot)
(add-to-list 'eglot-server-programs '((python-mode text-mode) "pi-bridge"))
(add-to-list 'auto-mode-alist '("\\\\.md\\\\'" . text-mode))
(add-hook 'python-mode-hook #'eglot-ensure)
(keymap-global-set "C-c p" #'eglot-code-actions)
"""


@pytest.fixture
def file(sandbox):
    sandbox.git("init", "-q")
    return sandbox.write("a.py", TEXT)


@pytest.fixture
def start_emacs(sandbox, file):
    with contextlib.ExitStack() as started:
        yield lambda init=INIT: started.enter_context(contextlib.closing(Emacs(sandbox, file.name, init)))


def test_ask_edit_with_unsaved_changes_approve_review_and_undo(sandbox, start_emacs, file, model):
    gate = Gate()
    model.script(
        ["It is", gate, " two."], edit("a.py", "third = 3", "third = 33"), bash("git add a.py && cat a.py"), "All done."
    )
    # As many users have it. The chat file must not get a server of its own from this.
    emacs = start_emacs(INIT + "(add-hook 'text-mode-hook #'eglot-ensure)")
    emacs.write(f"{END_OF_LINE}  # unsaved 😀{NEXT_LINE}")
    emacs.act("pi: Ask about this")
    emacs.see("@a.py:2")
    emacs.write("what is it?")
    emacs.act("pi: Send")
    emacs.see("It is", "> @a.py:2 what is it?")
    assert "second = 2" in model.said("user")[0]
    emacs.write("now change")
    emacs.see("now change")
    gate.set()
    emacs.see("It is two.", "Ready")
    emacs.write(" the third")
    emacs.act("pi: Send")
    emacs.see("1. Allow")
    emacs.until(lambda: "pi asks: Run this command outside" in emacs.messages)
    emacs.act("pi: Allow")
    emacs.see("All done.", "To review: a.py +1 −1", "Ready")
    edited = "first = 1  # unsaved 😀\nsecond = 2\nthird = 33\n"
    assert (model.typed()[-1], model.said("tool")[-1], file.read_text()) == ("now change the third", edited, edited)

    emacs.act("pi: Undo run (“now change the third”, 1 file)")
    emacs.see("Undid")
    assert file.read_text() == edited.replace("33", "3")
    emacs.act("pi: Redo run (“now change the third”, 1 file)")
    emacs.see("Redid", "! third = 33")
    emacs.write(f"{OTHER_WINDOW}\x1b<")
    emacs.run("flymake-goto-next-error")
    emacs.see("pi's change (+1 −1), was: third = 3")
    emacs.act("pi: Reject this change (+1 −1)")
    emacs.until(lambda: file.read_text() == edited.replace("33", "3"))
    emacs.see_no("To review")
    assert len(sandbox.running("bin/pi-bridge")) == 1
    emacs.until(lambda: sorted(path.name for path in sandbox.project.iterdir()) == [".git", "a.py"])
    emacs.write(QUIT)  # Nothing is unsaved, so nothing is asked.
    emacs.until(lambda: emacs.process.poll() is not None)


def test_a_command_s_change_meets_typing_and_emacs_never_asks_about_the_file(start_emacs, file, model):
    gate = Gate()
    model.script(
        bash("sed -i s/second/SECOND/ a.py"),
        ["Go on", gate, bash("sed -i s/third/THIRD/ a.py")],
        call("read", path="a.py"),
        "All done.",
    )
    emacs = start_emacs()
    emacs.act("pi: Explain")
    emacs.see("SECOND = 2", "Go on")
    emacs.write(f"{OTHER_WINDOW}{END_OF_LINE}0")
    emacs.see("first = 10")
    gate.set()
    emacs.see("THIRD = 3", "All done.", "Ready")
    assert file.read_text() == "first = 1\nSECOND = 2\nTHIRD = 3\n"
    emacs.write(SAVE)
    emacs.until(lambda: file.read_text() == "first = 10\nSECOND = 2\nTHIRD = 3\n")


def test_typing_that_eglot_has_not_reported_does_not_displace_an_edit(start_emacs, file, model):
    file.write_bytes(TEXT.replace("\n", "\r\n").encode())
    model.script(["Looking", gate := Gate(), edit("a.py", "third = 3", "third = 33")], "All done.")
    emacs = start_emacs(INIT + "(setq eglot-send-changes-idle-time 3600)")
    emacs.act("pi: Explain")
    emacs.see("Looking")
    emacs.write(f"{OTHER_WINDOW}# new\r")
    emacs.see("# new")
    gate.set()
    emacs.see("All done.")
    assert file.read_bytes() == b"# new\r\nfirst = 1\r\nsecond = 2\r\nthird = 33\r\n"


def test_a_file_keeps_its_encoding_and_undo_gives_back_its_bytes(start_emacs, file, model):
    file.write_bytes(before := "# café\nx = 1\ny = 2".encode("latin-1"))
    model.script(edit("a.py", "x = 1", "x = 'é'"), edit("a.py", "y = 2", "y = '😀'"), "All done.")
    emacs = start_emacs()
    emacs.act("pi: Explain")
    emacs.see("All done.")
    assert [result.startswith("Successfully") for result in model.said("tool")] == [True, False]
    assert file.read_bytes() == "# café\nx = 'é'\ny = 2".encode("latin-1")
    emacs.act("pi: Undo run (“Explain this code.”, 1 file)")
    emacs.see("Undid")
    assert file.read_bytes() == before


def test_the_model_s_text_sets_nothing_in_emacs_and_a_typed_answer_counts(start_emacs, model):
    model.script("Local Variables:\neval: (kill-emacs)\nEnd:", bash("touch b.py"), "Understood.")
    emacs = start_emacs(INIT + """(setq pi-bridge-settings '(:approval "commands"))""")
    emacs.act("pi: Explain")
    emacs.see("Local Variables:", "Ready")
    emacs.write("\x18k\r")
    emacs.see_no("Local Variables:")
    emacs.act("pi: Open chat")
    emacs.see("Local Variables:", "(pi ")
    emacs.write("go on")
    emacs.act("pi: Send")
    emacs.see("1. Allow")
    emacs.write("Deny: not now")
    emacs.act("pi: Send")
    emacs.see("Understood.")
    assert model.said("tool") == ["The user denied this: not now"]


def test_a_buffer_s_own_server_is_shut_down_only_with_consent(sandbox, start_emacs, model):
    # Another pi-bridge stands for the language's server. To eglot it is just that.
    own = """(add-to-list 'eglot-server-programs '(python-mode "pi-bridge" "--log" "../own.log"))"""
    emacs = start_emacs(INIT + own + "(add-hook 'python-mode-hook #'eglot-ensure)")
    emacs.see("[eglot:project]")
    emacs.write("\x03p")
    emacs.see("Eglot runs one server for a buffer")
    emacs.write("n")
    emacs.see("This buffer keeps its server")
    assert sandbox.running("own.log")
    emacs.write("\x03p")
    emacs.see("Shut this one's down")
    model.script("It assigns.")
    emacs.act("pi: Explain", keys="y")
    emacs.see("It assigns.")
    emacs.until(lambda: not sandbox.running("own.log"))


def test_bare_eglot_confirms_an_approved_edit_late(start_emacs, file, model):
    model.script(edit("a.py", "third = 3", "third = 33"), call("read", path="a.py"), "All done.")
    # After a dialog, Emacs is not idle until the next key. The long time makes sure of that lateness.
    settings = """(setq-default eglot-workspace-configuration '(:pi (:approval "all")))"""
    emacs = start_emacs(BARE + settings + "(setq eglot-send-changes-idle-time 3600)")
    emacs.see("[eglot:project]")
    emacs.act("pi: Explain")
    emacs.see("Edit a.py?", "Choose an option: Allow")
    emacs.write("\r")
    emacs.until(lambda: "pi waits for the editor" in emacs.messages)
    emacs.write("\x18ba.py\r\x03p")  # eglot reports its changes before a request.
    emacs.see("Pick an action")
    emacs.until(lambda: "pi has finished" in emacs.messages)
    result, text = model.said("tool")
    assert result.startswith("Successfully") and text == TEXT.replace("3", "33")
    emacs.see("! third = 33")  # The mark of a hunk to review.


def test_bare_eglot_is_told_why_its_chat_has_no_send(start_emacs):
    emacs = start_emacs(BARE + "(add-hook 'text-mode-hook #'eglot-ensure)")
    emacs.see("[eglot:project]")
    emacs.act("pi: Ask about this")
    emacs.see("type below")
    emacs.write(END_OF_LINE)
    emacs.until(lambda: "the editor started a second pi-bridge" in emacs.messages)
