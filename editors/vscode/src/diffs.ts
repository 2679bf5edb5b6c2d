// The tabs that compare files with their text before pi changed them: one file, or all in one view.
import * as vscode from "vscode";
import { sameUri } from "./buffers";
import type { ChangedFile } from "./protocol";

const TITLE = "pi's changes";
const isOfAllFiles = ({ label, input }: vscode.Tab) => label.startsWith(TITLE) && "textDiffs" in Object(input);
const isOfOneFile = ({ input }: vscode.Tab) =>
  input instanceof vscode.TabInputTextDiff && input.original.scheme === "pi-bridge";

export function activeDiffKind(): "one" | "all" | undefined {
  const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
  return tab && (isOfAllFiles(tab) ? "all" : isOfOneFile(tab) ? "one" : undefined);
}

export async function openDiff(file: ChangedFile, options: vscode.TextDocumentShowOptions = {}): Promise<void> {
  const [base, now] = [vscode.Uri.parse(file.baseUri), vscode.Uri.parse(file.uri)];
  if (file.status === "deleted") await vscode.commands.executeCommand("vscode.open", base, options);
  else await vscode.commands.executeCommand("vscode.diff", base, now, `${file.path} (${TITLE})`, options);
}

export async function openAllDiffs(files: ChangedFile[]): Promise<void> {
  if (!files.length) return void vscode.window.showInformationMessage("This chat has no changes to review.");
  const sides = files
    .toSorted((a, b) => a.path.localeCompare(b.path))
    .map(({ uri, baseUri, status }) => [uri, baseUri, status === "deleted" ? "" : uri])
    .map((uris) => uris.map((uri) => (uri ? vscode.Uri.parse(uri) : undefined)));
  await close(isOfAllFiles);
  await vscode.commands.executeCommand("vscode.changes", TITLE, sides);
}

/** Closes the tabs that have nothing left to compare, once a file has been reviewed. */
export function closeDiff(baseUri = "", wasLast: boolean): void {
  const isOfIt = ({ input }: vscode.Tab) =>
    input instanceof vscode.TabInputTextDiff && !!baseUri && sameUri(baseUri, input.original);
  void close((tab) => isOfIt(tab) || (wasLast && isOfAllFiles(tab)));
}

function close(isMeant: (tab: vscode.Tab) => boolean) {
  const tabs = vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs.filter((tab) => !tab.isDirty && isMeant(tab)));
  return vscode.window.tabGroups.close(tabs, true);
}
