-- Keeps the server's copy of each buffer exact, and carries out its edits and saves.
-- Neovim's own sync loses track of 'endofline' and skips unnamed buffers, and files are merged from this copy.
local api = vim.api
local M = {}

local MOST_CHANGES, FAR = 200, 2 ^ 30

---@type vim.lsp.Client?
local lsp
---@type table<integer, { uri: string, version: integer, changes: table[], eol: boolean }>
local synced = {}

function M.uri(buf)
  return api.nvim_buf_get_name(buf) == "" and "untitled:buffer-" .. buf or vim.uri_from_bufnr(buf)
end

---@return integer? buf
---@return integer? version
function M.find(uri)
  for buf, document in pairs(synced) do
    if document.uri == uri then
      return buf, #document.changes == 0 and document.version or nil
    end
  end
end

local function text_from(buf, first)
  local text = table.concat(api.nvim_buf_get_lines(buf, first, -1, false), "\n")
  return (vim.bo[buf].endofline and (first > 0 or text ~= "")) and text .. "\n" or text
end

local function notify(method, params)
  if lsp then
    lsp.rpc.notify("textDocument/" .. method, params)
  end
end

function M.flush()
  for buf, document in pairs(synced) do
    local is_whole = #document.changes > MOST_CHANGES or document.eol ~= vim.bo[buf].endofline
    if is_whole or #document.changes > 0 then
      local changes = is_whole and { { text = text_from(buf, 0) } } or document.changes
      document.version, document.changes, document.eol = document.version + 1, {}, vim.bo[buf].endofline
      notify(
        "didChange",
        { textDocument = { uri = document.uri, version = document.version }, contentChanges = changes }
      )
    end
  end
end

local function record(buf, first, last, new_last)
  local changes = synced[buf].changes
  if #changes > MOST_CHANGES then
    return
  end
  local text
  if new_last >= api.nvim_buf_line_count(buf) - 1 then -- The line before may gain or lose its line break.
    first, last = math.max(first - 1, 0), FAR
    text = text_from(buf, first)
  else
    text = table.concat(vim.list_extend(api.nvim_buf_get_lines(buf, first, new_last, false), { "" }), "\n")
  end
  local range = { start = { line = first, character = 0 }, ["end"] = { line = last, character = 0 } }
  table.insert(changes, { range = range, text = text })
  if vim.bo[buf].buftype ~= "" then -- A composer: completion is about to ask.
    M.flush()
  elseif #changes == 1 then
    vim.schedule(M.flush)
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
  if vim.bo[buf].buftype ~= "" and not vim.startswith(uri, "pi-composer:") then
    return
  end
  local document = { uri = uri, version = 1, changes = {}, eol = vim.bo[buf].endofline }
  synced[buf] = document
  notify("didOpen", { textDocument = { uri = uri, languageId = "", version = 1, text = text_from(buf, 0) } })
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
  -- Attached for code actions. Neovim would also hand us the buffer's omni completion.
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
      M.flush()
      if vim.uri_from_fname(event.match) == M.uri(event.buf) then
        notify("didSave", { textDocument = { uri = M.uri(event.buf) } })
      end
    end,
  })
  vim.tbl_map(M.open, api.nvim_list_bufs())
end

function M.stop()
  lsp, synced = nil, {}
  api.nvim_create_augroup("pi.buffers", {})
end

local function set_text(buf, edit)
  local last = api.nvim_buf_line_count(buf) - 1
  local function line_at(row)
    return api.nvim_buf_get_lines(buf, row, row + 1, true)[1]
  end
  local function place(position)
    local row = math.min(position.line, last)
    return row,
      position.line > last and #line_at(row) or vim.str_byteindex(line_at(row), "utf-16", position.character, false)
  end
  local from_row, from_column = place(edit.range.start)
  local to_row, to_column = place(edit.range["end"])
  local text = edit.newText
  local is_open_ended = text_from(buf, last):sub(-1) ~= "\n" and to_row == last and to_column == #line_at(last)
  -- The line break at the very end is not text here, but an option.
  if edit.range["end"].line > last or is_open_ended then
    text = edit.range.start.line > last and "\n" .. text or text
    if text == "" and from_column == 0 and from_row > 0 then
      from_row, from_column, text = from_row - 1, #line_at(from_row - 1), "\n"
    end
    vim.bo[buf].endofline = vim.endswith(text, "\n")
    text = text:gsub("\n$", "")
  end
  local lines = vim.split(text, "\n")
  if from_column == 0 and to_column == 0 and lines[#lines] == "" and (to_row > from_row or #lines > 1) then
    api.nvim_buf_set_lines(buf, from_row, to_row, true, vim.list_slice(lines, 1, #lines - 1))
  else
    api.nvim_buf_set_text(buf, from_row, from_column, to_row, to_column, lines)
  end
end

local function end_undo_step(buf)
  vim.bo[buf].undolevels = vim.bo[buf].undolevels
end

function M.apply(params)
  M.flush()
  local change = params.edit.documentChanges[1]
  local buf, version = M.find(change.textDocument.uri)
  if not buf or version ~= change.textDocument.version then
    return { applied = false, failureReason = "the buffer has changed" }
  elseif not vim.bo[buf].modifiable or vim.bo[buf].readonly then
    return { applied = false, failureReason = "the buffer is read-only" }
  end
  end_undo_step(buf)
  for index = #change.edits, 1, -1 do
    set_text(buf, change.edits[index])
  end
  end_undo_step(buf)
  M.flush()
  return { applied = true }
end

local function with_option(buf, option, value, command)
  local before = api.nvim_get_option_value(option, { buf = buf })
  vim.bo[buf][option] = value
  local succeeded, cause = pcall(api.nvim_buf_call, buf, function()
    vim.cmd(command)
  end)
  vim.bo[buf][option] = before
  M.flush()
  if succeeded then
    return vim.NIL
  end
  return nil, vim.lsp.rpc_response_error(vim.lsp.protocol.ErrorCodes.RequestFailed, tostring(cause))
end

function M.save(params)
  local buf = assert(M.find(params.uri), "the buffer is closed")
  -- No autocommands, and so no format-on-save. The language's own server still has to hear of it.
  local result, failure = with_option(buf, "fixendofline", false, "silent noautocmd lockmarks write! ++p")
  for _, other in ipairs(failure and {} or vim.lsp.get_clients({ bufnr = buf, method = "textDocument/didSave" })) do
    other:notify("textDocument/didSave", { textDocument = { uri = params.uri } })
  end
  return result, failure
end

function M.reload(params)
  local buf = M.find(params.uri)
  if not buf or vim.bo[buf].modified then
    return vim.NIL
  end
  if not vim.uv.fs_stat(api.nvim_buf_get_name(buf)) then
    for _, win in ipairs(vim.fn.win_findbuf(buf)) do
      api.nvim_win_call(win, vim.cmd.enew)
    end
    api.nvim_buf_delete(buf, {})
    return vim.NIL
  end
  return with_option(buf, "autoread", true, "silent checktime " .. buf)
end

return M
