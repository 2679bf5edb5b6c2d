// The panel's page.
import { render } from "preact";
import { useLayoutEffect, useReducer, useState } from "preact/hooks";
import type { Tab, ToWebview } from "../src/messages";
import type { ChatState } from "../src/protocol";
import { Composer } from "./composer";
import { Icon, IconButton, single } from "./controls";
import { Find } from "./find";
import { call, listen } from "./host";
import { pick } from "./picker";
import { watchPresses, whenReleased } from "./pressing";
import { Setup } from "./setup";
import { attempt, receive, report, store } from "./store";
import { Transcript } from "./transcript";
import { Changes, Queue, Widgets } from "./tray";

const STANDING_ICONS = {
  working: "loading codicon-modifier-spin",
  waiting: "bell-dot",
  failed: "error",
  unread: "circle-filled",
};

const TabView = ({ id, title, standing, standingText }: Tab) => (
  <div class={`row tab ${id === store.current ? "current" : ""}`} key={id}>
    <button
      class="heading"
      aria-current={id === store.current}
      title={title}
      onClick={() => (attempt(call("select", id)), store.focus())}
    >
      {standing !== "idle" && <Icon name={STANDING_ICONS[standing]} label={standingText} />}
      <span class="title">{title}</span>
    </button>
    <IconButton icon="close" label={`Close ${title}`} onClick={single(() => attempt(call("close", id)))} />
  </div>
);

const Welcome = () => (
  <div class="welcome">
    <div class="logo" aria-hidden>
      π
    </div>
    <p>pi works on your open files, unsaved changes included. Each run can be reviewed and undone.</p>
  </div>
);

function Footer({ activity, statuses, usage: { contextText, costText, rows } }: ChatState) {
  const [isOpen, setOpen] = useState(false);
  return (
    <footer class="row muted">
      <span class="clipped" role="status">
        {activity}
      </span>
      <span class="clipped grows">{statuses.join(" · ")}</span>
      <button
        class="picker"
        title="Usage"
        aria-expanded={isOpen}
        onClick={() => setOpen(!isOpen)}
        onBlur={() => setOpen(false)}
      >
        {contextText ? `${contextText} context · ${costText}` : costText}
      </button>
      {isOpen && rows.length > 0 && (
        <dl class="menu usage" aria-label="Usage">
          {rows.map(({ label, text }) => [<dt>{label}</dt>, <dd>{text}</dd>])}
        </dl>
      )}
    </footer>
  );
}

function handle(message: ToWebview): void {
  if (message.type === "pi/pick") pick(message.params);
  else if (message.type !== "fonts") receive(message);
  else for (const [name, value] of Object.entries(message.variables)) document.body.style.setProperty(name, value);
}

function onKeyDown(event: KeyboardEvent): void {
  const isCommand = navigator.userAgent.includes("Mac") ? event.metaKey : event.ctrlKey;
  if (event.code !== "KeyF" || !isCommand || event.shiftKey || event.altKey) return;
  event.preventDefault();
  event.stopPropagation(); // Or VS Code opens its own, in the editor.
  receive({ type: "find" });
}

function App() {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  useLayoutEffect(() => {
    store.redraw = () => whenReleased(redraw);
    watchPresses();
    listen(handle);
    document.addEventListener("keydown", onKeyDown);
    for (const type of ["focus", "focusin"]) addEventListener(type, () => attempt(call("focused")));
    addEventListener("focus", () => {
      setTimeout(() => document.activeElement === document.body && getSelection()?.type === "None" && store.focus());
    });
    attempt(call("ready"));
  }, []);
  const { chat, tabs, error } = store;
  const problem = chat ? chat.state.problem : store.problem;
  // A chat whose pi failed to start needs no card, because it has a notice in its transcript.
  const isExplained = chat?.blocks.size && !problem?.command;
  // A login's own card takes its place.
  const setup = problem && !isExplained && !chat?.state.needsAnswer && <Setup {...problem} />;
  const isErrorShownElsewhere = error?.isSetup || error?.message === problem?.message;
  return (
    <>
      {tabs.length > 1 && <nav aria-label="Chats">{tabs.map(TabView)}</nav>}
      {chat && store.finds > 0 && <Find key={chat.id} chat={chat.id} />}
      {chat?.blocks.size ? (
        <Transcript key={chat.id} chat={chat} />
      ) : store.current && !chat ? (
        <div class="welcome" />
      ) : (
        <Welcome />
      )}
      <div class="bottom">
        {setup}
        {chat && <Changes chat={chat} />}
        {chat && <Queue chat={chat} />}
        <Widgets state={chat?.state} placement="aboveEditor" />
        {error && !isErrorShownElsewhere && (
          <div class="row refusal" role="alert">
            <span class="grows">{error.message}</span>
            <IconButton icon="close" label="Dismiss" onClick={() => report(undefined)} />
          </div>
        )}
        <Composer />
        <Widgets state={chat?.state} placement="belowEditor" />
        {chat && <Footer {...chat.state} />}
      </div>
    </>
  );
}

render(<App />, document.body);
