-- The buffer in which a prompt is typed, and what is shown under it.
local api = vim.api
local client = require("pi.client")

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
---@field sending? { id: string, text: string, context: table, images: table }
---@field history? { texts: string[], index: integer }
local Composer = {}
Composer.__index = Composer

local namespace = api.nvim_create_namespace("pi.composer")

---@param chat pi.Chat
---@param old? pi.Composer One whose buffer was deleted.
function Composer.new(chat, old)
  local buf = api.nvim_create_buf(false, true)
  local self = setmetatable({ buf = buf, chat = chat, context = {}, images = {}, draft_serial = 0 }, Composer)
  vim.b[buf].pi_is_live = true
  if old then
    self.context, self.images, self.draft_serial = old.context, old.images, old.draft_serial
    self:set_text(old.last_text)
  end
  api.nvim_create_autocmd({ "TextChanged", "TextChangedI", "TextChangedP" }, {
    buffer = buf,
    callback = function()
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

function Composer:add_text(text)
  if text ~= "" then
    -- After a `!` or a `/`, the added text would be taken for more of that command. A leading space prevents that.
    local typed = self:text():gsub("^[!/]", " %0")
    self:set_text(vim.trim(typed) == "" and text or typed .. "\n\n" .. text)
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
  local state, text, context = self.chat.state, self:text(), vim.list_slice(self.context)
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

---@param delivery "steer"|"followUp"
function Composer:send(delivery)
  local text = self:text()
  if self.sending or (vim.trim(text) == "" and #self.context + #self.images == 0) then
    return
  end
  local sending = {
    id = tostring(vim.uv.hrtime()),
    text = text,
    context = vim.list_slice(self.context),
    images = vim.list_slice(self.images),
  }
  client.when_ready(function()
    self.sending, self.history, self.refusal = sending, nil, nil
    local context = vim.tbl_map(function(attached)
      return attached.item
    end, sending.context)
    local params = { chat = self.chat.id, message = text, context = context, images = sending.images }
    self.chat.transcript:go_to_bottom()
    self:draw()
    client.request(
      "pi/prompt",
      vim.tbl_extend("error", params, { streamingBehavior = delivery, draftId = sending.id }),
      nil,
      function(cause)
        self.sending, self.refusal = self.sending ~= sending and self.sending or nil, cause
        self:draw()
      end
    )
  end)
end

---Takes out what was sent, and leaves what has been typed since.
function Composer:accepted(id)
  local sent = self.sending
  if not sent or sent.id ~= id then
    return
  end
  self.sending, self.saved = nil, nil
  if vim.startswith(self:text(), sent.text) then
    self:set_text(self:text():sub(#sent.text + 1))
  end
  for _, list in ipairs({ "context", "images" }) do
    self[list] = vim.tbl_filter(function(attached)
      return not vim.list_contains(sent[list], attached)
    end, self[list])
  end
  self:draw()
end

function Composer:server_stopped()
  self.sending, self.is_asking, self.chips_for, self.saved = nil, nil, nil, nil
end

local function is_same(one, other)
  return #one == #other and vim.iter(ipairs(one)):all(function(index, value)
    return value == other[index]
  end)
end

---Has the server keep the draft. Attachments are sent only when they have changed.
function Composer:save()
  local context = vim.tbl_map(function(attached)
    return attached.item
  end, self.context)
  local old = self.saved or {}
  local now =
    { text = self:text(), serial = self.draft_serial, context = context, images = vim.list_slice(self.images) }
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
    add(("%s +%d −%d  :Pi changes"):format(files, review.added, review.removed), "PiAdded")
  end
  for _, next_step in ipairs({ { "undo", state.nextUndo }, { "redo", state.nextRedo } }) do
    if next_step[2] and not state.activity then
      add((":Pi %s  %s: %s"):format(next_step[1], next_step[2].label:match("%S+$"), next_step[2].detail), "PiMuted")
    end
  end
  local function add_wrapped(text, group) -- Virtual lines do not wrap by themselves.
    local line = ""
    for word in text:gmatch("%S+") do
      if line ~= "" and #line + #word > width then
        add(line, group)
        line = ""
      end
      line = line .. word .. " "
    end
    if line ~= "" then
      add(line, group)
    end
  end
  if #self.chat.transcript.entries == 0 then -- Opening the panel clears the message that first said so.
    add_wrapped(require("pi.install").mismatch or "", "PiQuestion")
  end
  add_wrapped(self.refusal or state.problem and client.describe(state.problem) or "", "PiFailed")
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
