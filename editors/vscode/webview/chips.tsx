// What the next prompt will carry, as the server says it.
import { useEffect, useMemo, useState } from "preact/hooks";
import type { Chip } from "../src/messages";
import type { Chips as Answer } from "../src/protocol";
import { Icon, IconButton, Picture, single } from "./controls";
import { command, request } from "./host";
import { attempt, setDraft, store } from "./store";

const DELAY_MS = 120;
const ICONS = { file: "file", diagnostics: "warning", image: "file-media", cursor: "target", selection: "selection" };

type Props = { label: string; icon: string; warning?: string; image?: Chip["image"]; remove?: () => void };

/** The address is made once: it is as long as the picture. */
function Thumbnail({ image, label }: { image: NonNullable<Chip["image"]>; label: string }) {
  return <Picture url={useMemo(() => `data:${image.mimeType};base64,${image.data}`, [image])} label={label} />;
}

const ChipView = ({ label, icon, warning, image, remove }: Props) => (
  <span class={`chip ${warning ? "warned" : ""}`} title={warning ? `${label}: ${warning}` : label}>
    {image ? <Thumbnail image={image} label={label} /> : <Icon name={icon} />}
    <span class="clipped">{label}</span>
    {remove && <IconButton icon="close" label={`Remove ${label}`} onClick={single(() => (remove(), store.focus()))} />}
    {warning && <span class="why">{warning}</span>}
  </span>
);

/** The server's answer for the present draft. It also brings the draft's own chips up to date. */
function useAnswer(): Answer | undefined {
  const { current: chat, draft } = store;
  const state = store.chat?.state;
  const [answer, setAnswer] = useState<Answer>();
  const mentions = draft.text.match(/@(?:"[^"]*")?\S*/g)?.join(" ");
  const attached = draft.chips.map(({ item }) => item?.id ?? item?.uri).join(" ");
  useEffect(() => {
    let isWanted = true;
    async function ask() {
      const { text, chips } = store.draft;
      const asked = chips.filter(({ item }) => item);
      const context = asked.flatMap(({ item }) => item ?? []);
      const found = await request("pi/getChips", {
        chat,
        message: text,
        context,
        hasImages: asked.length < chips.length,
      });
      if (!isWanted) return;
      // In place, since a send that is under way knows its chips by their identity.
      asked.forEach((chip, index) => Object.assign(chip, { warning: undefined }, found.context[index]));
      if (asked.length) setDraft({});
      setAnswer(found);
    }
    if (!state || !(mentions || draft.chips.length)) return setAnswer(undefined);
    const timer = setTimeout(() => void ask().catch(() => setAnswer(undefined)), DELAY_MS);
    return () => ((isWanted = false), clearTimeout(timer));
  }, [chat, !state, mentions, attached, draft.chips.length, state?.chipsSerial, state?.model?.id]);
  return answer;
}

export function Chips() {
  const { current: chat, draft } = store;
  const answer = useAnswer();
  const place = store.chat?.state.activePlace;
  const remove = (chip: Chip) => () => setDraft({ chips: store.draft.chips.filter((other) => other !== chip) });
  const removePlace = () => attempt(command("pi.send", { chat, message: "/active remove" }));
  if (!place && !draft.chips.length && !answer?.mentions.length) return null;
  return (
    <div class="chips">
      {place && (
        <span class="place">
          <ChipView {...place} icon={ICONS[place.kind]} remove={removePlace} />
        </span>
      )}
      {draft.chips.map((chip) => (
        <ChipView
          label={chip.label}
          icon={ICONS[chip.image ? "image" : chip.item?.diagnostics ? "diagnostics" : "file"]}
          warning={chip.image ? answer?.imageWarning : chip.warning}
          image={chip.image}
          remove={remove(chip)}
        />
      ))}
      {answer?.mentions.map((chip) => (
        <ChipView {...chip} icon={ICONS[chip.kind]} />
      ))}
    </div>
  );
}
