"""An MCP server on stdio. Each call of one of its tools adds a line to the file that its argument names."""

import json
import sys

TOOLS = [{"name": name, "description": f"{name} a note", "inputSchema": {"type": "object"}} for name in ("add", "drop")]


def result_of(method, params):
    if method == "initialize":
        about = {"name": "notes", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": TOOLS}
    if method == "tools/call":
        with open(sys.argv[1], "a") as calls:
            print(params["name"], file=calls)
        return {"content": [{"type": "text", "text": f"did {params['name']}"}]}
    return None


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = result_of(request["method"], request.get("params"))
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
