// The scrolling list of blocks. It follows the stream only while it is at the bottom.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { BlockView } from "./blocks";
import { Icon } from "./controls";
import { attempt, loadOlder, type Shown, store } from "./store";

const OLDER_WITHIN_PIXELS = 400;

export function Transcript({ chat }: { chat: Shown }) {
  const scroller = useRef<HTMLDivElement>(null);
  const [view] = useState({ follows: true, top: 0 });
  const [isAway, setAway] = useState(false);

  function sync(grew: boolean) {
    const element = scroller.current;
    if (!element?.clientHeight) return;
    const distance = () => element.scrollHeight - element.clientHeight - element.scrollTop;
    const selection = getSelection();
    const isSelecting = selection?.isCollapsed === false && element.contains(selection.anchorNode);
    if (distance() < 2) view.follows = true;
    else if (element.scrollTop < view.top - 1 || isSelecting) view.follows = false;
    if (grew && view.follows) element.scrollTop = element.scrollHeight;
    // The browser keeps the view still when blocks are added above it, but not at the very top.
    if (chat.hasOlder && element.scrollTop < 1) element.scrollTop = 1;
    element.classList.toggle("following", view.follows);
    view.top = element.scrollTop;
    setAway(!view.follows);
    if (element.scrollTop < OLDER_WITHIN_PIXELS && !view.follows) attempt(loadOlder());
  }
  function jump() {
    if (scroller.current) scroller.current.scrollTop = scroller.current.scrollHeight;
    sync(true);
  }

  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => sync(true));
    for (const element of [scroller.current, scroller.current?.firstElementChild])
      if (element) observer.observe(element);
    return () => observer.disconnect();
  }, [chat]);
  useLayoutEffect(jump, [store.sends, chat]);

  return (
    <div class="transcript">
      <div
        class="scroller"
        ref={scroller}
        tabIndex={0}
        role="region"
        aria-label="Transcript"
        onScroll={() => sync(false)}
      >
        <div class="blocks">
          {chat.hasOlder && (
            <button class="link" onClick={() => attempt(loadOlder())}>
              Show earlier messages
            </button>
          )}
          {Array.from(chat.blocks.values(), (block) => (
            <BlockView key={block.id} block={block} />
          ))}
        </div>
      </div>
      {isAway && (
        <button class="secondary jump" onClick={jump}>
          <Icon name="arrow-down" /> Jump to latest
        </button>
      )}
    </div>
  );
}
