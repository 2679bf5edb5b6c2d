-- Going through pi's changes, and keeping or rejecting them.
local api = vim.api
local buffers, client = require("pi.buffers"), require("pi.client")
local documents, marks = require("pi.documents"), require("pi.marks")
local M = {}

---@param step 1|-1
function M.jump(step)
  documents.leave_panel()
  local found, uri, line = marks.hunks(), buffers.uri(api.nvim_get_current_buf()), vim.fn.line(".")
  local target, has_passed
  for index = step == 1 and 1 or #found, step == 1 and #found or 1, step do
    local is_here = found[index].file.uri == uri
    if is_here and (marks.first_line(found[index].hunk, 0) - line) * step > 0 or has_passed and not is_here then
      target = found[index]
      break
    end
    has_passed = has_passed or is_here
  end
  target = target or found[step == 1 and 1 or #found]
  if not target then
    return client.notify("there are no changes to review")
  end
  documents.open_file(target.file.uri, target.hunk.start)
end

---Keeps or rejects all changes of the current chat, or those in one file.
---@param decision "keep"|"reject"
local function decide_for_chat(decision, uri)
  client.when_ready(function()
    local chat = require("pi.chats").current
    if chat and (chat.changes[uri] or not uri and next(chat.changes)) then
      return client.request("pi/" .. decision, { chat = chat.id, uri = uri })
    end
    local message = uri and "this chat has no changes in this file" or "this chat has no changes"
    client.notify(marks.hunks(uri)[1] and message .. ", but another has. See :Pi chats" or message)
  end)
end

---Keeps or rejects the hunk at the cursor, whichever chat made it, or the current chat's changes in a wider scope.
---@param decision "keep"|"reject"
---@param scope? "hunk"|"file"|"all"
function M.decide(decision, scope)
  local uri, line = buffers.uri(api.nvim_get_current_buf()), vim.fn.line(".")
  if scope == "all" or scope == "file" then
    return decide_for_chat(decision, scope == "file" and uri or nil)
  end
  local found
  for _, item in ipairs(marks.hunks(uri)) do
    local is_here = line >= marks.first_line(item.hunk, 0) and line <= math.max(item.hunk["end"], item.hunk.start + 1)
    if is_here and (not found or item.chat == require("pi.chats").current) then
      found = item
    end
  end
  if found then
    return client.request("pi/" .. decision, { chat = found.chat.id, uri = uri, hunk = found.hunk.id })
  end
  client.notify(("there is no change of pi's at the cursor. Try :Pi %s file, or all"):format(decision))
end

function M.quickfix()
  local items = vim.tbl_map(function(item)
    local counts = ("%s +%d −%d"):format(item.file.status, item.hunk["end"] - item.hunk.start, item.hunk.removedCount)
    local text = item.file.cause and counts .. ", " .. item.file.cause or counts
    return { bufnr = documents.buffer_of(item.file.uri), lnum = marks.first_line(item.hunk), text = text }
  end, marks.hunks())
  for _, chat in pairs(require("pi.chats").all) do
    for uri, file in vim.spairs(chat.changes) do
      if #file.hunks == 0 then -- It is binary, or was only moved.
        table.insert(items, { bufnr = documents.buffer_of(uri), lnum = 1, text = file.cause or file.status })
      end
    end
  end
  if #items == 0 then
    return client.notify("nothing to review in the open chats. See :Pi sessions")
  end
  vim.fn.setqflist({}, " ", { title = "pi's changes", items = items })
  documents.leave_panel()
  vim.cmd("botright copen " .. math.min(#items, 10))
end

function M.diff()
  documents.leave_panel()
  local item = marks.hunks(buffers.uri(api.nvim_get_current_buf()))[1]
  if not item then
    return client.notify("pi has no unreviewed changes in this file")
  end
  documents.load(item.file.baseUri, function(base)
    vim.cmd("tab sbuffer " .. documents.buffer_of(item.file.uri))
    vim.cmd.diffthis()
    api.nvim_create_autocmd("WinClosed", {
      pattern = tostring(api.nvim_get_current_win()),
      once = true,
      callback = vim.schedule_wrap(function()
        pcall(api.nvim_buf_delete, base, {})
      end),
    })
    api.nvim_win_call(api.nvim_open_win(base, false, { split = "left" }), vim.cmd.diffthis)
    marks.draw_hunks(item.file.uri)
    api.nvim_create_autocmd("BufWipeout", {
      buffer = base,
      callback = vim.schedule_wrap(function()
        marks.draw_hunks(item.file.uri)
      end),
    })
  end)
end

return M
