// Runs inside pi. It routes the file tools through pi-bridge and reports other tools before they run.
// Every decision is the bridge's; ../channel.py is the other end.
import { constants, createReadStream } from "node:fs";
import { access, readFile } from "node:fs/promises";
import * as sdk from "@earendil-works/pi-coding-agent";

const NAME = "pi-bridge";
// pi loads an extension again for every session. What is true of the process lives here.
const perProcess = (globalThis[Symbol.for(NAME)] ??= {
  diagnostics: false,
  rewritesCommands: false,
  watchdog: watchParent(),
});

export default function companion(pi) {
  const routed = new Set();

  pi.on("session_start", (event, ctx) => {
    routeFileTools(pi, ctx, routed);
    if (perProcess.diagnostics) addDiagnosticsTool(pi, routed);
    hello(pi, ctx, routed, event.reason === "fork");
  });
  pi.on("session_tree", (_event, ctx) => hello(pi, ctx, routed));
  pi.on("model_select", (_event, ctx) => tell(ctx, { type: "model" }));

  pi.on("message_end", ({ message }) => (message.role === "assistant" ? withUniqueCallIds(message) : undefined));

  pi.on("tool_call", async ({ toolCallId: callId, toolName: name, input }, ctx) => {
    if (isOurs(pi, name, routed)) return; // The bridge hears from the tool itself.
    const tool = toolNamed(pi, name);
    const facts = { isBuiltin: isBuiltin(tool), readOnlyHint: tool?.annotations?.readOnlyHint === true };
    if (name === "bash") facts.shell = shellSetup(pi);
    try {
      const isWatched = await ask(ctx, ctx.signal, { type: "tool", callId, name, input, ...facts });
      if (name === "bash" && !isWatched) refuseRewrite(input);
    } catch (error) {
      return { block: true, reason: error.message };
    }
  });

  // Only its result tells for certain which files a search has read.
  pi.on("tool_result", async ({ toolCallId: callId, toolName: name, input, content, isError }, ctx) => {
    if (name !== "grep" || isError) return;
    const text = content.map((part) => part.text ?? "").join("\n");
    try {
      await ask(ctx, ctx.signal, { type: "found", callId, path: String(input.path || "."), text });
    } catch (error) {
      return { content: [{ type: "text", text: error.message }], details: {}, isError: true };
    }
  });

  const operations = {
    addDiagnosticsTool() {
      perProcess.diagnostics = true;
      addDiagnosticsTool(pi, routed);
    },
    attach: ({ customType, content }) => pi.sendMessage({ customType, content, display: false }),
    saveTrust: ({ trusted }, ctx) => trustStore().set(ctx.cwd, trusted),
    reload: (_command, ctx) => ctx.reload(),
    async navigate({ entry }, ctx) {
      if ((await ctx.navigateTree(entry)).cancelled) throw new Error("An extension cancelled the move.");
      // pi takes the last line of the file for the leaf, so a move lasts only if something follows it.
      pi.appendEntry(`${NAME}.moved`, { version: 1 });
    },
  };
  pi.registerCommand(NAME, {
    description: "Used by pi-bridge",
    async handler(text, ctx) {
      const command = JSON.parse(text);
      await operations[command.operation](command, ctx);
    },
  });
}

function hello(pi, ctx, routed, isFork = false) {
  const session = ctx.sessionManager;
  let newest = session.getLeafEntry();
  while (newest && newest.type !== "message") newest = newest.parentId && session.getEntry(newest.parentId);
  tell(ctx, {
    type: "hello",
    version: sdk.VERSION,
    sessionId: session.getSessionId(),
    sessionFile: session.getSessionFile(),
    leaf: session.getLeafId(),
    newestMessage: newest?.id,
    isFork,
    trustUndecided: isTrustUndecided(pi, ctx),
    replacedTools: ["read", "edit", "write"].filter((name) => toolNamed(pi, name) && !isOurs(pi, name, routed)),
  });
}

// Some providers give two calls of a message one id, or none. Only the id tells a call's events and its result from
// another's, for the bridge and for the model, so such a call gets a new one before it runs.
function withUniqueCallIds(message) {
  const taken = new Set();
  const content = message.content.map((part) => {
    if (part.type !== "toolCall") return part;
    if (!part.id || taken.has(part.id)) return { ...part, id: `call_${crypto.randomUUID().replaceAll("-", "")}` };
    taken.add(part.id);
    return part;
  });
  const isChanged = content.some((part, index) => part !== message.content[index]);
  return isChanged ? { message: { ...message, content } } : undefined;
}

// What decides, besides its text, what a command does.
function shellSetup(pi) {
  const { shellPath, shellCommandPrefix } = pi.getSettings();
  const hasPrelude = !!(shellCommandPrefix || process.env.BASH_ENV);
  return { path: String(shellPath || "bash"), hasPrelude, isRewritten: perProcess.rewritesCommands };
}

// The user's extensions get a call after this one does, and may rewrite its command in place. If the bridge took no
// snapshot for it, what it then writes could not be undone. So that one call fails, and every later one is watched.
function refuseRewrite(input) {
  const { command } = input;
  Object.defineProperty(input, "command", {
    get: () => command,
    set(rewritten) {
      if (rewritten === command) return;
      perProcess.rewritesCommands = true;
      throw new Error("Not run, as an extension rewrote it before undo was ready. Run the same command again.");
    },
  });
}

function isTrustUndecided(pi, ctx) {
  return (
    ctx.isProjectTrusted?.() === false &&
    sdk.hasTrustRequiringProjectResources(ctx.cwd) &&
    trustStore().get(ctx.cwd) === null &&
    pi.getSettings?.().defaultProjectTrust !== "never" &&
    !process.argv.some((argument) => argument === "--no-approve" || argument === "-na")
  );
}

// Done at session_start, not at load: by then it is known which tools the user replaced or turned off.
function routeFileTools(pi, ctx, routed) {
  const active = pi.getActiveTools();
  const autoResizeImages = pi.getSettings?.().images?.autoResize;
  const factories = {
    read: sdk.createReadToolDefinition,
    edit: sdk.createEditToolDefinition,
    write: sdk.createWriteToolDefinition,
  };
  for (const [name, create] of Object.entries(factories)) {
    if (!isBuiltin(toolNamed(pi, name))) continue;
    const stock = create(ctx.cwd);
    routed.add(name);
    pi.registerTool({
      ...stock,
      // A command in the same message as an edit has to see that edit.
      executionMode: name === "read" ? stock.executionMode : "sequential",
      async execute(callId, input, signal, onUpdate, callCtx) {
        const notes = [];
        const request = (message) => ask(callCtx, signal, { callId, ...message });
        const tool = create(callCtx.cwd, { operations: fileOperations(name, request, notes), autoResizeImages });
        const result = await tool.execute(callId, input, signal, onUpdate, callCtx);
        return { ...result, content: [...result.content, ...notes] };
      },
    });
  }
  pi.setActiveTools(active);
}

function fileOperations(tool, request, notes) {
  const read = (path) => request({ type: "read", path, forEdit: tool === "edit" });
  return {
    async access(path) {
      if (!(await request({ type: "isOpen", path }))) await access(path, constants.R_OK);
    },
    async readFile(path) {
      const text = await read(path);
      return text === null ? readFile(path) : Buffer.from(text);
    },
    async *createReadStream(path, options) {
      const text = await read(path);
      yield* text === null ? createReadStream(path, options) : [Buffer.from(text)];
    },
    async writeFile(path, text) {
      const note = await request({ type: "write", path, text });
      if (note) notes.push({ type: "text", text: note });
    },
    // It would run before the user has approved the write.
    mkdir: async () => {},
    detectImageMimeType: (path) => sdk.detectSupportedImageMimeTypeFromFile(path).catch(() => null),
  };
}

function addDiagnosticsTool(pi, routed) {
  if (toolNamed(pi, "diagnostics")) return;
  routed.add("diagnostics");
  pi.registerTool({
    name: "diagnostics",
    label: "diagnostics",
    description: "Get the errors and warnings that the user's editor shows now. Use it to check your edits.",
    promptSnippet: "Get the editor's current errors and warnings",
    parameters: {
      type: "object",
      properties: { path: { type: "string", description: "Only this file or folder (default: everything)" } },
    },
    async execute(callId, { path }, signal, _onUpdate, ctx) {
      const text = await ask(ctx, signal, { type: "diagnostics", callId, path });
      return { content: [{ type: "text", text }] };
    },
  });
}

async function ask(ctx, signal, message) {
  const answer = await ctx.ui.input(NAME, JSON.stringify(message), { signal });
  if (answer === undefined) throw new Error("Operation aborted");
  const { result, error } = JSON.parse(answer);
  if (error) throw new Error(error);
  return result;
}

const tell = (ctx, message) => ctx.ui.setStatus(NAME, JSON.stringify(message));
const toolNamed = (pi, name) => pi.getAllTools().find((tool) => tool.name === name);
const isBuiltin = (tool) => tool?.sourceInfo.source === "builtin";
const trustStore = () => new sdk.ProjectTrustStore(sdk.getAgentDir());

// Asked each time, since another extension can replace a tool at any moment.
function isOurs(pi, name, routed) {
  const self = pi.getCommands().find((command) => command.name === NAME);
  return routed.has(name) && toolNamed(pi, name)?.sourceInfo.path === self?.sourceInfo.path;
}

// While an extension blocks the start, pi does not read stdin, and would miss that the bridge has gone.
function watchParent() {
  const parent = process.ppid;
  return setInterval(() => process.ppid === parent || process.kill(process.pid, "SIGTERM"), 1000).unref();
}
