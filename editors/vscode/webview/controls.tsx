export const Icon = ({ name, label }: { name: string; label?: string }) => (
  <span class={`codicon codicon-${name}`} role={label ? "img" : undefined} aria-label={label} aria-hidden={!label} />
);

type IconButtonProps = { icon: string; label: string; onClick: (event: MouseEvent) => void };

export const IconButton = ({ icon, label, onClick }: IconButtonProps) => (
  <button type="button" class={`icon codicon codicon-${icon}`} title={label} aria-label={label} onClick={onClick} />
);

export const Counts = ({ added, removed }: { added: number; removed: number }) => (
  <span class="counts">
    <span class="added">+{added}</span> <span class="removed">−{removed}</span>
  </span>
);

/** Whether a key belongs to an input method, whose Enter must send nothing. Safari tells only by the key code. */
export const isComposing = (event: KeyboardEvent) => event.isComposing || event.keyCode === 229;
