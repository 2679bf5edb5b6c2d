"""Ordinary projects build and test in the sandbox as they do outside it. Their tools are installed first."""

import json
import os
import subprocess

import pytest

from scripts import toolchain
from tests.harness.trees import tree

pytestmark = pytest.mark.linux

PYTHON_TESTS = """
import multiprocessing, socket, tempfile

def test_processes():
    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1]) == [1]

def test_own_servers(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    socket.create_server("own.sock", family=socket.AF_UNIX).close()
    socket.socket(socket.AF_UNIX).connect_ex("own.sock")
    __import__("os").unlink("own.sock")
    (tmp_path / "a").write_text(tempfile.mkdtemp())
"""
PYPROJECT = """
[project]
name = "sample"
version = "1"
requires-python = ">=3.11"
dependencies = ["pytest"]
"""
CARGO = '[package]\nname = "sample"\nversion = "1.0.0"\nedition = "2021"\n'
PACKAGE = {"type": "module", "scripts": {"test": "tsc && node --test out/a.js"}, "devDependencies": {"typescript": "5"}}
# Its files, what is done outside beforehand, the command, and what that prints.
PROJECTS = {
    "pytest": ({"test_a.py": PYTHON_TESTS}, "true", "python -m pytest -q -p no:asyncio -p no:lsp", "2 passed"),
    "uv": ({"test_a.py": PYTHON_TESTS, "pyproject.toml": PYPROJECT}, "uv sync -q", "uv run pytest -q", "2 passed"),
    "npm": (
        {
            "package.json": json.dumps(PACKAGE),
            "tsconfig.json": '{"compilerOptions": {"outDir": "out", "lib": ["es5"]}}',
            "a.ts": "const a: number = 1;",
        },
        "npm install --silent",
        "npx tsc --noEmit && npm test",
        "pass 1",
    ),
    "cargo": ({"Cargo.toml": CARGO, "src/lib.rs": "#[test]\nfn works() {}\n"}, "true", "cargo test", "1 passed"),
    "make": (
        {
            "Makefile": "test: a\n\t./a\na: a.c\n\t$(CC) -o a a.c\n",
            "a.c": 'int puts(const char*); int main() { puts("built"); }',
        },
        "true",
        "make -j2 test",
        "built",
    ),
}


@pytest.mark.parametrize("kind", PROJECTS)
async def test_a_project_s_tests_run_unasked_and_leave_the_home_folder_alone(sandbox, start, kind):
    files, preparation, command, printed = PROJECTS[kind]
    sandbox.allow_installing()
    sandbox.env |= {
        name: value for name, value in os.environ.items() if name.lower().startswith(("npm_", "node_extra"))
    }
    if kind in ("cargo", "make"):
        programs = toolchain.conda("rust")
        sandbox.env |= {"PATH": f"{sandbox.env['PATH']}:{programs}", "CC": str(next(programs.glob("*-linux-gnu-gcc")))}
    for name, text in (files | {".gitignore": "node_modules\n.venv\ntarget\nout\n"}).items():
        sandbox.write(name, text)
    subprocess.run(preparation, shell=True, check=True, cwd=sandbox.project, env=sandbox.env)
    sandbox.commit_all()
    chat = await (await start()).open_chat()
    caches = [sandbox.home / name for name in (".cache", ".npm", ".cargo")]
    before = list(map(tree, caches))
    output = await chat.output_of(command)
    assert printed in output and "warning" not in output.lower() and "sandbox. It" not in output, output
    assert chat.blocks("tool", status="done", marks=["sandbox"]) and list(map(tree, caches)) == before
    await chat.request("undoRun")
    assert sandbox.git("status", "--short", "--", ":!*__pycache__*") == ""
