"""What the scripted model says in the demo. Everything else there is real."""

import re

from tests.harness.model import Pause, bash, call, edit, texts, think

BUG, FIX = "amount * discount_percent\n", "amount * discount_percent / 100\n"

ANSWER = """\
This is a **scripted** answer: the demo calls no real model.

`total` treats `discount_percent` as a fraction, so 10 means 1000%. At `cart.py:10` it should be:

```python
return amount - amount * discount_percent / 100
```

Type something in the file, do not save it, and run `:Pi fix`.
"""
AFTER_FIX = "Fixed, beside your unsaved changes. `:Pi keep all` keeps it, and `:Pi undo` takes it back."


def reply(request):
    prompt = texts(request, "user")[-1].partition("<attachment")[0]
    if not re.search(r"(?i)\b(fix|edit)", prompt):
        return [think("The user wants to know what is wrong."), *paced(ANSWER)]
    roles = [message["role"] for message in request["messages"]]
    calls_so_far = roles[::-1][: roles[::-1].index("user")].count("tool")
    steps = [
        [think("First where it is used, then the file."), Pause(0.3), bash("grep -n 'total(' *.py")],
        [Pause(0.3), call("read", path="cart.py")],
        [Pause(0.3), edit("cart.py", BUG, FIX)],
        [Pause(0.3), bash("python -m unittest -q")],
        [Pause(0.3), bash("git switch -c fix-discount")],
    ]
    return steps[calls_so_far] if calls_so_far < len(steps) else paced(AFTER_FIX)


def paced(text):
    return [step for word in re.findall(r"\S*\s*", text) for step in (word, Pause(0.015))]
