// Has pi's read, edit and write tools work on what the bridge gives them, and not on the disk.
import { constants, createReadStream } from "node:fs";
import { access, readFile } from "node:fs/promises";
import * as sdk from "@earendil-works/pi-coding-agent";

const FACTORIES = {
  read: sdk.createReadToolDefinition,
  edit: sdk.createEditToolDefinition,
  write: sdk.createWriteToolDefinition,
};
export const FILE_TOOLS = Object.keys(FACTORIES);

// pi's own tool of that name, routed. `ask(ctx, signal, message)` gets the bridge's answer.
export function routedTool(name, cwd, resizesImages, ask) {
  const create = FACTORIES[name];
  return routed(create(cwd), ask, (operations, call, ctx) =>
    create(ctx.cwd, { operations, autoResizeImages: resizesImages() }).execute(
      ...call,
      ctx,
    ),
  );
}

// A tool that an extension has built from pi's own has its parameters.
export function looksLikePis(tool, cwd) {
  const stock = FACTORIES[tool.name](cwd);
  return JSON.stringify(tool.parameters) === JSON.stringify(stock.parameters);
}

// An extension's tool that looks like pi's. It is routed for as long as it proves to use pi's own on this machine.
export class RestyledTool {
  #theirs;
  #canRoute;
  // The ids of the calls that work by themselves, and have been approved as any other tool's.
  #unrouted = new Set();

  constructor(theirs, ask) {
    this.#theirs = theirs;
    const ours = routed(theirs, ask, (...given) => this.#execute(...given));
    this.definition = {
      ...ours,
      execute: (...call) =>
        (this.#unrouted.delete(call[0]) ? theirs : ours).execute(...call),
    };
  }

  // The user can switch an extension to another machine, so each run tries the tool anew.
  runBegins() {
    this.#canRoute = undefined;
  }

  // Decides whether the call that is about to start is routed.
  async routes(callId, ctx) {
    this.#canRoute ??= import("./restyled.js")
      .then((it) => it.reachesTheDisk(this.#theirs, ctx.signal, ctx.cwd))
      .catch(() => false);
    const canRoute = await this.#canRoute;
    if (canRoute) this.#unrouted.delete(callId);
    else this.#unrouted.add(callId);
    return canRoute;
  }

  async #execute(operations, call, ctx) {
    const { withOperations } = await import("./restyled.js");
    const result = await withOperations(operations, () =>
      this.#theirs.execute(...call, ctx),
    );
    if (!operations.wereUsed) this.#canRoute = false;
    return result;
  }
}

function routed(tool, ask, execute) {
  return {
    ...tool,
    // A command in the same message as an edit has to see that edit.
    executionMode: tool.name === "read" ? tool.executionMode : "sequential",
    async execute(callId, input, signal, onUpdate, ctx) {
      const notes = [];
      const request = (message) => ask(ctx, signal, { callId, ...message });
      const operations = fileOperations(tool.name, request, notes);
      const call = [callId, input, signal, onUpdate];
      const result = await execute(operations, call, ctx);
      return { ...result, content: [...result.content, ...notes] };
    },
  };
}

function fileOperations(tool, request, notes) {
  const operations = {
    wereUsed: false,
    // The file's text, or null if the disk is to be read.
    liveText(path) {
      operations.wereUsed = true;
      return request({ type: "read", path, forEdit: tool === "edit" });
    },
    async access(path) {
      if (!(await request({ type: "isOpen", path })))
        await access(path, constants.R_OK);
    },
    async readFile(path) {
      const text = await operations.liveText(path);
      return text === null ? readFile(path) : Buffer.from(text);
    },
    async *createReadStream(path, options) {
      const text = await operations.liveText(path);
      yield* text === null
        ? createReadStream(path, options)
        : [Buffer.from(text)];
    },
    async writeFile(path, text) {
      operations.wereUsed = true;
      const note = await request({ type: "write", path, text });
      if (note) notes.push({ type: "text", text: note });
    },
    // It would run before the user has approved the write.
    mkdir: async () => {},
    detectImageMimeType: (path) =>
      sdk.detectSupportedImageMimeTypeFromFile(path).catch(() => null),
  };
  return operations;
}
