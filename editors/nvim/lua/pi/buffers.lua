-- Keeps the server's copy of each buffer exact.
-- Neovim's own sync loses track of 'endofline' and skips unnamed buffers, and files are merged from this copy.
local api = vim.api
local M = {}

local MOST_CHANGES, FAR = 200, 2 ^ 30

---@type vim.lsp.Client?
local lsp
---@type table<integer, { uri: string, version: integer, changes: table[], eol: boolean, encoding: string? }>
local synced = {}

function M.uri(buf)
  return api.nvim_buf_get_name(buf) == "" and "untitled:buffer-" .. buf or vim.uri_from_bufnr(buf)
end

---The buffer with a URI, and its version if the server has all its changes.
---@return integer? buf
---@return integer? version
function M.find(uri)
  for buf, document in pairs(synced) do
    if document.uri == uri then
      return buf, #document.changes == 0 and document.version or nil
    end
  end
end

function M.text_from(buf, first)
  local text = table.concat(api.nvim_buf_get_lines(buf, first, -1, false), "\n")
  return (vim.bo[buf].endofline and (first > 0 or text ~= "")) and text .. "\n" or text
end

local function notify(method, params)
  if lsp then
    lsp.rpc.notify("textDocument/" .. method, params)
  end
end

---Sends a request whose answer does not matter.
function M.request(method, params)
  if lsp then
    lsp.rpc.request(method, params, function() end)
  end
end

---Tells the server in which encoding a buffer's file is read and written, if that is news.
local function send_encoding(buf, document)
  local encoding = vim.bo[buf].fileencoding == "" and "utf-8" or vim.bo[buf].fileencoding
  if encoding ~= document.encoding and vim.startswith(document.uri, "file:") then
    document.encoding = encoding
    M.request("pi/setFileEncoding", { uri = document.uri, encoding = encoding })
  end
end

---A composer is always sent whole, since a key that is typed into it has to be left out.
local function whole_text(buf)
  local text = M.text_from(buf, 0)
  return vim.bo[buf].buftype == "" and text or require("pi.secrets").without_key(text)
end

---Sends the changes that have been recorded since the last call.
function M.send_changes()
  for buf, document in pairs(synced) do
    send_encoding(buf, document)
    local is_whole = #document.changes > MOST_CHANGES or document.eol ~= vim.bo[buf].endofline
    if is_whole or #document.changes > 0 then
      is_whole = is_whole or vim.bo[buf].buftype ~= ""
      local changes = is_whole and { { text = whole_text(buf) } } or document.changes
      document.version, document.changes, document.eol = document.version + 1, {}, vim.bo[buf].endofline
      notify(
        "didChange",
        { textDocument = { uri = document.uri, version = document.version }, contentChanges = changes }
      )
    end
  end
end

---Records that lines `first` to `last` now end at `new_last`. Past MOST_CHANGES, the whole text is sent instead.
local function record(buf, first, last, new_last)
  local changes = synced[buf].changes
  if #changes > MOST_CHANGES then
    return
  end
  local text
  if new_last >= api.nvim_buf_line_count(buf) - 1 then -- The line before may gain or lose its line break.
    first, last = math.max(first - 1, 0), FAR
    text = M.text_from(buf, first)
  else
    text = table.concat(vim.list_extend(api.nvim_buf_get_lines(buf, first, new_last, false), { "" }), "\n")
  end
  local range = { start = { line = first, character = 0 }, ["end"] = { line = last, character = 0 } }
  table.insert(changes, { range = range, text = text })
  if vim.bo[buf].buftype ~= "" then -- A composer: completion is about to ask.
    M.send_changes()
  elseif #changes == 1 then
    vim.schedule(M.send_changes)
  end
end

local function close(buf)
  if synced[buf] then
    notify("didClose", { textDocument = { uri = synced[buf].uri } })
    synced[buf] = nil
  end
end

---Starts to follow a buffer, or follows it to its new name.
function M.open(buf)
  local uri = api.nvim_buf_is_loaded(buf) and M.uri(buf)
  if not lsp or not uri or (synced[buf] or {}).uri == uri then
    return
  end
  close(buf)
  if vim.b[buf].pi_hidden or (vim.bo[buf].buftype ~= "" and not vim.startswith(uri, "pi-composer:")) then
    return
  end
  local document = { uri = uri, version = 1, changes = {}, eol = vim.bo[buf].endofline }
  synced[buf] = document
  send_encoding(buf, document)
  notify("didOpen", { textDocument = { uri = uri, languageId = "", version = 1, text = whole_text(buf) } })
  local function while_current(callback)
    return function(_, _, _, ...)
      if synced[buf] ~= document then
        return true
      end
      callback(buf, ...)
    end
  end
  api.nvim_buf_attach(buf, false, {
    on_lines = while_current(record),
    on_detach = while_current(close),
    on_reload = while_current(function()
      record(buf, 0, FAR, FAR)
    end),
  })
  -- Attach for code actions, but keep the buffer's omni completion, which attaching would replace.
  local omnifunc = vim.bo[buf].omnifunc
  if not vim.startswith(uri, "untitled:") then
    vim.lsp.buf_attach_client(buf, lsp.id)
  end
  vim.bo[buf].omnifunc = omnifunc
end

---@param client vim.lsp.Client
function M.start(client)
  lsp = client
  local group = api.nvim_create_augroup("pi.buffers", {})
  api.nvim_create_autocmd({ "BufReadPost", "BufNewFile", "BufFilePost", "BufEnter", "BufWritePost" }, {
    group = group,
    callback = function(event)
      if event.event ~= "BufWritePost" or not synced[event.buf] then
        -- Later, when its type and its own language server have been set up.
        return vim.schedule(function()
          M.open(event.buf)
        end)
      end
      M.open(event.buf)
      M.send_changes()
      if vim.uri_from_fname(event.match) == M.uri(event.buf) then
        notify("didSave", { textDocument = { uri = M.uri(event.buf) } })
      end
    end,
  })
  api.nvim_create_autocmd("BufUnload", {
    group = group,
    callback = function(event)
      if vim.v.exiting == 0 then -- What is unsaved now the user has discarded, so no run need wait for it.
        close(event.buf)
      end
    end,
  })
  vim.tbl_map(M.open, api.nvim_list_bufs())
end

function M.stop()
  lsp, synced = nil, {}
  api.nvim_create_augroup("pi.buffers", {})
end

return M
