// Where the chat's page is: in the side bar's view, or in an editor tab. It is in one of them at a time.
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

export interface SurfaceListener {
  /** There is a new page, or none. */
  replaced: (webview?: vscode.Webview) => void;
  visibilityChanged: () => void;
}

export class Surface implements vscode.WebviewViewProvider, vscode.WebviewPanelSerializer {
  private view?: vscode.WebviewView;
  private tab?: vscode.WebviewPanel;

  constructor(
    private readonly root: vscode.Uri,
    private readonly listener: SurfaceListener,
  ) {}

  get isVisible(): boolean {
    return (this.tab ?? this.view)?.visible ?? false;
  }

  /** Where to open a file, so that it does not cover the chat. */
  get columnForFiles(): vscode.ViewColumn | undefined {
    const other = vscode.window.tabGroups.all.find(({ viewColumn }) => viewColumn !== this.tab?.viewColumn);
    return this.tab && (other?.viewColumn ?? vscode.ViewColumn.Beside);
  }

  set badge(value: number) {
    if (this.view && value !== (this.view.badge?.value ?? 0))
      this.view.badge = { value, tooltip: "pi needs an answer" };
  }

  async reveal(focus: boolean): Promise<void> {
    if (this.tab) this.tab.reveal(undefined, !focus);
    else await vscode.commands.executeCommand("pi.chat.focus", { preserveFocus: !focus });
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    view.onDidDispose(() => this.view === view && ((this.view = undefined), this.tab || this.listener.replaced()));
    view.onDidChangeVisibility(this.listener.visibilityChanged);
    if (!this.tab) this.load(view.webview);
  }

  async moveToTab(): Promise<void> {
    if (this.tab) return;
    const options = { retainContextWhenHidden: true };
    await this.deserializeWebviewPanel(
      vscode.window.createWebviewPanel("pi.tab", "Pi", vscode.ViewColumn.Beside, options),
    );
    await vscode.commands.executeCommand("workbench.action.lockEditorGroup"); // Files then open beside it.
  }

  async moveToSideBar(): Promise<void> {
    this.tab?.dispose();
    await vscode.commands.executeCommand("setContext", "pi.isInTab", false);
  }

  async deserializeWebviewPanel(tab: vscode.WebviewPanel): Promise<void> {
    this.tab = tab;
    tab.iconPath = vscode.Uri.joinPath(this.root, "media", "pi.svg");
    tab.onDidChangeViewState(this.listener.visibilityChanged);
    tab.onDidDispose(() => {
      this.tab = undefined;
      this.listener.replaced();
      void vscode.commands.executeCommand("setContext", "pi.isInTab", false);
    });
    this.load(tab.webview);
    await vscode.commands.executeCommand("setContext", "pi.isInTab", true); // That disposes of the view.
  }

  private load(webview: vscode.Webview): void {
    const out = vscode.Uri.joinPath(this.root, "out");
    const url = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(out, name)).toString();
    const [nonce, source] = [randomUUID(), webview.cspSource];
    const policy = [
      "default-src 'none'",
      ...["style-src", "font-src", "connect-src"].map((kind) => `${kind} ${source}`),
      `script-src 'nonce-${nonce}'`,
      "img-src data:; worker-src blob:; base-uri 'none'; form-action 'none'",
    ].join("; ");
    webview.options = { enableScripts: true, localResourceRoots: [out] };
    this.listener.replaced(webview);
    webview.html = `<!doctype html><html lang="en"><head><meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="${policy}">
      <link rel="stylesheet" href="${url("style.css")}"><title>Pi</title></head>
      <body><script nonce="${nonce}" src="${url("webview.js")}"></script></body></html>`;
  }
}
