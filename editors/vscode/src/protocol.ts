// Written by scripts/generate. Do not edit.

export const PROTOCOL_VERSION = 6;

export interface AbortBashParams {
  chat: string;
}

export interface AbortResult {
  /** The queued messages, for the composer. What was attached to them comes in `state.composer`. */
  restored: string[];
}

export interface AbortRetryParams {
  chat: string;
}

export interface AcceptFile {
  uri: string;
  /** As in `SaveParams`. It holds only for the file with this stamp. */
  stamp: string;
}

export interface Action {
  title: string;
  command: string;
  arguments: unknown[];
  /** Set on the buttons that a plugin may draw as an icon. */
  kind?: "rewind" | "fork";
}

export interface ActivePlaceParams {
  /** The active file, with its selection or an empty range at the cursor. Leave it out if there is none. */
  item?: ContextItem;
}

export interface Anchor {
  uri: string;
  range: Range;
  /** The selection that the run is about, or the lines that the model is writing an edit for. */
  kind: "selection" | "edit";
}

export interface AnswerArguments {
  chat?: string;
  /** The block's id. By default, the oldest open question. */
  question?: string;
  /** One of the options, or the text. Without it, the question is dismissed. */
  answer?: string;
  reason?: string;
}

export interface AnyChat {
  /** By default, the last used one. */
  chat?: string;
}

export interface AnyChatStep {
  chat?: string;
  /** As in `pi/undoRun`. */
  step?: string;
}

export interface AskArguments {
  uri?: string;
  range?: Range;
  diagnostics?: Diagnostic[];
  text?: string;
  /** These five are as in a `ContextItem`. */
  name?: string;
  /** For `pi.fix` with no `range`: if there are diagnostics on this line, it is about those alone. */
  cursor?: Position;
  message?: string;
  /** By default, the last used chat of that file's folder, or a new one. */
  chat?: string;
}

export interface AskLanguageServersParams {
  method: string;
  /** Add `textDocument` and `position` to these. */
  params: Record<string, unknown>;
  written: string[];
  uri?: string;
  position?: Columns;
}

export interface AskSecretParams {
  title: string;
  /** A Unix socket, or on Windows a named pipe. Write the line there in UTF-8, with its LF, and nowhere else. */
  address: string;
}

export interface Attachment {
  /** `place` is where the user was. */
  kind: "file" | "diagnostics" | "image" | "note" | "skill" | "place";
  label: string;
  uri?: string;
  /** The first line, from zero. */
  line?: number;
  /** The line after the last. */
  endLine?: number;
  /** Set on an image: the `source` for `pi/getImage`. */
  preview?: string;
}

export interface BashParams {
  chat: string;
  command: string;
  excludeFromContext?: boolean;
}

export interface Block {
  id: string;
  kind: "user" | "text" | "thinking" | "tool" | "shell" | "question" | "notice" | "summary";
  status: "running" | "waiting" | "done" | "failed" | "cancelled";
  /** One line of plain text. */
  title: string;
  body: string;
  /** How to draw `body`. */
  format: "markdown" | "plain" | "diff";
  /** Where the file of the title is, or where its command runs. It is the first thing to cut in a narrow row. */
  folder?: string;
  /** The whole command, if the title has only a part. Show it above the body. */
  command?: string;
  /** The tool's name. */
  tool?: string;
  /** The file that the block is about. */
  uri?: string;
  /** The line in `uri`, from zero. */
  line?: number;
  /** Set if `body` is only a part: the URI of the whole, for `workspace/textDocumentContent`. */
  more?: string;
  durationMs?: number;
  /** The id of the tool block that made this call. */
  parent?: string;
  attachments: Attachment[];
  actions: Action[];
  /** Set on an open question that is answered with text. */
  input?: TextInput;
  /** The answer to an open question that may carry a `reason`. */
  reasonFor?: string;
  /** What the user has typed into an open question so far, from `pi/saveAnswer`. Only a snapshot has it. */
  typed?: string;
  /** How a question was answered, or why it was not. */
  answer?: string;
  /** Lines of plain text to show under the body: why a question is asked, or the problems that an edit has brought. */
  detail?: string;
  /** A few words each, to show after the title, such as "sandbox" or "allowed". */
  marks: string[];
  /** How many lines a tool's diff adds. */
  added?: number;
  /** How many lines it removes. Set with `added`. */
  removed?: number;
  /** `body` is a command's output, whose last lines matter most. */
  showsEnd: boolean;
  /** Set on the last block of one. */
  stretch?: Stretch;
  /** Show `body` until the user folds the block. Otherwise, show only the title until they unfold it. */
  startsOpen: boolean;
  /** It is a question that is still open. */
  needsAnswer: boolean;
  /** `durationMs`, for display, such as "1.2 s". */
  durationText?: string;
}

export interface Cell {
  kind: "code" | "markdown" | "raw";
  source: string;
  id?: string;
}

export interface CellEdit {
  index: number;
  old: Cell[];
  new: Cell[];
  /** It is one cell, of which only the text changes. It keeps its outputs. */
  inPlace: boolean;
}

export interface ChangedFile {
  uri: string;
  /** For display. */
  path: string;
  /** The file without the unreviewed changes, for `workspace/textDocumentContent`. */
  baseUri: string;
  status: "modified" | "created" | "deleted";
  added: number;
  removed: number;
  /** Empty for a binary file, and for one that was only moved. */
  hunks: Hunk[];
  /** The version of the open document that `hunks` is for. */
  version?: number;
  /** To show beside the path, if no edit explains the change: "changed while `make` ran", "moved from a.py". */
  cause?: string;
}

export interface ChangedFiles {
  files: ChangedFile[];
}

export interface ChatNews {
  chat: string;
  /** It has the chat's title in it, which can be any text. */
  message: string;
  level: "info" | "warning" | "error";
  sound: boolean;
}

export interface ChatParams {
  chat: string;
}

export interface ChatState {
  phase: "starting" | "idle" | "running" | "compacting" | "stopping" | "exited" | "closed";
  title: string;
  cwd: string;
  approval: "plan" | "auto" | "commands" | "all" | "none";
  /** What pi is doing now. It is set exactly while there is something to stop. */
  activity?: string;
  /** How many are open. */
  questions: number;
  /** pi cannot go on until the user has answered a question. */
  needsAnswer: boolean;
  /** For a list of chats. "unread" needs `pi/setVisibleChats`, and "failed" lasts until the next run. */
  standing: "idle" | "working" | "waiting" | "failed" | "unread";
  standingText: string;
  /** Set if the user should be asked before the chat is closed: what would be lost. */
  closeWarning?: string;
  /** It is working, and would go on if the editor closed now. */
  outlivesEditor: boolean;
  sessionFile?: string;
  model?: Model;
  thinkingLevel: string;
  usage: Usage;
  queue: Queued[];
  /** Status texts of extensions. */
  statuses: string[];
  widgets: Widget[];
  composer?: ComposerDraft;
  /** Where the user is, if the next prompt will say so. `/active remove` takes it out of that prompt. */
  activePlace?: Chip;
  /** Ask for `pi/getChips` again whenever this or the model changes. */
  chipsSerial: number;
  anchors: Anchor[];
  review: ReviewTotals;
  /** It is "undo" if there is a `nextUndo`, and never "redo" any more. */
  undo?: "undo" | "redo";
  /** What `pi/undoRun` would do. */
  nextUndo?: NextStep;
  /** What `pi/redoRun` would do. */
  nextRedo?: NextStep;
  problem?: Problem;
}

export type ChatsChanged = Record<string, never>;

export interface CheckFilesParams {
  uris: string[];
  /** The closed files that have changed on disk, for language servers that do not watch it. */
  written: string[];
  /** Answer as soon as every server has, and after this time at the latest. */
  milliseconds: number;
}

export interface Checked {
  files: FileProblems[];
}

export interface Chip {
  label: string;
  kind: "file" | "diagnostics" | "image" | "cursor" | "selection";
  /** Why the model gets less than the label suggests. Show it beside the label. */
  warning?: string;
  /** Keep this in place of the item that you sent. Its range is the present one, and it follows further edits. */
  item?: ContextItem;
}

export interface Chips {
  /** One for each item, in their order. */
  context: Chip[];
  /** One for each mention in the message that names something. */
  mentions: Chip[];
  /** A warning for each of the draft's own images. */
  imageWarning?: string;
}

export interface ChipsParams {
  chat: string;
  message?: string;
  context?: ContextItem[];
  hasImages?: boolean;
}

export interface Choice {
  label: string;
  /** Send this with `pi/prompt` to choose it. */
  message: string;
  detail: string;
  current: boolean;
  /** A heading. The choices that have the same one are next to each other. */
  group?: string;
}

export interface Choices {
  title: string;
  choices: Choice[];
}

export interface ChoicesParams {
  chat: string;
  topic: "model" | "all-models" | "scoped-models" | "thinking" | "approval" | "resume" | "fork" | "tree" | "rewind" | "revoke" | "jobs" | "login" | "logout" | "settings";
}

export interface ClearQueueParams {
  chat: string;
}

export interface CloneParams {
  chat: string;
}

export interface Columns {
  line: number;
  utf8: number;
  utf16: number;
  utf32: number;
}

export interface CompactParams {
  chat: string;
  customInstructions?: string;
}

export interface Completion {
  kind: "command" | "argument" | "file";
  label: string;
  /** What to put in place of `replaces`. */
  text: string;
  detail: string;
}

export interface Completions {
  /** The end of the text, which each item replaces. */
  replaces: string;
  /** Best first. */
  items: Completion[];
}

export interface ComposerDraft {
  serial: number;
  draft: Draft;
  /** A name for each item of the draft's `context`. */
  labels: string[];
}

export interface ContextItem {
  uri: string;
  range?: Range;
  diagnostics?: Diagnostic[];
  /** The selected text, for what the server has no copy of, such as a terminal. */
  text?: string;
  /** What to call it, if it is no file, such as "a.ipynb, cell 3". A `file:` URI at its start is shortened. */
  name?: string;
  /** From `pi/getChips`. With it, `range` follows edits. */
  id?: string;
}

export interface ContextParams {
  chat: string;
  context: ContextItem[];
}

export interface ContinueArguments {
  focus?: boolean;
}

export interface CycleModelParams {
  chat: string;
}

export interface CycleThinkingLevelParams {
  chat: string;
}

export interface DecideHunkParams {
  decision: "keep" | "reject";
  uri: string;
  /** Where the cursor is. */
  line?: number;
  /** With `hunk`, in place of `line`. */
  chat?: string;
  hunk?: string;
}

export interface Deleted {
  isInTrash: boolean;
}

export interface Diagnosed {
  /** Each with `uri` and `diagnostics`. */
  items: ContextItem[];
}

export interface Diagnostic {
  range: Range;
  message: string;
  severity?: number;
  source?: string;
}

export type DiagnosticsParams = Record<string, never>;

export interface DiffLine {
  /** With its sign: a space, `+` or `-`. Or `@@`, where lines are left out. */
  text: string;
  /** Where that is in the file now, from zero. */
  line: number;
  hunk?: string;
}

export interface Draft {
  message: string;
  context: ContextItem[];
  images: Image[];
}

export interface EditNotebookParams {
  uri: string;
  edits: CellEdit[];
}

export interface Environment {
  /** By name, the value of each that differs, or null if it is unset. */
  variables: Record<string, string | null>;
}

export type EnvironmentParams = Record<string, never>;

export interface ExportHtmlParams {
  chat: string;
  outputPath?: string;
}

export interface FileDiff {
  file: ChangedFile;
  lines: DiffLine[];
}

export interface FileDiffs {
  files: FileDiff[];
}

export interface FileEncoding {
  uri: string;
  /** Such as `utf-8`, `gbk` or `windows-1252`. */
  encoding: string;
}

export interface FileProblems {
  uri: string;
  /** `pending` if a server has yet to report on the present text, and `unserved` if there is none for the file. */
  status: "checked" | "pending" | "unserved";
  diagnostics: Diagnostic[];
}

export interface FindHunkParams {
  direction: "next" | "previous";
  /** With `line`, where the cursor is. */
  uri?: string;
  line?: number;
}

export interface FollowUpParams {
  chat: string;
  message: string;
  images?: Image[];
}

export interface ForkParams {
  chat: string;
  entryId: string;
}

export interface Found {
  /** The ids of those that have the text, oldest first. Some may be on pages that the client has yet to ask for. */
  blocks: string[];
}

export interface GetAvailableModelsParams {
  chat: string;
}

export interface GetAvailableThinkingLevelsParams {
  chat: string;
}

export interface GetCommandsParams {
  chat: string;
}

export interface GetEntriesParams {
  chat: string;
  since?: string;
}

export interface GetForkMessagesParams {
  chat: string;
}

export interface GetLastAssistantTextParams {
  chat: string;
}

export interface GetMessagesParams {
  chat: string;
}

export interface GetNotebookParams {
  uri: string;
}

export interface GetSessionStatsParams {
  chat: string;
}

export interface GetStateParams {
  chat: string;
}

export interface GetTreeParams {
  chat: string;
}

export interface Grant {
  id: string;
  /** What is allowed. */
  label: string;
  scope: "chat" | "workspace";
}

export interface Grants {
  grants: Grant[];
}

export interface Hunk {
  /** It stays the same while the user types. */
  id: string;
  /** pi's lines are those from `start` up to `end`, from zero. */
  start: number;
  end: number;
  /** The lines that they replaced; at most 200. */
  removed: string[];
  removedCount: number;
  /** The user has typed in it, so rejecting it asks first. */
  edited: boolean;
}

export interface HunkPlace {
  chat: string;
  uri: string;
  hunk: string;
  line: number;
}

export interface Image {
  /** Base64. */
  data: string;
  mimeType: string;
}

export interface ImageParams {
  chat: string;
  /** An attachment's `preview`, or the path in a Markdown image. */
  source: string;
}

export interface InputParams {
  title: string;
  multiline: boolean;
  placeholder: string;
  prefill: string;
  chat?: string;
  /** Set if it is a question in the transcript. */
  question?: string;
}

export interface LanguageAnswer {
  /** As in LSP. */
  result: unknown;
  /** Of the positions in it. */
  encoding: string;
  error?: string;
}

export interface LanguageAnswers {
  /** One for each server that has this method for the file. */
  answers: LanguageAnswer[];
}

export interface ListSessionsParams {
  cwd?: string;
  /** Words that must all be in a session's name or prompts. */
  query?: string;
  /** Also those of other folders. */
  everywhere?: boolean;
}

export interface Model {
  provider: string;
  id: string;
  name: string;
}

export interface NewSessionParams {
  chat: string;
  parentSession?: string;
}

export interface NextStep {
  /** For `pi/undoRun` or `pi/redoRun`. */
  step: string;
  /** For a button, such as "Undo run" or "Redo reject". */
  label: string;
  /** Which run or reject, and how many files. */
  detail: string;
}

export interface Notebook {
  isModified: boolean;
  cells: Cell[];
}

export type Nothing = Record<string, never>;

export interface OlderBlocks {
  blocks: Block[];
  hasOlder: boolean;
}

export interface OlderBlocksParams {
  chat: string;
  /** The id of the oldest block that the client has. */
  before: string;
}

export interface OpenArguments {
  chat?: string;
  new?: boolean;
}

export interface OpenChat {
  chat: string;
  /** As in a snapshot. */
  uri: string;
  state: ChatState;
  changes: ChangedFile[];
  /** From the last `pi/saveDraft`, of any editor. Start its composer with this, unless you have a draft for it. */
  draft: ComposerDraft;
  /** In seconds since 1970, to order tabs by. */
  openedAt: number;
}

export interface OpenChatParams {
  /** A path or a `file:` URI. By default, the first workspace folder. */
  cwd?: string;
  sessionFile?: string;
  /** Open a new chat if the session or the folder is no longer there. For bringing back a chat with its draft. */
  orNew?: boolean;
  /** The session is another folder's. Go on in a copy of it in `cwd`. */
  continueHere?: boolean;
  /** If false, a chat opens even if there is no pi, with that as its `problem`, so that it can keep a draft. */
  needsPi?: boolean;
}

export interface OpenChats {
  chats: OpenChat[];
  /** The one that a command goes to if it names none. An earlier editor's chat is that only if it has news. */
  current?: string;
}

export interface Patch {
  /** `put` replaces the block with that id, or adds it at the end. */
  op: "put" | "append" | "status" | "remove";
  id: string;
  /** For `put`. */
  block?: Block;
  /** For `append`: it goes at the end of `body`. */
  text?: string;
  /** For `status`. If other fields change with the status, the patch is a `put`. */
  status?: "running" | "waiting" | "done" | "failed" | "cancelled";
}

export interface Pick {
  chat: string;
  topic: "model" | "all-models" | "scoped-models" | "thinking" | "approval" | "resume" | "fork" | "tree" | "rewind" | "revoke" | "jobs" | "login" | "logout" | "settings";
}

export interface Place {
  uri: string;
  line: number;
}

export interface Position {
  line: number;
  character: number;
}

export interface Problem {
  message: string;
  /** What to run in a terminal about it. */
  command?: string;
  /** More, for those who ask. */
  detail?: string;
  /** Set if giving a program's path mends it too: the server's option for that, such as `--pi`. */
  pathOption?: string;
  /** All that pi needs, in order, if the problem is that one of these is missing. */
  steps?: SetupStep[];
  /** True if sending `/login` mends it. */
  needsLogin?: boolean;
}

export interface PromptAccepted {
  chat: string;
  draftId?: string;
}

export interface PromptParams {
  chat: string;
  message: string;
  context?: ContextItem[];
  images?: Image[];
  /** How to queue it if pi is working. */
  streamingBehavior?: "steer" | "followUp";
  workDoneToken?: string | number;
  /** Comes back in `pi/promptAccepted`. */
  draftId?: string;
}

export interface PromptResult {
  outcome: "completed" | "aborted" | "failed" | "queued" | "handled";
  /** pi's last answer. */
  text?: string;
  error?: string;
}

export interface Queued {
  text: string;
  delivery: "steer" | "followUp";
}

export interface Range {
  start: Position;
  end: Position;
}

export interface RejectResult {
  /** URIs of files where changes stay, above all because the user has edited them since. */
  conflicts: string[];
}

export interface ReleaseFiles {
  uris: string[];
}

export interface ReloadParams {
  uri: string;
}

export interface RenameSessionParams {
  sessionFile: string;
  name: string;
}

export interface ReviewChanged {
  chat: string;
  changed: ChangedFile[];
  /** URIs of the files that have none left. */
  settled: string[];
}

export interface ReviewParams {
  /** By default, the last used chat that has such changes. */
  chat?: string;
  /** By default, all files. */
  uri?: string;
  /** By default, all of the file. */
  hunk?: string;
}

export interface ReviewTotals {
  files: number;
  added: number;
  removed: number;
}

export interface RevokeParams {
  chat: string;
  id: string;
}

export interface RewindParams {
  chat: string;
  /** The id of a user block, or of its entry. */
  prompt: string;
  scope?: "both" | "conversation" | "files";
}

export interface SaveAnswerParams {
  chat: string;
  question: string;
  text: string;
}

export interface SaveDraftParams {
  chat: string;
  message: string;
  /** That of the last `ComposerDraft` which is in it. */
  serial?: number;
  context?: ContextItem[];
  /** Leave these two out while they stay the same. */
  images?: Image[];
}

export interface SaveParams {
  uri: string;
  /** The buffer has all that the file has. Otherwise, fail if the file has changed since the editor read it. */
  overwrite: boolean;
  /** A file that has nothing the buffer lacks, as `modified:size` in nanoseconds and bytes. Save over no other. */
  stamp?: string;
}

export interface SendArguments {
  message: string;
  chat?: string;
}

export interface SendDraftArguments {
  chat?: string;
  streamingBehavior?: "steer" | "followUp";
}

export interface SessionParams {
  sessionFile: string;
}

export interface Sessions {
  /** Newest first. */
  sessions: StoredSession[];
}

export interface SetApprovalParams {
  chat: string;
  level: "plan" | "auto" | "commands" | "all" | "none";
}

export interface SetAutoCompactionParams {
  chat: string;
  enabled: boolean;
}

export interface SetAutoRetryParams {
  chat: string;
  enabled: boolean;
}

export interface SetFollowUpModeParams {
  chat: string;
  mode: "all" | "one-at-a-time";
}

export interface SetModelParams {
  chat: string;
  provider: string;
  modelId: string;
}

export interface SetSessionNameParams {
  chat: string;
  name: string;
}

export interface SetSteeringModeParams {
  chat: string;
  mode: "all" | "one-at-a-time";
}

export interface SetThinkingLevelParams {
  chat: string;
  level: "off" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";
}

export interface SetupStep {
  label: string;
  status: "done" | "missing" | "later";
}

export interface ShowChat {
  chat: string;
  /** Whether the user is to type in its composer. */
  focus: boolean;
  /** Only draw its progress and its hunks in the files, and leave the panel as it is. */
  atTheCode: boolean;
}

export interface Snapshot {
  chat: string;
  /** The whole transcript as Markdown, for `workspace/textDocumentContent`. */
  uri: string;
  /** Open the draft under this URI to get `textDocument/completion` in it. */
  composerUri: string;
  version: number;
  state: ChatState;
  /** The newest ones. */
  blocks: Block[];
  hasOlder: boolean;
  /** As the last `pi/reviewChanged` left them. Those of a stored session may come only with the next. */
  changes: ChangedFile[];
}

export interface StateChanged {
  chat: string;
  version: number;
  state: ChatState;
}

export interface SteerParams {
  chat: string;
  message: string;
  images?: Image[];
}

export interface StepParams {
  chat: string;
  /** From the state's `nextUndo` or `nextRedo`. If another step is next by now, nothing happens. */
  step?: string;
}

export interface StoredSession {
  sessionFile: string;
  firstMessage: string;
  /** ISO 8601, in UTC. */
  modified: string;
  /** For display, such as "3 h ago". */
  age: string;
  /** Of its file, in bytes. */
  size: number;
  /** For display: its age, branch and size, its folder if that is another, and what tells it from its copies. */
  detail: string;
  name?: string;
  /** The git branch that its folder was on when it was last written. */
  branch?: string;
  /** Set if it belongs to another folder. `pi/openChat` with `continueHere` goes on in a copy. */
  otherFolder?: string;
  /** Of the prompt in which the query was found, unless that is the first. */
  excerpt?: string;
}

export interface Stretch {
  /** Such as "14 steps · 3 files +40 −12 · 1 failed · 2 min". */
  text: string;
  /** The ids of all its blocks, in order. Draw the line before the first of them that you have. */
  blocks: string[];
  /** Those to hide until the user unfolds it. Failures are not among them. */
  folded: string[];
}

export interface SwitchSessionParams {
  chat: string;
  sessionPath: string;
}

export interface TerminalTextParams {
  /** It is only for a chip, so any text will do if there is a terminal. */
  isPreview: boolean;
}

export interface TextInput {
  multiline: boolean;
  placeholder: string;
  prefill: string;
}

export interface TextParams {
  chat: string;
  text: string;
}

export interface Texts {
  texts: string[];
}

export interface TranscriptChanged {
  chat: string;
  /** One more than the last. If one was missed, ask for `pi/getSnapshot`. */
  version: number;
  patches: Patch[];
  /** The transcript was replaced. Ask for `pi/getSnapshot`. */
  reset: boolean;
}

export interface UndoResult {
  /** URIs. */
  restored: string[];
  /** URIs of the files that stood in the way and were left alone, above all where later edits overlap. */
  conflicts: string[];
  /** What the undo could not cover, and what it leaves as it is, such as commits. */
  note?: string;
}

export interface Usage {
  /** US dollars, for the whole session. */
  cost: number;
  contextTokens?: number;
  contextWindow?: number;
  contextPercent?: number;
  /** `cost`, for display. */
  costText: string;
  /** `contextPercent`, for display, such as "12%". */
  contextText?: string;
  /** The session's tokens by their kind, the context and the cost, for a table. */
  rows: UsageRow[];
}

export interface UsageRow {
  label: string;
  text: string;
}

export interface VisibleChatsParams {
  chats: string[];
}

export interface Widget {
  key: string;
  lines: string[];
  placement: "aboveEditor" | "belowEditor";
}

export interface Requests {
  "pi/setFileEncoding": { params: FileEncoding; result: null };
  "pi/openChat": { params: OpenChatParams; result: Snapshot };
  "pi/closeChat": { params: ChatParams; result: null };
  "pi/listChats": { params: Nothing; result: OpenChats };
  "pi/saveDraft": { params: SaveDraftParams; result: null };
  "pi/saveAnswer": { params: SaveAnswerParams; result: null };
  "pi/setVisibleChats": { params: VisibleChatsParams; result: null };
  "pi/listSessions": { params: ListSessionsParams; result: Sessions };
  "pi/renameSession": { params: RenameSessionParams; result: null };
  "pi/deleteSession": { params: SessionParams; result: Deleted };
  "pi/getSnapshot": { params: ChatParams; result: Snapshot };
  "pi/getOlderBlocks": { params: OlderBlocksParams; result: OlderBlocks };
  "pi/prompt": { params: PromptParams; result: PromptResult };
  "pi/abort": { params: ChatParams; result: AbortResult };
  "pi/getChoices": { params: ChoicesParams; result: Choices };
  "pi/complete": { params: TextParams; result: Completions };
  "pi/findPlace": { params: TextParams; result: Place | null };
  "pi/findInChat": { params: TextParams; result: Found };
  "pi/getImage": { params: ImageParams; result: string | null };
  "pi/getChips": { params: ChipsParams; result: Chips };
  "pi/setActivePlace": { params: ActivePlaceParams; result: null };
  "pi/getLabels": { params: ContextParams; result: Texts };
  "pi/getPromptHistory": { params: ChatParams; result: Texts };
  "pi/steer": { params: SteerParams; result: unknown };
  "pi/followUp": { params: FollowUpParams; result: unknown };
  "pi/clearQueue": { params: ClearQueueParams; result: unknown };
  "pi/newSession": { params: NewSessionParams; result: unknown };
  "pi/getState": { params: GetStateParams; result: unknown };
  "pi/getMessages": { params: GetMessagesParams; result: unknown };
  "pi/setModel": { params: SetModelParams; result: unknown };
  "pi/cycleModel": { params: CycleModelParams; result: unknown };
  "pi/getAvailableModels": { params: GetAvailableModelsParams; result: unknown };
  "pi/setThinkingLevel": { params: SetThinkingLevelParams; result: unknown };
  "pi/cycleThinkingLevel": { params: CycleThinkingLevelParams; result: unknown };
  "pi/getAvailableThinkingLevels": { params: GetAvailableThinkingLevelsParams; result: unknown };
  "pi/setSteeringMode": { params: SetSteeringModeParams; result: unknown };
  "pi/setFollowUpMode": { params: SetFollowUpModeParams; result: unknown };
  "pi/compact": { params: CompactParams; result: unknown };
  "pi/setAutoCompaction": { params: SetAutoCompactionParams; result: unknown };
  "pi/setAutoRetry": { params: SetAutoRetryParams; result: unknown };
  "pi/abortRetry": { params: AbortRetryParams; result: unknown };
  "pi/bash": { params: BashParams; result: unknown };
  "pi/abortBash": { params: AbortBashParams; result: unknown };
  "pi/getSessionStats": { params: GetSessionStatsParams; result: unknown };
  "pi/exportHtml": { params: ExportHtmlParams; result: unknown };
  "pi/switchSession": { params: SwitchSessionParams; result: unknown };
  "pi/fork": { params: ForkParams; result: unknown };
  "pi/clone": { params: CloneParams; result: unknown };
  "pi/getForkMessages": { params: GetForkMessagesParams; result: unknown };
  "pi/getEntries": { params: GetEntriesParams; result: unknown };
  "pi/getTree": { params: GetTreeParams; result: unknown };
  "pi/getLastAssistantText": { params: GetLastAssistantTextParams; result: unknown };
  "pi/setSessionName": { params: SetSessionNameParams; result: unknown };
  "pi/getCommands": { params: GetCommandsParams; result: unknown };
  "pi/getChanges": { params: ChatParams; result: ChangedFiles };
  "pi/keep": { params: ReviewParams; result: null };
  "pi/reject": { params: ReviewParams; result: RejectResult };
  "pi/getDiffs": { params: ChatParams; result: FileDiffs };
  "pi/findHunk": { params: FindHunkParams; result: HunkPlace | null };
  "pi/decideHunk": { params: DecideHunkParams; result: HunkPlace | null };
  "pi/undoRun": { params: StepParams; result: UndoResult };
  "pi/redoRun": { params: StepParams; result: UndoResult };
  "pi/rewind": { params: RewindParams; result: UndoResult };
  "pi/setApproval": { params: SetApprovalParams; result: null };
  "pi/listApprovals": { params: ChatParams; result: Grants };
  "pi/revokeApproval": { params: RevokeParams; result: null };
}

export interface Commands {
  "pi.ask": { params: AskArguments; result: null };
  "pi.edit": { params: AskArguments; result: null };
  "pi.explain": { params: AskArguments; result: null };
  "pi.fix": { params: AskArguments; result: null };
  "pi.open": { params: OpenArguments; result: null };
  "pi.close": { params: AnyChat; result: null };
  "pi.continue": { params: ContinueArguments; result: null };
  "pi.send": { params: SendArguments; result: null };
  "pi.sendDraft": { params: SendDraftArguments; result: null };
  "pi.showOlder": { params: AnyChat; result: null };
  "pi.toggleSteps": { params: AnyChat; result: null };
  "pi.abort": { params: AnyChat; result: null };
  "pi.answer": { params: AnswerArguments; result: null };
  "pi.keep": { params: ReviewParams; result: null };
  "pi.reject": { params: ReviewParams; result: null };
  "pi.undoRun": { params: AnyChatStep; result: null };
  "pi.redoRun": { params: AnyChatStep; result: null };
}

export interface ServerMessages {
  "pi/transcriptChanged": { params: TranscriptChanged; result: null };
  "pi/stateChanged": { params: StateChanged; result: null };
  "pi/reviewChanged": { params: ReviewChanged; result: null };
  "pi/promptAccepted": { params: PromptAccepted; result: null };
  "pi/chatsChanged": { params: ChatsChanged; result: null };
  "pi/chatNews": { params: ChatNews; result: null };
  "pi/showChat": { params: ShowChat; result: null };
  "pi/pick": { params: Pick; result: null };
  "pi/input": { params: InputParams; result: string | null };
  "pi/askSecret": { params: AskSecretParams; result: null };
  "pi/save": { params: SaveParams; result: null };
  "pi/acceptFile": { params: AcceptFile; result: null };
  "pi/reload": { params: ReloadParams; result: string | null };
  "pi/diagnostics": { params: DiagnosticsParams; result: Diagnosed };
  "pi/environment": { params: EnvironmentParams; result: Environment };
  "pi/checkFiles": { params: CheckFilesParams; result: Checked };
  "pi/askLanguageServers": { params: AskLanguageServersParams; result: LanguageAnswers };
  "pi/releaseFiles": { params: ReleaseFiles; result: null };
  "pi/terminalText": { params: TerminalTextParams; result: string | null };
  "pi/getNotebook": { params: GetNotebookParams; result: Notebook | null };
  "pi/editNotebook": { params: EditNotebookParams; result: boolean };
}
