"""Windows' Python and Node, with the real pi, under Wine. The tests themselves run in there too."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib

from toolchain import NPM, PYTHON, ROOT, TOOLS, conda, debian, install_conda, npm, once, run, run_with_node

# Python 3.12 and later crash in this Wine. conda-forge has no git and no coreutils for Windows here.
_PACKAGES = ["python=3.11", "nodejs=22", "m2-bash"]
_FOR_TESTS = ["colorama", "hypothesis", "pytest", "pytest-asyncio", "pytest-lsp", "pytest-timeout", "pytest-xdist"]
_PROGRAMS = TOOLS / "windows"
_VARIABLES = {
    "WINEPREFIX": str(TOOLS / "wine"),
    "WINEDEBUG": "-all",
    # No offer to download .NET or a browser, and no entries in the user's menus.
    "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
    "LANG": "C.UTF-8",
}


def pytest(*arguments):
    """Run pytest on Windows' Python, and exit if it fails."""
    wine = debian("wine", "--no-install-recommends", "wine", "wine64")
    env = {"PATH": os.environ["PATH"], "HOME": str(TOOLS), **_VARIABLES}
    _install(wine, env)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        command = [
            wine,
            _PROGRAMS / "python.exe",
            "-u",
            "-X",
            "utf8",
            "-m",
            "pytest",
            "--timeout=900",
            f"--basetemp=Z:{scratch}/t",
            *arguments,
        ]
        # Under Wine, Python starts only if all three streams are pipes.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=ROOT, env=env, **pipes) as tests:
            copying = subprocess.Popen(["cat"], stdin=tests.stdout)
            try:
                tests.wait()
            finally:
                subprocess.run(["wineserver", "--kill"], env=env)  # That of our prefix, with all that runs in it.
            copying.wait()
    if tests.returncode:
        sys.exit(f"Failed under Wine: pytest {' '.join(arguments)}")


def _install(wine, env):
    constraints = ROOT / "scripts" / "constraints.txt"
    wheels = [*tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"], *_FOR_TESTS]

    def install_programs():
        shutil.rmtree(_PROGRAMS, ignore_errors=True)
        install_conda(_PACKAGES, _PROGRAMS, "win-64")
        where = ["--platform", "win_amd64", "--python-version", "3.11", "--target", _PROGRAMS / "Lib" / "site-packages"]
        run(PYTHON, "-m", "pip", "install", "-q", "-c", constraints, "--only-binary", ":all:", *where, *wheels)

    def make_prefix():
        run(wine, "winecfg", "-v", "win10", env=env)
        run("wineserver", "--wait", env=env)

    once("windows", [*_PACKAGES, *wheels, constraints.read_text()], install_programs)
    once(
        "wine",
        [subprocess.check_output([wine, "--version"], env=env, text=True, stderr=subprocess.DEVNULL)],
        make_prefix,
    )
    once("windows-pi", [NPM["pi"]], _make_shim)


def _make_shim():
    """The `pi.cmd` that npm makes on Windows, by npm's own code for that."""
    maker = conda("node").parent / "lib" / "node_modules" / "npm" / "node_modules" / "cmd-shim"
    ends = json.dumps([str((npm("pi") / "pi").resolve()), str(TOOLS.resolve() / "windows-pi" / "pi")])
    run_with_node("node", "-e", f"require({json.dumps(str(maker))})(...{ends})")
