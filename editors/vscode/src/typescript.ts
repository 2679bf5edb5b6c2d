// Asking VS Code's built-in TypeScript for a file's problems. It reports only on tabs, but can be asked about any
// loaded file.
//
// Of other files, and of files that come and go, it learns through a watcher, up to seconds later. Until then it would
// answer for a project that is no more, so it is made to read the project again. That is slow in a large one, and is
// done only where it can change the answer.
import { existsSync } from "node:fs";
import * as vscode from "vscode";
import { wireRange } from "./buffers";
import type { Diagnostic } from "./protocol";

const LANGUAGES = ["typescript", "typescriptreact", "javascript", "javascriptreact"];
const READ_BY_IT = /\.([cm]?[jt]sx?|json)$/;
/** The codes of "Cannot find module", "Could not find a declaration file" and their like. */
const NOT_FOUND = [2307, 2792, 2882, 6053, 7016];

interface Problem {
  start: { line: number };
  end: { line: number };
  text: string;
  category: string;
  code?: number;
}

/** Since it last read the project: whether a file that it does not have loaded has changed, and whether one has come. */
let [hasMissedChange, hasMissedFile] = [false, false];

export const serves = ({ languageId }: vscode.TextDocument) =>
  LANGUAGES.includes(languageId) && !!vscode.extensions.getExtension("vscode.typescript-language-features");

/** Call this before `toLoad` are loaded. Both are URIs. */
export function noteWritten(written: string[], toLoad: string[]): void {
  const loaded = new Set(vscode.workspace.textDocuments.filter(serves).map(({ uri }) => uri.fsPath));
  for (const uri of written.filter((one) => READ_BY_IT.test(one))) {
    const { fsPath } = vscode.Uri.parse(uri);
    if (!existsSync(fsPath)) hasMissedChange = true;
    else if (loaded.has(fsPath)) continue;
    else if (toLoad.includes(uri) && !uri.endsWith(".json")) hasMissedFile = true;
    else hasMissedChange = true;
  }
}

/** Its server takes requests in order, so each later one waits for this. */
async function readProjectAgain(): Promise<void> {
  hasMissedChange = hasMissedFile = false;
  await vscode.commands.executeCommand("typescript.reloadProjects").then(undefined, () => (hasMissedChange = true));
}

async function ask({ uri }: vscode.TextDocument): Promise<Problem[] | undefined> {
  const request = (method: string) =>
    vscode.commands.executeCommand<{ body?: Problem[] }>("typescript.tsserverRequest", method, { file: uri });
  const answers = await Promise.all(["syntacticDiagnosticsSync", "semanticDiagnosticsSync"].map(request)).catch(
    () => [],
  );
  return answers.length && answers.every((answer) => answer?.body)
    ? answers.flatMap(({ body }) => body ?? [])
    : undefined;
}

/** Undefined while its server cannot say yet. */
export async function problems(document: vscode.TextDocument): Promise<Diagnostic[] | undefined> {
  if (hasMissedChange) await readProjectAgain();
  const mayLackFile = hasMissedFile;
  let found = await ask(document);
  if (mayLackFile && found?.some(({ code }) => NOT_FOUND.includes(code ?? 0))) {
    if (hasMissedFile) await readProjectAgain(); // Or the answer about another file has had that done.
    found = await ask(document);
  }
  return found?.map(({ start, end, text, category }) => ({
    range: wireRange(new vscode.Range(start.line - 1, 0, end.line - 1, 0)),
    message: text,
    severity: { error: 1, warning: 2 }[category] ?? 4,
    source: "ts",
  }));
}
