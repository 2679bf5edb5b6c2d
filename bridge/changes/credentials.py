"""Which files hold keys, tokens or passwords. Their text reaches a model only if the user says so."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.spelling import folded, plain_name
from bridge.base.state_dir import open_chats_path, sockets_path, state_path
from bridge.pi.config import agent_dir
from bridge.workspace import disk, uris

# Relative to the home folder. A folder stands for all that is in it.
_IN_HOME = (
    *(".ssh", ".gnupg", ".password-store", ".local/share/keyrings", "Library/Keychains"),
    *(".aws", ".azure", ".config/gcloud", "AppData/Roaming/gcloud", ".kube", ".oci", ".vault-token"),
    *(".terraform.d/credentials.tfrc.json", ".config/rclone", ".config/sops"),
    *(".config/gh", "AppData/Roaming/GitHub CLI", ".config/glab-cli", ".config/git/credentials"),
    *(".docker/config.json", ".yarnrc.yml", ".cargo/credentials", ".cargo/credentials.toml"),
    *(".config/pypoetry/auth.toml", ".config/composer/auth.json", ".composer/auth.json", ".bundle/config"),
    *(".nuget/NuGet/NuGet.Config", ".config/hub", ".config/netlify", ".config/doctl", ".fly/config.yml", ".s3cfg"),
    *(".gem/credentials", ".m2/settings.xml", ".gradle/gradle.properties", ".cache/huggingface/token"),
    *(".claude/.credentials.json", ".codex/auth.json", ".config/github-copilot", ".my.cnf"),
    *(".mozilla", ".config/google-chrome", ".config/chromium", ".config/BraveSoftware", ".thunderbird"),
    *(".bash_history", ".zsh_history", ".local/share/fish/fish_history", ".local/share/uv/credentials"),
)
# In pi's own folder.
_OF_PI = ("auth.json", "models.json", "mcp.json", "mcp-auth.json")
EXAMPLES = (".example", ".sample", ".template", ".dist")
_NAME = re.compile(
    r"(?:\.env(?:[._~-].*)?|.+\.env|id_(?:rsa|dsa|ecdsa|ed25519).*)"
    r"|[._]netrc|\.git-credentials|\.npmrc|\.pypirc|\.pgpass"
)
# Tools need the other settings in these, which hold a login only sometimes.
NAMES_OF_SETTINGS = (".npmrc", ".yarnrc.yml", "pip.conf", "uv.toml", "bunfig.toml")
_OF_GIT = re.compile(r"(?s).*/(?:[^/]*gitconfig[^/]*|\.config/git/config[^/]*|(?:[^/]*\.git|\.git/modules/.+)/config)")
_LOGIN = re.compile(
    # A setting on one line. A value that only names a variable is no login.
    rb"""(?im)^[ \t]*[^\s=]*(?:_auth|password|smtppass|npmAuth|extraheader|token)\w*["']?[ \t]*[=:]"""
    rb"""(?![ \t"']*\$)(?!.*\\\r?$).*\n?"""
    # In a URL: a name with a password, or a token in place of both.
    rb"|(?<=://)(?:[^\s/@:]*:[^\s/@]+|(?=[a-z]*\d)[a-z\d]{32,})@"
    rb"|\b(?:gh[pousr]_|github_pat_|glpat-)[\w-]{8,}"
)
# A process's variables, among which are the keys of model providers.
_ENVIRONMENT = re.compile(r"/proc/.+/environ")


def is_name_of_credentials(name: str) -> bool:
    name = plain_name(name)
    return _NAME.fullmatch(name) is not None and not name.endswith((*EXAMPLES, ".pub"))


def is_settings(path: Path) -> bool:
    return folded(path.name) in NAMES_OF_SETTINGS or _OF_GIT.fullmatch(folded(path.as_posix())) is not None


def without_logins(settings: bytes) -> bytes:
    return _LOGIN.sub(b"", settings)


def logins_in(path: Path) -> list[str]:
    """The settings and the parts of URLs that hold a login, if the file is one of settings. It blocks."""
    with contextlib.suppress(Refusal):
        if is_settings(path):
            return [os.fsdecode(login).strip() for login in _LOGIN.findall(disk.read(path).data or b"")]
    return []


def places_of_credentials() -> list[Path]:
    """The files and folders that hold some wherever the user works. Our own has copies of `.env` files."""
    home, of_pi, own = Path.home(), agent_dir(), state_path()
    copies = [own / "snapshots", own / "held", sockets_path(), open_chats_path(), *own.glob("journal*")]
    return [home / name for name in _IN_HOME] + [of_pi / name for name in _OF_PI] + copies


def with_credentials(names: Iterable[str], cwd: Path) -> list[Path]:
    """Those of the named files that hold some, going by their name, their place or a login in them. It blocks."""
    places = places_of_credentials()
    with contextlib.suppress(OSError):
        places += [path for path in cwd.iterdir() if is_name_of_credentials(path.name) and path.is_symlink()]
    # One comparison of strings is far quicker than many of paths.
    prefixes = tuple(folded(os.path.join(os.path.realpath(place), "")) for place in places)
    found = []
    for name in names:
        path = uris.resolve(name, cwd)
        has_name = is_name_of_credentials(Path(name).name) or is_name_of_credentials(path.name)
        is_in_place = path.suffix != ".pub" and folded(os.path.join(path, "")).startswith(prefixes)
        if has_name or is_in_place or _ENVIRONMENT.fullmatch(path.as_posix()) or logins_in(path):
            found.append(path)
    return found
