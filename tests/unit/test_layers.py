"""The checks on imports can fail. `lint-imports` runs them on the real tree."""

import shutil
import subprocess

import pytest

from scripts.toolchain import ROOT, VENV_BIN


@pytest.mark.parametrize(
    ("module", "imported", "contract"),
    [
        ("panel/links.py", "bridge.chat.state", "Imports go down the layers"),
        ("conversation/run.py", "bridge.changes.seen", "A conversation knows nothing of tools and changes"),
        ("chat/publisher.py", "bridge.chat.chat", "No import cycles, not even for type checking"),
        ("lsp/handlers/lenses.py", "bridge.lsp.server", "No import cycles, not even for type checking"),
    ],
)
def test_an_import_for_type_checking_alone_breaks_a_contract(tmp_path, module, imported, contract):
    shutil.copytree(ROOT / "bridge", tmp_path / "bridge", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    with (tmp_path / "bridge" / module).open("a") as source:
        source.write(f"\nfrom typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import {imported}\n")
    checked = subprocess.run([VENV_BIN / "lint-imports", "--no-cache"], cwd=tmp_path, capture_output=True, text=True)
    assert checked.returncode == 1 and f"{contract} BROKEN" in checked.stdout
