// One block of the transcript. Headings, status and buttons come from its fields, never from its text.
import { Component } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Action, Attachment, Block } from "../src/protocol";
import { Counts, Icon, IconButton, isComposing } from "./controls";
import { call, command, request } from "./host";
import { Markdown } from "./markdown";
import { attempt, receive, store } from "./store";

type Props = { block: Block };

const STATUS = {
  running: ["loading codicon-modifier-spin", "Running"],
  waiting: ["question", "Waiting"],
  done: ["check", "Done"],
  failed: ["error", "Failed"],
  cancelled: ["circle-slash", "Stopped"],
} as const;
const ATTACHMENT_ICONS = {
  file: "file",
  diagnostics: "warning",
  image: "file-media",
  note: "note",
  skill: "book",
  place: "target",
};
const ACTION_ICONS = { rewind: "discard", fork: "repo-forked" };
const DIFF_CLASSES: Record<string, string> = { "+": "inserted", "-": "deleted", "@": "muted" };
const MOST_DIFF_LINES = 2000;
const SETTLE_MS = 500;

const press = (action: Action) => attempt(call("command", action.command, action.arguments[0]));
const open = (uri: string, line?: number) => attempt(call("open", uri, line));

function Body({ block }: Props) {
  if (!block.body) return null;
  if (block.format === "markdown") return <Markdown text={block.body} />;
  const lines = block.format === "diff" ? block.body.split("\n") : [];
  const rest = lines.splice(MOST_DIFF_LINES).join("\n");
  return (
    <pre class={`output ${block.format}`} tabIndex={0}>
      {lines.map((line) => (
        <div class={DIFF_CLASSES[line.charAt(0)]}>{line || " "}</div>
      ))}
      {block.format === "diff" ? rest : block.body}
    </pre>
  );
}

function Chip({ kind, label, uri, line }: Attachment) {
  const inside = [<Icon name={ATTACHMENT_ICONS[kind]} />, <span class="clipped">{label}</span>];
  return uri ? (
    <button class="chip" title={label} onClick={() => open(uri, line)}>
      {inside}
    </button>
  ) : (
    <span class="chip">{inside}</span>
  );
}

const Prompt = ({ block }: Props) => (
  <article class="prompt" aria-label="You">
    <div class="prompt-text">{block.body}</div>
    {block.attachments.length > 0 && (
      <div class="chips">
        {block.attachments.map((one) => (
          <Chip {...one} />
        ))}
      </div>
    )}
    <div class="prompt-actions">
      {block.actions.map((action) => (
        <IconButton
          icon={action.kind ? ACTION_ICONS[action.kind] : "run"}
          label={action.title}
          onClick={() => press(action)}
        />
      ))}
    </div>
  </article>
);

const Buttons = ({ actions }: { actions: Action[] }) => (
  <div class="buttons">
    {actions.map((action, index) => (
      <button class={index ? "secondary" : "primary"} onClick={() => press(action)}>
        {action.title}
      </button>
    ))}
  </div>
);

/** A tool, thinking, a notice or an answered question: one line, which opens. */
function Step({ block }: Props) {
  const [choice, choose] = useState<boolean>();
  const isOpen = choice ?? block.startsOpen;
  const [icon, status] = STATUS[block.status];
  const { uri, more, added, removed = 0, durationText } = block;
  return (
    <article class={`step ${block.kind} ${block.status} ${block.parent ? "nested" : ""}`}>
      <div class="row">
        <button
          class="heading"
          aria-expanded={block.body ? isOpen : undefined}
          title={block.title}
          onClick={() => choose(!isOpen)}
        >
          <Icon name={block.kind === "notice" && block.status === "done" ? "info" : icon} label={status} />
          <span class="title">{block.title}</span>
          {block.answer && <span class="muted clipped">{block.answer}</span>}
          {block.marks.map((mark) => (
            <span class="mark">{mark}</span>
          ))}
          {added !== undefined && <Counts added={added} removed={removed} />}
          {durationText && <span class="muted duration">{durationText}</span>}
          {block.body && <Icon name={isOpen ? "chevron-down" : "chevron-right"} />}
        </button>
        {uri && <IconButton icon="go-to-file" label="Open the file" onClick={() => open(uri, block.line)} />}
      </div>
      {isOpen && <Body block={block} />}
      {isOpen && block.detail && <div class="problems">{block.detail}</div>}
      {isOpen && more && (
        <button class="link" onClick={() => open(more)}>
          Open the whole output
        </button>
      )}
      {block.actions.length > 0 && <Buttons actions={block.actions} />}
    </article>
  );
}

/** False for a moment after a card has come, or has moved because another has gone. A click then was not meant for it. */
function useIsSettled(): boolean {
  const questions = store.chat?.state.questions;
  const [settledAt, settle] = useState<number>();
  useEffect(() => {
    const timer = setTimeout(() => settle(questions), SETTLE_MS);
    return () => (clearTimeout(timer), settle(undefined));
  }, [questions]);
  return settledAt === questions;
}

/** An open question, as a card. It never takes the focus, so that no key meant for something else can answer it. */
function Question({ block }: Props) {
  const { input, reasonFor } = block;
  const [text, setText] = useState(block.typed ?? input?.prefill ?? "");
  function type(typed: string) {
    setText(typed);
    attempt(request("pi/saveAnswer", { chat: store.current, question: block.id, text: typed }));
  }
  const isSettled = useIsSettled();
  function answer(given?: string, reason?: string) {
    attempt(command("pi.answer", { chat: store.current, question: block.id, answer: given, reason }));
    receive({ type: "focus" }); // The card is about to go, and would take the focus with it.
  }
  const submit = () => (input ? answer(text) : text.trim() && answer(reasonFor, text));
  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || isComposing(event) || (input?.multiline && !event.ctrlKey && !event.metaKey)) return;
    event.preventDefault();
    submit();
  }
  const label = input ? input.placeholder || "Your answer" : `${reasonFor}, and tell pi why`;
  return (
    <article class="card" aria-label={`Question: ${block.title}`}>
      <div class="row">
        <Icon name="question" />
        <strong>{block.title}</strong>
        <IconButton icon="close" label="Dismiss" onClick={() => answer()} />
      </div>
      <Body block={block} />
      {block.detail && <div class="detail">{block.detail}</div>}
      {block.actions.length > 0 && (
        <div class="buttons">
          {block.actions.map(({ title }, index) => (
            <button
              class={index ? "secondary" : "primary"}
              aria-disabled={!isSettled}
              onClick={() => isSettled && answer(title, title === reasonFor ? text : undefined)}
            >
              {title}
            </button>
          ))}
        </div>
      )}
      {(input || reasonFor) && (
        <textarea
          rows={input?.multiline ? 5 : 1}
          placeholder={label}
          aria-label={label}
          value={text}
          onInput={(event) => type(event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
      )}
      {input && (
        <div class="buttons">
          <button class="primary" onClick={submit}>
            Answer
          </button>
        </div>
      )}
    </article>
  );
}

export class BlockView extends Component<Props> {
  override shouldComponentUpdate = ({ block }: Props) => block !== this.props.block || block.needsAnswer;

  render({ block }: Props) {
    if (block.kind === "user") return <Prompt block={block} />;
    if (block.kind === "text")
      return (
        <article class="answer" aria-label="pi">
          <Markdown text={block.body} />
        </article>
      );
    return block.needsAnswer ? <Question block={block} /> : <Step block={block} />;
  }
}
