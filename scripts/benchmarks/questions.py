"""How often a user is asked who takes every rule that is offered. The commands are started, and do nothing."""

from scripts.benchmarks.bench import Table, sandboxed
from scripts.benchmarks.contenders import Bridge
from tests.harness.model import bash, call

# One command a line, model-written after the way in which models work. `> ` marks one that the sandbox would stop
# though its text does not show that, and that the model would therefore repeat outside it.
SESSIONS = {
    "A Python service": """
ls -la && git log --oneline | head
grep -rn "def refund" --include=*.py .
sed -n 40,120p shop/billing.py
uv run pytest tests/test_billing.py -q 2>&1 | tail -20
uv run pytest tests/test_billing.py -q -k refund -x
python -c "import shop; print(shop.__version__)"
uv add httpx
uv run ruff check . && uv run ruff format .
uv run mypy shop | tail
find . -name "*.py" -newer pyproject.toml -not -path "./.venv/*"
git diff --stat
uv run pytest -q 2>&1 | tail -5
mkdir -p tests/data && cp shop/sample.json tests/data/
sed -i 's/refund_total/refunded/g' shop/billing.py tests/test_billing.py
uv run pytest -q 2>&1 | tail -5
> uv run alembic upgrade head
uv run uvicorn shop.app:app --port 8000 > /tmp/server.log 2>&1 &
git status --short
git add -A && git commit -m "Refund a part of an order"
rg -n "TODO" shop | wc -l
uv run pytest -q --lf
uv add --dev respx
rm tests/data/sample.json
uv run ruff check --fix .
> uv run alembic upgrade head
git add -A && git commit -m "Test refunds against a mock"
git push -u origin refunds
gh pr create --fill
gh pr checks
git push
""",
    "A web application": """
cat package.json
ls src/components | head -40
rg -l "useCart" src
npm test -- --run 2>&1 | tail -30
npx tsc --noEmit
npm run lint
npm install zod
git checkout -b checkout-form
npx vitest run src/cart.test.ts
npx tsc --noEmit 2>&1 | head
grep -rn "price" src --include=*.tsx | head -20
npx prettier --write src/components/Checkout.tsx
mv src/components/Form.tsx src/components/CheckoutForm.tsx
npm run build 2>&1 | tail
npx vitest run
curl -s https://docs.example.invalid/forms | head -100
curl -s https://docs.example.invalid/forms/errors | head -100
npm install -D msw
npm run lint 2>&1 | tail
node -e "console.log(require('./package.json').version)"
npm run build 2>&1 | tail -3
git stash
npx vitest run 2>&1 | tail -5
git stash pop
git diff | head -200
git add src && git commit -m "Validate the checkout form"
for f in src/*.test.ts; do wc -l "$f"; done
npx tsc --noEmit
git commit -am "Mend the types"
git log --oneline -3
""",
    "A Rust library": """
cat Cargo.toml && ls src
rg -n "fn parse" src
cargo test 2>&1 | tail -30
cargo test parser:: 2>&1 | tail
cargo clippy --all-targets 2>&1 | tail -20
cargo add thiserror
cargo build 2>&1 | head -50
cargo build 2>&1 | head -50
cargo fmt
git diff src/lexer.rs
RUST_BACKTRACE=1 cargo test unicode 2>&1 | tail -40
cargo run --example dump -- samples/a.txt | head
ls ~/.cargo/registry/src/*/ | head
make bench 2>&1 | tail
cargo test 2>&1 | tail -3
git log -5 --stat -- src/parser.rs
git blame -L 10,40 src/parser.rs
cargo doc 2>&1 | tail -3
git add -u && git commit -m "Report the column of an error"
git fetch && git rebase origin/main
cargo test 2>&1 | tail -3
git push
""",
}
COLUMNS = {"questions": True, "with no sandbox": False}


def run(_rounds):
    table = Table("Session", ["commands", *COLUMNS])
    for name, text in SESSIONS.items():
        commands = text.strip().splitlines()
        table.add(name, "commands", len(commands))
        for column, has_sandbox in COLUMNS.items():
            table.add(name, column, len(asked_about(commands, has_sandbox=has_sandbox)))
    table.print()


def asked_about(commands, *, has_sandbox):
    """The commands that bring up a question. `{project}`, `{home}` and `{tmp}` in them stand for those folders."""
    with sandboxed() as sandbox:
        sandbox.configure_pi(shellCommandPrefix="exit 0")
        sandbox.write(".env", "API_KEY=dummy-12345\n")
        if not has_sandbox:
            sandbox.take_bubblewrap_away()
        for command in commands:
            for name, folder in {"project": sandbox.project, "home": sandbox.home, "tmp": sandbox.root / "tmp"}.items():
                command = command.replace(f"{{{name}}}", str(folder))
            is_blocked, command = command.startswith("> "), command.removeprefix("> ")
            sandbox.model.script(
                call("bash", command=command, outsideSandbox="Blocked") if is_blocked else bash(command)
            )
        asked = []

        def always(params):
            asked.append(params["message"])
            return {"title": "Always allow in this workspace"}

        with Bridge(sandbox) as bridge:
            bridge.handlers["window/showMessageRequest"] = always
            assert bridge.prompt(bridge.new_chat())()["outcome"] == "completed"
        assert len(sandbox.model.said("tool")) == len(commands)
        return asked
