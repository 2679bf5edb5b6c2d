// Words that name a file. Each has `data-path`, and becomes a link once the server has found its file.
import { call, request } from "./host";
import { store } from "./store";

const findPlace = (word: HTMLElement) =>
  request("pi/findPlace", { chat: store.current, text: word.dataset.path ?? "" });
const isFile = new Map<string, Promise<unknown>>();

export function linkIfFile(word: HTMLElement): void {
  const { path } = word.dataset;
  const key = `${store.current} ${store.sends} ${path}`;
  if (path === undefined || word.role) return;
  if (isFile.size > 2000) isFile.clear();
  if (!isFile.has(key))
    isFile.set(
      key,
      findPlace(word).catch(() => null),
    );
  void isFile.get(key)?.then((place) => {
    if (place && word.dataset.path === path) Object.assign(word, { role: "link", tabIndex: 0 });
  });
}

export async function openLink(target: HTMLElement): Promise<void> {
  const word = target.closest<HTMLElement>("[data-path]");
  const place = word && getSelection()?.isCollapsed !== false && (await findPlace(word));
  if (place) await call("open", place.uri, place.line);
}

export function clickOnEnter({ key, target }: KeyboardEvent): void {
  if (key === "Enter" && (target as HTMLElement).matches("[role=link], img")) (target as HTMLElement).click();
}
