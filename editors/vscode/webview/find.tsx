// Find in the chat. The server says which blocks have the text, and the page goes to each, loading and unfolding it.
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { IconButton, isComposing } from "./controls";
import { request } from "./host";
import { attempt, focusComposer, reveal, store } from "./store";

const DELAY_MS = 150;

interface Position {
  /** Among the blocks that were found, and among that block's matches. -1 is its last. */
  block: number;
  match: number;
}

/** A match may run through several elements, as in coloured code. */
function rangesIn(root: Element, query: string): Range[] {
  const [walker, nodes] = [document.createTreeWalker(root, NodeFilter.SHOW_TEXT), [] as [Node, number][]];
  let text = "";
  while (walker.nextNode()) {
    nodes.push([walker.currentNode, text.length]);
    text += walker.currentNode.textContent;
  }
  function pointAt(offset: number): [Node, number] {
    const [node, start] = nodes.findLast(([, start]) => start <= offset)!;
    return [node, offset - start];
  }
  const pattern = new RegExp(
    query.replace(/[^\p{L}\d\s]/gu, (sign) => `\\u{${sign.codePointAt(0)?.toString(16)}}`),
    "giu",
  );
  return [...text.matchAll(pattern)].slice(0, 500).map(({ 0: found, index }) => {
    const range = new Range();
    range.setStart(...pointAt(index));
    range.setEnd(...pointAt(index + found.length));
    return range;
  });
}

/** Scrolls each box around it, the innermost first. */
function bringIntoView(target: Range | Element, from: Element | null): void {
  for (let box = from; box && !box.matches(".transcript"); box = box.parentElement) {
    const [inner, outer] = [target.getBoundingClientRect(), box.getBoundingClientRect()];
    if (inner.top < outer.top || inner.bottom > outer.bottom) box.scrollTop += inner.top - outer.top - outer.height / 3;
    if (inner.left < outer.left || inner.right > outer.right)
      box.scrollLeft += inner.left - outer.left - outer.width / 3;
  }
}

/** Highlights a block's matches, and again as its Markdown is drawn. Returns what ends that. */
function highlight(id: string, query: string, match: number, counted: (count: number) => void): () => void {
  let shownCount: number | undefined;
  function show() {
    const block = document.querySelector(`[data-block="${CSS.escape(id)}"]`);
    const ranges = block ? rangesIn(block, query) : [];
    const current = ranges.at(match);
    CSS.highlights.set("found", new Highlight(...ranges)).set("current", new Highlight(...(current ? [current] : [])));
    counted(ranges.length);
    if (block && (Date.now() < settledAt || !shownCount))
      bringIntoView(current ?? block, current?.startContainer.parentElement ?? block);
    shownCount = block ? ranges.length || Number(Date.now() > settledAt) : 0;
  }
  // What is around it is drawn over the next frames, which moves it.
  const settledAt = Date.now() + 500;
  const observer = new MutationObserver(show);
  observer.observe(document.querySelector(".blocks") ?? document.body, { childList: true, subtree: true });
  show();
  return () => (observer.disconnect(), CSS.highlights.clear());
}

export function Find({ chat }: { chat: string }) {
  const [query, setQuery] = useState("");
  const [found, setFound] = useState<{ query: string; blocks: string[] }>();
  const [position, setPosition] = useState<Position>({ block: 0, match: 0 });
  const [field, matches] = [useRef<HTMLInputElement>(null), useRef(0)];
  const id = found?.blocks[position.block];

  useLayoutEffect(() => (field.current?.focus(), field.current?.select()), [store.finds]);
  useEffect(() => {
    let isWanted = true;
    async function search() {
      const { blocks } = await request("pi/findInChat", { chat, text: query });
      if (isWanted) setFound({ query, blocks });
      if (isWanted) setPosition({ block: blocks.length - 1, match: -1 });
    }
    const timer = setTimeout(() => (query ? attempt(search()) : setFound(undefined)), DELAY_MS);
    return () => ((isWanted = false), clearTimeout(timer));
  }, [query]);
  useEffect(() => {
    let [isWanted, end] = [true, () => {}];
    async function go(id: string, query: string) {
      await reveal(id, () => isWanted);
      if (isWanted) end = highlight(id, query, position.match, (count) => (matches.current = count));
    }
    if (id && found) attempt(go(id, found.query));
    return () => ((isWanted = false), end());
  }, [found, position]);

  function step(by: 1 | -1) {
    const [count, match] = [found?.blocks.length, (position.match < 0 ? matches.current - 1 : position.match) + by];
    if (match >= 0 && match < matches.current) setPosition({ block: position.block, match });
    else if (count) setPosition({ block: (position.block + by + count) % count, match: by < 0 ? -1 : 0 });
  }
  const close = () => ((store.finds = 0), focusComposer());
  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Enter" && !isComposing(event)) step(event.shiftKey ? 1 : -1);
    else if (event.key === "Escape") close();
  }
  return (
    <div class="row find" role="search">
      <input
        ref={field}
        aria-label="Find in the chat"
        placeholder="Find"
        value={query}
        onInput={({ currentTarget }) => setQuery(currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <span class="muted" role="status">
        {found && (id ? `${position.block + 1} of ${found.blocks.length}` : "No results")}
      </span>
      <IconButton icon="arrow-up" label="Earlier match (Enter)" onClick={() => step(-1)} />
      <IconButton icon="arrow-down" label="Later match (Shift+Enter)" onClick={() => step(1)} />
      <IconButton icon="close" label="Close (Escape)" onClick={close} />
    </div>
  );
}
