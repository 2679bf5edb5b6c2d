"""The README's two commands, on a Python that is too old, as that of a Mac is."""

import subprocess

import pytest

from scripts import toolchain


@pytest.mark.parametrize("script", ["scripts/demo", "scripts/test"])
def test_an_old_python_says_so_or_passes_on_to_a_newer_one(tmp_path, script):
    def run():
        command = [toolchain.conda("python-too-old") / "python", "-B", script, "--help"]
        return subprocess.run(command, cwd=toolchain.ROOT, env={"PATH": str(tmp_path)}, capture_output=True, text=True)

    refused = run()
    assert refused.returncode == 1
    assert refused.stderr.startswith("This needs Python 3.11 or later") and " is 3.9." in refused.stderr
    (newer := tmp_path / "python3.12").write_text('#!/bin/sh\necho "$@"\n')
    newer.chmod(0o755)
    assert run().stdout == f"{script} --help\n"
