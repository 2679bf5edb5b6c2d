// The variables that a new terminal would have, for pi's commands.
import { delimiter, dirname } from "node:path";
import * as vscode from "vscode";
import type { Environment } from "./protocol";

type Variables = Environment["variables"];

/** The part of the Python extension's API that tells which environment the user has chosen. */
interface PythonApi {
  environments: {
    getActiveEnvironmentPath(): unknown;
    resolveEnvironment(path: unknown): Promise<ResolvedPython | undefined>;
  };
}
type ResolvedPython = { executable: { uri?: vscode.Uri }; environment?: { type: string; folderUri: vscode.Uri } };

const SYSTEM = { win32: "windows", darwin: "osx" }[process.platform as string] ?? "linux";

/** How they differ from those that the server was started with. Extensions such as direnv's change our own. */
export async function environmentSince(atStart: NodeJS.ProcessEnv): Promise<Environment> {
  const now: Variables = { ...(process.env as Variables), ...fromSettings() };
  const path = Object.keys(now).find((name) => name.toUpperCase() === "PATH") ?? "PATH";
  const { executable, environment } = (await chosenPython()) ?? {};
  if (executable?.uri && environment) {
    now[environment.type === "Conda" ? "CONDA_PREFIX" : "VIRTUAL_ENV"] = environment.folderUri.fsPath;
    now[path] = `${dirname(executable.uri.fsPath)}${delimiter}${now[path]}`;
  }
  const names = Object.keys({ ...atStart, ...now }).filter((name) => now[name] !== atStart[name]);
  return { variables: Object.fromEntries(names.map((name) => [name, now[name] ?? null])) };
}

function fromSettings(): Variables {
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri;
  const settings = vscode.workspace.getConfiguration(undefined, folder);
  const proxy = settings.get<string>("http.proxy");
  const expanded = (value: string) =>
    value.replace(/\$\{(?:env:(\w+)|workspaceFolder)\}/g, (_, name?: string) =>
      name ? (process.env[name] ?? "") : (folder?.fsPath ?? ""),
    );
  const own = Object.entries(settings.get<Variables>(`terminal.integrated.env.${SYSTEM}`) ?? {});
  return {
    ...(proxy ? { HTTP_PROXY: proxy, HTTPS_PROXY: proxy, http_proxy: proxy, https_proxy: proxy } : {}),
    ...Object.fromEntries(own.map(([name, value]) => [name, value === null ? null : expanded(String(value))])),
  };
}

async function chosenPython(): Promise<ResolvedPython | undefined> {
  const extension = vscode.extensions.getExtension<PythonApi>("ms-python.python");
  const environments = extension?.isActive ? extension.exports.environments : undefined;
  return environments?.resolveEnvironment(environments.getActiveEnvironmentPath());
}
