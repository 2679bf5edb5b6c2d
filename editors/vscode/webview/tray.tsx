// What stands between the transcript and the composer: changed files, the queue and extensions' widgets.
import { useState } from "preact/hooks";
import type { ChangedFile, ChatState, NextStep, Widget } from "../src/protocol";
import { Counts, Icon, IconButton, single, useIsSettled } from "./controls";
import { call, command, request } from "./host";
import { attempt, type Shown } from "./store";

function Steps({ chat, state }: { chat: string; state: ChatState }) {
  const button = (method: "pi/undoRun" | "pi/redoRun", next?: NextStep) =>
    next && (
      <button
        class="heading"
        title={`${next.label}: ${next.detail}`}
        onClick={single(() => attempt(request(method, { chat, step: next.step })))}
      >
        <span class="link">{next.label}</span>
        <span class="clipped muted">{next.detail}</span>
      </button>
    );
  // The tray grows upward, so with Redo on top, Undo stays under the pointer.
  return (
    <div class="steps">
      {button("pi/redoRun", state.nextRedo)}
      {button("pi/undoRun", state.nextUndo)}
    </div>
  );
}

export function Changes({ chat: { id: chat, changes, state } }: { chat: Shown }) {
  const [isOpen, setOpen] = useState(true);
  const files = [...changes.values()].sort((a, b) => a.path.localeCompare(b.path));
  const { review } = state;
  // Rows move when one comes or goes, here or below.
  const isSettled = useIsSettled(`${files.map(({ uri }) => uri).join()} ${state.queue.length} ${state.widgets.length}`);
  const decide = (method: "pi/keep" | "pi/reject", uri?: string) =>
    single(() => isSettled && attempt(request(method, { chat, uri })));
  const undo = (state.nextUndo || state.nextRedo) && !state.activity && <Steps chat={chat} state={state} />;
  if (!files.length) return undo || null;
  const row = ({ uri, path, status, added, removed, cause }: ChangedFile) => (
    <li class="row" key={uri}>
      <button class="heading" title={`Compare ${path}`} onClick={() => attempt(call("openDiff", chat, uri))}>
        <Icon name={`diff-${{ created: "added", deleted: "removed", modified: "modified" }[status]}`} label={status} />
        <span class="title">{path.slice(path.lastIndexOf("/") + 1)}</span>
        <Counts added={added} removed={removed} />
        <span class="remarks">
          <span class="clipped folder">{path.slice(0, Math.max(path.lastIndexOf("/"), 0))}</span>
        </span>
      </button>
      <IconButton icon="check" label={`Keep ${path}`} isDisabled={!isSettled} onClick={decide("pi/keep", uri)} />
      <IconButton icon="discard" label={`Reject ${path}`} isDisabled={!isSettled} onClick={decide("pi/reject", uri)} />
      {cause && (
        <span class="clipped muted cause" title={cause}>
          {cause}
        </span>
      )}
    </li>
  );
  return (
    <>
      {undo}
      <section class="changes" aria-label="Changed files">
        <div class="row wraps">
          <button class="heading" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
            <Icon name={isOpen ? "chevron-down" : "chevron-right"} />
            <span>{review.files === 1 ? "1 file" : `${review.files} files`}</span>
            <Counts added={review.added} removed={review.removed} />
          </button>
          <IconButton icon="diff-multiple" label="Review all files" onClick={() => attempt(call("openDiff", chat))} />
          <button class="link" aria-disabled={!isSettled} onClick={decide("pi/reject")}>
            Reject all
          </button>
          <button class="primary" aria-disabled={!isSettled} onClick={decide("pi/keep")}>
            Keep all
          </button>
        </div>
        {isOpen && <ul>{files.map(row)}</ul>}
      </section>
    </>
  );
}

export function Queue({ chat }: { chat: Shown }) {
  const takeBack = () => attempt(command("pi.send", { chat: chat.id, message: "/dequeue" }));
  return chat.state.queue.length ? (
    <section class="row queue" aria-label="Queued messages">
      <ul>
        {chat.state.queue.map(({ text, delivery }) => (
          <li class="clipped" title={text}>
            <span class="muted">{delivery === "steer" ? "Steer" : "Then"}</span> {text}
          </li>
        ))}
      </ul>
      <IconButton icon="edit" label="Take the queue back" onClick={takeBack} />
    </section>
  ) : null;
}

export const Widgets = ({ state, placement }: { state?: ChatState; placement: Widget["placement"] }) => (
  <>
    {state?.widgets.map(
      (widget) =>
        widget.placement === placement && (
          <div class="widget">
            {widget.lines.map((line) => (
              <div>{line || " "}</div>
            ))}
          </div>
        ),
    )}
  </>
);
