// The parts that several kinds of block have: a body, attachments and buttons.
import { useEffect, useRef, useState } from "preact/hooks";
import type { Action, Attachment, Block } from "../src/protocol";
import { Icon, Picture, single } from "./controls";
import { call, request } from "./host";
import { clickOnEnter, linkIfFile, openLink } from "./links";
import { Markdown } from "./markdown";
import { useUnlessSelected } from "./selecting";
import { attempt, store, unfold } from "./store";
import { piecesOf } from "./words";

const ATTACHMENT_ICONS = {
  file: "file",
  diagnostics: "warning",
  image: "file-media",
  note: "note",
  skill: "book",
  place: "target",
};
const DIFF_CLASSES: Record<string, string> = { "+": "inserted", "-": "deleted", "@": "muted" };
const MOST_DIFF_LINES = 2000;

export const press = (action: Action) => attempt(call("command", action.command, action.arguments[0]));
export const open = (uri: string, line?: number) => attempt(call("open", uri, line));

/** An output has many paths, so each is looked up only when the pointer comes to it. */
const Linked = ({ text }: { text: string }) => (
  <span
    onPointerOver={({ target }) => linkIfFile(target as HTMLElement)}
    onClick={({ target }) => attempt(openLink(target as HTMLElement))}
    onKeyDown={clickOnEnter}
  >
    {piecesOf(text).map(({ text, kind }) =>
      kind === "url" ? <a href={text}>{text}</a> : kind ? <span data-path={text}>{text}</span> : text,
    )}
  </span>
);

export function Body({ block }: { block: Block }) {
  const { body, format, status } = block;
  if (!body) return null;
  return format === "markdown" ? <Markdown text={body} isFinished={status !== "running"} /> : <Output {...block} />;
}

function Output(block: Block) {
  const box = useRef<HTMLPreElement>(null);
  const { body, format, status, showsEnd, needsAnswer } = useUnlessSelected(box, block);
  // Its row would fold when the call ends, and take along what the user is selecting.
  const keepOpen = () => status === "running" && unfold(block.id, true);
  const lines = format === "diff" ? body.split("\n") : [];
  const rest = format === "diff" ? lines.splice(MOST_DIFF_LINES).join("\n") : body;
  return (
    <pre ref={box} class={`output ${format} ${showsEnd ? "from-end" : ""}`} tabIndex={0} onPointerDown={keepOpen}>
      {lines.map((line) => (
        <div class={DIFF_CLASSES[line.charAt(0)]}>{line || " "}</div>
      ))}
      {status === "running" || needsAnswer || !rest ? rest : <Linked text={rest} />}
    </pre>
  );
}

function Preview({ source, label }: { source: string; label: string }) {
  const [url, setUrl] = useState<string | null>();
  useEffect(
    () => void request("pi/getImage", { chat: store.current, source }).then(setUrl, () => setUrl(null)),
    [source],
  );
  return url === null ? <Chip kind="image" label={label} /> : <Picture url={url} label={label} />;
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

export const Attachments = ({ block: { attachments } }: { block: Block }) =>
  attachments.length > 0 && (
    <div class="chips">
      {attachments.map((one) => (one.preview ? <Preview source={one.preview} label={one.label} /> : <Chip {...one} />))}
    </div>
  );

export const Buttons = ({ actions }: { actions: Action[] }) =>
  actions.length > 0 && (
    <div class="buttons">
      {actions.map((action, index) => (
        <button class={index ? "secondary" : "primary"} onClick={single(() => press(action))}>
          {action.title}
        </button>
      ))}
    </div>
  );
