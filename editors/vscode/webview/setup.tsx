// The card that leads through what pi is missing. The server notices when that is mended, and the card goes.
import type { Problem } from "../src/protocol";
import { Icon, single } from "./controls";
import { call, command } from "./host";
import { attempt, store } from "./store";

/** The extension's setting for each of the server's command-line options. */
const SETTINGS: Record<string, string> = { "--pi": "pi.piCommand" };
const STEP_ICONS = { done: "pass", missing: "error", later: "circle-large" };

export function Setup({ message, command: fix, detail, pathOption, steps, needsLogin }: Problem) {
  const chat = store.current;
  const send = (message: string) => attempt(command("pi.send", { chat, message }));
  const parts = message.split("`");
  const setting = pathOption && SETTINGS[pathOption];
  return (
    <section class="card setup" role="alert">
      <strong>pi is not ready yet</strong>
      {!!steps?.length && (
        <div class="buttons">
          {steps.map(({ label, status }) => (
            <span class={`row ${status === "missing" ? "" : "muted"}`}>
              <Icon name={STEP_ICONS[status]} label={status} /> {label}
            </span>
          ))}
        </div>
      )}
      <p>{parts.map((part, index) => (index % 2 ? <code>{part}</code> : part))}</p>
      {setting && (
        <p>
          Or give its path in the setting <code>{setting}</code>.
        </p>
      )}
      {detail && (
        <details>
          <summary>Details</summary>
          {detail}
        </details>
      )}
      <div class="buttons">
        {needsLogin && chat ? (
          <button class="primary" onClick={single(() => send("/login"))}>
            Log in
          </button>
        ) : (
          fix && (
            <button class="primary" onClick={() => attempt(call("terminal", fix))}>
              Open a terminal with the command
            </button>
          )
        )}
        <button class="secondary" onClick={() => (chat ? send("/restart") : attempt(call("ready")))}>
          Check again
        </button>
      </div>
    </section>
  );
}
