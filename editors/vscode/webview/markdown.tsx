// Streamed Markdown. Only its last chunk is ever drawn again, and drawing never takes a long task.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Chunk, Chunker } from "./chunks";
import { wholeCode } from "./code";
import { copy } from "./controls";
import { drawFigure } from "./figures";
import { call } from "./host";
import { clickOnEnter, linkIfFile, openLink } from "./links";
import { morph } from "./morph";
import { whenReleased } from "./pressing";
import { toFragment } from "./render";
import { holdsSelection } from "./selecting";
import { attempt, store } from "./store";

// Limits on the drawing in one frame. Characters count too, because the browser's layout grows with them.
const [FRAME_MS, FRAME_CHARACTERS] = [8, 8000];
const undrawn = new Map<HTMLElement, Chunk>();
const spans = new WeakMap<Element, Chunk["span"]>();
let isScheduled = false;

function drawSome(): void {
  const deadline = performance.now() + FRAME_MS;
  let characters = 0;
  isScheduled = false;
  // The newest first: that is what is in view.
  for (const [element, chunk] of [...undrawn].reverse()) {
    if (element.hasChildNodes() && holdsSelection(element)) continue;
    if (characters > FRAME_CHARACTERS || performance.now() > deadline) return schedule();
    undrawn.delete(element);
    if (!element.isConnected) continue;
    characters += chunk.source.length;
    element.classList.toggle("continues", chunk.continues);
    spans.set(element, chunk.span);
    morph(element, toFragment(chunk.source, chunk.isOpen));
    element.querySelectorAll<HTMLElement>("[data-path]").forEach(linkIfFile);
    for (const figure of element.querySelectorAll<HTMLElement>("[data-figure]:not([data-chat])"))
      drawFigure(figure, store.current);
  }
}

function schedule(): void {
  if (!isScheduled && undrawn.size) requestAnimationFrame(() => whenReleased(drawSome));
  isScheduled ||= undrawn.size > 0;
}
document.addEventListener("selectionchange", schedule);

async function activate(target: HTMLElement, text: string): Promise<void> {
  const [box, span] = [target.closest(".code"), spans.get(target.closest(".markdown > div") ?? target)];
  const code = () => wholeCode(text, span ?? [0, text.length], box?.querySelector("pre")?.textContent ?? "");
  if (target.matches("img")) target.classList.toggle("enlarged");
  else if (box && target.dataset.action === "copy") await copy(code(), target);
  else if (box && target.dataset.action) await call("insert", code());
  else await openLink(target);
}

export function Markdown({ text, isFinished }: { text: string; isFinished: boolean }) {
  const root = useRef<HTMLDivElement>(null);
  const [drawn] = useState(() => ({ text: "", chunker: new Chunker(), count: 0 }));
  useLayoutEffect(() => {
    if (!root.current) return;
    if (!text.startsWith(drawn.text)) {
      root.current.replaceChildren();
      Object.assign(drawn, { chunker: new Chunker(), count: 0 });
    }
    const rest = drawn.chunker.feed(text);
    const all = isFinished ? drawn.chunker.withDefinitions(text) : undefined;
    const chunks = all ?? [...drawn.chunker.finished.slice(drawn.count), rest];
    chunks.at(-1)!.isOpen &&= !isFinished;
    for (const [offset, chunk] of chunks.entries()) {
      const element =
        root.current.children[all ? offset : drawn.count + offset] ??
        root.current.appendChild(document.createElement("div"));
      undrawn.delete(element as HTMLElement);
      undrawn.set(element as HTMLElement, chunk);
    }
    Object.assign(drawn, { text, count: drawn.chunker.finished.length });
    schedule();
  }, [text, isFinished]);
  return (
    <div
      class="markdown"
      ref={root}
      onClick={({ target }) => attempt(activate(target as HTMLElement, text))}
      onKeyDown={clickOnEnter}
    />
  );
}
