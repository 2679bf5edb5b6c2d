"""Caches and installed packages. Programs outside trust them, so the sandbox only reads them, and has its own."""

import contextlib
import os
from pathlib import Path

# Where the sandbox's own cache folder is inside it.
CACHE = Path("/run/pi-bridge/cache")
VARIABLES: dict[str, str | None] = {
    "XDG_CACHE_HOME": str(CACHE),
    "UV_CACHE_DIR": f"{CACHE}/uv",
    "PIP_CACHE_DIR": f"{CACHE}/pip",
    "npm_config_cache": f"{CACHE}/npm",
    "GOCACHE": f"{CACHE}/go-build",
    "CCACHE_DIR": f"{CACHE}/ccache",
    # With no network they would retry for a minute, and then fail all the same.
    "UV_OFFLINE": "1",
    "PIP_RETRIES": "0",
    "CARGO_NET_OFFLINE": "true",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
}
# What is in these was downloaded, and cannot be made again with no network.
_DOWNLOADS = (
    *("ms-playwright", "puppeteer", "Cypress", "selenium", "electron", "node", "node-gyp", "prisma", "deno", "yarn"),
    *("pypoetry", "pyright-python", "huggingface", "torch", "bazelisk", "coursier"),
)
# In `node_modules`, tools keep caches in folders whose names begin with a dot. These are made for them beforehand.
_OF_NODE_TOOLS = (".cache", ".tmp", ".vite", ".vite-temp")
_OF_PACKAGE_MANAGERS = {".bin", ".pnpm", ".store", ".bun"}


def link_downloads(own: Path) -> None:
    real = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for name in _DOWNLOADS:
        if os.path.isdir(real / name):
            with contextlib.suppress(OSError):
                (own / name).symlink_to(real / name)


def writable_in(packages: Path) -> list[Path]:
    """The parts of a folder of installed packages that running them writes to."""
    if packages.name != "node_modules":
        return [lock for lock in [packages / ".lock"] if lock.is_file() and not lock.is_symlink()]  # That is uv's.
    with contextlib.suppress(OSError):
        for name in _OF_NODE_TOOLS:
            (packages / name).mkdir(exist_ok=True)
    folders = (path for path in packages.glob(".*") if path.name not in _OF_PACKAGE_MANAGERS)
    return [path for path in folders if path.is_dir() and not path.is_symlink()]
