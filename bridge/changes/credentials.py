"""Which files hold keys, tokens or passwords. Their text reaches a model only if the user says so."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from bridge.pi.config import agent_dir
from bridge.workspace import uris

# Relative to the home folder. A folder stands for all that is in it.
_IN_HOME = (
    *(".ssh", ".gnupg", ".password-store", ".local/share/keyrings", "Library/Keychains"),
    *(".aws", ".azure", ".config/gcloud", "AppData/Roaming/gcloud", ".kube", ".oci", ".vault-token"),
    *(".terraform.d/credentials.tfrc.json", ".config/rclone", ".config/sops"),
    *(".config/gh", "AppData/Roaming/GitHub CLI", ".config/glab-cli", ".config/git/credentials"),
    *(".docker/config.json", ".yarnrc.yml", ".cargo/credentials", ".cargo/credentials.toml"),
    *(".gem/credentials", ".m2/settings.xml", ".gradle/gradle.properties", ".cache/huggingface/token"),
    *(".claude/.credentials.json", ".codex/auth.json", ".config/github-copilot", ".my.cnf"),
)
# In pi's own folder.
_OF_PI = ("auth.json", "models.json", "mcp.json", "mcp-auth.json")
_NAME = re.compile(
    r"(?!.*\.(?:example|sample|template|dist|pub)$)(?:\.env(?:[._~-].*)?|.+\.env|id_(?:rsa|dsa|ecdsa|ed25519).*)"
    r"|[._]netrc|\.git-credentials|\.npmrc|\.pypirc|\.pgpass",
    re.IGNORECASE,
)
# A process's variables, among which are the keys of model providers.
_ENVIRONMENT = re.compile(r"/proc/.+/environ")


def with_credentials(names: Iterable[str], cwd: Path) -> list[Path]:
    """Those of the named files that are known to hold some, by a name of theirs or by their place. It blocks."""
    places = [Path.home() / name for name in _IN_HOME] + [agent_dir() / name for name in _OF_PI]
    with contextlib.suppress(OSError):
        places += [path for path in cwd.iterdir() if _NAME.fullmatch(path.name) and path.is_symlink()]
    places = [Path(os.path.realpath(place)) for place in places]
    found = []
    for name in names:
        path = uris.resolve(name, cwd)
        has_name = _NAME.fullmatch(Path(name).name) or _NAME.fullmatch(path.name)
        is_in_place = path.suffix != ".pub" and any(uris.is_within(path, place) for place in places)
        if has_name or is_in_place or _ENVIRONMENT.fullmatch(path.as_posix()):
            found.append(path)
    return found
