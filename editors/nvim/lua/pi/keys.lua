-- The keys of the panel's two buffers.
local client = require("pi.client")
local M = {}

local SETTLE_MS = require("pi.answer_keys").SETTLE_MS

---@param action pi.Action
local function press(action)
  local chat = require("pi.chats").all[action.arguments[1].chat]
  if action.command == "pi.answer" and chat and vim.uv.now() - chat.transcript.questions_changed_at < SETTLE_MS then
    return
  end
  client.command(action.command, action.arguments[1])
end

---The target of the link under the cursor.
---@param row pi.Row
local function link_in(row)
  local column = vim.fn.col(".")
  for _, span in ipairs(row.spans or {}) do
    if span[4] and span[1] < column and column <= span[2] then
      return span[4]
    end
  end
end

---@param chat pi.Chat
function M.transcript(chat)
  local documents, transcript = require("pi.documents"), chat.transcript
  local function map(keys, description, callback)
    for _, key in ipairs(keys) do
      vim.keymap.set("n", key, function()
        local entry, index = transcript:at(vim.fn.line("."))
        callback(entry, entry and entry.rows[index] or {})
      end, { buffer = transcript.buf, desc = "pi: " .. description, nowait = true })
    end
  end

  map({ "<CR>", "gf", "gx" }, "open what is under the cursor", function(entry, row)
    local link = link_in(row)
    if link and link:find("^https?://") then -- The link's text is the model's, and need not say where it leads.
      return vim.fn.confirm(("Open %s?"):format(link), "&Open\n&Cancel") == 1 and vim.ui.open(link)
    elseif row.stretch then
      transcript:toggle(entry, row)
    elseif row.action then
      press(row.action)
    elseif row.document then
      documents.open(row.document)
    elseif row.place then
      documents.open_file(row.place.uri, row.place.line)
    elseif entry then
      client.request(
        "pi/findPlace",
        { chat = chat.id, text = link and vim.uri_decode(link) or vim.fn.expand("<cWORD>") },
        function(place)
          if place then
            documents.open_file(place.uri, place.line)
          elseif transcript.by_id[entry.block.id] == entry then
            transcript:toggle(entry, row)
          end
        end
      )
    end
  end)
  map({ "<Tab>", "za" }, "fold or unfold", function(entry, row)
    return entry and transcript:toggle(entry, row)
  end)
  map({ "r" }, "rewind to or fork from this prompt", function(entry)
    if entry and entry.block.kind == "user" then
      require("pi.pickers").select("This prompt", entry.block.actions, "title", press)
    end
  end)
  map({ "i", "a" }, "type a prompt", function()
    require("pi.panel").show(chat, true)
  end)
  map({ "q" }, "hide the panel", require("pi.panel").hide)
  map({ "<C-c>" }, "stop", require("pi").stop)
  map({ "<C-q>" }, "answer", require("pi").answer)
  for number = 1, 9 do
    vim.keymap.set("n", tostring(number), function()
      local entry = transcript:at(vim.fn.line("."))
      local action = entry and entry.block.kind ~= "user" and vim.v.count == 0 and entry.block.actions[number]
      if not action then
        return tostring(number)
      end
      vim.schedule(function()
        press(action)
      end)
    end, { buffer = transcript.buf, expr = true, desc = "pi: choose an option of the card under the cursor" })
  end
end

---@param composer pi.Composer
function M.composer(composer)
  ---`applies` decides whether the key is ours at this moment, or keeps its usual meaning.
  local function map(key, name, callback, applies)
    local plug = ("<Plug>(pi-%s)"):format(name)
    vim.keymap.set({ "n", "i" }, plug, callback, { buffer = composer.buf })
    vim.keymap.set({ "n", "i" }, key, function()
      return (not applies or applies()) and plug or key
    end, { buffer = composer.buf, expr = true, desc = "pi: " .. name })
  end
  local function method(name, argument)
    return function()
      composer[name](composer, argument)
    end
  end
  local function on_line(line)
    return function()
      return vim.fn.pumvisible() == 0 and vim.fn.line(".") == vim.fn.line(line)
    end
  end

  map("<CR>", "send", method("send", "steer"))
  vim.keymap.set("i", "<CR>", function()
    if vim.fn.pumvisible() == 0 then
      return "<Plug>(pi-send)"
    end
    local menu = vim.fn.complete_info({ "items", "selected" })
    local typed = vim.fn.getline("."):sub(1, vim.fn.col(".") - 1)
    -- A menu that has what is typed already must not swallow Enter, unless the user has moved in it.
    local is_typed = vim.iter(menu.items):any(function(item)
      return vim.endswith(typed, item.word)
    end)
    return menu.selected >= (is_typed and 1 or 0) and "<C-y>" or "<C-x><C-z><Plug>(pi-send)"
  end, { buffer = composer.buf, expr = true, desc = "pi: send" })
  map("<M-CR>", "follow-up", method("send", "followUp"))
  map("<Up>", "history-back", method("recall", 1), on_line("w0"))
  map("<Down>", "history-forward", method("recall", -1), on_line("$"))
  map("<M-BS>", "detach", method("detach"))
  map("<C-q>", "composer-answer", require("pi").answer)
  map("<S-Tab>", "plan", function()
    require("pi").send("/plan")
  end, function()
    return vim.fn.pumvisible() == 0
  end)
  map("<M-v>", "paste", function()
    require("pi").send("/paste")
  end)
  map("<M-Up>", "dequeue", function()
    require("pi").send("/dequeue")
  end)
  map("<C-c>", "composer-stop", require("pi").stop, function()
    return composer.chat.state.activity ~= nil
  end)
  vim.keymap.set("i", "<S-CR>", "<C-j>", { buffer = composer.buf })
  vim.keymap.set("n", "q", require("pi.panel").hide, { buffer = composer.buf, desc = "pi: hide the panel" })
end

return M
