export const Icon = ({ name, label }: { name: string; label?: string }) => (
  <span class={`codicon codicon-${name}`} role={label ? "img" : undefined} aria-label={label} aria-hidden={!label} />
);

export const IconButton = ({ icon, label, onClick }: { icon: string; label: string; onClick: () => void }) => (
  <button type="button" class={`icon codicon codicon-${icon}`} title={label} aria-label={label} onClick={onClick} />
);

export const Counts = ({ added, removed }: { added: number; removed: number }) => (
  <span class="counts">
    <span class="added">+{added}</span> <span class="removed">−{removed}</span>
  </span>
);

/** Enter that confirms an input method's composition is not Enter. Safari reports it only by this code. */
export const isComposing = (event: KeyboardEvent) => event.isComposing || event.keyCode === 229;
