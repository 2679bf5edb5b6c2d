"""Which files hold keys, tokens or passwords. Their text reaches a model only if the user says so."""

import re
from pathlib import Path

# Relative to the home folder. A folder stands for all that is in it.
_IN_HOME = (
    *(".ssh", ".gnupg", ".password-store", ".local/share/keyrings", "Library/Keychains"),
    *(".aws", ".azure", ".config/gcloud", "AppData/Roaming/gcloud", ".kube", ".oci", ".vault-token"),
    *(".terraform.d/credentials.tfrc.json", ".config/rclone", ".config/sops"),
    *(".config/gh", "AppData/Roaming/GitHub CLI", ".config/glab-cli", ".config/git/credentials"),
    *(".docker/config.json", ".npmrc", ".yarnrc.yml", ".cargo/credentials", ".cargo/credentials.toml"),
    *(".gem/credentials", ".m2/settings.xml", ".gradle/gradle.properties", ".cache/huggingface/token"),
    *(".claude/.credentials.json", ".codex/auth.json", ".config/github-copilot", ".my.cnf"),
)
_NAME = re.compile(
    r"\.env(?!.*\.(?:example|sample|template|dist)$)(?:[.-].+)?"
    r"|[._]netrc|\.git-credentials|\.pypirc|\.pgpass|id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?",
    re.IGNORECASE,
)
# A process's variables, among which are the keys of model providers.
_ENVIRONMENT = re.compile(r"/proc/.+/environ")


def folders_and_files() -> list[Path]:
    """Where the user's logins are kept, with links resolved."""
    return [(Path.home() / name).resolve() for name in _IN_HOME]


def has_credentials_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def holds_credentials(path: Path) -> bool:
    """Whether a file, with its links resolved, is known by its name or its place to hold some. It blocks."""
    if has_credentials_name(path.name) or _ENVIRONMENT.fullmatch(path.as_posix()):
        return True
    return path.suffix != ".pub" and any(is_within(path, place) for place in folders_and_files())


def is_within(path: Path, place: Path) -> bool:
    """Whatever the case of its letters, which macOS and Windows ignore."""
    return f"{path.as_posix()}/".lower().startswith(f"{place.as_posix().rstrip('/')}/".lower())
