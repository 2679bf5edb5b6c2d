// The rows of the transcript. Headings, status and buttons come from a block's fields, never from its text.
import { Component } from "preact";
import type { Block } from "../src/protocol";
import type { Row } from "./blocklist";
import { Attachments, Body, Buttons, open, press } from "./body";
import { copy, Counts, Icon, IconButton, single } from "./controls";
import { Question } from "./question";
import { attempt, unfold } from "./store";

const STATUS = {
  running: ["loading codicon-modifier-spin", "Running"],
  waiting: ["question", "Waiting"],
  done: ["check", "Done"],
  failed: ["error", "Failed"],
  cancelled: ["circle-slash", "Stopped"],
} as const;
const ACTION_ICONS = { rewind: "discard", fork: "repo-forked" };

const Prompt = ({ block }: { block: Block }) => (
  <article class="prompt" aria-label="You" data-block={block.id}>
    <div class="prompt-text">{block.body}</div>
    <Attachments block={block} />
    <div class="hover-tools">
      {block.actions.map((action) => (
        <IconButton
          icon={action.kind ? ACTION_ICONS[action.kind] : "run"}
          label={action.title}
          onClick={single(() => press(action))}
        />
      ))}
    </div>
  </article>
);

const Answer = ({ block, indent }: { block: Block; indent: string }) => (
  <article class={`answer ${indent}`} aria-label="pi" data-block={block.id}>
    <Body block={block} />
    <div class="hover-tools">
      <IconButton
        icon="copy"
        label="Copy the answer"
        onClick={({ target }) => attempt(copy(block.body, target as HTMLElement))}
      />
    </div>
  </article>
);

/** A tool, thinking, a notice or an answered question: one line, which opens. */
function Step({ block, isOpen, indent }: { block: Block; isOpen: boolean; indent: string }) {
  const [icon, status] = STATUS[block.status];
  const { title, folder, command, uri, more, added, removed = 0, durationText } = block;
  const canOpen = !!(block.body || command || block.attachments.length);
  return (
    <article
      class={`step ${block.kind} ${block.status} ${block.parent ? "nested" : ""} ${indent}`}
      data-block={block.id}
    >
      <div class="row">
        <button
          class="heading"
          aria-expanded={canOpen ? isOpen : undefined}
          title={[title, folder && `in ${folder}`, block.marks.join(", "), durationText].filter(Boolean).join("\n")}
          onClick={() => unfold(block.id, !isOpen)}
        >
          <Icon name={block.kind === "notice" && block.status === "done" ? "info" : icon} label={status} />
          <span class="title">{title}</span>
          {block.answer && <span class="muted clipped">{block.answer}</span>}
          {added !== undefined && <Counts added={added} removed={removed} />}
          <span class="remarks">
            {block.marks.map((mark) => (
              <span class="mark">{mark}</span>
            ))}
            {durationText && <span>{durationText}</span>}
            {folder && <span class="clipped folder">{folder}</span>}
          </span>
          {canOpen && <Icon name={isOpen ? "chevron-down" : "chevron-right"} />}
        </button>
        {uri && <IconButton icon="go-to-file" label="Open the file" onClick={() => open(uri, block.line)} />}
      </div>
      {isOpen && command && <pre class="output plain command">{command}</pre>}
      {isOpen && <Body block={block} />}
      {isOpen && <Attachments block={block} />}
      {block.detail && <div class="problems">{block.detail}</div>}
      {isOpen && more && (
        <button class="link" onClick={() => open(more)}>
          {block.kind === "notice" ? "Open the details" : "Open the whole output"}
        </button>
      )}
      <Buttons actions={block.actions} />
    </article>
  );
}

export class RowView extends Component<{ row: Row }> {
  override shouldComponentUpdate({ row }: { row: Row }): boolean {
    const old: Record<string, unknown> = this.props.row;
    return !!row.block?.needsAnswer || Object.entries(row).some(([name, value]) => old[name] !== value);
  }

  render({ row }: { row: Row }) {
    if (!row.block)
      return (
        <div class="row step stretch">
          <button class="heading" aria-expanded={row.isOpen} onClick={() => unfold(row.key, !row.isOpen)}>
            <Icon name={row.isOpen ? "chevron-down" : "chevron-right"} />
            <span>{row.stretch.text}</span>
          </button>
        </div>
      );
    const { block, isOpen } = row;
    const indent = row.isInStretch ? "in-stretch" : "";
    if (block.kind === "user") return <Prompt block={block} />;
    if (block.kind === "text") return <Answer block={block} indent={indent} />;
    return block.needsAnswer ? <Question block={block} /> : <Step block={block} isOpen={isOpen} indent={indent} />;
  }
}
