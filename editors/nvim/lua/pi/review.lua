-- Going through pi's changes, and keeping or rejecting them.
local api = vim.api
local buffers, client = require("pi.buffers"), require("pi.client")
local documents, marks = require("pi.documents"), require("pi.marks")
local view = require("pi.review_view")
local M = {}

-- A second key that comes before the cursor has moved on was meant for the same hunk.
local is_deciding = false

local function cursor()
  return { uri = buffers.uri(api.nvim_get_current_buf()), line = vim.fn.line(".") - 1 }
end

---Returns what goes to a hunk, unless the user has moved meanwhile.
local function going_on(otherwise)
  local win, buf, mode = api.nvim_get_current_win(), api.nvim_get_current_buf(), vim.fn.mode()
  ---@param place pi.HunkPlace?
  return function(place)
    local is_there = win == api.nvim_get_current_win() and (mode == vim.fn.mode() or vim.fn.mode() == "n")
    if not place then
      client.notify(otherwise)
    elseif is_there and (buf == api.nvim_get_current_buf() or not api.nvim_buf_is_loaded(buf)) then
      if not vim.wo.diff or place.uri == buffers.uri(buf) then -- Another file has no place beside this one's base.
        documents.open_file(place.uri, place.line)
      end
    end
  end
end

---@param step 1|-1
function M.jump(step)
  if view.is_current() then
    return view.jump(step)
  end
  documents.leave_panel()
  client.when_ready(function()
    buffers.send_changes()
    local params = vim.tbl_extend("error", cursor(), { direction = step == 1 and "next" or "previous" })
    -- Waiting, so that a key that is typed ahead finds the cursor at the hunk.
    ---@diagnostic disable-next-line: param-type-mismatch
    local reply = client.lsp:request_sync("pi/findHunk", params, 2000)
    going_on("there are no changes to review")(reply and reply.result)
  end)
end

---Keeps or rejects all changes of the current chat, or those in one file.
---@param decision "keep"|"reject"
local function decide_for_chat(decision, uri)
  client.when_ready(function()
    local chat = require("pi.chats").current
    if chat and (chat.changes[uri] or not uri and next(chat.changes)) then
      local go_on = going_on("there is nothing left to review")
      return client.request("pi/" .. decision, { chat = chat.id, uri = uri }, function()
        if uri then
          client.request("pi/findHunk", { uri = uri, direction = "next" }, go_on)
        end
      end)
    end
    local message = uri and "this chat has no changes in this file" or "this chat has no changes"
    client.notify(marks.hunks(uri)[1] and message .. ", but another has. See :Pi chats" or message)
  end)
end

---Keeps or rejects the hunk at the cursor, whichever chat made it, or the current chat's changes in a wider scope.
---@param decision "keep"|"reject"
---@param scope? "hunk"|"file"|"all"
function M.decide(decision, scope)
  local place = cursor()
  if view.is_current() and scope ~= "all" then
    return view.decide(decision, scope == "file")
  elseif scope == "all" or scope == "file" then
    return decide_for_chat(decision, scope == "file" and place.uri or nil)
  elseif is_deciding then
    return
  end
  local go_on = going_on("there is nothing left to review")
  buffers.send_changes()
  local chat, hunk = marks.hunk_at_cursor() -- The one that the hint names.
  place.chat, place.hunk = chat and chat.id, hunk and hunk.id
  client.when_ready(function()
    is_deciding = true
    client.request("pi/decideHunk", vim.tbl_extend("error", place, { decision = decision }), function(next_place)
      is_deciding = false
      go_on(next_place)
      require("pi.review_keys").note_moved()
    end, function(message)
      is_deciding = false
      client.notify(("%s Try :Pi %s file, or all"):format(message, decision), vim.log.levels.WARN)
    end)
  end)
end

function M.all()
  require("pi.chats").with_current(function(chat)
    if not next(chat.changes) then
      return client.notify("this chat has no changes")
    end
    vim.cmd.stopinsert()
    view.open(chat)
  end)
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
