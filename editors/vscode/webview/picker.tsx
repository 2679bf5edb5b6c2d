// A picker above the composer. It is part of the page, so the focus never leaves for the editor, and no key lands there.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Choice, Pick } from "../src/protocol";
import { Icon, isComposing } from "./controls";
import { call, command, request } from "./host";
import { attempt, focusComposer, store } from "./store";

const MOST_SHOWN = 200;

export function openPicker(
  title: string,
  found: Promise<Choice[]>,
  choose: (choice: Choice) => Promise<unknown>,
): void {
  const picker = (store.picker = { title, choose });
  store.redraw();
  attempt(
    found.then(
      (choices) => (Object.assign(picker, { choices }), store.redraw()),
      (error: Error) => (close(), Promise.reject(error)),
    ),
  );
}

export function pick({ chat, topic }: Pick): void {
  const found = request("pi/getChoices", { chat, topic }).then(({ title, choices }) => {
    if (store.picker) store.picker.title = title;
    return choices;
  });
  openPicker("", found, ({ message }) => command("pi.send", { chat, message }));
}

export const pickAttachment = () =>
  openPicker("Attach", call("listAttachments") as Promise<Choice[]>, ({ message }) => call("attach", message));

function close(): void {
  store.picker = undefined;
  focusComposer();
}

export function Picker({ title, choices, choose }: NonNullable<typeof store.picker>) {
  const [query, setQuery] = useState("");
  const [moved, move] = useState<number>();
  const field = useRef<HTMLInputElement>(null);
  const words = query.toLowerCase().split(" ");
  const matches = (choices ?? []).filter(({ label, detail }) =>
    words.every((word) => `${label} ${detail}`.toLowerCase().includes(word)),
  );
  const active =
    moved ??
    (query
      ? 0
      : Math.max(
          matches.findIndex((choice) => choice.current),
          0,
        ));
  const first = Math.max(active + 1 - MOST_SHOWN, 0);
  useLayoutEffect(() => field.current?.focus(), []);
  useLayoutEffect(
    () => document.getElementById(`choice-${active}`)?.scrollIntoView({ block: "nearest" }),
    [active, choices],
  );

  function accept(choice?: Choice) {
    if (choice) close();
    if (choice) attempt(choose(choice));
  }
  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (isComposing(event)) return;
    else if (step) move((active + step + matches.length) % Math.max(matches.length, 1));
    else if (event.key === "Enter") accept(matches[active]);
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
  return (
    <div class="menu picker-menu" onMouseDown={(event) => event.target === field.current || event.preventDefault()}>
      <input
        ref={field}
        role="combobox"
        aria-expanded
        aria-controls="choices"
        aria-activedescendant={`choice-${active}`}
        aria-label={title}
        placeholder={title}
        value={query}
        onInput={({ currentTarget }) => (setQuery(currentTarget.value), move(undefined))}
        onKeyDown={onKeyDown}
        onBlur={() => store.picker?.choose === choose && ((store.picker = undefined), store.redraw())}
      />
      <ul id="choices" role="listbox" aria-label={title}>
        {matches.slice(first, first + MOST_SHOWN).map((choice, index, shown) => (
          <>
            {choice.group && choice.group !== shown[index - 1]?.group && (
              <li class="group muted" role="presentation">
                {choice.group}
              </li>
            )}
            <li
              id={`choice-${first + index}`}
              role="option"
              aria-selected={first + index === active}
              title={`${choice.label}\n${choice.detail}`}
              onClick={({ detail }) => detail > 1 || accept(choice)}
            >
              <Icon name={choice.current ? "check" : "blank"} /> <span class="title">{choice.label}</span>{" "}
              <span class="muted clipped">{choice.detail}</span>
            </li>
          </>
        ))}
        {choices && !matches.length && <li class="muted">There is nothing to choose from.</li>}
        {matches.length > first + MOST_SHOWN && <li class="muted">Type to find the others.</li>}
      </ul>
    </div>
  );
}
