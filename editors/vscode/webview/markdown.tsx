// Streamed Markdown. Only its last chunk is ever drawn again, and drawing never takes a long task.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Chunk, Chunker } from "./chunks";
import { call, request } from "./host";
import { toFragment } from "./render";
import { attempt, store } from "./store";

// Limits on the drawing in one frame. Characters count too, because the browser's layout grows with them.
const [FRAME_MS, FRAME_CHARACTERS] = [8, 8000];
const undrawn = new Map<HTMLElement, Chunk>();
let isScheduled = false;

function holdsSelection(element: HTMLElement): boolean {
  const selection = getSelection();
  return !!selection && !selection.isCollapsed && selection.containsNode(element, true);
}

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
    element.replaceChildren(toFragment(chunk.source));
    element.querySelectorAll<HTMLElement>("[data-path]").forEach((word) => void linkIfFile(word).catch(() => {}));
  }
}

function schedule(): void {
  if (!isScheduled && undrawn.size) requestAnimationFrame(drawSome);
  isScheduled ||= undrawn.size > 0;
}
document.addEventListener("selectionchange", schedule);

const findPlace = (word: HTMLElement) =>
  request("pi/findPlace", { chat: store.current, text: word.dataset.path ?? "" });
const isFile = new Map<string, Promise<unknown>>();

async function linkIfFile(word: HTMLElement): Promise<void> {
  const key = `${store.current} ${store.sends} ${word.dataset.path}`;
  if (isFile.size > 2000) isFile.clear();
  if (!isFile.has(key)) isFile.set(key, findPlace(word));
  if (await isFile.get(key)) Object.assign(word, { role: "link", tabIndex: 0 });
}

/** The whole text of a code block, which is drawn in several chunks if it is long. */
function codeOf(box: Element): string {
  let code = box.querySelector("pre")?.textContent ?? "";
  for (let next = box; !next.nextElementSibling;) {
    const following = next.parentElement?.nextElementSibling;
    if (!following?.matches(".continues") || !following.firstElementChild) break;
    next = following.firstElementChild;
    code += next.querySelector("pre")?.textContent ?? "";
  }
  return code;
}

async function activate(target: HTMLElement): Promise<void> {
  const [box, word] = [target.closest(".code"), target.closest<HTMLElement>("[data-path]")];
  if (box && target.dataset.action) await call(target.dataset.action === "copy" ? "copy" : "insert", codeOf(box));
  const place = word && (await findPlace(word));
  if (place) await call("open", place.uri, place.line);
}

export function Markdown({ text }: { text: string }) {
  const root = useRef<HTMLDivElement>(null);
  const [drawn] = useState(() => ({ text: "", chunker: new Chunker(), count: 0 }));
  useLayoutEffect(() => {
    if (!root.current) return;
    if (!text.startsWith(drawn.text)) {
      root.current.replaceChildren();
      Object.assign(drawn, { chunker: new Chunker(), count: 0 });
    }
    const rest = drawn.chunker.feed(text);
    for (const [offset, chunk] of [...drawn.chunker.finished.slice(drawn.count), rest].entries()) {
      const element =
        root.current.children[drawn.count + offset] ?? root.current.appendChild(document.createElement("div"));
      undrawn.delete(element as HTMLElement);
      undrawn.set(element as HTMLElement, chunk);
    }
    Object.assign(drawn, { text, count: drawn.chunker.finished.length });
    schedule();
  }, [text]);
  return (
    <div
      class="markdown"
      ref={root}
      onClick={({ target }) => attempt(activate(target as HTMLElement))}
      onKeyDown={({ key, target }) =>
        key === "Enter" && (target as HTMLElement).role === "link" && (target as HTMLElement).click()
      }
    />
  );
}
