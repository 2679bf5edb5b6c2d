// The scrolling list of blocks. It follows the stream only while it is at the bottom.
import { Component } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { BlockList, Section } from "./blocklist";
import { RowView } from "./blocks";
import { Icon } from "./controls";
import { whenReleased } from "./pressing";
import { attempt, loadOlder, type Shown, store } from "./store";

const OLDER_WITHIN_PIXELS = 400;
// For this long after the wheel, a key or a finger, scrolling is taken for the user's.
const INTENT_MS = 300;

type SectionProps = { section: Section; list: BlockList };

class SectionView extends Component<SectionProps> {
  private hasQuestion = false;

  override shouldComponentUpdate = ({ section }: SectionProps) => section !== this.props.section || this.hasQuestion;

  render({ section, list }: SectionProps) {
    this.hasQuestion = section.blocks.some(({ needsAnswer }) => needsAnswer);
    return list.rowsOf(section).map((row) => <RowView key={row.key} row={row} />);
  }
}

export function Transcript({ chat }: { chat: Shown }) {
  const scroller = useRef<HTMLDivElement>(null);
  const [view] = useState({ follows: true, top: 0, range: 0, intentAt: 0 });
  const [isAway, setAway] = useState(false);

  function sync(grew: boolean) {
    const element = scroller.current;
    if (!element?.clientHeight) return;
    const range = element.scrollHeight - element.clientHeight;
    const selection = getSelection();
    const isSelecting = selection?.isCollapsed === false && element.contains(selection.anchorNode);
    // The browser scrolls up too, when the content is shorter for a moment.
    const isByUser = range === view.range || performance.now() - view.intentAt < INTENT_MS || store.finds > 0;
    if (range - element.scrollTop < 2) view.follows = true;
    else if ((element.scrollTop < view.top - 1 && isByUser) || isSelecting) view.follows = false;
    else if (store.isUnfolding) view.follows = false; // What the user has opened stays where they clicked.
    store.isReading = !view.follows || isSelecting;
    store.isUnfolding &&= !grew;
    if (grew && view.follows) element.scrollTop = element.scrollHeight;
    // The browser keeps the view still when blocks are added above it, but not at the very top.
    if (chat.hasOlder && element.scrollTop < 1) element.scrollTop = 1;
    element.classList.toggle("following", view.follows);
    [view.top, view.range] = [element.scrollTop, range];
    setAway(!view.follows);
    if (element.scrollTop < OLDER_WITHIN_PIXELS && (!view.follows || range < 2)) attempt(loadOlder());
  }
  const noteIntent = () => (view.intentAt = performance.now());
  function jump() {
    store.isUnfolding = false;
    if (scroller.current) scroller.current.scrollTop = scroller.current.scrollHeight;
    sync(true);
  }

  useLayoutEffect(() => {
    const follow = () => sync(true);
    const observer = new ResizeObserver(() => whenReleased(follow));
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
        onWheel={noteIntent}
        onTouchMove={noteIntent}
        onKeyDown={noteIntent}
      >
        <div class="blocks">
          {chat.hasOlder && (
            <button class="link" onClick={() => attempt(loadOlder())}>
              Show earlier messages
            </button>
          )}
          {chat.blocks.sections.map((section) => (
            <SectionView key={section.key} section={section} list={chat.blocks} />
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
