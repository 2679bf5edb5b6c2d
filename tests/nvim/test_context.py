"""pi and Neovim's own language servers, which are the real ruff and ty, and all that can be attached."""

import os

import pytest

from tests.harness.model import Gate, bash, call, edit
from tests.harness.neovim import with_python_servers

# This one only pushes its diagnostics, as most servers do.
PUSHING = "before_init = function(params) params.capabilities.textDocument.diagnostic = nil end"
LIBRARY = 'import os\n\n\ndef total(items: list[int]) -> int:\n    """Adds them."""\n    return sum(items)\n'
USER = 'from library import total\n\nprint("😀 é", total([1]))\n'


@pytest.fixture
def start_with_servers(sandbox, start_nvim):
    for name, text in {"library.py": LIBRARY, "user.py": USER, "notes.txt": "notes\n"}.items():
        sandbox.write(name, text)
    sandbox.set_deadlines(check=20)  # On a busy machine, results would come too late for the call.

    def start(*files, ruff=""):
        return start_nvim(*with_python_servers(sandbox, ruff), "--cmd", "set updatecount=200", *files)

    return start


def run(nvim, model, *steps):
    """Returns the result of each step."""
    model.script(*steps, "ended")
    before = len(model.requests)
    nvim.run("Pi ask go")
    nvim.until(lambda: len(model.requests) > before + len(steps))
    nvim.until_idle()
    return model.said("tool")[-len(steps) :]


def buffers(nvim):
    return sorted(os.path.basename(one.name) for one in nvim.api.buffers if one.name.endswith((".py", ".txt")))


@pytest.mark.parametrize("ruff", ["", PUSHING], ids=["pulling", "pushing"])
def test_the_problems_of_an_edit_to_closed_files(sandbox, start_with_servers, model, ruff):
    nvim = start_with_servers("notes.txt", ruff=ruff)
    sandbox.write(".library.py.swp", "left by a crash")
    nvim.api.command("set directory=.")
    # The first call waits for the servers to start, as a real model's own time would.
    steps = [call("diagnostics", path="library.py"), call("diagnostics", path="user.py")]
    breaking = edit("library.py", "def total(items: list[int]) -> int:", "def whole(things: list[int]) -> int:")
    old, _, new = run(nvim, model, *steps, breaking)
    assert "`os` imported but unused" in old and "`os`" not in new
    assert "library.py:6: error: Undefined name `items` (Ruff)" in new, new
    assert "user.py:1: error: Module `library` has no member `total`" in new, new
    nvim.see("new problems)", "library.py:6: error")
    nvim.until(lambda: buffers(nvim) == ["notes.txt"])
    assert nvim.api.current.buffer.name.endswith("notes.txt") and [
        path.name for path in sandbox.project.glob(".*.sw?")
    ] == [".library.py.swp"]
    assert "Not checked by any language server: notes.txt" in run(nvim, model, edit("notes.txt", "notes", "more"))[0]


def test_symbols_and_a_rename_over_unsaved_and_closed_files(sandbox, start_with_servers, model):
    nvim = start_with_servers("user.py")
    nvim.keys("Gototal([2])<Esc>")
    at = {"path": "user.py", "line": 3, "name": "total"}
    asked = [call("symbol", action=action, **at) for action in ("definition", "references", "hover")]
    asked += [call("symbol", action="outline", path="library.py"), call("symbol", action="search", name="tota")]
    definition, references, hover, outline, search, renamed = run(
        nvim, model, *asked, call("rename_symbol", **at, newName="whole")
    )
    assert definition == outline == "library.py:4: def total(items: list[int]) -> int:" and definition in search
    assert references.endswith('user.py:3: print("😀 é", total([1]))\nuser.py:4: total([2])') and "Adds them" in hover
    assert "no new problems in library.py, user.py" in renamed
    assert (sandbox.project / "library.py").read_text() == LIBRARY.replace("total", "whole")
    assert nvim.text_of("user.py") == USER.replace("total", "whole") + "whole([2])"
    nvim.run("Pi undo")
    nvim.until(
        lambda: (
            nvim.text_of("user.py") == USER + "total([2])" and (sandbox.project / "library.py").read_text() == LIBRARY
        )
    )


@pytest.mark.linux
def test_a_rename_and_a_check_cover_files_that_the_servers_have_not_seen(sandbox, start_with_servers, model):
    sandbox.write("bom.py", "\ufefffrom library import total\r\ntotal([1])\r\n")
    nvim = start_with_servers("notes.txt", "library.py")
    rename = call("rename_symbol", path="library.py", line=4, name="total", newName="whole")
    run(nvim, model, call("diagnostics", path="library.py"))
    sandbox.write("by_hand.py", USER)
    *_, renamed = run(nvim, model, call("diagnostics", path="user.py"), bash("cp user.py a_copy.py"), rename)
    assert "no new problems" in renamed and "still in" not in renamed, renamed
    assert (sandbox.project / "bom.py").read_bytes() == "\ufefffrom library import whole\r\nwhole([1])\r\n".encode()
    assert {(sandbox.project / name).read_text() for name in ("a_copy.py", "by_hand.py")} == {
        USER.replace("total", "whole")
    }
    run(
        nvim,
        model,
        call("read", path="a_copy.py"),
        [edit("a_copy.py", "[1]", "[2]"), edit("library.py", "whole", "gone")],
    )
    assert "a_copy.py:1: error: Module `library` has no member `whole`" in model.said("tool")[-1]
    nvim.run("buffer library.py")
    nvim.until(lambda: nvim.api.eval("[bufname(), &swapfile]") == ["library.py", 1])


@pytest.mark.linux
def test_the_user_s_own_change_to_a_loaded_file_starts_from_its_present_text(sandbox, start_with_servers, model):
    nvim, gate = start_with_servers("notes.txt"), Gate()
    model.script(edit("library.py", "Adds", "Sums"), bash("echo '# end' >> library.py"), [gate])
    nvim.run("Pi ask go")
    nvim.until(lambda: gate.reached and nvim.text_of("library.py").endswith("# end"))
    nvim.run("call setbufline('library.py', 1, 'import sys') | wall")
    expected = LIBRARY.replace("Adds", "Sums").replace("os", "sys") + "# end\n"
    nvim.until(lambda: (sandbox.project / "library.py").read_text() == expected)


def test_a_file_that_the_user_opens_while_it_is_loaded_is_an_ordinary_one(sandbox, start_with_servers, model):
    nvim, gate = start_with_servers("notes.txt"), Gate()
    model.script(edit("library.py", "Adds", "Sums"), [gate, edit("library.py", "import os\n", "")], "ended")
    nvim.run("Pi ask go")
    nvim.until(lambda: gate.reached)
    nvim.run("edit library.py")
    nvim.see("Sums them")
    nvim.keys("GA  # typed<Esc>")
    nvim.see("# typed")
    gate.set()
    nvim.see("ended")
    nvim.until_idle()
    assert (
        nvim.text_of("library.py") == LIBRARY.replace("Adds", "Sums").replace("import os\n", "").rstrip() + "  # typed"
    )
    assert nvim.api.eval("[&swapfile, &buflisted]") == [1, 1]


def test_fix_at_the_cursor_happens_at_the_code(sandbox, start_with_servers, model):
    nvim, gate = start_with_servers("library.py"), Gate()
    nvim.until(lambda: nvim.lua("#vim.diagnostic.get(0)"))
    model.script([gate, edit("library.py", "import os\n", "# nothing\n")])
    nvim.run("Pi fix")
    nvim.until(lambda: gate.reached)
    nvim.see("import os", "pi: ")
    gate.set()
    nvim.see("# nothing", "import os")
    nvim.until_idle()
    assert "imported but unused" in model.said("user")[0] and "Adds them" not in model.said("user")[0]
    assert len(nvim.api.windows) == 1


def test_the_cursor_a_moving_selection_and_what_is_no_file(sandbox, nvim, model):
    def sent(keys):
        before = len(model.requests)
        nvim.keys(keys)
        nvim.until(lambda: len(model.requests) > before)
        nvim.until_idle()
        return model.said("user")[-1]

    assert "The user is at a.py:7" in sent("7G:Pi ask what is this?<CR>")
    nvim.keys("3GVj:Pi attach<CR>")
    nvim.see("+ a.py:3-4")
    nvim.keys("<Esc><C-w>hggOabove<Esc>:Pi<CR>")
    nvim.see("+ a.py:4-5", "+ a.py:1")
    assert "```\nvalue_3 = 3\nvalue_4 = 4\n```" in sent("these<CR>")
    nvim.keys("<M-BS>")
    nvim.until(lambda: not nvim.lua("require('pi.chats').current.state.activePlace"))
    sandbox.write("large.txt", "x" * 300_000)
    nvim.keys("@large.txt ")
    nvim.see("+ large.txt: over 256 KiB")
    assert "The user is at" not in sent("<CR>")
    nvim.keys("<Esc><C-w>h2Gvjl<Esc>")
    assert "```\nvalue_1 = 1\nvalue_2 = 2\n```" in sent(":2,3Pi ask why<CR>")
    nvim.keys(":call setqflist([{'text': 'a listed thing'}]) | copen<CR>")
    assert 'title="quickfix list:1">\n```\n|| a listed thing' in sent("V:Pi ask why<CR>")
    nvim.keys(":cclose | 1wincmd w | terminal echo printed; cat<CR>")
    nvim.until(lambda: nvim.api.current.buffer[0] == "printed")
    assert "```\nprint\n```" in sent("gg0v4l:Pi ask why<CR>") and "printed" in sent(":Pi send @terminal<CR>")
