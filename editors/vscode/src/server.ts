// The connection to pi-bridge, with typed messages.
import { homedir } from "node:os";
import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import { environmentSince } from "./environment";
import { hiding } from "./hidden";
import { findOwnServer, findUsersServer, installOwnServer } from "./install";
import {
  type AskArguments,
  type Commands,
  PROTOCOL_VERSION,
  type Requests,
  type ReviewParams,
  type ServerMessages,
} from "./protocol";
import { withoutKey } from "./secrets";

/** The server has a copy of the documents with these schemes. */
export const SYNCED = ["file", "untitled", "vscode-notebook-cell"];

type Handlers = {
  [M in keyof ServerMessages]?: (params: ServerMessages[M]["params"]) => unknown;
};

/** The server's flags that say how to start pi. */
function flags(): string[] {
  const settings = vscode.workspace.getConfiguration("pi");
  const piCommand = settings.get<string>("piCommand");
  return [...(piCommand ? ["--pi", piCommand] : []), "--", ...settings.get<string[]>("piArguments", [])];
}

class Client extends lsp.LanguageClient {
  /** The program, if it is not the extension's own. */
  usersServer?: string;
  variablesAtStart: NodeJS.ProcessEnv = {};

  /** The version that the server announced. The first release announced none. */
  get protocolVersion(): number {
    const experimental = this.initializeResult?.capabilities.experimental as
      { pi?: { protocolVersion?: number } } | undefined;
    return experimental?.pi?.protocolVersion ?? 1;
  }

  protected override fillInitializeParams(params: lsp.InitializeParams): void {
    super.fillInitializeParams(params);
    const pi = { transcript: true, cards: true, input: true, pick: true, save: true, diagnostics: true };
    params.capabilities.experimental = {
      pi: { ...pi, secrets: true, environment: true, languages: true, terminal: true, notebooks: true },
    };
    this.variablesAtStart = { ...process.env };
  }
}

export class Server {
  readonly log = vscode.window.createOutputChannel("Pi", { log: true });
  /** Awaited before each request and command, so that the server knows what has come before. */
  beforeRequest = async () => {};
  /** Called in place of `pi.ask` with no message, so that the user types it in the composer. */
  onAsk: (target: AskArguments) => unknown = () => {};
  /** Called in place of `pi.keep` and `pi.reject` of a hunk or a file, so that the user is taken to the next. */
  onDecision: (decision: "keep" | "reject", target: ReviewParams) => unknown = () => {};
  private readonly listeners: [keyof ServerMessages, (params: never) => unknown][] = [];
  private readonly startListeners: ((isRestart: boolean) => void)[] = [];
  private starts = 0;
  private starting?: Promise<Client>;
  private stopping?: Promise<void>;
  /** Set once the user's server has turned out to have another protocol version. */
  private usesOwnServer = false;
  private flagsAtStart: string[] = [];

  constructor(private readonly context: vscode.ExtensionContext) {}

  on(handlers: Handlers): void {
    this.listeners.push(...(Object.entries(handlers) as typeof this.listeners));
  }

  /** The listener is called whenever a server has started, the first one too. */
  whenStarted(listener: (isRestart: boolean) => void): void {
    this.startListeners.push(listener);
  }

  /** Starts the server for the light bulb's sake. It installs nothing, and no pi starts until there is a chat. */
  async startIfInstalled(): Promise<void> {
    if (this.find() && !(await this.connect(false))) await this.startIfInstalled();
  }

  async request<M extends keyof Requests>(method: M, params: Requests[M]["params"]): Promise<Requests[M]["result"]> {
    const client = await this.client();
    await this.beforeRequest();
    return client.sendRequest(method, withoutKey(method, params));
  }

  /** For what matters only to a server that runs. It starts none, and ignores a failure. */
  async inform<M extends keyof Requests>(method: M, params: Requests[M]["params"]): Promise<void> {
    const client = await this.starting?.catch(() => undefined);
    if (client?.isRunning() && client.protocolVersion === PROTOCOL_VERSION)
      await client.sendRequest(method, withoutKey(method, params)).catch(() => {});
  }

  async command<C extends keyof Commands>(command: C, argument: Commands[C]["params"]): Promise<void> {
    const client = await this.client();
    await this.beforeRequest();
    await client.sendRequest("workspace/executeCommand", { command, arguments: [argument] });
  }

  async stop(): Promise<void> {
    await (await this.starting)?.stop(5000);
  }

  /** Whether a server runs that would start pi otherwise than the settings now say. */
  get hasOldFlags(): boolean {
    return !!this.starting && JSON.stringify(this.flagsAtStart) !== JSON.stringify(flags());
  }

  async restart(): Promise<void> {
    const old = this.starting;
    this.starting = undefined;
    this.stopping = old?.then((client) => client.dispose(5000)).catch(() => {});
    await this.connect(false);
  }

  private findUsers(): string | undefined {
    return this.usesOwnServer ? undefined : findUsersServer();
  }

  private find(): string | undefined {
    return this.findUsers() ?? findOwnServer(this.context);
  }

  /** The running client. If the loop repeats, it is with the extension's own server, which connects or throws. */
  private async client(): Promise<Client> {
    for (;;) {
      const client = await this.connect(true);
      if (client) return client;
    }
  }

  /** Starts a server if none runs. Returns nothing if it was the user's, and had to be stopped for its version. */
  private async connect(prestart: boolean): Promise<Client | undefined> {
    const starting = (this.starting ??= this.start(prestart));
    let client: Client;
    try {
      client = await starting;
      await client.start(); // Waits for a restart, or tries one after too many crashes.
    } catch (error) {
      if (this.starting === starting) this.starting = undefined;
      throw error;
    }
    // Checked every time, because the program may have been replaced before a restart.
    if (client.protocolVersion === PROTOCOL_VERSION) return client;
    const problem = `is too ${client.protocolVersion < PROTOCOL_VERSION ? "old" : "new"} for this extension`;
    const program = client.usersServer;
    if (this.starting === starting) {
      [this.starting, this.usesOwnServer] = [undefined, true];
      this.stopping = client.stop(5000).catch(() => {});
      if (program) void vscode.window.showWarningMessage(`pi-bridge ${problem}. Using its own in place of ${program}.`);
    }
    if (!program) throw new Error(`The extension's own pi-bridge ${problem}. Install the extension again.`);
    return undefined;
  }

  private async start(prestart: boolean): Promise<Client> {
    await this.stopping; // Two clients cannot register the same commands.
    this.flagsAtStart = flags();
    const usersServer = this.findUsers();
    const executable = {
      command: this.find() ?? (await installOwnServer(this.context)),
      args: [...(prestart ? ["--prestart"] : []), ...this.flagsAtStart],
      options: { cwd: vscode.workspace.workspaceFolders?.[0]?.uri.fsPath ?? homedir() },
    };
    const client = new Client("pi-bridge", "pi-bridge", executable, {
      documentSelector: SYNCED.map((scheme) => ({ scheme })),
      initializationOptions: () => vscode.workspace.getConfiguration("pi"),
      synchronize: { configurationSection: "pi" },
      outputChannel: this.log,
      revealOutputChannelOn: lsp.RevealOutputChannelOn.Never,
      middleware: {
        ...hiding,
        handleWorkDoneProgress: () => {}, // The status bar item says the same.
        provideInlayHints: () => [], // The code lens above the selection says the same.
        provideCompletionItem: () => undefined, // It is for composers, and ours is not a document.
        executeCommand: (command, values, next): unknown => {
          const target = values[0] as AskArguments | undefined;
          if (target?.uri && (command === "pi.keep" || command === "pi.reject"))
            return this.onDecision(command === "pi.keep" ? "keep" : "reject", target);
          return command === "pi.ask" && target?.uri && !target.message ? this.onAsk(target) : next(command, values);
        },
      },
    });
    client.usersServer = usersServer;
    client.onDidChangeState(({ newState }) => {
      if (newState !== lsp.State.Running) return;
      // Once the start is complete, so that requests can be sent.
      void client.start().then(() => {
        this.listen(client);
        // Asking for the client replaces one of another version, whose successor then comes here too.
        if (client.protocolVersion !== PROTOCOL_VERSION) return void (this.starts && this.client().catch(() => {}));
        const isRestart = this.starts++ > 0;
        this.startListeners.forEach((listener) => listener(isRestart));
      });
    });
    await client.start();
    return client;
  }

  private listen(client: Client): void {
    client.onRequest("pi/environment", () => environmentSince(client.variablesAtStart));
    for (const method of new Set(this.listeners.map(([name]) => name))) {
      const deliver = (params: unknown) =>
        this.listeners.flatMap(([name, listener]) => (name === method ? [listener(params as never)] : []))[0];
      client.onNotification(method, (params) => void deliver(params));
      client.onRequest(method, deliver);
    }
  }
}
