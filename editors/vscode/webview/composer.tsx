// Where a prompt is typed: completion, history, attachments, and the chat's settings.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Completions, Pick } from "../src/protocol";
import { Chips } from "./chips";
import { Icon, IconButton, isComposing, single } from "./controls";
import { command, request } from "./host";
import { pick, pickAttachment, Picker } from "./picker";
import { attempt, send, setAside, setDraft, store } from "./store";

const KIND_ICONS = { command: "terminal", argument: "symbol-value", file: "file" };

async function attachImages(event: Event, data: DataTransfer | null): Promise<void> {
  const images = [...(data?.files ?? [])].filter(({ type }) => /^image\/(png|jpeg|gif|webp)$/.test(type));
  // A spreadsheet or a document offers a picture of what was copied, beside its text. A file's text is only its name.
  const text = event.type === "paste" ? data?.getData("text/plain").trim() : "";
  if (!images.length || (text && !images.some(({ name }) => text.endsWith(name)))) return;
  event.preventDefault();
  for (const file of images) {
    const reader = new FileReader();
    await new Promise((resolve) => Object.assign(reader, { onloadend: resolve }).readAsDataURL(file));
    const image = { mimeType: file.type, data: (reader.result as string).replace(/^.*?,/, "") };
    setDraft({ chips: [...store.draft.chips, { label: file.name, image }] });
  }
}
document.addEventListener("paste", (event) => attempt(attachImages(event, event.clipboardData)));
document.addEventListener("drop", (event) => attempt(attachImages(event, event.dataTransfer)));
document.addEventListener("dragover", (event) => event.preventDefault());

function Setting({ topic, label, value, icon }: { topic: Pick["topic"]; label: string; value: string; icon?: string }) {
  return (
    <button
      class="picker"
      title={`${label}: ${value}`}
      aria-label={`${label}: ${value}`}
      onClick={() => pick({ chat: store.current, topic })}
    >
      {icon && <Icon name={icon} />}
      <span class="clipped">{value}</span>
    </button>
  );
}

export function Composer() {
  const { draft, current: chat } = store;
  const state = store.chat?.state;
  const field = useRef<HTMLTextAreaElement>(null);
  const [menu, setMenu] = useState<Completions & { active: number }>();
  const history = useRef<{ texts: string[]; index: number }>(undefined);
  const beforeCursor = () => field.current?.value.slice(0, field.current.selectionStart) ?? "";
  const stop = () => attempt(command("pi.abort", { chat }));

  const [isLarge, setLarge] = useState(false);
  store.focus = () => field.current?.focus();
  useLayoutEffect(() => void (history.current = undefined), [chat, store.sends]);
  useLayoutEffect(
    () => document.getElementById(`option-${menu?.active}`)?.scrollIntoView({ block: "nearest" }),
    [menu],
  );

  async function complete() {
    const text = beforeCursor();
    const found = chat && /^\/|@/.test(text) ? await request("pi/complete", { chat, text }) : undefined;
    const isNews = found?.items.some((item) => item.text !== found.replaces);
    if (text === beforeCursor()) setMenu(found && isNews ? { ...found, active: 0 } : undefined);
  }
  function accept(index: number) {
    const [element, item] = [field.current, menu?.items[index]];
    setMenu(undefined);
    if (!element || !item || !menu) return;
    const end = element.selectionStart;
    element.setRangeText(`${item.text} `, end - menu.replaces.length, end, "end");
    setDraft({ text: element.value });
  }
  async function recall(step: number) {
    const aside = setAside.get(chat);
    const earlier = async () => [
      ...(aside ? [aside] : []),
      "",
      ...(await request("pi/getPromptHistory", { chat })).texts,
    ];
    const texts = history.current?.texts ?? (await earlier());
    const index = history.current?.index ?? (aside ? 1 : 0);
    texts[index] = store.draft.text;
    history.current = { texts, index: Math.max(0, Math.min(index + step, texts.length - 1)) };
    setAside.set(chat, history.current.index ? (texts[0] ?? "") : "");
    setDraft({ text: texts[history.current.index] });
  }
  function actionFor({ key, shiftKey, altKey }: KeyboardEvent): (() => void) | undefined {
    const step = { ArrowUp: -1, ArrowDown: 1 }[key];
    const answer = document.querySelector<HTMLElement>(".blocks .card :is(input, textarea, .buttons button)");
    if (shiftKey) return key === "Tab" && answer ? () => answer.focus() : undefined;
    // A menu for an older text, or one that has what is typed already, must not swallow Enter.
    if (menu && beforeCursor().endsWith(menu.replaces)) {
      if (step) return () => setMenu({ ...menu, active: (menu.active + step + menu.items.length) % menu.items.length });
      if (key === "Escape") return () => setMenu(undefined);
      if (key === "Tab" || (key === "Enter" && menu.items[menu.active]?.text !== menu.replaces))
        return () => accept(menu.active);
    }
    if (key === "Enter") return () => (setMenu(undefined), attempt(send(altKey ? "followUp" : "steer")));
    if (key === "Escape" && state?.activity) return stop;
    const isAtEdge = (step === -1 && !beforeCursor()) || history.current || setAside.get(chat);
    const isPastText = !(step === -1 ? beforeCursor() : draft.text.slice(beforeCursor().length)).includes("\n");
    return step && chat && isAtEdge && isPastText ? () => attempt(recall(-step)) : undefined;
  }
  function onKeyDown(event: KeyboardEvent) {
    const action = isComposing(event) ? undefined : actionFor(event);
    if (action) event.preventDefault();
    action?.();
  }

  const andType = (act: () => void) => (event: MouseEvent) => (single(act)(event), store.focus());
  const isBusy = state?.phase === "running" || state?.phase === "compacting";
  const hasDraft = !!draft.text.trim() || draft.chips.length > 0;
  return (
    <div class={`composer ${isLarge ? "large" : ""}`} aria-busy={store.sending.length > 0}>
      {store.picker && <Picker {...store.picker} />}
      {store.sending.map(({ text }) => (
        <div class="clipped muted sending">Sending: {text.slice(0, 200)}</div>
      ))}
      {menu && (
        <ul class="menu" id="completions" role="listbox" aria-label="Completions">
          {menu.items.map((item, index) => (
            <li
              id={`option-${index}`}
              role="option"
              aria-selected={index === menu.active}
              onMouseDown={(event) => (event.preventDefault(), accept(index))}
            >
              <Icon name={KIND_ICONS[item.kind]} /> <span class="title">{item.label}</span>{" "}
              <span class="muted clipped">{item.detail}</span>
            </li>
          ))}
        </ul>
      )}
      <div class="hover-tools">
        <IconButton
          icon={isLarge ? "screen-normal" : "screen-full"}
          label={isLarge ? "Shrink the composer" : "Enlarge the composer"}
          onClick={andType(() => setLarge(!isLarge))}
        />
      </div>
      <Chips />
      <textarea
        ref={field}
        rows={2}
        value={draft.text}
        placeholder={isBusy ? "Steer pi, or Alt+Enter for afterwards" : "Ask pi. / for commands, @ for files"}
        aria-label="Message to pi"
        aria-autocomplete="list"
        aria-controls={menu && "completions"}
        aria-activedescendant={menu && `option-${menu.active}`}
        onInput={({ currentTarget }) => (setDraft({ text: currentTarget.value }), attempt(complete()))}
        onKeyDown={onKeyDown}
        onBlur={() => setMenu(undefined)}
      />
      <div class="row toolbar">
        <IconButton icon="attach" label="Attach" onClick={pickAttachment} />
        <div class="pickers">
          {state?.model && <Setting topic="model" label="Model" value={state.model.name} />}
          {state?.model && (
            <Setting topic="thinking" label="Thinking level" icon="lightbulb" value={state.thinkingLevel} />
          )}
          {state && state.approval !== "plan" && (
            <Setting topic="approval" label="Approval level" icon="shield" value={state.approval} />
          )}
          {state && (
            <button
              class="picker"
              aria-pressed={state.approval === "plan"}
              title="Plan mode: pi only reads, and makes a plan"
              onClick={andType(() => attempt(command("pi.send", { chat, message: "/plan" })))}
            >
              <Icon name="checklist" />
              Plan
            </button>
          )}
        </div>
        {isBusy && hasDraft && (
          <IconButton
            icon="list-ordered"
            label="Send afterwards (Alt+Enter)"
            onClick={andType(() => attempt(send("followUp")))}
          />
        )}
        {(hasDraft || !state?.activity) && (
          <IconButton
            icon="send"
            label={isBusy ? "Steer (Enter)" : "Send (Enter)"}
            onClick={andType(() => attempt(send("steer")))}
          />
        )}
        {state?.activity && <IconButton icon="stop-circle" label="Stop (Escape)" onClick={andType(stop)} />}
      </div>
    </div>
  );
}
