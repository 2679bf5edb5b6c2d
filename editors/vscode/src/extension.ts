import * as vscode from "vscode";
import { serveBuffers } from "./buffers";
import { Chats } from "./chats";
import { registerCommands } from "./commands";
import { serveContext } from "./context";
import { decorate } from "./decorations";
import { relayLanguages } from "./languages";
import { serveNotebooks } from "./notebooks";
import { Panel } from "./panel";
import { followLaunchSettings } from "./relaunch";
import { registerReview } from "./reviewing";
import { askSecret } from "./secrets";
import { Server } from "./server";
import { showStatus } from "./status";

let running: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = (running = new Server(context));
  const chats = new Chats(server, context.workspaceState);
  const panel = new Panel(context.extensionUri, server, chats);
  server.onAsk = ({ uri = "", range }) => panel.attach({ uri, range });
  server.on({
    "pi/input": async ({ title }) => (await vscode.window.showInputBox({ title })) ?? null,
    "pi/askSecret": askSecret,
  });
  serveNotebooks(server);
  context.subscriptions.push(
    server.log,
    serveBuffers(server),
    serveContext(server),
    relayLanguages(server),
    decorate(chats),
    showStatus(server, chats, panel),
    registerCommands(server, chats, panel),
    registerReview(server, chats),
    followLaunchSettings(server, chats),
    panel.register(),
  );
  // Wait a moment, so that a command or view that activated the extension starts the server first, with pi.
  setTimeout(() => void server.startIfInstalled().catch(() => {}), 200);
}

export const deactivate = () => running?.stop();
