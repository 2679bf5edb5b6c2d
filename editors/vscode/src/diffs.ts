// The tabs that compare a file with its text before pi changed it.
import * as vscode from "vscode";
import { sameUri } from "./buffers";

/** Closes a file's diff tabs, once it has been reviewed and there is nothing left to compare. */
export function closeDiff(baseUri = ""): void {
  const isOurs = ({ input, isDirty }: vscode.Tab) =>
    !isDirty && input instanceof vscode.TabInputTextDiff && baseUri && sameUri(baseUri, input.original);
  void vscode.window.tabGroups.close(
    vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs.filter(isOurs)),
    true,
  );
}
