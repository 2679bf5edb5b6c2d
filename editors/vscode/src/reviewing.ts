// Review as a flow: deciding on a hunk or a file, and going on to the next, in the kind of view that the user is in.
import * as vscode from "vscode";
import { sameUri } from "./buffers";
import type { Chats } from "./chats";
import { activeDiffKind, openAllDiffs, openDiff } from "./diffs";
import type { DecideHunkParams, HunkPlace } from "./protocol";
import type { Server } from "./server";

type Decision = DecideHunkParams["decision"];

// A decision that comes this soon after the last was meant for that one, as with a double click.
const SETTLE_MS = 350;

export function registerReview(server: Server, chats: Chats): vscode.Disposable {
  let readyAt = 0;
  let lastContext = "";
  const files = () => [...chats.all.values()].flatMap(({ changes }) => [...changes.values()]);
  const changedFile = (uri?: vscode.Uri) => uri && files().find((file) => sameUri(file.uri, uri));

  function cursor() {
    const editor = vscode.window.activeTextEditor;
    return { uri: editor?.document.uri.toString(), line: editor?.selection.active.line ?? 0 };
  }

  async function goTo(place: HunkPlace | null, view: ReturnType<typeof activeDiffKind>): Promise<void> {
    if (!place) return void vscode.window.setStatusBarMessage("pi: there is nothing left to review", 4000);
    const [uri, selection] = [vscode.Uri.parse(place.uri), new vscode.Selection(place.line, 0, place.line, 0)];
    const [editor, file] = [vscode.window.activeTextEditor, changedFile(uri)];
    if (editor && sameUri(place.uri, editor.document.uri)) {
      editor.selection = selection;
      editor.revealRange(selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
    } else if (view === "all")
      await vscode.commands.executeCommand("multiDiffEditor.goToNextChange").then(undefined, () => {});
    else if (view && file) await openDiff(file, { selection });
    else await vscode.window.showTextDocument(uri, { selection });
  }

  async function decide(work: () => Promise<HunkPlace | null>): Promise<void> {
    if (Date.now() < readyAt) return;
    const view = activeDiffKind();
    readyAt = Infinity;
    try {
      await goTo(await work(), view);
    } finally {
      readyAt = Date.now() + SETTLE_MS;
    }
  }

  const decideHunk = (params: DecideHunkParams) => decide(() => server.request("pi/decideHunk", params));
  const decideFile = (decision: Decision, uri?: string, chat?: string) =>
    decide(async () => {
      if (!uri) throw new Error("Open a file that pi has changed first.");
      await server.request(`pi/${decision}`, { chat, uri });
      return server.request("pi/findHunk", { uri, direction: "next" });
    });
  const move = (direction: "next" | "previous") => async () =>
    goTo(await server.request("pi/findHunk", { ...cursor(), direction }), activeDiffKind());
  const ofHunk = (decision: Decision) => () => decideHunk({ decision, ...cursor(), uri: cursor().uri ?? "" });
  const ofFile = (decision: Decision) => (uri?: unknown) =>
    decideFile(decision, uri instanceof vscode.Uri ? uri.toString() : cursor().uri);

  server.onDecision = (decision, { chat, uri = "", hunk }) =>
    hunk ? decideHunk({ decision, chat, uri, hunk }) : decideFile(decision, uri, chat);

  function tellContext() {
    const paths = files().flatMap(({ uri }) => [vscode.Uri.parse(uri).path, vscode.Uri.parse(uri).fsPath]);
    const isChanged = !!changedFile(vscode.window.activeTextEditor?.document.uri);
    if (lastContext === (lastContext = `${isChanged} ${paths.join("\n")}`)) return;
    void vscode.commands.executeCommand("setContext", "pi.changedPaths", paths);
    void vscode.commands.executeCommand("setContext", "pi.fileHasChanges", isChanged);
  }

  const commands = {
    reviewChanges: async () => openAllDiffs([...(await chats.ensure()).changes.values()]),
    nextChange: move("next"),
    previousChange: move("previous"),
    keepChange: ofHunk("keep"),
    rejectChange: ofHunk("reject"),
    keepFile: ofFile("keep"),
    rejectFile: ofFile("reject"),
  };
  return vscode.Disposable.from(
    chats.onDidChange(tellContext),
    vscode.window.onDidChangeActiveTextEditor(tellContext),
    ...Object.entries(commands).map(([name, run]) => vscode.commands.registerCommand(`pi.${name}`, run)),
  );
}
