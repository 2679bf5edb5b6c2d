// Text that the user has selected is not drawn again, as that would end the selection.
import type { RefObject } from "preact";
import { useEffect, useReducer, useRef } from "preact/hooks";

export function holdsSelection(element: Element | null): boolean {
  const selection = getSelection();
  return !!element && !!selection && !selection.isCollapsed && selection.containsNode(element, true);
}

/** Gives `latest`, or while something in the element is selected, the value that it was last drawn with. */
export function useUnlessSelected<T>(element: RefObject<Element | null>, latest: T): T {
  const drawn = useRef(latest);
  const [, redraw] = useReducer<number, unknown>((count) => count + 1, 0);
  const isHeld = holdsSelection(element.current);
  if (!isHeld) drawn.current = latest;
  useEffect(() => {
    if (!isHeld) return undefined;
    document.addEventListener("selectionchange", redraw);
    return () => document.removeEventListener("selectionchange", redraw);
  }, [isHeld]);
  return drawn.current;
}
