// Finding pi-bridge, or installing the wheel that the extension carries.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { accessSync, constants, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

const [BIN, EXE] = process.platform === "win32" ? ["Scripts", ".exe"] : ["bin", ""];
const run = promisify(execFile);

function onPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  return folders.map((folder) => join(folder, name + EXE)).find(canRun);
}

/** To `existsSync`, a program from the Microsoft Store is not there. */
function canRun(program: string): boolean {
  try {
    accessSync(program, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** The carried wheel and where it is installed. Each wheel has its own folder, so an earlier one is never used. */
function carried(context: vscode.ExtensionContext) {
  const folder = context.asAbsolutePath("out");
  const wheel = join(folder, readdirSync(folder).find((name) => name.endsWith(".whl")) ?? "");
  const digest = createHash("sha256").update(readFileSync(wheel)).digest("hex").slice(0, 12);
  const venv = join(context.globalStorageUri.fsPath, `server-${digest}`);
  return { wheel, venv, stamp: join(venv, "installed"), program: join(venv, BIN, `pi-bridge${EXE}`) };
}

/** The user's own server: the one in the settings, or else the one on PATH. */
export function findUsersServer(): string | undefined {
  return vscode.workspace.getConfiguration("pi").get<string>("serverPath") || onPath("pi-bridge");
}

/** The extension's own server, if it has been installed. */
export function findOwnServer(context: vscode.ExtensionContext): string | undefined {
  const { stamp, program } = carried(context);
  return existsSync(stamp) ? program : undefined;
}

async function findPython(): Promise<string> {
  for (const name of ["python3", "python", "py", "python3.14", "python3.13", "python3.12", "python3.11"]) {
    const python = onPath(name);
    const check = python && run(python, ["-I", "-c", "import sys; sys.exit(sys.version_info < (3, 11))"]);
    if (python && (await Promise.resolve(check).catch(() => false))) return python;
  }
  throw new Error("pi-bridge needs Python 3.11 or later, or uv, and PATH has neither. Install one, and try again.");
}

export async function installOwnServer(context: vscode.ExtensionContext): Promise<string> {
  const { wheel, venv, stamp, program } = carried(context);
  const options = { location: vscode.ProgressLocation.Notification, title: "Installing pi-bridge" };
  await vscode.window.withProgress(options, async (progress) => {
    const uv = onPath("uv");
    progress.report({ message: "creating a Python environment" });
    if (uv) await run(uv, ["venv", "--no-config", "--allow-existing", "--python", ">=3.11", venv]);
    else await run(await findPython(), ["-I", "-m", "venv", venv]);
    progress.report({ message: "fetching its dependencies", increment: 40 });
    if (uv) await run(uv, ["pip", "install", "--compile-bytecode", "--python", venv, wheel], { cwd: venv });
    else await run(join(venv, BIN, `python${EXE}`), ["-I", "-m", "pip", "install", wheel]);
    writeFileSync(stamp, "");
  });
  return program;
}
