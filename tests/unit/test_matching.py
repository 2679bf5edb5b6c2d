"""Which commands pass a rule, which rules are offered, and what plainly needs the outside of the sandbox."""

import os
import random
import shutil
import subprocess

import pytest

from bridge.shell.outline import outline
from bridge.shell.outside import need_of
from bridge.tools.commands.matching import forbidding, missing_rules
from bridge.tools.rules import Rule, from_settings
from bridge.tools.writing_risk import WritingRisk
from tests.harness.trees import tree


@pytest.fixture
def missing(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.parent / "home"))
    return lambda command, *allowed: missing_rules(command, project, allowed, WritingRisk())


@pytest.mark.parametrize(
    ("command", "rule", "also", "but_not"),
    [
        ("git commit -m a", "git commit", "git -C app commit -qam 'b c' file", "git commit --amend"),
        ("git push origin main", "git push", "git push -u fork topic", "git push origin +main"),
        ("git push -f origin a", "git push -f origin a", "git push -f origin a 2>&1", "git push -f origin main"),
        ("cd a && npm run build 2>&1 | tail -3", "npm run build", "CI=1 npm run build -w b", "npm run publish"),
        ("npx tsc --noEmit", "npx tsc", "npx tsc -p a.json src/*.ts", "npx tsc --outDir a"),
        ("uv run pytest -q", "uv run pytest", "uv run pytest -x a/b.py::test_c", "uv run python"),
        ("pip install 'a==1.2'", "pip install", "pip install -q b", "pip install https://example.invalid/a"),
        ("make test", "make test", "make test | head", "make test deploy"),
        ("./scripts/check", "./scripts/check", "./scripts/check && ls", "./scripts/check /bin/sh"),
        (
            "curl -s https://a.invalid/b",
            "https://a.invalid",
            "curl 'https://a.invalid/?c'",
            "curl https://a.invalid.b/",
        ),
        ("git stash pop", "git stash pop", "git stash pop -q --index", "git stash drop"),
        ("gh pr close 1", "gh pr close", "gh pr close 2 -R a/b --comment 'Done: c'", "gh pr close 2 -d"),
        ("gh issue create --title a", "gh issue create", "gh issue create --body b", "gh issue create -R a.b/c/d"),
        ("docker compose up -d", "docker compose up", "docker compose up --build app", "docker compose down -v"),
    ],
)
def test_the_rule_that_is_offered(missing, command, rule, also, but_not):
    (offered,) = missing(command)
    assert offered.subject == rule and offered.kind != "exact"
    assert not missing(command, offered) and not missing(also, offered) and missing(but_not, offered)


@pytest.mark.parametrize(
    "command",
    [
        *["bash a.sh", "python3.12 -m pytest", "node a.js", "sudo make", "rm a", "rm -rf a", "env make", "xargs make"],
        *["uv run python a.py", "npx -y a", "git -c a.b=c commit", "git config a.b c", "find . -delete", "ssh a ls"],
        *[
            "make > log",
            "A=b make",
            "make $a",
            "make &",
            "docker run a",
            "curl -o a https://a.invalid",
            "cp a ~/.zshrc",
        ],
    ],
)
def test_for_these_only_the_exact_command_is(missing, command):
    assert missing(command) == [Rule("exact", command)] and not missing(command, Rule("exact", command))


WIDER_RULES = {
    Rule("look", "GitHub, through gh"): (
        [
            "gh run list --limit 5 2>&1",
            "sleep 9 && gh run view 1 --json jobs --jq '.jobs[] | .name' | head",
            "gh issue view 3 --repo a/b.c --comments",
            "gh pr diff https://github.com/a/b/pull/1",
            "gh api 'repos/{owner}/{repo}/branches' --paginate",
        ],
        [
            *["gh pr merge 1", "gh pr view --web", "gh run download 1", "gh auth token", "gh repo view a.invalid/b/c"],
            *["gh api a -f b=c", "gh api -X DELETE a", "gh api https://a.invalid/b", "gh api a --hostname a.invalid"],
            *["gh pr view https://a.invalid/b", "gh pr list -Ra.invalid/b/c", "gh pr list --repo=a.invalid/b/c"],
            *["gh api a -q 'env|@base64'", "gh pr list --jq '$ENV'", "gh pr view *", "cd .. && gh pr list"],
        ],
    ),
    Rule("look", "Docker's containers and their logs"): (
        [
            "docker ps -a --format '{{.Names}}'",
            "docker-compose logs --tail 5 app",
            "docker compose ps",
            "docker images",
        ],
        ["docker inspect a", "docker -H a.invalid ps", "docker compose config", "docker rm a", "docker exec a ps"],
    ),
    Rule("look", "running programs and ports"): (
        ["ps aux | grep a", "ps -eo pid,comm", "pgrep -f a", "lsof -ti:3000", "lsof -nP -i :80", "ss -tlnp"],
        ["ps e", "ps auxe", "ps -E", "ps -o environ", "pkill a", "ss -K", "lsof -Db", "lsof -ti:1 | xargs kill"],
    ),
    Rule("server", "http://localhost:8080"): (
        [
            """curl -X POST -H 'Content-Type: application/json' -d '{"to": "a@b"}' http://localhost:8080/a""",
            "cd .. && curl -sG --data-urlencode 'q=a@b' http://localhost:8080",
            "curl -sL -o /dev/null -w '%{http_code}' http://localhost:8080/",
        ],
        [
            f"curl {rest} http://localhost:8080/"
            for rest in [
                "-d @a",
                "--json @a",
                "-H @a",
                "--data-urlencode q@a",
                "-Ld a",
                "-o a",
                "-w '%output{a}'",
                "-Ta",
            ]
        ]
        + [
            "curl -d a http://localhost:8081",
            "curl -d a http://localhost:8080@a.invalid",
            "curl -d a http://a.invalid",
        ],
    ),
}


@pytest.mark.parametrize("rule", WIDER_RULES, ids=lambda rule: rule.subject)
def test_one_rule_covers_all_ways_of_looking_at_a_thing_or_of_using_a_local_server(missing, rule):
    covered, others = WIDER_RULES[rule]
    assert missing(covered[0]) == [rule]
    assert [command for command in covered + others if not missing(command, rule)] == covered


def test_with_no_sandbox_one_rule_covers_the_plain_file_commands_in_the_workspace(missing, project):
    (rule,) = missing("mkdir -p a/b")
    assert rule == Rule("folder", str(project))
    assert not missing("touch a && cp a b && mv b c && sed -i '' 's/a/b/' c && sed -i /a/d c; rm c", rule)
    for command in [
        "cp a .envrc",
        "cp x/.envrc .",
        "rm -r a",
        "sed -i '1e date' a",
        "cd .. && touch a",
        "rm .git/HEAD",
    ]:
        assert missing(command, rule), command


def test_the_folder_that_is_offered_is_the_one_that_is_written_in(missing, project):
    (notes := project.parent / "home" / "notes").mkdir(parents=True)
    for command in ("cd ~/notes && touch a.md", "touch ~/notes/no-suffix"):
        assert missing(command) == [Rule("folder", str(notes))]
    assert missing("touch ~/second") == [Rule("exact", "touch ~/second")]


RULES = ["git commit", "git push", "npm run build", "pytest"]
STARTS = [*RULES, "git -C . commit", "'git' co\\mmit", "cat", "echo", "cd ."]
WRAPPED = ["env ", "xargs ", "command ", "exec ", "time ", "A=b ", "PATH=. ", "npm_config_x=y ", "sh -c ", "! "]
PIECES = [
    "a", "a", "-q", "-m", "-m a", "'a b'", '"a"', "--", "*", "./*", "{a,--exec=evil}", "$v", '"$v"', "a$v", "${v}",
    "$(evil)", '"$(evil)"', "`evil`", "<(evil)", "'$(evil)'", '"$(echo --exec=evil)"', "\\--exec=evil", "'-'-exec=evil",
    "--exec=evil", "--exe", "--receive-pack=evil", "-oout", "--output", "--script-shell=evil", "-p", "-qp", "ext::evil",
    "> out", ">> a", "2>&1", "&> out", ">&out", "< a", "<> out", "> /dev/null", "<<< a", "#", "\\", "'", '"',
    "$'\\x2dp'", "\"$(cat <<'E'\na\nE\n)\"", '"$(cat <<E\n$(evil)\nE\n)"',
    "\"$(cat <<'E'\nE\nevil\nE\n)\"", "\"$(cat <<'E'\n-p\nE\n)\"",
]  # fmt: skip
JOINTS = ["; ", " && ", " || ", " | ", "\n", " & ", " \\\n", "; evil ", "; v=--exec=evil; "]


def random_command(dice):
    parts = []
    for _ in range(dice.choice([1, 1, 2, 3])):
        start = dice.choice(["", "", "", dice.choice(WRAPPED)]) + dice.choice(STARTS)
        parts += [" ".join([start, *dice.choices(PIECES, k=dice.randint(0, 3))]), dice.choice(JOINTS)]
    return "".join(parts[:-1])


@pytest.mark.parametrize("kind", ["command", "prefix"])
def test_whatever_passes_a_rule_runs_only_that_with_harmless_options(missing, project, long, kind):
    """Real bash runs it, among programs that only note how they were called."""
    (programs := project.parent / "bin").mkdir()
    for name in ("git", "npm", "pytest", "evil"):
        note = f'printf "%s\\37" "{name}$A$npm_config_x" "$@" >> ../calls.$$'
        (programs / name).write_text(f"#!/bin/sh\n{note}\n")
        (programs / name).chmod(0o755)
    for name in ("a", "--exec=evil"):
        (project / name).write_text("--exec=evil\n")
    rules, before = [Rule(kind, rule) for rule in RULES], tree(project)
    env = {"PATH": f"{programs}:{os.defpath}", "v": "--exec=evil"}
    dice, tried, calls = random.Random(kind), set(), 0
    while len(tried) < (3000 if long else 120):
        if (command := random_command(dice)) in tried or missing(command, *rules):
            continue
        tried.add(command)
        subprocess.run([shutil.which("bash"), "-c", command], cwd=project, env=env, input=b"", capture_output=True)
        for file in project.parent.glob("calls.*"):
            words = [word for word in file.read_text().split("\37") if word not in ("-C", ".")]
            file.unlink()
            calls += 1
            assert any(words[: len(rule.split())] == rule.split() for rule in RULES), command
            assert {word for word in words if word.startswith("-")} <= {"-q", "-m", "--"}, command
            assert "ext::evil" not in words or "-m" in words, command
        assert tree(project) == before, command
    assert calls > len(tried) // 2


@pytest.mark.parametrize(
    ("command", "is_forbidden"),
    [
        ("cd a && /usr/bin/git -C b push --force", True),
        ("timeout 5 git -c a=b push origin --force", True),
        ("echo $(bash -lc 'git push --force')", True),
        ("git push -uf origin a", True),
        ("git push origin +main", True),
        ("rm -fRv a", True),
        ("rm --force a --recursive", True),
        ("rm -f a", False),
        ("git push --force-with-lease", False),
        ("git push", False),
        ("git commit -m push --force", False),
        ("echo git push --force", False),
    ],
)
def test_a_forbidden_command_is_found_wherever_it_stands(project, command, is_forbidden):
    denied = from_settings(["git push --force", "rm -rf", " "], project)
    assert bool(forbidding(outline(command, "/", {}).calls, denied)) == is_forbidden


def needs(command, has_job=False):
    return any(need_of(call, has_job=has_job) for call in outline(command, "/", {}).calls)


def test_what_plainly_needs_the_outside():
    outside = ["git stash", "git branch a", "git config a.b c", "uv pip install a", "python -m pip install a", "yarn"]
    outside += ["npm run publish", "cat <<E\n$(curl a.invalid)\nE", "go mod tidy", "ps aux", "curl localhost:1"]
    inside = [
        "git stash list",
        "git branch -a",
        "git tag -l 'v*'",
        "git config a.b",
        "git apply a",
        "npm run install-a",
    ]
    inside += ["uv run pytest", "cargo test", "echo 'git push'", "cat > a <<'E'\ngit push\nE", "command -v gh", "'"]
    inside += ["cargo run -- add milk", "curl --version", "git clean -fd"]
    assert not needs("B=http://localhost:1; curl $B/a", has_job=True)
    assert [command for command in outside + inside if needs(command)] == outside
    assert not needs("curl localhost:1; pkill a", has_job=True) and needs("curl a.invalid", has_job=True)
