"""The least that talks to pi-bridge: python client.py "a question" prints the answer as it streams."""

import json
import subprocess
import sys

server = subprocess.Popen(["pi-bridge", "--prestart"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
answers = set()


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    server.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    server.stdin.flush()


def request(method, **params):
    send(id=method, method=method, params=params)
    while True:
        length = int(server.stdout.readline().split()[1])
        message = json.loads(server.stdout.read(2 + length))
        if "method" not in message:
            return message["result"] if "result" in message else sys.exit(message["error"]["message"])
        if "id" in message:  # Null dismisses a question, so this client approves nothing.
            send(id=message["id"], result=None)
        elif message["method"] == "pi/transcriptChanged":
            for patch in message["params"]["patches"]:
                draw(patch)


def draw(patch):
    if patch["op"] == "put" and patch["block"]["kind"] == "text" and patch["id"] not in answers:
        answers.add(patch["id"])
        print(patch["block"]["body"], end="", flush=True)
    elif patch["op"] == "append" and patch["id"] in answers:
        print(patch["text"], end="", flush=True)


request("initialize", capabilities={"experimental": {"pi": {"transcript": True}}})
chat = request("pi/openChat")["chat"]
print(f"\n[{request('pi/prompt', chat=chat, message=sys.argv[1])['outcome']}]")
request("shutdown")
send(method="exit")
server.wait()
