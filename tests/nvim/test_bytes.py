"""What reaches the disk when Neovim shows a file otherwise than it is stored."""

import base64
import gzip

import pytest

from tests.harness.model import bash, call, edit
from tests.nvim.test_files import finished

TRUSTING = "{ settings = { approval = 'none', spare = false } }"


def undo(nvim):
    nvim.run("Pi undo")
    nvim.see("Undid")


@pytest.mark.parametrize("then", ["undo", "edit"])
@pytest.mark.linux
def test_a_command_makes_a_crlf_file_lf(sandbox, start_nvim, model, then):
    path = sandbox.write("a.txt", b"one\r\ntwo\r\n")
    nvim = start_nvim(path, config=TRUSTING)
    finished(nvim, model, bash(r"sed -i 's/\r//' a.txt"))
    if then == "undo":
        undo(nvim)
    else:
        finished(nvim, model, edit("a.txt", "two", "2"))
    expected = b"one\r\ntwo\r\n" if then == "undo" else b"one\n2\n"
    assert path.read_bytes() == expected
    nvim.keys("ggA!<Esc>:w<CR>")
    nvim.until(lambda: path.read_bytes() == expected.replace(b"one", b"one!"))


def test_a_compressed_file_is_read_but_not_written_as_plain_text(sandbox, start_nvim, model):
    path = sandbox.write("a.txt.gz", before := gzip.compress(b"one\ntwo\n"))
    nvim = start_nvim(path)
    finished(nvim, model, call("read", path="a.txt.gz"), edit("a.txt.gz", "two", "2"))
    assert model.said("tool")[0] == "one\ntwo\n" and "compressed or encrypted" in model.said("tool")[1]
    assert (path.read_bytes(), nvim.text_of("a.txt.gz")) == (before, "one\ntwo")


@pytest.mark.parametrize("typed", ["", " typed"])
def test_a_file_that_is_encoded_on_write_is_not_written_as_plain_text(sandbox, start_nvim, model, typed):
    path = sandbox.write("a.secret", before := base64.encodebytes(b"one\ntwo\n"))
    nvim = start_nvim("--cmd", "autocmd BufReadPost *.secret silent %!base64 -d", path)
    nvim.keys(f"A{typed}<Esc>")
    finished(nvim, model, edit("a.secret", "two", "2"))
    assert "left as it is" in model.said("tool")[0]
    assert (path.read_bytes(), nvim.text_of("a.secret")) == (before, f"one{typed}\ntwo")


def test_a_latin_1_file_takes_an_accent_and_refuses_an_arrow(sandbox, start_nvim, model):
    path = sandbox.write("a.txt", before := b"caf\xe9\nplain\n")
    nvim = start_nvim(path)
    finished(nvim, model, edit("a.txt", "plain", "a → b"))
    assert "has no '→'" in model.said("tool")[0]
    assert (path.read_bytes(), nvim.text_of("a.txt")) == (before, "café\nplain")
    finished(nvim, model, edit("a.txt", "café", "cafè"))
    assert path.read_bytes() == b"caf\xe8\nplain\n"
    undo(nvim)
    assert path.read_bytes() == before


@pytest.mark.linux
def test_a_chosen_encoding_outlasts_a_reload(sandbox, start_nvim, model):
    path = sandbox.write("a.txt", "中文\none\n".encode("gbk"))
    nvim = start_nvim("-c", "edit ++enc=gbk a.txt", config=TRUSTING)
    finished(nvim, model, bash("echo two >> a.txt"), edit("a.txt", "one", "一"))
    assert path.read_text("gbk") == "中文\n一\ntwo\n"


@pytest.mark.linux
def test_git_stash_and_pop_save_no_typing_and_a_later_write_is_still_warned_of(sandbox, start_nvim, model):
    path = sandbox.write("a.txt", "one\ntwo\nthree\n")
    sandbox.commit_all()
    path.write_text(saved := "one saved\ntwo\nthree\n")
    nvim = start_nvim(path, config=TRUSTING)
    nvim.keys("GA typed<Esc>")
    finished(nvim, model, bash("git -c user.name=a -c user.email=a@example.com stash"), bash("git stash pop"))
    assert "Dropped" in model.said("tool")[1]
    nvim.until(lambda: nvim.text_of("a.txt") == "one saved\ntwo\nthree typed")
    assert path.read_text() == saved
    path.write_text(saved + "later\n")
    nvim.run("w")
    nvim.see("has been changed since reading it")
    nvim.keys("n")
    assert path.read_text() == saved + "later\n"


def test_undoing_a_conversion_to_latin_1_has_the_buffer_read_as_utf_8_again(sandbox, start_nvim, model):
    path = sandbox.write("a.txt", "café\n")
    nvim = start_nvim(path, config="{ settings = { approval = 'none', spare = false } }")
    finished(nvim, model, bash(r"printf 'caf\351\n' > a.txt"))
    nvim.until(lambda: nvim.api.eval("&fileencoding") == "latin1")
    nvim.run("Pi undo")
    nvim.see("Undid")
    nvim.keys("Aé<Esc>:w<CR>")
    nvim.until(lambda: path.read_bytes() == "caféé\n".encode())
