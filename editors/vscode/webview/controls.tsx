import { useEffect, useState } from "preact/hooks";
import { call } from "./host";

const [SETTLE_MS, COPIED_MS] = [500, 1500];

export const Icon = ({ name, label }: { name: string; label?: string }) => (
  <span class={`codicon codicon-${name}`} role={label ? "img" : undefined} aria-label={label} aria-hidden={!label} />
);

type IconButtonProps = { icon: string; label: string; isDisabled?: boolean; onClick: (event: MouseEvent) => void };

export const IconButton = ({ icon, label, isDisabled, onClick }: IconButtonProps) => (
  <button
    type="button"
    class={`icon codicon codicon-${icon}`}
    title={label}
    aria-label={label}
    aria-disabled={isDisabled}
    onClick={onClick}
  />
);

export const Counts = ({ added, removed }: { added: number; removed: number }) => (
  <span class="counts">
    <span class="added">+{added}</span> <span class="removed">−{removed}</span>
  </span>
);

/** Whether a key belongs to an input method, whose Enter must send nothing. Safari tells only by the key code. */
export const isComposing = (event: KeyboardEvent) => event.isComposing || event.keyCode === 229;

/** Ignores the second click of a double click, which would land on whatever the first has put in that place. */
export const single = (act: () => void) => (event: MouseEvent) => event.detail > 1 || act();

/** False for a moment after `layout` has changed, and with it the places of buttons. A click then was meant for another. */
export function useIsSettled(layout: unknown): boolean {
  const [settled, settle] = useState<{ layout: unknown }>();
  useEffect(() => {
    const timer = setTimeout(() => settle({ layout }), SETTLE_MS);
    return () => (clearTimeout(timer), settle(undefined));
  }, [layout]);
  return !!settled && settled.layout === layout;
}

/** Copies a text, and has its button say so. */
export async function copy(text: string, button: HTMLElement): Promise<void> {
  const label = button.title;
  await call("copy", text);
  if (!button.classList.replace("codicon-copy", "codicon-check")) return;
  button.ariaLabel = "Copied";
  setTimeout(() => (button.classList.replace("codicon-check", "codicon-copy"), (button.ariaLabel = label)), COPIED_MS);
}

/** A thumbnail, which a click enlarges. It has its size before it has its picture. */
export function Picture({ url, label }: { url?: string; label: string }) {
  const [isLarge, setLarge] = useState(false);
  return (
    <button
      class="thumbnail"
      title={label}
      aria-label={label}
      aria-pressed={isLarge}
      onClick={() => setLarge(!isLarge)}
    >
      {url && <img src={url} alt="" decoding="async" />}
    </button>
  );
}
