"""Installs what development needs into .tools/, starting from a bare Python 3.11.

Each step leaves a stamp of its inputs and is skipped while they stay the same.
"""

import asyncio
import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools"
VENV_BIN = TOOLS / "venv" / ("Scripts" if os.name == "nt" else "bin")
PYTHON = VENV_BIN / "python"

# One conda-forge prefix each, so that a script installs only what it uses.
CONDA = {
    "node": ["nodejs=22"],
    "python-too-old": ["python=3.9"],
    "python-oldest": ["python=3.11"],
    "python-newest": ["python=3.13"],
    "nvim": ["nvim=0.12"],
    "nvim-oldest": ["nvim=0.11"],
    "bubblewrap": ["bubblewrap"],
    "rust": ["rust"],
    "ty": ["ty"],
    "ripgrep": ["ripgrep"],
    "helix": ["helix=25.07"],
    "emacs": ["emacs=30"],
    "code-server": ["code-server=4.114", "nodejs=22"],
    "lua": ["stylua=2.5", "selene=0.29", "lua-language-server=3.17"],
}
NPM = {
    "pi": "@earendil-works/pi-coding-agent@1.11.0",
    "pi-oldest": "@earendil-works/pi-coding-agent@1.6.0",
    "pi-too-old": "@earendil-works/pi-coding-agent@1.5.2",
    "pi-acp": "pi-acp@0.0.34",
}
# Popular packages for pi, which tests/packages loads.
PI_PACKAGES = [
    "pi-subagents@0.88.1",
    "@tintinweb/pi-subagents@0.19.0",
    "pi-mcp-adapter@2.36.0",
    "@juicesharp/rpiv-todo@2.11.0",
    "@juicesharp/rpiv-ask-user-question@2.11.0",
]


def enter_venv():
    """Run the calling script again under the project's venv, creating that first."""
    _require_python()
    constraints = ROOT / "scripts" / "constraints.txt"

    def install():
        venv.create(TOOLS / "venv", with_pip=True, clear=True, symlinks=os.name != "nt")
        run(PYTHON, "-m", "pip", "install", "-q", "-c", constraints, "-e", f"{ROOT}[dev]")

    once("venv", [str(ROOT), (ROOT / "pyproject.toml").read_text(), constraints.read_text()], install)
    if Path(sys.prefix).resolve() != (TOOLS / "venv").resolve():
        sys.exit(subprocess.call([PYTHON, *sys.argv]))
    sys.path.insert(0, str(ROOT))


def _require_python():
    """A Mac's own `python3` is too old, and a newer one often stands beside it. This file has to load on both."""
    if sys.version_info < (3, 11):  # noqa: UP036
        for newer in filter(None, (shutil.which(f"python3.{minor}") for minor in (13, 12, 11, 14))):
            if subprocess.run([newer, "-c", ""], capture_output=True).returncode == 0:  # It may be an idle shim.
                sys.exit(subprocess.call([newer, *sys.argv]))
        sys.exit(f"This needs Python 3.11 or later on the PATH, and {sys.executable} is {sys.version.split()[0]}.")


def conda(name):
    """The folder of programs of a conda-forge prefix."""
    once(name, CONDA[name], lambda: install_conda(CONDA[name], TOOLS / name))
    return TOOLS / name / "bin"


def install_conda(packages, prefix, windows=None):
    """Install for this machine, or for a platform of Windows."""

    async def install():
        import rattler

        platform, machine = rattler.Platform.current(), rattler.VirtualPackage.detect()
        if windows:
            name, build = rattler.PackageName("__win"), rattler.package.BuildString("0")
            platform = rattler.Platform(windows)
            machine = [rattler.GenericVirtualPackage(name, rattler.Version("10"), build)]
        records = await rattler.solve(
            ["conda-forge"], packages, platforms=[platform, "noarch"], virtual_packages=machine
        )
        await rattler.install(records, prefix, platform=platform, show_progress=False)

    with ThreadPoolExecutor() as thread:  # The caller may be in an event loop of its own.
        thread.submit(asyncio.run, install()).result()


def npm(name):
    """The folder of programs of an npm package."""
    prefix = TOOLS / name

    def install():
        prefix.mkdir(exist_ok=True)
        run_with_node("npm", "install", "--silent", "--ignore-scripts", "--prefix", prefix, NPM[name])

    once(name, [NPM[name]], install)
    return prefix / "node_modules" / ".bin"


def pi_package(name):
    """The folder of one of PI_PACKAGES. As pi does, this installs them without their peers, which pi supplies."""
    prefix = TOOLS / "pi-packages"

    def install():
        prefix.mkdir(exist_ok=True)
        flags = ["--silent", "--ignore-scripts", "--legacy-peer-deps", "--no-audit", "--no-fund"]
        run_with_node("npm", "install", *flags, "--prefix", prefix, *PI_PACKAGES)

    once("pi-packages", PI_PACKAGES, install)
    return prefix / "node_modules" / name


def chromium():
    """The system's, or Debian's where this may install it, or else None for Playwright's own."""
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not found and _may_use_apt():
        return debian("chromium", "chromium", "fonts-dejavu-core")
    if not found:
        os.environ["PLAYWRIGHT_BROWSERS_PATH"] = str(TOOLS / "browsers")
        run(PYTHON, "-m", "playwright", "install", "chromium")
    return found


def debian(program, *packages):
    """The path of one of the system's programs. If it is missing, root gets it from these packages of Debian's."""
    if not shutil.which(program):
        if not _may_use_apt():
            sys.exit(f"This needs `{program}`. Install it, on Debian with: apt-get install {' '.join(packages)}")
        with _exclusively("apt"):
            run("apt-get", "update", "-qq")
            run("apt-get", "install", "-y", "-qq", *packages)
    return shutil.which(program)


def _may_use_apt():
    return shutil.which("apt-get") and os.geteuid() == 0


def nvim_command(*arguments):
    """A Neovim with nothing but this repository's plugin."""
    program = conda(os.environ.get("NVIM_UNDER_TEST", "nvim")) / "nvim"
    return [str(program), "--clean", "-n", "--cmd", f"lua vim.opt.rtp:prepend([[{ROOT}]])", *map(str, arguments)]


def node_modules(project):
    """Install the locked dependencies of an npm project in this repository."""
    once(
        f"{project.name}-modules",
        [(project / "package-lock.json").read_text()],
        lambda: run_with_node("npm", "ci", "--silent", "--ignore-scripts", cwd=project),
    )


def once(name, inputs, install):
    stamp = TOOLS / f"{name}.stamp"
    digest = hashlib.sha256("\0".join(inputs).encode()).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    TOOLS.mkdir(exist_ok=True)
    with _exclusively(name):
        if not stamp.exists() or stamp.read_text() != digest:
            print(f"Installing {name} into {TOOLS.name}/", file=sys.stderr, flush=True)
            install()
            stamp.write_text(digest)


def _exclusively(name):
    """Parallel tests may want the same tool at once. The venv comes first, and brings the lock with it."""
    if name == "venv":
        return contextlib.nullcontext()
    import filelock

    return filelock.FileLock(TOOLS / f"{name}.lock")


def run_with_node(program, *arguments, cwd=ROOT):
    path = f"{conda('node')}{os.pathsep}{os.environ['PATH']}"
    run(shutil.which(program, path=path), *arguments, cwd=cwd, env={**os.environ, "PATH": path})


def run(*command, cwd=ROOT, env=None):
    if code := subprocess.call(command, cwd=cwd, env=env):
        sys.exit(f"Failed with exit code {code}: {' '.join(map(str, command))}")
