"""The wheel and a git URL, installed outside the checkout, do the main job. So do the docs' examples."""

import re
import shutil
import subprocess
import tomllib

import pytest

from scripts import toolchain
from scripts.packaging_steps import build_wheel
from scripts.toolchain import ROOT, VENV_BIN
from tests.harness.model import call, edit
from tests.harness.terminal import Terminal


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    repository = folder / "repository"
    shutil.copytree(ROOT / "bridge", repository / "bridge", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, repository)
    for step in ("init -q", "add -A", "-c user.name=Test -c user.email=test@example.invalid commit -qm Start"):
        subprocess.run(["git", *step.split()], cwd=repository, check=True)
    return {"wheel": build_wheel(folder), "git": f"git+{repository.as_uri()}"}


@pytest.mark.parametrize(
    ("source", "installer", "python"),
    [
        ("wheel", "uv", "python-newest"),
        ("wheel", "pipx", "python-oldest"),
        ("wheel", "pip", "python-newest"),
        ("git", "uv", "python-oldest"),
        ("git", "pipx", "python-newest"),
        ("git", "pip", "python-oldest"),
    ],
)
async def test_an_installed_server_does_the_main_job(sandbox, start, model, sources, source, installer, python):
    python, programs = toolchain.conda(python) / "python", sandbox.home / ".local" / "bin"
    steps = {
        "uv": [[VENV_BIN / "uv", "tool", "install", "--python", python]],
        "pipx": [[VENV_BIN / "pipx", "install", "--python", python]],
        "pip": [[python, "-m", "venv", programs.parent], [programs / "pip", "install"]],
    }[installer]
    sandbox.allow_installing()
    for step in [*steps[:-1], [*steps[-1], sources[source]]]:
        subprocess.run(step, env=sandbox.env, cwd=sandbox.home, check=True)
    subprocess.run([programs / "pi-bridge", "doctor"], env=sandbox.env, cwd=sandbox.project, check=True)
    editor = await start(command=[str(programs / "pi-bridge")])
    buffer = editor.open(sandbox.write("a.txt", "one\ntwo\n"))
    buffer.type("one", " unsaved")
    model.script(edit("a.txt", "two", "2"), call("bash", command="cat a.txt", outsideSandbox="For the test"))
    chat = await editor.open_chat()
    result = chat.prompt()
    await chat.answer("Allow")
    await result
    await chat.request("undoRun")
    assert (model.said("tool")[1], buffer.text) == ("one unsaved\n2\n", "one unsaved\ntwo\n")


def test_the_lower_bounds_are_the_versions_that_are_tested():
    pinned = (ROOT / "scripts" / "constraints.txt").read_text().split()
    for dependency in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]:
        assert dependency.partition(",")[0].replace(">=", "==") in pinned


def test_the_short_client_of_the_docs(sandbox, model):
    model.script(["Hello", " there"])
    command = [toolchain.PYTHON, ROOT / "docs" / "client.py", "hi"]
    assert subprocess.check_output(command, env=sandbox.env, cwd=sandbox.project) == b"Hello there\n[completed]\n"


def test_the_demo_shows_an_edit_landing_in_unsaved_text_and_being_undone():
    printed = subprocess.check_output(
        [toolchain.PYTHON, ROOT / "scripts" / "demo"], stdin=subprocess.DEVNULL, text=True
    )
    intro, before, asked, edited, undone, transcript = re.split(r"(?m)^=== .* ===$", printed)
    assert "scripted" in intro and "not saved" in edited and "/ 100" in edited and undone == before
    assert "▌ what is wrong here?" in transcript
    assert re.findall(r"(?m)^([✓?]) (?:\$ )?(grep|edit|python|git) ", asked) == [
        ("✓", "grep"),
        ("✓", "edit"),
        ("✓", "python"),
        ("?", "git"),
    ]


def test_the_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


@pytest.mark.parametrize(("arguments", "banner"), [([], "The model is scripted"), (["--live"], "your own pi login")])
def test_the_demo_in_a_terminal(sandbox, arguments, banner):
    """For --live, the user's own pi is the sandbox's."""
    demo = Terminal([toolchain.PYTHON, ROOT / "scripts" / "demo", *arguments], sandbox.env, sandbox.project)
    try:
        demo.see(banner, "def total")
        demo.write(":8,10Pi ask why\r")
        demo.see("+ cart.py:8-10", "│ ok" if arguments else "run :Pi fix")
        demo.write(":q\r")
        demo.until(lambda: demo.process.poll() == 0 or "pi is still working" in demo.text)
        if demo.process.poll() is None:  # The answer's last word was on the screen before its run had ended.
            demo.write("l")
        demo.until(lambda: demo.process.poll() == 0)
    finally:
        demo.close()
