-- Carries out the server's edits, saves and reloads.
local api = vim.api
local buffers = require("pi.buffers")
local M = {}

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
  local is_open_ended = buffers.text_from(buf, last):sub(-1) ~= "\n" and to_row == last and to_column == #line_at(last)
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

---Closes the current undo step. Setting 'undolevels' does that, even in Insert mode.
local function end_undo_step(buf)
  vim.bo[buf].undolevels = vim.bo[buf].undolevels
end

function M.apply(params)
  buffers.send_changes()
  local change = params.edit.documentChanges[1]
  local buf, version = buffers.find(change.textDocument.uri)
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
  buffers.send_changes()
  return { applied = true }
end

---Runs a command in a buffer, with an option set meanwhile.
---@return string? failure
local function with_option(buf, option, value, command)
  local before = api.nvim_get_option_value(option, { buf = buf })
  vim.bo[buf][option] = value
  local succeeded, cause = pcall(api.nvim_buf_call, buf, function()
    vim.cmd(command)
  end)
  vim.bo[buf][option] = before
  buffers.send_changes()
  return not succeeded and tostring(cause) or nil
end

local function answer(failure)
  if failure then
    return require("pi.client").refusal(failure)
  end
  return vim.NIL
end

---The stamp of a buffer's file, as the server writes one.
local function stamp_of(buf)
  local status = vim.uv.fs_stat(api.nvim_buf_get_name(buf))
  return status and ("%d%09d:%d"):format(status.mtime.sec, status.mtime.nsec, status.size)
end

-- Without autocommands, so that format-on-save leaves the text alone.
local OVERWRITE = "silent noautocmd lockmarks write! ++p"

---Tells the language's own servers of a save that ran no autocommands.
function M.tell_of_save(buf)
  for _, other in ipairs(vim.lsp.get_clients({ bufnr = buf, method = "textDocument/didSave" })) do
    local wants_text = vim.tbl_get(other.server_capabilities, "textDocumentSync", "save", "includeText")
    local text = wants_text and buffers.text_from(buf, 0) or nil
    other:notify("textDocument/didSave", { textDocument = { uri = buffers.uri(buf) }, text = text })
  end
end

---@param params pi.SaveParams
function M.save(params)
  local buf = assert(buffers.find(params.uri), "the buffer is closed")
  if params.stamp and params.stamp ~= stamp_of(buf) then
    return answer("the file has changed")
  end
  local command = OVERWRITE
  if not params.overwrite and not params.stamp then -- Over a newer file, :write asks first. Inside :normal, the answer is no.
    command = vim.keycode("silent normal! <Cmd>silent noautocmd lockmarks write ++p<CR>")
  end
  local failure = with_option(buf, "fixendofline", false, command) or vim.bo[buf].modified and "the file is newer"
  if failure then
    vim.cmd.redraw() -- Or that question would wait for Enter.
  end
  if not failure then
    M.tell_of_save(buf)
  end
  return answer(failure)
end

---Keeps :write from warning of the file as it is now. Only a write or a read moves the time that it compares with, so
---one is made just ahead of the user's.
function M.allow_write(buf, uri, stamp)
  local group = api.nvim_create_augroup("pi.accepted", { clear = false })
  stamp = stamp or stamp_of(buf)
  api.nvim_clear_autocmds({ event = "BufWritePre", group = group, buffer = buf })
  api.nvim_create_autocmd("BufWritePre", {
    group = group,
    buffer = buf,
    callback = function(event)
      if vim.uri_from_fname(event.match) == uri then
        api.nvim_clear_autocmds({ group = group, buffer = buf })
        if stamp_of(buf) == stamp then
          vim.cmd(OVERWRITE)
        end
      end
    end,
  })
end

---Keeps Neovim from warning of a newer file whose changes the buffer has, for as long as it is that file.
---@param params pi.AcceptFile
function M.accept_file(params)
  local buf = buffers.find(params.uri)
  if not buf then
    return
  end
  local group = api.nvim_create_augroup("pi.accepted", { clear = false })
  api.nvim_clear_autocmds({ group = group, buffer = buf })
  api.nvim_create_autocmd("FileChangedShell", {
    group = group,
    buffer = buf,
    callback = function()
      if vim.v.fcs_choice == "" and not (vim.bo[buf].modified and stamp_of(buf) == params.stamp) then
        vim.v.fcs_choice = "ask"
      end
    end,
  })
  -- Undoing back to the last write would pass for having no changes, though the file is another by now.
  if vim.bo[buf].modified then
    api.nvim_create_autocmd("TextChanged", {
      group = group,
      buffer = buf,
      callback = function()
        if stamp_of(buf) == params.stamp then
          vim.bo[buf].modified = true
        end
      end,
    })
    api.nvim_create_autocmd("BufReadPost", {
      group = group,
      buffer = buf,
      callback = function()
        api.nvim_clear_autocmds({ group = group, buffer = buf })
      end,
    })
  end
  M.allow_write(buf, params.uri, params.stamp)
end

---A modified buffer's text as it was last read or written, found by undoing in a copy of it.
local function saved_text(buf)
  local history, copy = vim.fn.tempname(), api.nvim_create_buf(false, true)
  local found, text = pcall(function()
    api.nvim_buf_set_lines(copy, 0, -1, false, api.nvim_buf_get_lines(buf, 0, -1, false))
    vim.bo[copy].buftype, vim.bo[copy].endofline = "", vim.bo[buf].endofline
    api.nvim_buf_call(buf, function()
      vim.cmd("silent wundo " .. vim.fn.fnameescape(history))
    end)
    return api.nvim_buf_call(copy, function()
      vim.cmd("silent rundo " .. vim.fn.fnameescape(history))
      repeat
        local before = vim.fn.changenr()
        vim.cmd("silent noautocmd undo")
      until not vim.bo.modified or vim.fn.changenr() == before
      return not vim.bo.modified and buffers.text_from(copy, 0)
    end)
  end)
  api.nvim_buf_delete(copy, { force = true })
  os.remove(history)
  return found and text or nil
end

---Reads a file again if it has changed. Unlike 'autoread', this detects its line endings and encoding anew.
---@return string? failure
function M.read_again(buf)
  local choice = api.nvim_create_autocmd("FileChangedShell", { buffer = buf, command = "let v:fcs_choice = 'edit'" })
  local encodings, encoding = vim.o.fileencodings, vim.bo[buf].fileencoding
  if encoding ~= "" and not vim.list_contains(vim.split(encodings, ","), encoding) then
    vim.o.fileencodings = "ucs-bom," .. encoding .. "," .. encodings -- It was not detected: the user chose it.
  end
  local failure = with_option(buf, "autoread", false, "silent checktime " .. buf)
  vim.o.fileencodings = encodings
  api.nvim_del_autocmd(choice)
  return failure
end

---@param params pi.ReloadParams
function M.reload(params)
  local buf = buffers.find(params.uri)
  if not buf or vim.bo[buf].modified then
    buffers.send_changes()
    return buf and saved_text(buf) or vim.NIL
  end
  if not vim.uv.fs_stat(api.nvim_buf_get_name(buf)) then
    for _, win in ipairs(vim.fn.win_findbuf(buf)) do
      api.nvim_win_call(win, vim.cmd.enew)
    end
    api.nvim_buf_delete(buf, {})
    return vim.NIL
  end
  local tick = api.nvim_buf_get_changedtick(buf)
  local failure = M.read_again(buf)
  if not failure and tick == api.nvim_buf_get_changedtick(buf) then
    return buffers.text_from(buf, 0)
  end
  return answer(failure)
end

return M
