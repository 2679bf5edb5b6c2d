// Runs inside pi. It routes the file tools and bash through pi-bridge, and reports other tools before they run.
// Every decision is the bridge's; ../channel.py is the other end.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import * as sdk from "@earendil-works/pi-coding-agent";
import { killGroup, run, withChanges } from "./commands.js";
import { EDITOR_TOOLS } from "./editor-tools.js";
import {
  FILE_TOOLS,
  looksLikePis,
  RestyledTool,
  routedTool,
} from "./file-tools.js";
import {
  aroundPrompts,
  beforeReloads,
  holdWakeUps,
  lastHandlers,
  reportAborts,
  toolDefinitions,
} from "./patches.js";
import { drawProgress } from "./progress.js";
import { standInForTerminal, takeDownComponents } from "./terminal-ui.js";

const NAME = "pi-bridge";
// pi loads an extension again for every session. What is true of the process lives here.
const perProcess = (globalThis[Symbol.for(NAME)] ??= setUpProcess());

export default function companion(pi) {
  const routed = new Set();
  // By name, the file tools that an extension has built from pi's own.
  const restyled = new Map();

  pi.on("session_start", (event, ctx) => {
    perProcess.ctx = ctx;
    perProcess.sessionManager = ctx.sessionManager;
    routeTools(pi, ctx, routed, restyled);
    addEditorTools(pi, routed);
    reportAborts(ctx.ui, tellWhenever, NAME);
    standInForTerminal(ctx.ui, tellWhenever);
    hello(pi, ctx, routed, event.reason);
  });
  pi.on("session_shutdown", (_event, ctx) => takeDownComponents(ctx.ui));
  pi.on("agent_start", () => restyled.forEach((tool) => tool.runBegins()));
  pi.on("session_tree", (_event, ctx) => hello(pi, ctx, routed));
  pi.on("model_select", (_event, ctx) => tell(ctx, { type: "model" }));

  pi.on("message_end", ({ message }) =>
    message.role === "assistant" ? withUniqueCallIds(message) : undefined,
  );

  pi.on(
    "tool_call",
    perProcess.last((event, ctx) =>
      beforeTool(pi, ctx, routed, restyled, event),
    ),
  );
  pi.on(
    "user_bash",
    perProcess.last((event) => ({
      operations: { exec: usersCommand(pi, event.command) },
    })),
  );

  drawProgress(pi, perProcess.definitionOf);

  // Only its result tells for certain which files a search has read.
  pi.on(
    "tool_result",
    async (
      { toolCallId: callId, toolName: name, input, content, isError },
      ctx,
    ) => {
      if (name !== "grep" || isError) return;
      try {
        await ask(ctx, ctx.signal, {
          type: "found",
          callId,
          path: String(input.path || "."),
          text: textOf(content),
        });
      } catch (error) {
        return {
          content: [{ type: "text", text: error.message }],
          details: {},
          isError: true,
        };
      }
    },
  );

  pi.on("tool_result", async (event, ctx) => {
    const {
      toolCallId: callId,
      toolName: name,
      content,
      isError,
      structuredContent,
    } = event;
    const isCommand = name === "bash" || name === "powershell";
    const result = {
      text: isCommand ? textOf(content) : "",
      isError,
      isNested: !!event.parentToolCallId,
    };
    // With no signal, since the output of a command that was stopped reaches the model too.
    const { notes, isWithheld, rows } = await ask(ctx, undefined, {
      type: "result",
      callId,
      ...result,
    });
    const text = notes.join("\n\n");
    const stored =
      Object.keys(rows).length && isOurs(pi, name, routed)
        ? { [NAME]: { version: 1, ...rows } }
        : undefined;
    if (isWithheld)
      return {
        content: [{ type: "text", text }],
        details: { ...stored },
        isError: true,
      };
    const details = stored && { ...event.details, ...stored };
    return text
      ? {
          content: [...content, { type: "text", text }],
          details,
          structuredContent,
        }
      : { details };
  });

  const operations = {
    addTools({ names }) {
      perProcess.editorTools = names;
      addEditorTools(pi, routed);
    },
    attach: ({ customType, content }) =>
      pi.sendMessage({ customType, content, display: false }),
    saveTrust({ trusted }, ctx) {
      trustStore().set(ctx.cwd, trusted);
      // A folder above may be trusted too.
      if (trusted === null && trustStore().get(ctx.cwd))
        trustStore().set(ctx.cwd, false);
    },
    reload: (_command, ctx) => ctx.reload(),
    async storeAgain(_command, ctx) {
      const session = ctx.sessionManager;
      const folder = await mkdtemp(join(tmpdir(), "pi-"));
      const lines = [session.getHeader(), ...session.getBranch()].map(
        (entry) => `${JSON.stringify(entry)}\n`,
      );
      await writeFile(join(folder, "session.jsonl"), lines);
      const copy = sdk.SessionManager.forkFrom(
        join(folder, "session.jsonl"),
        ctx.cwd,
        session.getSessionDir(),
      );
      await rm(folder, { recursive: true });
      await ctx.switchSession(copy.getSessionFile());
    },
    async navigate({ entry }, ctx) {
      if ((await ctx.navigateTree(entry)).cancelled)
        throw new Error("An extension cancelled the move.");
      // pi takes the last line of the file for the leaf, so a move lasts only if something follows it.
      pi.appendEntry(`${NAME}.moved`, { version: 1 });
    },
  };
  pi.registerCommand(NAME, {
    description: "Used by pi-bridge",
    async handler(text, ctx) {
      const command = JSON.parse(text);
      if (command.key) await operate(command);
      else await operations[command.operation](command, ctx);
    },
  });
}

// The code for these is loaded only now, since most chats need none of it.
async function operate(operation) {
  const send = (step) =>
    whenever((ctx) => ctx.ui.setStatus(`${NAME}.step`, JSON.stringify(step)));
  perProcess.operate ??= import("./operations.js").then(({ operations }) =>
    operations(sdk, send),
  );
  await (
    await perProcess.operate
  )(operation, perProcess.session);
}

function setUpProcess() {
  const groups = new Set();
  process.on("exit", () => groups.forEach(killGroup));
  aroundPrompts(sdk.AgentSession, reportSubAgent);
  // Extensions are not given the session itself, but each of the bridge's commands is a prompt of it.
  aroundPrompts(sdk.AgentSession, (session, _text, prompt) => {
    if (session.sessionManager === perProcess.sessionManager)
      perProcess.session = session;
    return prompt();
  });
  holdWakeUps(sdk.AgentSession, askAboutWakeUp, NAME);
  beforeReloads(sdk.AgentSession, distrustNewResources);
  return {
    editorTools: [],
    watchdog: watchParent(),
    last: lastHandlers(sdk.ExtensionRunner),
    definitionOf: toolDefinitions(sdk.ExtensionRunner),
    // The process groups of the commands and jobs that are running.
    groups,
    // pi trusts a project that has nothing to load, and goes on trusting it when that changes.
    hadNothingToTrust: !sdk.hasTrustRequiringProjectResources(process.cwd()),
    // How to take back the changes to pi's own variables.
    earlierVariables: {},
  };
}

async function beforeTool(
  pi,
  ctx,
  routed,
  restyled,
  { toolCallId: callId, toolName: name, input },
) {
  let isRouted = isOurs(pi, name, routed);
  if (isRouted && restyled.has(name)) {
    isRouted = await restyled.get(name).routes(callId, ctx);
    if (!isRouted && !ctx.signal?.aborted)
      tell(ctx, { type: "toolReplaced", name });
  }
  if (isRouted && name !== "bash") return; // The bridge hears from the tool itself.
  const tool = toolNamed(pi, name);
  const facts = {
    isRouted,
    isBuiltin: isBuiltin(tool),
    readOnlyHint: tool?.annotations?.readOnlyHint === true,
    parameters: Object.keys(tool?.parameters?.properties ?? {}),
  };
  const own = {
    pid: process.pid,
    marker: process.env.PI_BRIDGE_PROCESS,
    shell: shellSetup(pi),
  };
  const env = withChanges({ ...process.env }, perProcess.earlierVariables);
  try {
    const changes = await ask(ctx, ctx.signal, {
      type: "tool",
      callId,
      name,
      input,
      ...facts,
      ...own,
      ...namesOf(env),
    });
    if (!changes) return;
    // A shell tool that is not ours takes its variables from pi's process.
    withChanges(process.env, { ...perProcess.earlierVariables, ...changes });
    perProcess.earlierVariables = Object.fromEntries(
      Object.keys(changes).map((name) => [name, env[name] ?? null]),
    );
  } catch (error) {
    return { block: true, reason: error.message };
  }
}

function bashTool(pi, cwd) {
  const stock = sdk.createBashToolDefinition(cwd);
  const description =
    "Leave this out, unless the sandbox has blocked the command. Then say what it needs outside.";
  const properties = {
    ...stock.parameters.properties,
    outsideSandbox: { type: "string", description },
  };
  return {
    ...stock,
    parameters: { ...stock.parameters, properties },
    // The bridge is told of the output as it comes, so pi need not report it too.
    execute(callId, input, signal, _onUpdate, ctx) {
      const operations = {
        exec: launcher(pi, { callId, command: input.command }),
      };
      const commandPrefix = pi.getSettings().shellCommandPrefix;
      return sdk
        .createBashToolDefinition(ctx.cwd, { operations, commandPrefix })
        .execute(callId, input, signal, undefined, ctx);
    },
  };
}

// `call.command` is the text as it was given. What is run has the user's prefix before it.
function launcher(pi, call) {
  return async (command, cwd, options) => {
    const env = options.env ?? withPisPrograms(process.env);
    const setup = shellSetup(pi);
    const shell = sdk.getShellConfig(setup.path);
    const request = { type: "start", ...call, shell: setup, ...namesOf(env) };
    const how = await ask(perProcess.ctx, options.signal, request).catch(
      (error) => {
        throw options.signal?.aborted ? new Error("aborted") : error;
      },
    );
    const report = (message) =>
      tellWhenever({ callId: call.callId, ...message });
    return run(shell, how, report, perProcess.groups, command, cwd, {
      ...options,
      env,
    });
  };
}

function usersCommand(pi, command) {
  const callId = crypto.randomUUID().slice(0, 8);
  return async (...given) => {
    try {
      const result = await launcher(pi, { callId, command, isTheUsers: true })(
        ...given,
      );
      await ask(perProcess.ctx, undefined, {
        type: "result",
        callId,
        text: "",
        isError: false,
      });
      return result;
    } finally {
      tellWhenever({ type: "callEnded", callId });
    }
  };
}

// An extension can run a sub-agent in this process, as a session of its own that does not load the companion.
async function reportSubAgent(session, text, prompt) {
  const { ctx, sessionManager } = perProcess;
  if (!ctx || session.sessionManager === sessionManager) return prompt();
  const callId = crypto.randomUUID().slice(0, 8);
  const ended = new AbortController();
  // The answer to this request is the order to stop.
  const running = ask(ctx, ended.signal, {
    type: "agentRunning",
    callId,
    prompt: String(text).slice(0, 200),
  });
  running.then(() => session.abort()).catch(() => {});
  const unsubscribe = session.subscribe(({ type, toolName: name, args }) => {
    if (type === "tool_execution_start")
      tellWhenever({ type: "agentStep", callId, name, input: args });
  });
  try {
    await ask(ctx, undefined, { type: "ready", callId }).catch(() => {});
    return await prompt();
  } finally {
    unsubscribe();
    ended.abort();
    tellWhenever({ type: "agentEnded", callId });
  }
}

function askAboutWakeUp(session) {
  const { ctx, sessionManager } = perProcess;
  if (session.sessionManager !== sessionManager) return undefined;
  return ask(ctx, undefined, { type: "wakeUp", callId: "" }).catch(() => {});
}

function distrustNewResources(session) {
  const cwd = session.sessionManager.getCwd();
  const isApproved = process.argv.some(
    (argument) => argument === "--approve" || argument === "-a",
  );
  const isAlwaysTrusted =
    session.settingsManager.getDefaultProjectTrust() === "always";
  if (
    perProcess.hadNothingToTrust &&
    !isApproved &&
    sdk.hasTrustRequiringProjectResources(cwd)
  ) {
    session.settingsManager.setProjectTrusted(
      trustStore().get(cwd) ?? isAlwaysTrusted,
    );
  }
}

function hello(pi, ctx, routed, reasonOfStart) {
  const session = ctx.sessionManager;
  let newest = session.getLeafEntry();
  while (newest && newest.type !== "message")
    newest = newest.parentId && session.getEntry(newest.parentId);
  tell(ctx, {
    type: "hello",
    version: sdk.VERSION,
    sessionId: session.getSessionId(),
    sessionFile: session.getSessionFile(),
    leaf: session.getLeafId(),
    newestMessage: newest?.id,
    isFork: reasonOfStart === "fork",
    hasLoadedExtensions: !!reasonOfStart,
    scopedModels: ctx.scopedModels?.map(
      ({ model }) => `${model.provider}/${model.id}`,
    ),
    isTrusted: ctx.isProjectTrusted(),
    trustUndecided: isTrustUndecided(pi, ctx),
    replacedTools: FILE_TOOLS.filter(
      (name) => toolNamed(pi, name) && !isOurs(pi, name, routed),
    ),
  });
}

// Some providers give two calls of a message one id, or none. Only the id tells a call's events and its result from
// another's, for the bridge and for the model, so such a call gets a new one before it runs.
function withUniqueCallIds(message) {
  const taken = new Set();
  const content = message.content.map((part) => {
    if (part.type !== "toolCall") return part;
    if (!part.id || taken.has(part.id))
      return { ...part, id: `call_${crypto.randomUUID().replaceAll("-", "")}` };
    taken.add(part.id);
    return part;
  });
  const isChanged = content.some(
    (part, index) => part !== message.content[index],
  );
  return isChanged ? { message: { ...message, content } } : undefined;
}

// What decides, besides its text, what a command does.
function shellSetup(pi) {
  const { shellPath, shellCommandPrefix } = pi.getSettings();
  const path = shellPath
    ? String(shellPath).replace(/^~(?=[\\/])/, homedir())
    : undefined;
  return { path, hasPrelude: !!(shellCommandPrefix || process.env.BASH_ENV) };
}

// The values stay here, since some are keys.
function namesOf(env) {
  return { variables: Object.keys(env), path: env[pathName(env)] ?? "" };
}

// As pi does for its own commands.
function withPisPrograms(env) {
  const name = pathName(env);
  return {
    ...env,
    [name]: [join(sdk.getAgentDir(), "bin"), env[name]]
      .filter(Boolean)
      .join(delimiter),
  };
}

function isTrustUndecided(pi, ctx) {
  return (
    ctx.isProjectTrusted?.() === false &&
    sdk.hasTrustRequiringProjectResources(ctx.cwd) &&
    trustStore().get(ctx.cwd) === null &&
    pi.getSettings?.().defaultProjectTrust !== "never" &&
    !process.argv.some(
      (argument) => argument === "--no-approve" || argument === "-na",
    )
  );
}

// Done at session_start, not at load: by then it is known which tools the user replaced or turned off.
function routeTools(pi, ctx, routed, restyled) {
  const active = pi.getActiveTools();
  for (const name of FILE_TOOLS) {
    const tool = toolNamed(pi, name);
    if (isBuiltin(tool)) {
      routed.add(name);
      const resizesImages = () => pi.getSettings().images?.autoResize;
      pi.registerTool(routedTool(name, ctx.cwd, resizesImages, ask));
    } else if (tool && !routed.has(name) && looksLikePis(tool, ctx.cwd)) {
      const theirs = perProcess.definitionOf(ctx.ui, name);
      if (!theirs) continue;
      routed.add(name);
      restyled.set(name, new RestyledTool(theirs, ask));
      pi.registerTool(restyled.get(name).definition);
    }
  }
  if (isBuiltin(toolNamed(pi, "bash"))) {
    routed.add("bash");
    pi.registerTool(bashTool(pi, ctx.cwd));
  }
  pi.setActiveTools(active);
}

function addEditorTools(pi, routed) {
  for (const name of perProcess.editorTools.filter(
    (name) => !toolNamed(pi, name),
  )) {
    routed.add(name);
    pi.registerTool({
      ...EDITOR_TOOLS[name],
      name,
      label: name,
      async execute(callId, input, signal, _onUpdate, ctx) {
        const given = Object.entries(input).filter(
          ([, value]) => value !== null,
        );
        const answer = await ask(ctx, signal, {
          ...Object.fromEntries(given),
          type: name,
          callId,
        });
        return {
          content: [{ type: "text", text: answer.text ?? answer }],
          details: { patch: answer.patch },
        };
      },
    });
  }
}

async function ask(ctx, signal, message) {
  const answer = await ctx.ui.input(NAME, JSON.stringify(message), { signal });
  if (answer === undefined) throw new Error("Operation aborted");
  const { result, error } = JSON.parse(answer);
  if (error) throw new Error(error);
  return result;
}

// For what can outlast its session, as a job's output does.
function tellWhenever(message) {
  whenever((ctx) => tell(ctx, message));
}

function whenever(use) {
  try {
    use(perProcess.ctx);
  } catch {
    // One session has ended, and the next has not begun.
  }
}

const tell = (ctx, message) => ctx.ui.setStatus(NAME, JSON.stringify(message));
const textOf = (content) => content.map((part) => part.text ?? "").join("\n");
const pathName = (env) =>
  Object.keys(env).find((name) => name.toUpperCase() === "PATH") ?? "PATH";
const toolNamed = (pi, name) =>
  pi.getAllTools().find((tool) => tool.name === name);
const isBuiltin = (tool) => tool?.sourceInfo.source === "builtin";
const trustStore = () => new sdk.ProjectTrustStore(sdk.getAgentDir());

// Asked each time, since another extension can replace a tool at any moment.
function isOurs(pi, name, routed) {
  const self = pi.getCommands().find((command) => command.name === NAME);
  return (
    routed.has(name) &&
    toolNamed(pi, name)?.sourceInfo.path === self?.sourceInfo.path
  );
}

// While an extension blocks the start, pi does not read stdin, and would miss that the bridge has gone.
function watchParent() {
  const parent = process.ppid;
  // Windows gives an orphan no new parent.
  const isThere = () => {
    try {
      return process.ppid === parent && process.kill(parent, 0);
    } catch (error) {
      return error.code !== "ESRCH";
    }
  };
  return setInterval(
    () => isThere() || process.kill(process.pid, "SIGTERM"),
    1000,
  ).unref();
}
