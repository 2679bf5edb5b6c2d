// What pi's terminal can do and its RPC mode cannot, by the calls that the terminal makes. ../operations.py is the other
// end, and says what each does. This file is loaded when the first of them is asked for.
import { logins } from "./login.js";

const BOOLEAN = (set) => (session, value) => set(session, value === "true");
// For each, how to read it and how to save it.
const SETTINGS = {
  defaultModel: [
    (settings) =>
      settings.getDefaultModel() &&
      `${settings.getDefaultProvider()}/${settings.getDefaultModel()}`,
    ({ settingsManager }, value) =>
      settingsManager.setDefaultModelAndProvider(...value.split(/\/(.*)/s, 2)),
  ],
  defaultThinkingLevel: [
    (settings) => settings.getDefaultThinkingLevel(),
    ({ settingsManager }, value) =>
      settingsManager.setDefaultThinkingLevel(value),
  ],
  "compaction.enabled": [
    (settings) => settings.getCompactionEnabled(),
    BOOLEAN((session, isOn) => session.setAutoCompactionEnabled(isOn)),
  ],
  "retry.enabled": [
    (settings) => settings.getRetryEnabled(),
    BOOLEAN((session, isOn) => session.setAutoRetryEnabled(isOn)),
  ],
  steeringMode: [
    (settings) => settings.getSteeringMode(),
    (session, value) => session.setSteeringMode(value),
  ],
  followUpMode: [
    (settings) => settings.getFollowUpMode(),
    (session, value) => session.setFollowUpMode(value),
  ],
  "images.autoResize": [
    (settings) => settings.getImageAutoResize(),
    BOOLEAN(({ settingsManager }, isOn) =>
      settingsManager.setImageAutoResize(isOn),
    ),
  ],
  "images.blockImages": [
    (settings) => settings.getBlockImages(),
    BOOLEAN(({ settingsManager }, isOn) =>
      settingsManager.setBlockImages(isOn),
    ),
  ],
  cacheWarming: [
    (settings) => settings.getCacheWarmingMode(),
    (session, value) => session.setCacheWarmingMode(value),
  ],
  transport: [
    (settings) => settings.getTransport(),
    (session, value) => {
      session.settingsManager.setTransport(value);
      session.agent.transport = value;
    },
  ],
};

const nameOf = ({ model }) => `${model.provider}/${model.id}`;

// Returns what carries an operation out. `send` gives the bridge a step.
export function operations(sdk, send) {
  const all = {
    ...logins(),
    getSettings: (_operation, session) => currentSettings(session),
    async setSetting({ name, value }, session) {
      await saving(session, () => SETTINGS[name][1](session, value));
      return currentSettings(session);
    },
    scopeModel: ({ model }, session) => scopeModel(sdk, session, model),
    exportJsonl: ({ path }, session) => session.exportToJsonl(path),
    importJsonl: ({ path }, { sessionManager }) =>
      sdk.SessionManager.forkFrom(
        path,
        sessionManager.getCwd(),
        sessionManager.getSessionDir(),
      ).getSessionFile(),
    async navigateWithSummary({ entry, instructions }, session) {
      const options = {
        summarize: true,
        customInstructions: instructions ?? undefined,
      };
      if ((await session.navigateTree(entry, options)).cancelled)
        throw new Error("The move was cancelled.");
    },
  };
  return async (operation, session) => {
    const tell = (step) => send({ key: operation.key, ...step });
    try {
      const result = await all[operation.operation](operation, session, tell);
      tell({ type: "done", result });
    } catch (error) {
      tell({ type: "failed", text: String(error?.message ?? error) });
    }
  };
}

function currentSettings({ settingsManager }) {
  const values = Object.entries(SETTINGS).map(([name, [get]]) => [
    name,
    String(get(settingsManager) ?? ""),
  ]);
  return Object.fromEntries(values);
}

// pi writes its settings in the background, and only collects what goes wrong.
async function saving({ settingsManager }, change) {
  change();
  await settingsManager.flush();
  const failure = settingsManager
    .drainErrors()
    .find(({ scope }) => scope === "global");
  if (failure)
    throw new Error(`pi could not save its settings: ${failure.error.message}`);
}

// The setting is a list of patterns. Only one that covers a model to be taken out is replaced, by its other models.
async function scopeModel(sdk, session, model) {
  const { settingsManager, modelRuntime } = session;
  const resolve = async (patterns) =>
    (await sdk.resolveModelScopeWithDiagnostics(patterns, modelRuntime))
      .scopedModels;
  const asPattern = (one) =>
    [nameOf(one), one.thinkingLevel].filter(Boolean).join(":");
  const isScoped = session.scopedModels.some((one) => nameOf(one) === model);
  const before =
    settingsManager.getEnabledModels() ?? session.scopedModels.map(asPattern);
  const patterns = [];
  for (const pattern of model === null ? [] : before) {
    const covered = await resolve([pattern]);
    const others = covered.filter((one) => nameOf(one) !== model);
    const isKept = !isScoped || others.length === covered.length;
    patterns.push(...(isKept ? [pattern] : others.map(asPattern)));
  }
  if (model !== null && !isScoped) patterns.push(model);
  await saving(session, () =>
    settingsManager.setEnabledModels(patterns.length ? patterns : undefined),
  );
  session.setScopedModels(await resolve(patterns));
  return session.scopedModels.map(nameOf);
}
