"""Building the wheel and the .vsix, for scripts/package and for the tests."""

import shutil

from bridge import __version__
from scripts import toolchain

EXTENSION = toolchain.ROOT / "editors" / "vscode"


def build_wheel(folder):
    toolchain.run(toolchain.PYTHON, "-m", "build", "--quiet", "--wheel", "--no-isolation", "--outdir", folder)
    return folder / f"pi_bridge-{__version__}-py3-none-any.whl"


def build_packages(folder):
    wheel, vsix = build_wheel(folder), folder / f"pi-bridge-{__version__}.vsix"
    toolchain.node_modules(EXTENSION)
    shutil.rmtree(EXTENSION / "out", ignore_errors=True)
    toolchain.run_with_node("npm", "run", "--silent", "build", cwd=EXTENSION)
    for carried in (wheel, toolchain.ROOT / "LICENSE"):
        shutil.copy(carried, EXTENSION / "out")
    options = ["--no-dependencies", "--allow-missing-repository", "--skip-license", "--out", vsix]
    toolchain.run_with_node("npx", "--no", "vsce", "package", *options, cwd=EXTENSION)
    return wheel, vsix
