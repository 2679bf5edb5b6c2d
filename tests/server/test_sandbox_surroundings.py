"""The sandbox and the rules among the things that real projects have: `.env` files, large files, jobs, a monorepo."""

import json
import os
import re

import pytest

from tests.harness.editor import until
from tests.harness.model import bash, call, edit
from tests.harness.trees import GIT_IDENTITY, tree

pytestmark = pytest.mark.linux

ALWAYS = "Always allow in this workspace"
KEY = "STRIPE_KEY=sk_dummy_abcdef123\n"


def large(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        file.truncate(40 << 20)
    return path


@pytest.mark.parametrize("job", ["true", "sleep 600 &"])
async def test_a_temp_file_of_pi_s_is_an_ordinary_file_to_commands_outside(sandbox, chat, job):
    temp, home = sandbox.root / "tmp", sandbox.home
    await chat.output_of(job)
    await chat.output_of(f"mkdir {temp}/site; echo page | tee {temp}/site/a {temp}/new.conf {temp}/mine")
    await chat.asked_for(bash(f"mv {temp}/new.conf ~/app.conf; cp -r {temp}/site ~/site"), answer="Allow")
    await chat.prompt(f"!mv {temp}/mine ~")
    assert await chat.output_of(f"cat {temp}/site/a; rm -r {temp}/site") == "page\n"
    assert not os.path.lexists(temp / "site") and not any(path.is_symlink() for path in home.iterdir())
    assert [(home / name).read_text() for name in ("app.conf", "site/a", "mine")] == ["page\n"] * 3


async def test_a_temp_file_is_an_ordinary_file_to_the_user_and_stays_pi_s(sandbox, chat):
    file = sandbox.root / "tmp" / "test_cache.py"
    assert await chat.asked_for(call("write", path=str(file), content="print(1)\n")) == []
    assert await chat.output_of(f"sed -i s/1/2/ {file}; python {file}") == "2\n"
    assert not file.is_symlink() and file.read_text() == "print(2)\n"


async def test_a_temp_name_that_is_taken_never_gives_an_old_file(sandbox, editor, chat, model):
    temp = sandbox.root / "tmp"
    sandbox.write("app.py", "monday\n")
    await chat.output_of("cp app.py $TMPDIR/")
    sandbox.write("app.py", "tuesday\n")
    other = await editor.open_chat()
    assert await other.output_of("cp app.py $TMPDIR/; echo x > app.py; cp $TMPDIR/app.py .; cat app.py") == "tuesday\n"
    sandbox.write(temp / "report.txt", "the user's\n")
    sandbox.write("report.sh", "echo new > $TMPDIR/report.txt")
    steps = [bash("sh report.sh"), bash(f"cat {temp}/report.txt"), call("read", path=f"{temp}/report.txt")]
    assert await chat.asked_for(*steps) == [] and model.said("tool")[-2:] == ["new\n"] * 2
    assert (temp / "report.txt").read_text() == "the user's\n"


async def test_temp_files_stay_whole_for_a_job_the_user_and_an_allowed_command(sandbox, chat):
    temp, home = sandbox.root / "tmp", sandbox.home
    sandbox.write("w.sh", "while echo line >> $1/log; do sleep 0.02; done")
    await chat.output_of(f"mkdir {temp}/out; echo page | tee {temp}/one.txt {temp}/pi-notes.md; sh w.sh {temp}/out &")
    outside = f"for f in one; do mv {temp}/$f.txt ~; done; tar cf ~/a.tar -C {temp} out; echo a > {temp}/fetched"
    await chat.asked_for(call("bash", command=outside, outsideSandbox="Home"), answer="Allow")
    os.replace(sandbox.write(temp / "saved", "the user's\n"), temp / "pi-notes.md")
    await chat.output_of(f"echo more >> {temp}/pi-notes.md; rm {temp}/fetched; echo x > $(echo {temp})/one.txt")
    assert (temp / "pi-notes.md").read_text() == "the user's\nmore\n" and not (temp / "fetched").exists()
    assert (home / "one.txt").read_text() == "page\n" and b"line\n" in (home / "a.tar").read_bytes()
    assert sandbox.running("w.sh")


async def test_logins_in_settings_are_taken_out_and_the_rest_still_works(sandbox, chat, model):
    sandbox.commit_all()
    helper = 'helper = "!f() { \\\n  echo password=$TOKEN; }; f"'
    mail = "[sendemail]\nsmtpPass = dummy-111\n[http]\nproxy = socks5://me:dummy-222@proxy.invalid"
    sandbox.write(sandbox.home / ".gitconfig", f"[include]\npath = ~/work.inc\n[credential]\n{helper}\n{mail}\n")
    sandbox.write(sandbox.home / "work.inc", "[user]\nname = Me\n[github]\ntoken = dummy-333\n")
    sandbox.write(".yarnrc.yml", "npmRegistryServer: https://registry.invalid\nnpmAuthToken: dummy-444\n")
    sandbox.git("remote", "add", "ci", "https://x-access-token:dummy-555@example.invalid/a.git")
    sandbox.git("remote", "add", "team", "https://a-long-name-of-a-whole-team@example.invalid/a.git")
    output = await chat.output_of("git config --list; grep -rh npm . --exclude-dir=.git")
    assert "dummy" not in output and "user.name=Me" in output and "npmRegistryServer" in output
    assert "ci.url=https://example.invalid/a.git" in output and "whole-team@" in output


async def test_what_stands_beside_a_rule_leaks_nothing(sandbox, start, model):
    sandbox.env |= GIT_IDENTITY | {"OPENAI_API_KEY": "sk-dummy-1234567890", "MYSQL_PWD": "dummy-pw-123"}
    sandbox.write(".gitignore", ".env\n")
    sandbox.write(".env", KEY)
    sandbox.commit_all()
    sandbox.git("remote", "add", "origin", "https://me:ghp_dummy123456@example.invalid/a.git")
    chat = await (await start(settings={"allow": ["git add"]})).open_chat()
    others = ["grep -rh STRIPE .", "env", "git remote -v", "grep -r STRIPE . | tr a-z A-Z"]
    steps = [*(bash(f"git add -A && {other}") for other in others), call("read", path=".git/config")]
    assert len(await chat.asked_for(*steps)) == len(steps)
    await chat.output_of("env")
    assert await chat.output_of("git add -A && git log --format=%s") == "Start\n"
    assert "dummy" not in json.dumps(model.requests).lower()


async def test_a_rule_loses_no_work_that_undo_does_not_cover(sandbox, start):
    sandbox.env |= GIT_IDENTITY
    sandbox.write("a", "committed")
    sandbox.commit_all()
    sandbox.git("clone", "-q", ".", "../other")
    sandbox.write("../other/a", "their work")
    data = large(sandbox.project / "data.bin")
    chat = await (await start()).open_chat()
    await chat.asked_for(bash("git checkout -qb topic && mkdir src && git stash -q"), answer=ALWAYS)
    await chat.output_of("cd src && git checkout -q main")
    sandbox.write("src/b", "")
    assert await chat.asked_for(bash("git -C src checkout b"))
    losing = [
        "cd ../other && git stash -q",
        "git -C ../other stash -q",
        "git -C .git/.. checkout a",
        "rm data.bin; git stash -q",
    ]
    assert len(await chat.asked_for(*map(bash, losing))) == len(losing)
    assert (sandbox.root / "other/a").read_text() == "their work" and data.exists()


async def test_credentials_beside_the_workspace_are_hidden(sandbox, start, model):
    sandbox.write(".gitignore", ".env\n")
    sandbox.write("apps/web/a.js", "STRIPE_KEY\n")
    for name in ("apps/api/.env", "services/deep/er/.env"):
        sandbox.write(name, KEY)
    sandbox.commit_all()
    sandbox.git("add", "-f", sandbox.write("apps/web/staged.env", KEY))
    chat = await (await start(rootUri=(sandbox.project / "apps/web").as_uri())).open_chat()
    assert (
        await chat.output_of('cd "$(git rev-parse --show-toplevel)" && grep -r STRIPE *')
        == "apps/web/a.js:STRIPE_KEY\n"
    )


async def test_what_the_model_can_know_anyway_is_not_hidden_or_asked_about(sandbox, chat):
    sandbox.write(".gitignore", ".env\n")
    sandbox.write(".env.example", "API_KEY=your-api-key-here\n")
    sandbox.write(".env", "API_KEY=your-api-key-here\nURL=postgres://app:dev_password@localhost/app\n")
    sandbox.write("compose.yml", "POSTGRES_PASSWORD: dev_password\n")
    sandbox.write(".npmrc", "//registry.example.invalid/:_authToken=${NPM_TOKEN}\n")
    sandbox.write("a.py", "import a\n")
    sandbox.write("show.sh", "cat made.env written.env .env.local")
    sandbox.commit_all()
    assert await chat.output_of("git status -s; git check-ignore .env; git ls-files .env") == ".env\n"
    assert "dev_password" in await chat.output_of("cat .env.example compose.yml")
    await chat.asked_for(call("write", path="written.env", content="B=1\n"), edit("written.env", "B=1", "B=2"))
    await chat.output_of("echo A=1 > made.env; cp .env.example .env.local")
    assert await chat.output_of("sh show.sh") == "A=1\nB=2\nAPI_KEY=your-api-key-here\n"
    await chat.output_of("sed -i -e s/a/b/ -e '/^import/a import os' a.py; cd $(mktemp -d) && git init -q")


async def test_a_folder_with_something_guarded_in_it_is_asked_about_before_it_half_goes(sandbox, chat):
    sandbox.write(".gitignore", ".env\nnode_modules\n*.bin\nout\n")
    for name in ("api/.env", "pack/.vscode/settings.json", "pack/a", "apps/web/node_modules/react/index.js"):
        sandbox.write(name, KEY)
    for name in ("data/model.bin", "out/program.bin"):
        large(sandbox.project / name)
    sandbox.commit_all()
    before = tree(sandbox.project)
    commands = ["mv api old", "cp -r api new", "rm -r pack", "rm -r apps/*/node_modules", "mv data assets"]
    commands += ["rm data/model.bin", "git clean -fdx"]
    assert len(await chat.asked_for(*map(bash, commands))) == len(commands) and tree(sandbox.project) == before
    await chat.output_of("rm out/program.bin; rm -r out; git clean -ndx")
    assert "new/.env holds a placeholder" in await chat.output_of(
        "python -c \"import shutil as s; s.copytree('api', 'new')\""
    )


async def test_what_an_approved_command_creates_beside_a_job_stays(sandbox, start):
    chat = await (await start(deadlines={"job_poll": 0.02})).open_chat()
    await chat.output_of("sleep 600 &")
    assert len(await chat.asked_for(bash("echo 'use nix' > .envrc; sleep 0.2"), answer="Allow")) == 1
    await chat.output_of("touch another")
    assert (sandbox.project / ".envrc").exists() and not chat.blocks("question")


@pytest.mark.parametrize("name", [".env", ".envrc", "new.env"])
async def test_a_job_is_stopped_when_a_file_gets_past_its_mounts(sandbox, chat, name):
    for old in (".env", ".envrc"):
        sandbox.write(old, KEY)
    await chat.output_of("sleep 600 &")
    os.replace(sandbox.write("saved", KEY), sandbox.project / name)
    await until(lambda: name in chat.notices and not sandbox.running("sleep 600"))


async def test_a_job_is_stopped_for_a_key_in_an_example_s_copy_and_not_for_a_file_with_none(sandbox, start):
    for name in (".env", ".env.example"):
        sandbox.write(name, "STRIPE_KEY=changeme\n")
    chat = await (await start(deadlines={"job_poll": 0.02})).open_chat()
    await chat.output_of("sleep 600 &")
    sandbox.write("test.env", "PORT=1\n")
    sandbox.write(".env", KEY)
    await until(lambda: "replaced: .env." in chat.notices and not sandbox.running("sleep 600"))


async def test_a_job_s_log_is_checked_when_it_is_read(sandbox, start, model):
    chat = await (await start(deadlines={"job_poll": 600})).open_chat()
    sandbox.write("a.sh", "until [ -e .env ]; do sleep 0.02; done; cat .env; sleep 600")
    log = re.search(r"goes to (\S+\.log)", await chat.output_of("sh a.sh &"))[1]
    os.replace(sandbox.write("saved", KEY), sandbox.project / ".env")
    await until(lambda: os.path.getsize(log))
    (question,) = await chat.asked_for(call("read", path=log))
    assert question["title"].startswith("Read .env") and "dummy" not in json.dumps(model.requests)
