"""Which reads need an approval at every level that asks at all: those of credentials. All of this blocks."""

import fnmatch
import re
from pathlib import Path

from bridge.pi.config import agent_dir
from bridge.workspace import credentials, uris
from bridge.workspace.file_index import file_names

# The files in pi's own folder that can hold a provider's key or a server's token.
_OF_PI = ("auth.json", "models.json", "mcp.json", "mcp-auth.json")
_USUAL_NAMES = (".env", ".env.local", ".env.development", ".env.production", ".netrc", "id_rsa", "id_ed25519")


def reads_credentials(name: str, cwd: Path) -> bool:
    """Whether the file of this name holds some. Its own name counts too, if it is a link."""
    path = uris.resolve(name, cwd)
    return credentials.has_credentials_name(Path(name).name) or credentials.holds_credentials(path) or path in _of_pi()


def searches_credentials(folder: Path, glob: str | None) -> bool:
    """Whether ripgrep would come upon some in a folder. It passes over what git ignores, unless `glob` matches that."""
    places = [place for place in (*credentials.folders_and_files(), *_of_pi()) if place.exists()]
    if any(credentials.is_within(place, folder) for place in places):
        return True
    if glob and not glob.startswith("!"):
        patterns = _without_braces(glob.rpartition("/")[2])
        return any(fnmatch.filter(_USUAL_NAMES, one) or credentials.has_credentials_name(one) for one in patterns)
    return any(credentials.has_credentials_name(name.rpartition("/")[2]) for name in file_names(folder))


def _of_pi() -> list[Path]:
    return [(agent_dir() / name).resolve() for name in _OF_PI]


def _without_braces(pattern: str) -> list[str]:
    """The patterns that `*.{js,ts}` and its like stand for. Further braces match anything."""
    if not (found := re.fullmatch(r"([^{]*)\{([^{}]*)\}(.*)", pattern)):
        return [re.sub(r"\{.*", "*", pattern)]
    return [found[1] + choice + re.sub(r"\{.*", "*", found[3]) for choice in found[2].split(",")]
