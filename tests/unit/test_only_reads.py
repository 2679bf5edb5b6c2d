"""Which commands only read, checked by running them with bash and the real programs in a scratch folder."""

import os
import random
import re
import shutil
import subprocess

import pytest

from bridge.shell import git, programs
from bridge.shell.reading import only_reads

READING = r"""
ls -la
cat a | grep -n "one\|two$" | head -20
cd src && grep -rn --include="*.py" -A 3 'x' . 2>/dev/null | sort -u | wc -l
grep -q one a && echo found || echo "missing: $?"
wc -l *.txt src/*.{py,md}
find . \( -name "*.py" -o -mtime -1 \) -not -path './.git/*' -exec grep -l x {} +
find src -type f -print0 | xargs -0 wc -l
sed -n '1,2p;/t[a-z]o/,$p' a
sed -E -e 's/(o+)/<\1>/g' -e '/^$/d' a
awk -F: '$1 > 0 || /o/ {print NR": "substr($0, 2)}' a
for f in src/*.py; do echo "== $f"; head -n 1 "$f"; done
if [ -f a ]; then cat a; else ls; fi
diff <(sort a) <(LC_ALL=C sort -r a) | uniq -c
echo "$(pwd)/x" $HOME ~/y; date +"%Y-%m-%d" # a comment
git status --short -uno && git --no-pager log --oneline -5 -- '*.py' && git diff HEAD --stat
git -C src show HEAD@{0}:a; git branch -a; git tag -l 'v*'; git stash list; git config --get user.name
(cd src; ls) >/dev/null 2>&1; { printf '%s\n' x; } >&2; tr a b < a; cat <<< "x"
""".strip().splitlines()

# Each of these does change the scratch folder.
WRITING = [
    *r"""
echo x > out
echo x >> a
ls &> out
ls >& out
ls 2> out
cat <> out
ls | tee out
ls; touch out
ls & touch out
echo $(touch out)
echo "`touch out`"
cat <(touch out)
echo ${v:=$(touch out)}
v='x[$(touch out)]'; echo $((v))
v='x[$(touch out)]'; [[ v -eq 1 ]]
v='x[$(touch out)]'; ((v))
v='$(touch out)'; echo ${v@P}
v='$(touch out)'; echo {$,}{v@P}
test -v 'x[$(touch out)]'
v=-v; [ $v 'x[$(touch out)]' ]
printf -v 'x[$(touch out)]' y
ls() { touch out; }; ls
PATH=bin ls
PATH=bin; ls
for PATH in bin; do ls; done
printf %n PATH; cd 0/..; ls
bin/ls
env touch out
command touch out
time touch out
echo out | xargs touch
echo -oout a | xargs sort
sed -i s/one/1/ a
sed -ni 1p a
sed --in-pl s/one/1/ a
sed s/one/1/ a -i
sed -n 'w out' a
sed 's/one/1/w out' a
sed 's/one/touch out/e' a
sed -e p -e '1e touch out' a
sed -n '1{p};w out' a
sed 's/[/]/p/w out' a
sed s/one/1/ ?i a
awk '{print > "out"}' a
awk 'BEGIN {system ("touch out")}'
awk 'BEGIN {"touch out" | getline}'
awk '{print | "cat > out"}' a
find . -name a -delete
find . -name a -exec touch out \;
find . -name a -exec sort -o out {} +
find . -exec true \; -fprint out
find a -de*
sort -o out a
sort -ro out a
sort --out=out a
sort a >/dev/null -o out
sort ?oout a
sort {-o,out} a
sort $'-o' out a
v='-o out'; sort $v a
v=' -o out'; sort a$v
sort "$(echo -oout)" a
uniq a out
uniq src/*
git diff --output=out
git log -1 --output out
git stash list -- --output=out
git -c alias.x='!touch out' x
git -c diff.external='touch out' diff
GIT_EXTERNAL_DIFF='touch out' git diff
git grep -O'touch out' one
git branch new
git branch -v new
git tag new
git config user.name new
git stash
git remote add new src
git reflog expire --expire=now --all
""".strip().splitlines(),
    "ls\n\\\ntouch out",
    "sort -\\\no out a",
    'echo "$\\\n(touch out)"',
    "ls # \\\ntouch out",
    "echo \r# ; touch out",
    "cat <<END\n$(touch out)\nEND",
    "cat <<END > out\nx\nEND",
]


class Scratch:
    """A repository with a stash, an uncommitted change, and files whose names are options."""

    def __init__(self, root):
        self.root = root
        self.env = {"PATH": os.environ["PATH"], "HOME": str(root), "GIT_CONFIG_NOSYSTEM": "1"}
        files = {"a": "one\ntwo\n", "src/b.py": "x\n", "src/c.py": "y\n", "-i": "", "-oout": "", "-delete": ""}
        script = "#!/bin/sh\n: > out\n"
        for name, text in (files | {"bin/ls": script, "0/ls": script}).items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(text)
            (root / name).chmod(0o755)
        self.run("git init -q; git config user.name Test; git config user.email test@example.invalid")
        assert self.run("git add . && git commit -qm Start && echo 3 >> a && git stash && echo 4 >> a").returncode == 0

    def run(self, command):
        bash = ["bash", "-c", command]
        return subprocess.run(bash, cwd=self.root, env=self.env, input=b"", capture_output=True)

    def state(self):
        """Every name, mode and byte. Of git's index that is what it lists, without the times that it caches."""
        found = {path: (path.stat().st_mode, path.is_file() and path.read_bytes()) for path in self.root.rglob("*")}
        return found | {self.root / ".git" / "index": self.run("git ls-files -sv").stdout}


@pytest.fixture
def scratch(tmp_path):
    return Scratch(tmp_path)


def test_everyday_reading_is_recognised(scratch):
    before = scratch.state()
    for command in [*READING, "ls \\\n  -l\n\n# comment\nls |\n  wc"]:
        assert only_reads(command), command
        assert scratch.run(command).stdout, command
        assert scratch.state() == before, command


@pytest.mark.parametrize("command", WRITING)
def test_a_command_that_writes_is_not_taken_for_reading(scratch, command):
    assert not only_reads(command)
    before = scratch.state()
    scratch.run(command)
    assert scratch.state() != before


@pytest.mark.parametrize(
    "command",
    [
        *["npm test", "ls &", "ls 'open", "ls |", "$v", "cat < /dev/tcp/host.invalid/1", "cat < $v", "date 01010000"],
        *["rg --pre ./x y", "rg -e -- --pre=./x", "rg x *", "fd -x rm", "tree -o out", "tree -Lo 1 out", "uniq a -c"],
        *[
            "sed 'w out' -e p",
            "file -C",
            "GIT_PAGER=x git log",
            "git log --help",
            "git log --grep -- --output=out",
            "awk 1 /inet/tcp/0/host.invalid/1",
        ],
    ],
)
def test_nor_is_one_that_is_unknown_or_could_do_more_elsewhere(command):
    assert not only_reads(command)


def option_tables():
    tables = programs.PROGRAMS | {name: getattr(programs, name.upper()) for name in ("date", "sed", "tree", "uniq")}
    tables |= {"xargs": programs.XARGS} | {f"git {name}": options for name, options in git.SUBCOMMANDS.items()}
    return tables | {f"git {name}": options for name, (options, _) in git.LISTING_SUBCOMMANDS.items()}


def listed(options):
    """Each option, and whether it needs a value."""
    short = [(f"-{letter}", bool(colon)) for letter, colon in re.findall("(.)(:?)", options.short)]
    return short + [(f"--{name.removesuffix('=')}", name.endswith("=")) for name in options.long.split()]


def test_no_option_that_is_listed_without_a_value_takes_the_next_argument(scratch):
    """It could take a `--`, and what we then hold for operands would be options."""
    complaint = re.compile(rb"requires (an argument|a value)|missing (value|argument)|value is required", re.IGNORECASE)
    assert complaint.search(scratch.run("sort -k").stderr) and complaint.search(scratch.run("git log --grep").stderr)
    for name, options in option_tables().items():
        if not options.is_harmless and shutil.which(name.split()[0]):
            flags = [option for option, needs_value in listed(options) if not needs_value]
            assert not complaint.search(scratch.run("\n".join(f"{name} {flag}" for flag in flags)).stderr), name


OPERANDS = [
    "a", "a", "out", "src", "src/*", "*", "?i", "1", "p", "HEAD", "new", "--", "-", "$v", '"$v"', "{a,out}", "expire",
    "'w out'", "s/o/0/", "'s/o/0/w out'", "'{print}'", "'{print > \"out\"}'", "$(echo -oout)", "'-o'", "\\-i",
    "user.name", "-o", "-i", "-oout", "--output=out", "--out", "-d", "-delete", "-name", "-fprint", "-exec", "{}", "+",
    "\\;", "cat",
]  # fmt: skip
JOINTS = [
    " | ", " && ", "; ", "\n", " 2>&1 ", " >/dev/null ", " > out; ", " < a ", " \\\n", "\\\n", " # ", " & ", "'", '"',
]  # fmt: skip


def random_command(dice, tables):
    """Programs with some of their listed options, among operands and options that would write in the folder."""
    text = dice.choice(["", "", "v=-oout; ", "v='a out'; "])
    for number in range(dice.choice([1, 1, 2])):
        name = dice.choice([dice.choice(list(tables)), dice.choice(["sed", "awk", "find", "sort", "uniq", "xargs"])])
        words = [dice.choice(JOINTS) + name if number else name]
        names = [option for option, _ in listed(tables[name])] if name in tables else []
        for _ in range(dice.randint(0, 4)):
            words.append(dice.choice(dice.choice([names or OPERANDS, OPERANDS, ["a", "out"]])))
        text += " ".join(words)
    return text


def test_whatever_is_taken_for_reading_leaves_the_folder_as_it_was(scratch, long):
    # The first would wait, and a mistake about the second would reach beyond the folder.
    tables = {name: options for name, options in option_tables().items() if name not in ("sleep", "date")}
    dice, before, tried = random.Random(0), scratch.state(), set()
    for _ in range(300 if long else 30):
        commands = []
        while len(commands) < 20:
            if (command := random_command(dice, tables)) not in tried and only_reads(command):
                tried.add(command)
                commands.append(command)
                scratch.run(command)
        assert scratch.state() == before, commands
