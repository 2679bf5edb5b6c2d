-- The buffer in which a prompt is typed, and what is shown under it.
local api = vim.api
local client = require("pi.client")
local secrets = require("pi.secrets")

---@class pi.Composer
---@field buf integer
---@field chat pi.Chat
---@field context { item: pi.ContextItem, label: string, warning: string? }[]
---@field chips? pi.Chips The latest, for the mentions and the images.
---@field is_asking? boolean
---@field chips_for? string What they were last asked for.
---@field images pi.Image[]
---@field draft_serial integer The last of the server's drafts that was added.
---@field saved? { text: string, serial: integer, context: table, images: table } What the server has of the draft.
---@field last_text? string Set when its buffer has been deleted.
---@field sending { id: string, text: string, context: table, images: table }[] What pi has yet to accept.
---@field begun_at? integer When the text began, by `vim.uv.now`.
---@field history? { texts: string[], index: integer }
local Composer = {}
Composer.__index = Composer

local namespace = api.nvim_create_namespace("pi.composer")

---@param chat pi.Chat
---@param old? pi.Composer One whose buffer was deleted.
function Composer.new(chat, old)
  local buf = api.nvim_create_buf(false, true)
  local self =
    setmetatable({ buf = buf, chat = chat, context = {}, images = {}, sending = {}, draft_serial = 0 }, Composer)
  vim.b[buf].pi_is_live = true
  if old then
    self.context, self.images, self.draft_serial = old.context, old.images, old.draft_serial
    self.sending = old.sending
    self:set_text(old.last_text)
  end
  api.nvim_create_autocmd({ "TextChanged", "TextChangedI", "TextChangedP" }, {
    buffer = buf,
    callback = function()
      self.begun_at = self:text() ~= "" and (self.begun_at or vim.uv.now()) or nil
      self:draw()
    end,
  })
  require("pi.keys").composer(self)
  return self
end

---Gives the buffer the name under which the server completes commands and files in it.
function Composer:bind(uri)
  if api.nvim_buf_get_name(self.buf) == uri then
    return
  end
  api.nvim_buf_set_name(self.buf, uri)
  require("pi.buffers").open(self.buf)
  vim.bo[self.buf].omnifunc = "v:lua.vim.lsp.omnifunc"
  if not (package.loaded["blink.cmp"] or package.loaded["cmp"]) then
    api.nvim_set_option_value("completeopt", "menuone,noinsert,fuzzy", { buf = self.buf })
    vim.lsp.completion.enable(true, client.lsp.id, self.buf, { autotrigger = true })
  end
end

function Composer:text()
  return table.concat(api.nvim_buf_get_lines(self.buf, 0, -1, false), "\n")
end

function Composer:set_text(text)
  local lines = vim.split(text, "\n")
  api.nvim_buf_set_lines(self.buf, 0, -1, false, lines)
  for _, win in ipairs(vim.fn.win_findbuf(self.buf)) do
    api.nvim_win_set_cursor(win, { #lines, #lines[#lines] })
  end
end

---@param texts string[]
local function joined(texts)
  texts = vim.tbl_filter(function(text)
    return text:find("%S") ~= nil
  end, texts)
  -- After a `!` or a `/`, the added text would be taken for more of that command. A leading space prevents that.
  return (#texts > 1 and texts[1]:find("^[!/]") and " " or "") .. table.concat(texts, "\n\n")
end

function Composer:add_text(text)
  if text ~= "" then
    self:set_text(joined({ self:text(), text }))
  end
end

---@param item pi.ContextItem
function Composer:attach(item)
  table.insert(self.context, { item = item, label = "…" })
  self:draw()
end

---Removes the last attachment, or with none, where the user is.
function Composer:detach()
  if not table.remove(#self.images > 0 and self.images or self.context) then
    require("pi").send("/active remove")
  end
  self:draw()
end

---Asks what the draft would carry, whenever that may have changed.
function Composer:update_chips()
  local state, text, context = self.chat.state, secrets.without_key(self:text()), vim.list_slice(self.context)
  local mentions = vim
    .iter(text:gmatch("@[^@]*"))
    :map(function(rest)
      return rest:match('^@"[^"]*"%S*') or rest:match("^%S*")
    end)
    :join(" ")
  local is_empty = mentions == "" and #context + #self.images == 0
  local wanted = table.concat({
    mentions,
    #self.images,
    state.chipsSerial,
    state.model and state.model.id or "",
    unpack(vim.tbl_map(tostring, context)),
  }, "\n")
  if is_empty then
    self.chips, self.chips_for = nil, nil
  elseif wanted ~= self.chips_for and not self.is_asking and client.lsp and self.chat.id then
    self.chips_for, self.is_asking = wanted, true
    local items = vim.tbl_map(function(attached)
      return attached.item
    end, context)
    local function done(chips)
      self.is_asking, self.chips = false, type(chips) == "table" and chips or nil
      for index, chip in ipairs(self.chips and chips.context or {}) do
        context[index].item, context[index].label, context[index].warning = chip.item, chip.label, chip.warning
      end
      if api.nvim_buf_is_valid(self.buf) then
        self:draw()
      end
    end
    client.request(
      "pi/getChips",
      { chat = self.chat.id, message = text, context = items, hasImages = #self.images > 0 },
      done,
      done
    )
  end
end

---The draft, while an earlier prompt is shown in its place.
function Composer:set_aside()
  return self.history and self.history.index > 1 and self.history.texts[1] or ""
end

---A number is the answer to the chat's question, if it was typed once that could be seen.
function Composer:answer_with(text)
  local keys = require("pi.answer_keys")
  local chat, entry = keys.oldest_question()
  local action = chat == self.chat and entry and text:find("^%d+$") and entry.block.actions[tonumber(text)]
  local since = entry and keys.in_view_since(entry.block)
  if action and since and (self.begun_at or 0) - since >= keys.SETTLE_MS then
    self:set_text("")
    client.command(action.command, action.arguments[1])
    return true
  end
end

---The composer is empty at once, so that nothing typed from now on can mix with what was sent.
---@param delivery "steer"|"followUp"
function Composer:send(delivery)
  local text = self:text()
  client.when_ready(function()
    local is_empty = vim.trim(text) == "" and #self.context + #self.images == 0
    if is_empty or not vim.startswith(self:text(), text) or self:answer_with(text) then
      return
    end
    local message = secrets.without_key(text)
    local sent = { id = tostring(vim.uv.hrtime()), text = message, context = self.context, images = self.images }
    table.insert(self.sending, sent)
    self:set_text(self:set_aside() .. self:text():sub(#text + 1))
    if message ~= text then
      secrets.forget_undo(self.buf)
    end
    self.context, self.images, self.history, self.refusal, self.begun_at = {}, {}, nil, nil, nil
    local context = vim.tbl_map(function(attached)
      return attached.item
    end, sent.context)
    local params = { chat = self.chat.id, message = message, context = context, images = sent.images }
    self.chat.transcript:go_to_bottom()
    self:draw()
    client.request(
      "pi/prompt",
      vim.tbl_extend("error", params, { streamingBehavior = delivery, draftId = sent.id }),
      nil,
      function(cause)
        local composer = self.chat.composer -- Its buffer may have been replaced.
        composer.refusal = cause
        composer:take_back(sent.id)
      end
    )
  end)
end

function Composer:remove_sent(id)
  for index, sent in ipairs(self.sending) do
    if sent.id == id then
      return table.remove(self.sending, index)
    end
  end
end

function Composer:accepted(id)
  self:remove_sent(id)
  self.saved = nil
  self:draw()
end

function Composer:take_back(id)
  local sent = self:remove_sent(id)
  if sent and api.nvim_buf_is_loaded(self.buf) then
    self:set_text(joined({ sent.text, self:text() }))
    self.context, self.images = vim.list_extend(sent.context, self.context), vim.list_extend(sent.images, self.images)
  end
  if api.nvim_buf_is_loaded(self.buf) then
    self:draw()
  end
end

function Composer:server_stopped()
  self.is_asking, self.chips_for, self.saved = nil, nil, nil
  while self.sending[1] do
    self:take_back(self.sending[#self.sending].id)
  end
end

local function is_same(one, other)
  return #one == #other and vim.iter(ipairs(one)):all(function(index, value)
    return value == other[index]
  end)
end

---Has the server keep the draft. Attachments are sent only when they have changed.
function Composer:save()
  local old, now, texts = self.saved or {}, { serial = self.draft_serial, context = {}, images = {} }, {}
  local aside, shown = secrets.without_key(self:set_aside()), secrets.without_key(self:text())
  local text = aside == "" and shown or joined({ aside, shown })
  local typed = { text = text, context = self.context, images = self.images }
  for _, part in ipairs(vim.list_extend(vim.list_slice(self.sending), { typed })) do
    table.insert(texts, part.text)
    vim.list_extend(now.images, part.images)
    for _, attached in ipairs(part.context) do
      table.insert(now.context, attached.item)
    end
  end
  now.text = #texts == 1 and typed.text or joined(texts)
  local params = { chat = self.chat.id, message = now.text, serial = now.serial } ---@type table<string, any>
  for _, list in ipairs({ "context", "images" }) do
    params[list] = not (old[list] and is_same(old[list], now[list])) and now[list] or nil
  end
  local has_changed = now.text ~= old.text or now.serial ~= old.serial or params.context or params.images
  if has_changed and self.chat.id and client.lsp and self.chat.state.phase ~= "closed" then
    self.saved = now
    require("pi.buffers").request("pi/saveDraft", params)
  end
end

---Shows an earlier or later prompt, and keeps what is typed for the way back.
---@param step 1|-1 Back, or forward.
function Composer:recall(step)
  local history = self.history
  if history then
    history.texts[history.index] = self:text()
    history.index = math.max(1, math.min(history.index + step, #history.texts))
    self:set_text(history.texts[history.index])
  elseif step == 1 then
    client.request("pi/getPromptHistory", { chat = self.chat.id }, function(result)
      self.history = { texts = { "", unpack(result.texts) }, index = 1 }
      self:recall(step)
    end)
  end
end

---@param given pi.ComposerDraft
function Composer:take(given)
  self.draft_serial = given.serial
  self:add_text(given.draft.message)
  vim.list_extend(self.images, given.draft.images)
  for index, item in ipairs(given.draft.context) do
    table.insert(self.context, { item = item, label = given.labels[index] })
  end
end

---The virtual lines under the text: attachments, the queue, extensions' widgets, the review, undo and any problem.
function Composer:notes(width)
  local state, notes = self.chat.state, {}
  local function add(text, group)
    table.insert(notes, { { (text:gsub("%c", " ")), group } })
  end
  local function add_chip(chip, group)
    add("+ " .. chip.label .. (chip.warning and ": " .. chip.warning or ""), chip.warning and "PiFailed" or group)
  end
  if state.activePlace then
    add_chip(state.activePlace, "PiMuted")
  end
  for _, chip in ipairs(vim.list_extend(vim.list_slice(self.context), self.chips and self.chips.mentions or {})) do
    add_chip(chip, "PiTitle")
  end
  for _, image in ipairs(self.images) do
    add_chip({ label = image.mimeType, warning = self.chips and self.chips.imageWarning }, "PiTitle")
  end
  for _, sent in ipairs(self.sending) do
    add("sending: " .. sent.text:sub(1, 400), "PiMuted")
  end
  for _, queued in ipairs(state.queue) do
    add((queued.delivery == "steer" and "steer: " or "then: ") .. queued.text, "PiRunning")
  end
  for _, widget in ipairs(state.widgets) do
    for _, line in ipairs(widget.lines) do
      add(line, "PiMuted")
    end
  end
  if #state.statuses > 0 then
    add(table.concat(state.statuses, " · "), "PiMuted")
  end
  local review = state.review
  if review.files > 0 then
    local files = review.files == 1 and "1 file" or review.files .. " files"
    add(("%s +%d −%d  :Pi review"):format(files, review.added, review.removed), "PiAdded")
  end
  for _, next_step in ipairs({ { "undo", state.nextUndo }, { "redo", state.nextRedo } }) do
    if next_step[2] and not state.activity then
      add((":Pi %s  %s: %s"):format(next_step[1], next_step[2].label:match("%S+$"), next_step[2].detail), "PiMuted")
    end
  end
  local function add_wrapped(text, group)
    for _, line in ipairs(require("pi.render").wrapped(text, width)) do
      add(line, group)
    end
  end
  if #self.chat.transcript.entries == 0 then -- Opening the panel clears the message that first said so.
    add_wrapped(require("pi.install").mismatch or "", "PiQuestion")
  end
  if self.refusal and not (state.problem and vim.startswith(self.refusal, state.problem.message)) then
    add_wrapped(self.refusal, "PiFailed")
  elseif state.problem and not state.needsAnswer then -- A login's own card takes its place.
    local steps, cause, fix = unpack(require("pi.setup").lines(state.problem))
    add_wrapped(steps, "PiTitle")
    add_wrapped(cause, "PiFailed")
    add_wrapped(fix, "PiQuestion")
  end
  return notes
end

function Composer:draw()
  if self.last_text then
    return
  end
  local given = self.chat.state.composer -- Such as the queue after a stop.
  if given and given.serial > self.draft_serial then
    self:take(given)
  end
  self:update_chips()
  self:save()
  local win = vim.fn.win_findbuf(self.buf)[1]
  local notes = self:notes(win and api.nvim_win_get_width(win) - vim.fn.getwininfo(win)[1].textoff or 40)
  api.nvim_buf_set_extmark(
    self.buf,
    namespace,
    api.nvim_buf_line_count(self.buf) - 1,
    0,
    { id = 1, virt_lines = notes }
  )
  require("pi.panel").fit(self.chat, #notes)
end

return Composer
