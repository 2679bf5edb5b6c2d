// The connection to pi-bridge, with typed messages.
import { homedir } from "node:os";
import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import { findServer, installServer } from "./install";
import type { Commands, Requests, ServerMessages, AskArguments } from "./protocol";

type Handlers = {
  [M in keyof ServerMessages]?: (params: ServerMessages[M]["params"]) => unknown;
};

/** An error as the answer leaves a question open in the transcript, where it takes nobody's keys. */
export const drawnAsCard = () => new lsp.ResponseError(lsp.LSPErrorCodes.RequestFailed, "It is drawn as a card");

class Client extends lsp.LanguageClient {
  protected override fillInitializeParams(params: lsp.InitializeParams): void {
    super.fillInitializeParams(params);
    const pi = { transcript: true, input: true, pick: true, save: true, diagnostics: true };
    params.capabilities.experimental = { pi };
  }
}

export class Server {
  readonly log = vscode.window.createOutputChannel("Pi", { log: true });
  /** Called when the server has died and was started again. */
  onRestart = () => {};
  /** Takes over asking for a question, which is done in the composer. */
  onAsk: (target: AskArguments) => unknown = () => {};
  private readonly listeners: [keyof ServerMessages, (params: never) => unknown][] = [];
  private starting?: Promise<Client>;

  constructor(private readonly context: vscode.ExtensionContext) {}

  on(handlers: Handlers): void {
    this.listeners.push(...(Object.entries(handlers) as typeof this.listeners));
  }

  /** For the light bulb. It installs nothing, and the server starts no pi until there is a chat. */
  startIfInstalled(): void {
    if (findServer(this.context)) this.client(false).catch(() => {});
  }

  async request<M extends keyof Requests>(method: M, params: Requests[M]["params"]): Promise<Requests[M]["result"]> {
    return (await this.client()).sendRequest(method, params);
  }

  async command<C extends keyof Commands>(command: C, argument: Commands[C]["params"]): Promise<void> {
    await (await this.client()).sendRequest("workspace/executeCommand", { command, arguments: [argument] });
  }

  async stop(): Promise<void> {
    await (await this.starting)?.stop(5000);
  }

  private async client(prestart = true): Promise<Client> {
    const starting = (this.starting ??= this.start(prestart));
    try {
      const client = await starting;
      await client.start(); // Waits for a restart, or tries one after too many crashes.
      return client;
    } catch (error) {
      if (this.starting === starting) this.starting = undefined;
      throw error;
    }
  }

  private async start(prestart: boolean): Promise<Client> {
    const settings = vscode.workspace.getConfiguration("pi");
    const piCommand = settings.get<string>("piCommand");
    const args = [...(prestart ? ["--prestart"] : []), ...(piCommand ? ["--pi", piCommand] : [])];
    const executable = {
      command: findServer(this.context) ?? (await installServer(this.context)),
      args: [...args, "--", ...settings.get<string[]>("piArguments", [])],
      options: { cwd: vscode.workspace.workspaceFolders?.[0]?.uri.fsPath ?? homedir() },
    };
    const client = new Client("pi-bridge", "pi-bridge", executable, {
      documentSelector: [{ scheme: "file" }, { scheme: "untitled" }],
      initializationOptions: () => vscode.workspace.getConfiguration("pi"),
      synchronize: { configurationSection: "pi" },
      outputChannel: this.log,
      revealOutputChannelOn: lsp.RevealOutputChannelOn.Never,
      middleware: {
        handleWorkDoneProgress: () => {}, // The status bar item says the same.
        provideInlayHints: () => [], // The code lens above the selection says the same.
        provideCompletionItem: () => undefined, // It is for composers, and ours is not a document.
        executeCommand: (command, values, next): unknown => {
          const target = values[0] as AskArguments | undefined;
          return command === "pi.ask" && target?.uri && !target.message ? this.onAsk(target) : next(command, values);
        },
      },
    });
    let starts = 0;
    client.onDidChangeState(({ newState }) => {
      if (newState !== lsp.State.Running) return;
      // Later than the client's own handlers, so that these replace them.
      void client.start().then(() => {
        this.listen(client);
        if (starts++) this.onRestart();
      });
    });
    await client.start();
    return client;
  }

  private listen(client: Client): void {
    client.onRequest("window/showMessageRequest", drawnAsCard);
    for (const method of new Set(this.listeners.map(([name]) => name))) {
      const deliver = (params: unknown) =>
        this.listeners.flatMap(([name, listener]) => (name === method ? [listener(params as never)] : []))[0];
      client.onNotification(method, (params) => void deliver(params));
      client.onRequest(method, deliver);
    }
  }
}
