// A question's card.
import { useState } from "preact/hooks";
import type { Block } from "../src/protocol";
import { Body } from "./body";
import { Icon, IconButton, isComposing, useIsSettled } from "./controls";
import { command, request } from "./host";
import { attempt, focusComposer, store } from "./store";

const MOST_UNSEARCHED = 8;

/** An open question, as a card. It never takes the focus, so that no key meant for something else can answer it. */
export function Question({ block }: { block: Block }) {
  const { input, reasonFor } = block;
  const [text, setText] = useState(block.typed ?? input?.prefill ?? "");
  function type(typed: string) {
    setText(typed);
    attempt(request("pi/saveAnswer", { chat: store.current, question: block.id, text: typed }));
  }
  const isSettled = useIsSettled(store.chat?.state.questions);
  const [filter, setFilter] = useState("");
  const options = block.actions.filter(({ title }) => title.toLowerCase().includes(filter.toLowerCase()));
  const isLong = block.actions.length > MOST_UNSEARCHED;
  function answer(given?: string, reason?: string) {
    attempt(command("pi.answer", { chat: store.current, question: block.id, answer: given, reason }));
    focusComposer(); // The card is about to go, and would take the focus with it.
  }
  const submit = () => (input ? answer(text) : text.trim() && answer(reasonFor, text));
  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || isComposing(event) || (input?.multiline && !event.ctrlKey && !event.metaKey)) return;
    event.preventDefault();
    submit();
  }
  const label = input ? input.placeholder || "Your answer" : `${reasonFor}, and tell pi why`;
  return (
    <article class="card" data-block={block.id} aria-label={`Question: ${block.title}`}>
      <div class="row">
        <Icon name="question" />
        <strong>{block.title}</strong>
        <IconButton icon="close" label="Dismiss" onClick={() => answer()} />
      </div>
      <Body block={block} />
      {block.detail && <div class="detail">{block.detail}</div>}
      {isLong && (
        <input
          aria-label="Search the options"
          placeholder={`Search ${block.actions.length} options`}
          value={filter}
          onInput={({ currentTarget }) => setFilter(currentTarget.value)}
          onKeyDown={(event) =>
            event.key === "Enter" && !isComposing(event) && options.length === 1 && answer(options[0]?.title)
          }
        />
      )}
      {block.actions.length > 0 && (
        <div class={`buttons ${isLong ? "many" : ""}`}>
          {options.map(({ title }, index) => (
            <button
              key={title}
              class={index || isLong ? "secondary" : "primary"}
              aria-disabled={!isSettled}
              onClick={() => isSettled && answer(title, title === reasonFor ? text : undefined)}
            >
              {title}
            </button>
          ))}
        </div>
      )}
      {(input || reasonFor) && (
        <textarea
          rows={input?.multiline ? 5 : 1}
          placeholder={label}
          aria-label={label}
          value={text}
          onInput={(event) => type(event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
      )}
      {input && (
        <div class="buttons">
          <button class="primary" onClick={submit}>
            Answer
          </button>
        </div>
      )}
    </article>
  );
}
