-- The buffer in which a prompt is typed, and what is shown under it.
local api = vim.api
local client = require("pi.client")

---@class pi.Composer
---@field buf integer
---@field chat pi.Chat
---@field context { item: pi.ContextItem, label: string }[]
---@field images pi.Image[]
---@field offer_serial integer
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
  local self = setmetatable({ buf = buf, chat = chat, context = {}, images = {}, offer_serial = 0 }, Composer)
  if old then
    self.context, self.images, self.offer_serial = old.context, old.images, old.offer_serial
    self:set_text(old.last_text)
  end
  api.nvim_create_autocmd({ "TextChanged", "TextChangedI" }, {
    buffer = buf,
    callback = function()
      self:draw()
    end,
  })
  require("pi.keys").composer(self)
  return self
end

---Under this name, the server completes commands and files in the buffer.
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
    self:set_text(vim.trim(self:text()) == "" and text or self:text() .. "\n\n" .. text)
  end
end

---@param item pi.ContextItem
function Composer:attach(item)
  client.request("pi/getLabels", { chat = self.chat.id, context = { item } }, function(result)
    table.insert(self.context, { item = item, label = result.texts[1] })
    self:draw()
  end)
end

function Composer:detach()
  table.remove(#self.images > 0 and self.images or self.context)
  self:draw()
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
  self.sending = nil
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

---@param queue pi.Queued[]
function Composer:server_stopped(queue)
  self.sending, self.offer_serial = nil, 0
  for _, queued in ipairs(queue) do
    self:add_text(queued.text)
  end
end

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

function Composer:take_offer()
  local offer = self.chat.state.composer
  if offer and offer.serial > self.offer_serial then
    self.offer_serial = offer.serial
    self:add_text(offer.draft.message)
    vim.list_extend(self.images, offer.draft.images)
    for index, item in ipairs(offer.draft.context) do
      table.insert(self.context, { item = item, label = offer.labels[index] })
    end
  end
end

function Composer:notes(width)
  local state, notes = self.chat.state, {}
  local function add(text, group)
    table.insert(notes, { { (text:gsub("%c", " ")), group } })
  end
  for _, attached in ipairs(self.context) do
    add("+ " .. attached.label, "PiTitle")
  end
  for _, image in ipairs(self.images) do
    add("+ " .. image.mimeType, "PiTitle")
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
  local files, added, removed = 0, 0, 0
  for _, file in pairs(self.chat.changes) do
    files, added, removed = files + 1, added + file.added, removed + file.removed
  end
  if files > 0 then
    add(("%d file%s +%d −%d  :Pi changes"):format(files, files == 1 and "" or "s", added, removed), "PiAdded")
  end
  -- Virtual lines do not wrap.
  local problem, line = self.refusal or state.problem and state.problem.message or "", ""
  for word in problem:gmatch("%S+") do
    if line ~= "" and #line + #word > width then
      add(line, "PiFailed")
      line = ""
    end
    line = line .. word .. " "
  end
  if line ~= "" then
    add(line, "PiFailed")
  end
  return notes
end

function Composer:draw()
  if self.last_text then
    return
  end
  self:take_offer()
  local win = vim.fn.win_findbuf(self.buf)[1]
  local notes = self:notes(win and api.nvim_win_get_width(win) or 40)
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
