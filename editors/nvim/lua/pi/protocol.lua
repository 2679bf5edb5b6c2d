---@meta
-- Written by scripts/generate. Do not edit.

---@class pi.AbortResult
---@field restored string[]

---@class pi.AcceptFile
---@field uri string
---@field stamp string

---@class pi.Action
---@field title string
---@field command string
---@field arguments any[]
---@field kind? "rewind" | "fork"

---@class pi.ActivePlaceParams
---@field item? pi.ContextItem

---@class pi.Anchor
---@field uri string
---@field range pi.Range
---@field kind "selection" | "edit"

---@class pi.AnswerArguments
---@field chat? string
---@field question? string
---@field answer? string
---@field reason? string

---@class pi.AnyChat
---@field chat? string

---@class pi.AnyChatStep
---@field chat? string
---@field step? string

---@class pi.AskArguments
---@field uri? string
---@field range? pi.Range
---@field diagnostics? pi.Diagnostic[]
---@field text? string
---@field name? string
---@field cursor? pi.Position
---@field message? string
---@field chat? string

---@class pi.AskLanguageServersParams
---@field method string
---@field params table<string, any>
---@field written string[]
---@field uri? string
---@field position? pi.Columns

---@class pi.AskSecretParams
---@field title string
---@field address string

---@class pi.Attachment
---@field kind "file" | "diagnostics" | "image" | "note" | "skill" | "place"
---@field label string
---@field uri? string
---@field line? integer
---@field endLine? integer
---@field preview? string

---@class pi.Block
---@field id string
---@field kind "user" | "text" | "thinking" | "tool" | "shell" | "question" | "notice" | "summary"
---@field status "running" | "waiting" | "done" | "failed" | "cancelled"
---@field title string
---@field body string
---@field format "markdown" | "plain" | "diff"
---@field folder? string
---@field command? string
---@field tool? string
---@field uri? string
---@field line? integer
---@field more? string
---@field durationMs? integer
---@field parent? string
---@field attachments pi.Attachment[]
---@field actions pi.Action[]
---@field input? pi.TextInput
---@field reasonFor? string
---@field typed? string
---@field answer? string
---@field detail? string
---@field marks string[]
---@field added? integer
---@field removed? integer
---@field showsEnd boolean
---@field stretch? pi.Stretch
---@field startsOpen boolean
---@field needsAnswer boolean
---@field durationText? string

---@class pi.Cell
---@field kind "code" | "markdown" | "raw"
---@field source string
---@field id? string

---@class pi.CellEdit
---@field index integer
---@field old pi.Cell[]
---@field new pi.Cell[]
---@field inPlace boolean

---@class pi.ChangedFile
---@field uri string
---@field path string
---@field baseUri string
---@field status "modified" | "created" | "deleted"
---@field added integer
---@field removed integer
---@field hunks pi.Hunk[]
---@field version? integer
---@field cause? string

---@class pi.ChangedFiles
---@field files pi.ChangedFile[]

---@class pi.ChatNews
---@field chat string
---@field message string
---@field level "info" | "warning" | "error"
---@field sound boolean

---@class pi.ChatParams
---@field chat string

---@class pi.ChatState
---@field phase "starting" | "idle" | "running" | "compacting" | "stopping" | "exited" | "closed"
---@field title string
---@field cwd string
---@field approval "plan" | "auto" | "commands" | "all" | "none"
---@field activity? string
---@field questions integer
---@field needsAnswer boolean
---@field standing "idle" | "working" | "waiting" | "failed" | "unread"
---@field standingText string
---@field closeWarning? string
---@field outlivesEditor boolean
---@field sessionFile? string
---@field model? pi.Model
---@field thinkingLevel string
---@field usage pi.Usage
---@field queue pi.Queued[]
---@field statuses string[]
---@field widgets pi.Widget[]
---@field composer? pi.ComposerDraft
---@field activePlace? pi.Chip
---@field chipsSerial integer
---@field anchors pi.Anchor[]
---@field review pi.ReviewTotals
---@field undo? "undo" | "redo"
---@field nextUndo? pi.NextStep
---@field nextRedo? pi.NextStep
---@field problem? pi.Problem

---@class pi.ChatsChanged

---@class pi.CheckFilesParams
---@field uris string[]
---@field written string[]
---@field milliseconds integer

---@class pi.Checked
---@field files pi.FileProblems[]

---@class pi.Chip
---@field label string
---@field kind "file" | "diagnostics" | "image" | "cursor" | "selection"
---@field warning? string
---@field item? pi.ContextItem

---@class pi.Chips
---@field context pi.Chip[]
---@field mentions pi.Chip[]
---@field imageWarning? string

---@class pi.ChipsParams
---@field chat string
---@field message? string
---@field context? pi.ContextItem[]
---@field hasImages? boolean

---@class pi.Choice
---@field label string
---@field message string
---@field detail string
---@field current boolean
---@field group? string

---@class pi.Choices
---@field title string
---@field choices pi.Choice[]

---@class pi.ChoicesParams
---@field chat string
---@field topic "model" | "all-models" | "scoped-models" | "thinking" | "approval" | "resume" | "fork" | "tree" | "rewind" | "revoke" | "jobs" | "login" | "logout" | "settings"

---@class pi.Columns
---@field line integer
---@field utf8 integer
---@field utf16 integer
---@field utf32 integer

---@class pi.Completion
---@field kind "command" | "argument" | "file"
---@field label string
---@field text string
---@field detail string

---@class pi.Completions
---@field replaces string
---@field items pi.Completion[]

---@class pi.ComposerDraft
---@field serial integer
---@field draft pi.Draft
---@field labels string[]

---@class pi.ContextItem
---@field uri string
---@field range? pi.Range
---@field diagnostics? pi.Diagnostic[]
---@field text? string
---@field name? string
---@field id? string

---@class pi.ContextParams
---@field chat string
---@field context pi.ContextItem[]

---@class pi.ContinueArguments
---@field focus? boolean

---@class pi.DecideHunkParams
---@field decision "keep" | "reject"
---@field uri string
---@field line? integer
---@field chat? string
---@field hunk? string

---@class pi.Deleted
---@field isInTrash boolean

---@class pi.Diagnosed
---@field items pi.ContextItem[]

---@class pi.Diagnostic
---@field range pi.Range
---@field message string
---@field severity? integer
---@field source? string

---@class pi.DiagnosticsParams

---@class pi.DiffLine
---@field text string
---@field line integer
---@field hunk? string

---@class pi.Draft
---@field message string
---@field context pi.ContextItem[]
---@field images pi.Image[]

---@class pi.EditNotebookParams
---@field uri string
---@field edits pi.CellEdit[]

---@class pi.Environment
---@field variables table<string, string | nil>

---@class pi.EnvironmentParams

---@class pi.FileDiff
---@field file pi.ChangedFile
---@field lines pi.DiffLine[]

---@class pi.FileDiffs
---@field files pi.FileDiff[]

---@class pi.FileEncoding
---@field uri string
---@field encoding string

---@class pi.FileProblems
---@field uri string
---@field status "checked" | "pending" | "unserved"
---@field diagnostics pi.Diagnostic[]

---@class pi.FindHunkParams
---@field direction "next" | "previous"
---@field uri? string
---@field line? integer

---@class pi.Found
---@field blocks string[]

---@class pi.GetNotebookParams
---@field uri string

---@class pi.Grant
---@field id string
---@field label string
---@field scope "chat" | "workspace"

---@class pi.Grants
---@field grants pi.Grant[]

---@class pi.Hunk
---@field id string
---@field start integer
---@field end integer
---@field removed string[]
---@field removedCount integer
---@field edited boolean

---@class pi.HunkPlace
---@field chat string
---@field uri string
---@field hunk string
---@field line integer

---@class pi.Image
---@field data string
---@field mimeType string

---@class pi.ImageParams
---@field chat string
---@field source string

---@class pi.InputParams
---@field title string
---@field multiline boolean
---@field placeholder string
---@field prefill string
---@field chat? string
---@field question? string

---@class pi.LanguageAnswer
---@field result any
---@field encoding string
---@field error? string

---@class pi.LanguageAnswers
---@field answers pi.LanguageAnswer[]

---@class pi.ListSessionsParams
---@field cwd? string
---@field query? string
---@field everywhere? boolean

---@class pi.Model
---@field provider string
---@field id string
---@field name string

---@class pi.NextStep
---@field step string
---@field label string
---@field detail string

---@class pi.Notebook
---@field isModified boolean
---@field cells pi.Cell[]

---@class pi.Nothing

---@class pi.OlderBlocks
---@field blocks pi.Block[]
---@field hasOlder boolean

---@class pi.OlderBlocksParams
---@field chat string
---@field before string

---@class pi.OpenArguments
---@field chat? string
---@field new? boolean

---@class pi.OpenChat
---@field chat string
---@field uri string
---@field state pi.ChatState
---@field changes pi.ChangedFile[]
---@field draft pi.ComposerDraft
---@field openedAt number

---@class pi.OpenChatParams
---@field cwd? string
---@field sessionFile? string
---@field orNew? boolean
---@field continueHere? boolean
---@field needsPi? boolean

---@class pi.OpenChats
---@field chats pi.OpenChat[]
---@field current? string

---@class pi.Patch
---@field op "put" | "append" | "status" | "remove"
---@field id string
---@field block? pi.Block
---@field text? string
---@field status? "running" | "waiting" | "done" | "failed" | "cancelled"

---@class pi.Pick
---@field chat string
---@field topic "model" | "all-models" | "scoped-models" | "thinking" | "approval" | "resume" | "fork" | "tree" | "rewind" | "revoke" | "jobs" | "login" | "logout" | "settings"

---@class pi.Place
---@field uri string
---@field line integer

---@class pi.Position
---@field line integer
---@field character integer

---@class pi.Problem
---@field message string
---@field command? string
---@field detail? string
---@field pathOption? string
---@field steps? pi.SetupStep[]
---@field needsLogin? boolean

---@class pi.PromptAccepted
---@field chat string
---@field draftId? string

---@class pi.PromptParams
---@field chat string
---@field message string
---@field context? pi.ContextItem[]
---@field images? pi.Image[]
---@field streamingBehavior? "steer" | "followUp"
---@field workDoneToken? string | integer
---@field draftId? string

---@class pi.PromptResult
---@field outcome "completed" | "aborted" | "failed" | "queued" | "handled"
---@field text? string
---@field error? string

---@class pi.Queued
---@field text string
---@field delivery "steer" | "followUp"

---@class pi.Range
---@field start pi.Position
---@field end pi.Position

---@class pi.RejectResult
---@field conflicts string[]

---@class pi.ReleaseFiles
---@field uris string[]

---@class pi.ReloadParams
---@field uri string

---@class pi.RenameSessionParams
---@field sessionFile string
---@field name string

---@class pi.ReviewChanged
---@field chat string
---@field changed pi.ChangedFile[]
---@field settled string[]

---@class pi.ReviewParams
---@field chat? string
---@field uri? string
---@field hunk? string

---@class pi.ReviewTotals
---@field files integer
---@field added integer
---@field removed integer

---@class pi.RevokeParams
---@field chat string
---@field id string

---@class pi.RewindParams
---@field chat string
---@field prompt string
---@field scope? "both" | "conversation" | "files"

---@class pi.SaveAnswerParams
---@field chat string
---@field question string
---@field text string

---@class pi.SaveDraftParams
---@field chat string
---@field message string
---@field serial? integer
---@field context? pi.ContextItem[]
---@field images? pi.Image[]

---@class pi.SaveParams
---@field uri string
---@field overwrite boolean
---@field stamp? string

---@class pi.SendArguments
---@field message string
---@field chat? string

---@class pi.SendDraftArguments
---@field chat? string
---@field streamingBehavior? "steer" | "followUp"

---@class pi.SessionParams
---@field sessionFile string

---@class pi.Sessions
---@field sessions pi.StoredSession[]

---@class pi.SetApprovalParams
---@field chat string
---@field level "plan" | "auto" | "commands" | "all" | "none"

---@class pi.SetupStep
---@field label string
---@field status "done" | "missing" | "later"

---@class pi.ShowChat
---@field chat string
---@field focus boolean
---@field atTheCode boolean

---@class pi.Snapshot
---@field chat string
---@field uri string
---@field composerUri string
---@field version integer
---@field state pi.ChatState
---@field blocks pi.Block[]
---@field hasOlder boolean
---@field changes pi.ChangedFile[]

---@class pi.StateChanged
---@field chat string
---@field version integer
---@field state pi.ChatState

---@class pi.StepParams
---@field chat string
---@field step? string

---@class pi.StoredSession
---@field sessionFile string
---@field firstMessage string
---@field modified string
---@field age string
---@field size integer
---@field detail string
---@field name? string
---@field branch? string
---@field otherFolder? string
---@field excerpt? string

---@class pi.Stretch
---@field text string
---@field blocks string[]
---@field folded string[]

---@class pi.TerminalTextParams
---@field isPreview boolean

---@class pi.TextInput
---@field multiline boolean
---@field placeholder string
---@field prefill string

---@class pi.TextParams
---@field chat string
---@field text string

---@class pi.Texts
---@field texts string[]

---@class pi.TranscriptChanged
---@field chat string
---@field version integer
---@field patches pi.Patch[]
---@field reset boolean

---@class pi.UndoResult
---@field restored string[]
---@field conflicts string[]
---@field note? string

---@class pi.Usage
---@field cost number
---@field contextTokens? integer
---@field contextWindow? integer
---@field contextPercent? number
---@field costText string
---@field contextText? string
---@field rows pi.UsageRow[]

---@class pi.UsageRow
---@field label string
---@field text string

---@class pi.VisibleChatsParams
---@field chats string[]

---@class pi.Widget
---@field key string
---@field lines string[]
---@field placement "aboveEditor" | "belowEditor"

return { version = 6 }
