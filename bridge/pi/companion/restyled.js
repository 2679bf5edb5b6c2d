// Routes a file tool that an extension has built from pi's own, as one does to change how it looks in the terminal.
//
// The extension's code still runs. pi's tool inside it was made with the operations on the disk, and offers no way to
// change them. So during a call, what pi's code asks of `node:fs/promises` goes to our operations. What the
// extension's own code asks does not. This is loaded at the first call of such a tool.
import { AsyncLocalStorage } from "node:async_hooks";
import { realpathSync } from "node:fs";
import files from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";
import { dirname, join, sep } from "node:path";
import { Readable } from "node:stream";
import { pathToFileURL } from "node:url";
import util from "node:util";

const REROUTED = ["access", "lstat", "mkdir", "open", "readFile", "writeFile"];
// pi loads this file again for every session.
const calls = (globalThis[Symbol.for("pi-bridge.restyled")] ??= setUp());

// Whether the tool gets to this machine's disk through pi's own code. One that works over SSH looks the same from
// outside, so it is tried on a file that does not exist, with a content that cannot be written.
export async function reachesTheDisk(tool, signal, cwd) {
  const id = `pi-bridge-${crypto.randomUUID()}`;
  const refuse = () => {
    throw new Error("This call only tries the tool.");
  };
  const path = join(cwd, id);
  const input = {
    read: { path },
    edit: { path, edits: [{ oldText: id, newText: "" }] },
    write: { path, content: { toString: refuse, toJSON: refuse } },
  }[tool.name];
  let isReached = false;
  const reach = () => {
    isReached = true;
    refuse();
  };
  const functions = { lstat: () => ({}), access: reach, mkdir: reach };
  // With no `ui`, so that nobody is asked about this call.
  const ctx = { cwd, hasUI: false };
  await withFunctions(functions, () =>
    tool.execute(id, input, signal, undefined, ctx),
  ).catch(() => {});
  return isReached;
}

// Runs `execute`, with `operations` in place of those that pi's tool has.
export function withOperations(operations, execute) {
  const { real } = calls;
  // pi checks a file before it reads it. Whatever else it reads is its own, such as a library for images.
  const checked = new Set();
  const functions = {
    // A file that is open in the editor need not be on the disk.
    lstat: (path) =>
      real.lstat(path).catch(() => operations.access(path).then(() => ({}))),
    access(path) {
      checked.add(path);
      return operations.access(path);
    },
    readFile: (path, ...rest) =>
      checked.has(path)
        ? operations.readFile(path)
        : real.readFile(path, ...rest),
    async open(path, ...rest) {
      const text = checked.has(path) ? await operations.liveText(path) : null;
      return text === null
        ? real.open(path, ...rest)
        : handleOn(Buffer.from(text));
    },
    mkdir: operations.mkdir,
    writeFile: operations.writeFile,
  };
  return withFunctions(functions, execute);
}

// As much of a FileHandle as pi's read tool uses.
function handleOn(bytes) {
  return {
    stat: async () => ({ isFile: () => true, size: bytes.length }),
    read: async (buffer, offset, length, position) => ({
      bytesRead: bytes.copy(buffer, offset, position, position + length),
      buffer,
    }),
    createReadStream: () => Readable.from([bytes]),
    async close() {},
  };
}

async function withFunctions(functions, execute) {
  calls.count++;
  try {
    return await calls.current.run(functions, execute);
  } finally {
    // While it is on, every promise of the process costs more.
    if (--calls.count === 0) calls.current.disable();
  }
}

function setUp() {
  const current = new AsyncLocalStorage();
  const real = { ...files };
  const pisCode = pathToFileURL(dirname(realpathSync(process.argv[1])) + sep);
  for (const name of REROUTED) {
    files[name] = (...given) => {
      const ours = current.getStore()?.[name];
      const caller = ours && util.getCallSites(2, { sourceMap: false })[1];
      return caller?.scriptName.startsWith(pisCode.href)
        ? (async () => ours(...given))()
        : real[name](...given);
    };
  }
  syncBuiltinESMExports();
  return { current, real, count: 0 };
}
