// Relays pi-bridge's requests to the language features that VS Code's extensions provide.
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { wireDiagnostic, wireRange } from "./buffers";
import { followHidden, isHidden, load, setAsideDeleted } from "./hidden";
import type { AskLanguageServersParams, CheckFilesParams, Diagnostic, FileProblems, LanguageAnswer } from "./protocol";
import type { Server } from "./server";
import * as typescript from "./typescript";

const POLL_MS = 15;
const CATCH_UP_MS = 5000;
/** Many extensions check only what is in a tab. One that has said nothing for this long is not waited for any more. */
const SILENT_MS = 5000;

/** By URI: the version of the text that was last reported on. */
const reported = new Map<string, number>();
/** By language, and by whether the file is hidden: when it was first waited for, or 0 once it has been reported on. */
const awaitedSince = new Map<string, number>();
const kindOf = (document: vscode.TextDocument) => `${document.languageId} ${isHidden(document)}`;
const run = <T>(command: string, ...values: unknown[]) => vscode.commands.executeCommand<T>(command, ...values);

async function until(condition: () => boolean | Promise<boolean>, deadline: number): Promise<boolean> {
  while (!(await condition())) {
    if (Date.now() >= deadline) return false;
    await sleep(POLL_MS);
  }
  return true;
}

/** VS Code learns from a watcher that a file which it has loaded has changed, and so a moment later. */
async function isUpToDate(document: vscode.TextDocument): Promise<boolean> {
  if (!isHidden(document)) return true;
  const content = await readFile(document.uri.fsPath).catch(() => undefined);
  const text = content && (await vscode.workspace.decode(content, { uri: document.uri }));
  const plain = (some: string) => some.replace(/\r\n?/g, "\n");
  return text === undefined || plain(text) === plain(document.getText());
}

/** The extensions that start for a language. */
function extensionsFor(language: string) {
  const events = ({ packageJSON }: vscode.Extension<unknown>) =>
    (packageJSON as { activationEvents?: string[] }).activationEvents ?? [];
  return vscode.extensions.all.filter((one) => events(one).includes(`onLanguage:${language}`));
}

async function check(document: vscode.TextDocument, deadline: number): Promise<Omit<FileProblems, "uri">> {
  const shown = () => vscode.languages.getDiagnostics(document.uri).map(wireDiagnostic);
  const { languageId, uri } = document;
  if (typescript.serves(document)) {
    let own: Diagnostic[] | undefined;
    await until(async () => !!(own = await typescript.problems(document)), deadline);
    const others = shown().filter(({ source }) => source !== "ts");
    return own ? { status: "checked", diagnostics: [...own, ...others] } : { status: "pending", diagnostics: [] };
  }
  const kind = kindOf(document);
  if (!awaitedSince.has(kind)) awaitedSince.set(kind, Date.now());
  const isSilent = () => {
    const since = awaitedSince.get(kind);
    return !!since && (!extensionsFor(languageId).length || Date.now() - since > SILENT_MS);
  };
  const isReported = () => reported.get(uri.toString()) === document.version;
  await until(() => isReported() || isSilent(), deadline);
  return { status: isReported() ? "checked" : isSilent() ? "unserved" : "pending", diagnostics: shown() };
}

/** Waits until the files that are loaded have what pi has written, since any of them can matter to the answer. */
async function catchUp(deadline: number): Promise<boolean> {
  await setAsideDeleted();
  const loaded = vscode.workspace.textDocuments.filter(isHidden);
  return until(async () => (await Promise.all(loaded.map(isUpToDate))).every(Boolean), deadline);
}

async function checkFiles({ uris, written, milliseconds }: CheckFilesParams): Promise<{ files: FileProblems[] }> {
  typescript.noteWritten(written, uris);
  const deadline = Date.now() + milliseconds;
  const loading = uris.map((uri) => load(vscode.Uri.parse(uri)).catch(() => undefined));
  const caughtUp = Promise.all(loading).then(() => catchUp(deadline));
  const late = sleep(milliseconds + POLL_MS);
  const files = uris.map(async (uri, index): Promise<FileProblems> => {
    async function result(): Promise<Omit<FileProblems, "uri"> | undefined> {
      const document = await loading[index];
      if (!document) return { status: "unserved", diagnostics: [] };
      return (await caughtUp) || (await isUpToDate(document)) ? check(document, deadline) : undefined;
    }
    return { uri, status: "pending", diagnostics: [], ...(await Promise.race([result(), late])) };
  });
  return { files: await Promise.all(files) };
}

type Place = vscode.Location | vscode.LocationLink;
const location = (place: Place) =>
  "uri" in place
    ? { uri: place.uri.toString(), range: wireRange(place.range) }
    : { uri: place.targetUri.toString(), range: wireRange(place.targetSelectionRange ?? place.targetRange) };
const symbol = ({ kind, selectionRange, children }: vscode.DocumentSymbol): unknown => ({
  kind: kind + 1,
  selectionRange: wireRange(selectionRange),
  children: children.map(symbol),
});

function workspaceEdit(edit: vscode.WorkspaceEdit): unknown {
  // No public method lists an edit's operations on files, and a rename without them would be half done.
  const all = (edit as { _allEntries?: () => { from?: unknown; to?: unknown }[] })._allEntries?.() ?? [];
  if (all.some(({ from, to }) => from || to)) return { documentChanges: [{ kind: "rename" }] };
  const changes = edit
    .entries()
    .map(([uri, edits]) => [uri.toString(), edits.map(({ range, newText }) => ({ range: wireRange(range), newText }))]);
  return { changes: Object.fromEntries(changes) as unknown };
}

/** For each method of LSP, VS Code's command, with its result as LSP has it. */
const METHODS: Record<
  string,
  (uri?: vscode.Uri, at?: vscode.Position, params?: Record<string, unknown>) => Promise<unknown>
> = {
  "textDocument/definition": async (uri, at) =>
    (await run<Place[]>("vscode.executeDefinitionProvider", uri, at)).map(location),
  "textDocument/references": async (uri, at) =>
    (await run<Place[]>("vscode.executeReferenceProvider", uri, at)).map(location),
  "textDocument/hover": async (uri, at) =>
    (await run<vscode.Hover[]>("vscode.executeHoverProvider", uri, at))
      .flatMap(({ contents }) => contents)
      .map((part) => (typeof part === "string" ? part : part.value)),
  "textDocument/documentSymbol": async (uri) =>
    (await run<vscode.DocumentSymbol[] | undefined>("vscode.executeDocumentSymbolProvider", uri))?.map(symbol),
  "workspace/symbol": async (_uri, _at, params) =>
    (await run<vscode.SymbolInformation[]>("vscode.executeWorkspaceSymbolProvider", params?.query)).map((one) =>
      location(one.location),
    ),
  "textDocument/rename": async (uri, at, params) => {
    const edit = await run<vscode.WorkspaceEdit | undefined>(
      "vscode.executeDocumentRenameProvider",
      uri,
      at,
      params?.newName,
    );
    return edit && workspaceEdit(edit);
  },
};

async function ask({
  method,
  uri,
  position,
  params,
  written,
}: AskLanguageServersParams): Promise<{ answers: LanguageAnswer[] }> {
  typescript.noteWritten(written, []);
  const document = uri ? await load(vscode.Uri.parse(uri)) : undefined;
  const deadline = Date.now() + CATCH_UP_MS;
  await catchUp(deadline);
  if (document) {
    const extensions = extensionsFor(document.languageId);
    if (!extensions.length) return { answers: [] };
    await until(() => extensions.every(({ isActive }) => isActive), deadline);
    // Until it has read the project, TypeScript answers from the one file, and would rename only there.
    if (typescript.serves(document))
      await until(async () => !!(await typescript.problems(document)), deadline + 20_000);
  }
  try {
    const at = position && new vscode.Position(position.line, position.utf16);
    return { answers: [{ result: await METHODS[method]?.(document?.uri, at, params), encoding: "utf-16" }] };
  } catch (error) {
    return { answers: [{ result: null, encoding: "utf-16", error: (error as Error).message }] };
  }
}

export function relayLanguages(server: Server): vscode.Disposable {
  function noteReport(uri: vscode.Uri) {
    const document = vscode.workspace.textDocuments.find((open) => open.uri.toString() === uri.toString());
    if (!document) return;
    reported.set(uri.toString(), document.version);
    awaitedSince.set(kindOf(document), 0);
  }
  server.on({ "pi/checkFiles": checkFiles, "pi/askLanguageServers": ask, "pi/releaseFiles": () => {} });
  vscode.languages.getDiagnostics().forEach(([uri]) => noteReport(uri));
  return vscode.Disposable.from(
    followHidden(),
    vscode.languages.onDidChangeDiagnostics(({ uris }) => uris.forEach(noteReport)),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => reported.delete(uri.toString())),
  );
}
