// Starts a shell command in the way that the bridge has decided, and passes its output on.
// It takes the place of pi's own launcher, which waits for background jobs and cannot put a sandbox around the shell.
import { spawn, spawnSync } from "node:child_process";
import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { constants } from "node:os";

// How long output may still come after the shell has exited. If a job holds the pipes, they never end.
const GRACE_MS = 100;
const REPORT_MS = 100;
const TAIL_BYTES = 8 * 1024;
const LONGEST_LINE_BYTES = 1024 * 1024;
const LOG_BYTES = 8 * 1024 * 1024;
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;
const IS_WINDOWS = process.platform === "win32";

// `shell` is pi's description of the shell, and `how` is the bridge's answer. The rest is as for pi's `operations.exec`.
export async function run(
  shell,
  how,
  report,
  groups,
  command,
  cwd,
  { onData, signal, timeout, env },
) {
  if (signal?.aborted) throw new Error("aborted");
  if (!existsSync(cwd))
    throw new Error(`Working directory does not exist: ${cwd}`);
  const child = start(
    shell,
    how,
    command,
    cwd,
    withChanges({ ...env }, how.variables),
  );
  const output = new Output(onData, (text) => report({ type: "output", text }));
  child.stdout.on("data", (data) => output.add(data));
  child.stderr.on("data", (data) => output.add(data));
  if (child.pid) {
    groups.add(child.pid);
    report({ type: "started", pid: child.pid });
  }

  let hasTimedOut = false;
  const end = () => killGroup(child.pid);
  const expire = () => {
    hasTimedOut = true;
    end();
  };
  const timer =
    timeout > 0 &&
    setTimeout(expire, Math.min(timeout * 1000, LONGEST_TIMEOUT_MS));
  signal?.addEventListener("abort", end);
  try {
    await exited(child);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", end);
    output.sendTo(logWriter(how.log));
    forgetWhenEmpty(groups, child.pid);
  }
  // pi knows these two messages, and words them for the model.
  if (signal?.aborted) throw new Error("aborted");
  if (hasTimedOut) throw new Error(`timeout:${timeout}`);
  return {
    exitCode:
      child.exitCode ?? 128 + (constants.signals[child.signalCode] ?? 0),
  };
}

export function withChanges(env, changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) delete env[name];
    else env[name] = value;
  }
  return env;
}

export function killGroup(pid) {
  try {
    if (IS_WINDOWS) {
      const taskkill = `${process.env.SystemRoot}\\System32\\taskkill.exe`;
      const { status } = spawnSync(taskkill, ["/F", "/T", "/PID", `${pid}`], {
        windowsHide: true,
      });
      // A policy can forbid it. What the shell leaves behind, the bridge finds.
      if (status !== 0) process.kill(pid, "SIGKILL");
    } else process.kill(-pid, "SIGKILL");
  } catch {
    // It has ended already.
  }
}

function start(
  { shell, args, commandTransport = "argv" },
  { wrapper },
  command,
  cwd,
  env,
) {
  const words = [...(wrapper?.words ?? []), shell, ...args];
  if (wrapper) env[wrapper.commandVariable] = command;
  else if (commandTransport === "env") env.PI_BASH_COMMAND = command;
  else if (commandTransport === "argv") words.push(command);
  const stdio = [
    commandTransport === "stdin" ? "pipe" : "ignore",
    "pipe",
    "pipe",
    ...(wrapper ? ["pipe"] : []),
  ];
  // In a session of its own it has no terminal, on which it could wait for a password.
  const child = spawn(words[0], words.slice(1), {
    cwd,
    env,
    stdio,
    detached: !IS_WINDOWS,
    windowsHide: true,
  });
  child.stdin?.on("error", () => {}).end(command);
  child.stdio[3]
    ?.on("error", () => {})
    .end(Buffer.from(wrapper.options, "base64"));
  return child;
}

function exited(child) {
  return new Promise((resolve, reject) => {
    child.once("error", reject);
    child.once("close", resolve);
    // An immediate comes after the pipes have been read, however late the timer was.
    child.once("exit", () =>
      setTimeout(() => setImmediate(resolve), GRACE_MS).unref(),
    );
  });
}

// The number of a group with no process left can be given to another.
function forgetWhenEmpty(groups, pid) {
  try {
    process.kill(IS_WINDOWS ? pid : -pid, 0);
    setTimeout(forgetWhenEmpty, 1000, groups, pid).unref();
  } catch {
    groups.delete(pid);
  }
}

function logWriter(file) {
  let size = 0;
  return (data) => {
    try {
      size += data.length;
      if (size > LOG_BYTES) {
        writeFileSync(file, "[Earlier output was dropped.]\n");
        size = data.length;
      }
      appendFileSync(file, data);
    } catch {
      // The job goes on, and its row still shows its latest output.
    }
  };
}

// Passes on whole lines, and of a line that is drawn again and again, as a progress bar is, only the last frame.
// The text is in Latin-1, which keeps any bytes as they are.
class Output {
  #line = "";
  #tail = "";
  #timer;

  constructor(write, show) {
    this.write = write;
    this.show = show;
  }

  add(data) {
    const text = this.#line + data.toString("latin1");
    const end =
      text.length > LONGEST_LINE_BYTES
        ? text.length
        : text.lastIndexOf("\n") + 1;
    this.#line = lastFrames(text.slice(end));
    this.#pass(lastFrames(text.slice(0, end)));
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.show(
        Buffer.from(
          (this.#tail + this.#line).slice(-TAIL_BYTES),
          "latin1",
        ).toString(),
      );
    }, REPORT_MS).unref();
  }

  // The shell has exited. What comes from now on is a job's.
  sendTo(write) {
    this.#pass(this.#line.replace(/\r+$/, ""));
    clearTimeout(this.#timer);
    [this.write, this.#line, this.#tail, this.#timer] = [
      write,
      "",
      "",
      undefined,
    ];
  }

  #pass(text) {
    if (!text) return;
    this.#tail = (this.#tail + text.slice(-TAIL_BYTES)).slice(-TAIL_BYTES);
    this.write(Buffer.from(text, "latin1"));
  }
}

function lastFrames(text) {
  if (!/\r[^\r\n]/.test(text)) return text;
  const lastFrame = (line) => {
    const frames = line.split("\r");
    return frames.slice(Math.max(frames.findLastIndex(Boolean), 0)).join("\r");
  };
  return text.split("\n").map(lastFrame).join("\n");
}
