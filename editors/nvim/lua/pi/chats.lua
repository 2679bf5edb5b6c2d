-- The open chats, kept in step with what the server sends.
local client = require("pi.client")
local M = {}

---@class pi.Chat
---@field id string
---@field uri string
---@field version integer
---@field state pi.ChatState
---@field has_older boolean
---@field changes table<string, pi.ChangedFile> By URI.
---@field transcript pi.Transcript
---@field composer pi.Composer
---@field is_loading? boolean A snapshot has been asked for, and patches are ignored until it comes.
---@field was_asked_about? boolean The user has said whether its run is to go on without Neovim.
---@field is_paging? boolean Older blocks have been asked for.

---@type table<string, pi.Chat>
M.all = {}
---The chat that the panel shows, or would show. Commands act on it.
---@type pi.Chat?
M.current = nil

local FIRST_RETRY_MS, LONGEST_RETRY_MS = 250, 10000

local function fire_event(event, chat)
  vim.api.nvim_exec_autocmds(
    "User",
    { pattern = event, modeline = false, data = { chat = chat.id, state = chat.state } }
  )
end

---@param chat pi.Chat
---@param state pi.ChatState
local function set_state(chat, state)
  local before = chat.state
  chat.state = state
  if state.problem then
    require("pi.setup").watch_command()
  end
  if before.problem and not vim.deep_equal(before.problem, state.problem) then -- The refusal was about that one.
    chat.composer.refusal = nil
  end
  chat.composer:draw()
  require("pi.panel").draw_bars()
  require("pi.marks").draw_progress()
  require("pi.answer_keys").refresh()
  fire_event("PiStateChanged", chat)
  if state.questions > before.questions then
    fire_event("PiQuestion", chat)
  end
  if state.phase == "running" and before.phase ~= "running" then
    chat.was_asked_about = false
    fire_event("PiRunStarted", chat)
  elseif before.phase == "running" and state.phase ~= "running" then
    fire_event("PiRunEnded", chat)
  end
end

---Asks for a chat's snapshot until it comes, or the chat or the server has gone. Patches are useless without it.
---@param done fun(snapshot: pi.Snapshot)
---@param delay? integer How long the wait before this try was, if it is not the first.
local function request_snapshot(id, done, delay)
  local lsp, chat = client.lsp, M.all[id]
  local function is_wanted()
    return client.lsp == lsp and (not chat or M.all[id] == chat)
  end
  client.request("pi/getSnapshot", { chat = id }, function(snapshot)
    if is_wanted() then
      done(snapshot)
    end
  end, function(message, code)
    if code == vim.lsp.protocol.ErrorCodes.InvalidParams then -- The chat is closed.
      return
    elseif not delay then
      client.notify(message, vim.log.levels.ERROR)
    end
    local next_delay = delay and math.min(2 * delay, LONGEST_RETRY_MS) or FIRST_RETRY_MS
    vim.defer_fn(function()
      if is_wanted() then
        request_snapshot(id, done, next_delay)
      end
    end, next_delay)
  end)
end

local apply_snapshot

---Gives a chat its two buffers, and new ones whenever the user deletes either.
---@param chat pi.Chat
local function create_buffers(chat)
  chat.transcript, chat.composer = require("pi.transcript").new(), require("pi.composer").new(chat, chat.composer)
  require("pi.keys").transcript(chat)
  local old, bufs = chat.composer, { chat.transcript.buf, chat.composer.buf }
  local function replace()
    require("pi.panel").hide()
    for _, buf in ipairs(vim.tbl_filter(vim.api.nvim_buf_is_valid, bufs)) do
      vim.api.nvim_buf_delete(buf, { force = true })
    end
    create_buffers(chat)
    client.when_ready(function()
      request_snapshot(chat.id, apply_snapshot)
    end)
  end
  for _, buf in ipairs(bufs) do
    vim.api.nvim_create_autocmd("BufUnload", {
      buffer = buf,
      callback = function()
        if M.all[chat.id] and not old.last_text and vim.v.exiting == vim.NIL then
          chat.is_loading, old.last_text = true, old:text()
          vim.schedule(replace)
        end
      end,
    })
  end
end

---@param state pi.ChatState
---@return pi.Chat
local function new_chat(state)
  ---@diagnostic disable-next-line: missing-fields
  local chat = { state = state, changes = {} } ---@type pi.Chat
  create_buffers(chat)
  return chat
end

---Draws a chat from a snapshot, and adds the chat if it is new.
---@param snapshot pi.Snapshot
---@param chat? pi.Chat One that had another id, under a server that has stopped.
function apply_snapshot(snapshot, chat)
  chat = chat or M.all[snapshot.chat] or new_chat(snapshot.state)
  M.all[chat.id or ""] = nil
  M.all[snapshot.chat] = chat
  chat.id, chat.uri, chat.version = snapshot.chat, snapshot.uri, snapshot.version
  chat.has_older, chat.is_loading, chat.is_paging = snapshot.hasOlder, false, false
  chat.composer:bind(snapshot.composerUri)
  chat.transcript:replace(snapshot.blocks)
  set_state(chat, snapshot.state)
  require("pi.lasting").tell_visible()
  M.on_review({ chat = chat.id, changed = snapshot.changes, settled = vim.tbl_keys(chat.changes) })
  return chat
end

---@param params pi.OpenChatParams
---@param done fun(chat: pi.Chat)
function M.open(params, done)
  client.when_ready(function()
    local defaults = { cwd = vim.fn.getcwd(), needsPi = false }
    client.request("pi/openChat", vim.tbl_extend("keep", params, defaults), function(snapshot)
      M.current = apply_snapshot(snapshot)
      done(M.current)
    end, require("pi.starting").give_up)
  end)
end

---Calls `work` with the current chat, opening one if there is none.
---@param work fun(chat: pi.Chat)
function M.with_current(work)
  client.when_ready(function()
    if M.current then
      work(M.current)
    else
      M.open({}, work)
    end
  end)
end

---@param chat pi.Chat
local function forget(chat)
  M.on_review({ chat = chat.id, changed = {}, settled = vim.tbl_keys(chat.changes) })
  M.all[chat.id] = nil
  if M.current == chat then
    M.current = select(2, next(M.all))
    require("pi.panel").hide()
  end
  require("pi.marks").draw_progress()
  require("pi.answer_keys").refresh()
  vim.api.nvim_buf_delete(chat.transcript.buf, { force = true })
  vim.api.nvim_buf_delete(chat.composer.buf, { force = true })
end

---@param chat pi.Chat
function M.close(chat)
  local warning = chat.state.closeWarning
  if not warning or vim.fn.confirm("Close this chat? " .. warning, "&Close\n&Keep it", 2) == 1 then
    client.request("pi/closeChat", { chat = chat.id })
    forget(chat)
  end
end

---@param chat pi.Chat
function M.load_older(chat)
  local oldest = chat.transcript.entries[1]
  if not (chat.has_older and oldest and client.lsp) or chat.is_paging then
    return
  end
  chat.is_paging = true
  local function done(page)
    chat.is_paging = false
    if type(page) == "table" and chat.transcript.entries[1] == oldest then
      chat.has_older = page.hasOlder
      chat.transcript:prepend(page.blocks)
      chat.transcript:fit()
      chat.transcript:paint()
    end
  end
  client.request("pi/getOlderBlocks", { chat = chat.id, before = oldest.block.id }, done, done)
end

---@param params pi.TranscriptChanged
function M.on_patches(params)
  local chat = M.all[params.chat]
  if not chat or chat.is_loading then
    return
  elseif params.reset or params.version ~= chat.version + 1 then
    chat.is_loading = true
    return request_snapshot(chat.id, apply_snapshot)
  end
  chat.version = params.version
  chat.transcript:apply(params.patches)
  if chat.state.needsAnswer then
    require("pi.answer_keys").refresh()
    require("pi.panel").draw_bars() -- One question can take another's place with no change of state.
  end
end

---@param params pi.StateChanged
function M.on_state(params)
  if M.all[params.chat] then
    set_state(M.all[params.chat], params.state)
  end
end

---@param params pi.ReviewChanged
function M.on_review(params)
  local chat = M.all[params.chat]
  if not chat then
    return
  end
  local touched = vim.list_slice(params.settled)
  for _, uri in ipairs(params.settled) do
    chat.changes[uri] = nil
  end
  for _, file in ipairs(params.changed) do
    chat.changes[file.uri] = file
    table.insert(touched, file.uri)
  end
  vim.tbl_map(require("pi.marks").draw_hunks, touched)
  chat.composer:draw()
  fire_event("PiReviewChanged", chat)
end

---@param params pi.PromptAccepted
function M.on_accepted(params)
  if M.all[params.chat] then
    M.all[params.chat].composer:accepted(params.draftId)
  end
end

---@param params pi.ChatNews
function M.on_news(params)
  local level = vim.log.levels[params.level == "info" and "INFO" or "WARN"] -- An error would wait for Enter.
  client.notify(params.message .. (params.level == "info" and "" or ". See :Pi chats"), level)
  if params.sound then
    vim.api.nvim_chan_send(vim.v.stderr, "\a")
  end
end

---@param params pi.ShowChat
function M.on_show(params)
  local function show(chat)
    M.current = chat
    if not params.atTheCode then
      require("pi.panel").show(chat, params.focus)
    end
  end
  if M.all[params.chat] then
    return show(M.all[params.chat])
  end
  request_snapshot(params.chat, function(snapshot)
    show(apply_snapshot(snapshot))
  end)
end

---Shows every chat as stopped: nothing spins, and no question waits. The next server gives the queue back.
function M.on_server_exit()
  for _, chat in pairs(M.all) do
    local stopped = { phase = "closed", questions = 0, needsAnswer = false, anchors = {}, outlivesEditor = false }
    local state = vim.tbl_extend("force", chat.state, stopped)
    state.activity, state.composer, state.problem =
      nil, nil, { message = "The server stopped. :Pi brings the chat back." }
    chat.composer:server_stopped()
    for _, entry in ipairs(chat.transcript.entries) do
      if entry.block.status == "running" or entry.block.status == "waiting" then
        entry.block.actions, entry.block.needsAnswer = {}, false
        chat.transcript:apply({ { op = "status", id = entry.block.id, status = "cancelled" } })
      end
    end
    set_state(chat, state)
  end
end

---Opens a new chat in place of one that the server had no reason to store, for the sake of its window and its text.
---@param chat pi.Chat
local function replace(chat, done)
  chat.composer.draft_serial = 0
  client.request("pi/openChat", { cwd = chat.state.cwd, orNew = true, needsPi = false }, function(snapshot)
    apply_snapshot(snapshot, chat)
    done()
  end, done)
end

---Takes in the server's list of chats, those of earlier editors too, and then calls `done`.
---@param done? fun()
function M.take_list(done)
  client.request("pi/listChats", vim.empty_dict(), function(found)
    ---@cast found pi.OpenChats
    local listed = {}
    for _, one in ipairs(found.chats) do
      local chat = M.all[one.chat]
      listed[one.chat] = true
      if not chat then
        chat = new_chat(one.state)
        chat.id, M.all[one.chat] = one.chat, chat
        chat.composer:take(one.draft)
        M.on_review({ chat = chat.id, changed = one.changes, settled = {} })
      end
      if not chat.version or chat.state.phase == "closed" then
        chat.is_loading, chat.state = true, one.state
        request_snapshot(chat.id, apply_snapshot)
      end
    end
    for _, chat in ipairs(vim.tbl_values(M.all)) do
      if not listed[chat.id] and not (done and chat == M.current) then
        forget(chat)
      end
    end
    M.current = M.current or M.all[found.current or ""]
    if done and M.current and not listed[M.current.id] then
      replace(M.current, done)
    elseif done then
      done()
    end
  end, done)
end

return M
