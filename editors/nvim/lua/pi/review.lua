-- pi's work, drawn in the files themselves: its progress, and its hunks.
local api = vim.api
local buffers, chats, client = require("pi.buffers"), require("pi.chats"), require("pi.client")
local documents = require("pi.documents")
local M = {}

local hunks_namespace = api.nvim_create_namespace("pi.review")
local progress_namespace = api.nvim_create_namespace("pi.progress")
local with_progress = {} ---@type integer[]

---Every unreviewed hunk, by path and line.
---@return { chat: pi.Chat, file: pi.ChangedFile, hunk: pi.Hunk }[]
local function all_hunks(uri)
  local found = {}
  for _, chat in pairs(chats.all) do
    for _, file in pairs(uri and { chat.changes[uri] } or chat.changes) do
      for _, hunk in ipairs(file.hunks) do
        table.insert(found, { chat = chat, file = file, hunk = hunk })
      end
    end
  end
  table.sort(found, function(a, b)
    return a.file.path < b.file.path or (a.file.path == b.file.path and a.hunk.start < b.hunk.start)
  end)
  return found
end

local function first_line(hunk, buf)
  return math.min(hunk.start + 1, buf and api.nvim_buf_line_count(buf) or math.huge)
end

function M.draw(uri)
  local buf, version = buffers.find(uri)
  local found = all_hunks(uri)
  -- If the user has typed since, the old marks have followed, and new hunks are on their way.
  if not buf or (found[1] and found[1].file.version ~= version) then
    return
  end
  api.nvim_buf_clear_namespace(buf, hunks_namespace, 0, -1)
  -- Beside its base, removed lines would put the two sides out of step.
  local is_compared = vim.iter(vim.fn.win_findbuf(buf)):any(function(win)
    return vim.wo[win].diff
  end)
  for _, item in ipairs(found) do
    local hunk, row = item.hunk, first_line(item.hunk, buf) - 1
    local removed = vim.tbl_map(function(line)
      return { { line .. (" "):rep(vim.o.columns), "PiHunkRemoved" } }
    end, is_compared and {} or hunk.removed)
    local is_deletion = hunk["end"] == hunk.start
    api.nvim_buf_set_extmark(
      buf,
      hunks_namespace,
      row,
      0,
      { virt_lines = removed, virt_lines_above = row == hunk.start }
    )
    api.nvim_buf_set_extmark(buf, hunks_namespace, row, 0, {
      end_row = math.max(hunk["end"] - 1, row),
      sign_text = is_deletion and "‾" or "▎",
      sign_hl_group = is_deletion and "PiRemoved" or "PiAdded",
      line_hl_group = not is_deletion and "PiHunk" or nil,
      strict = false,
    })
    for _, win in ipairs(row == 0 and vim.fn.win_findbuf(buf) or {}) do
      api.nvim_win_call(win, function() -- Lines above the first are out of view unless scrolled to.
        return vim.fn.line("w0") == 1 and vim.fn.winrestview({ topfill = #removed })
      end)
    end
  end
end

api.nvim_create_autocmd("BufWinEnter", {
  group = api.nvim_create_augroup("pi.review", {}),
  callback = vim.schedule_wrap(function(event)
    if api.nvim_buf_is_valid(event.buf) then
      M.draw(buffers.uri(event.buf))
    end
  end),
})

function M.draw_progress()
  for _, buf in ipairs(vim.tbl_filter(api.nvim_buf_is_valid, with_progress)) do
    api.nvim_buf_clear_namespace(buf, progress_namespace, 0, -1)
  end
  with_progress = {}
  for _, chat in pairs(chats.all) do
    for _, anchor in ipairs(chat.state.anchors) do
      local buf = buffers.find(anchor.uri)
      if buf then
        table.insert(with_progress, buf)
        api.nvim_buf_set_extmark(buf, progress_namespace, anchor.range.start.line, 0, {
          end_row = anchor.range["end"].line,
          virt_text = { { "● pi: " .. (chat.state.activity or "Working"), "PiProgress" } },
          sign_text = "┊",
          sign_hl_group = "PiProgress",
          strict = false,
        })
      end
    end
  end
  vim.cmd("redrawstatus!")
end

---@param step 1|-1
function M.jump(step)
  documents.leave_panel()
  local found, uri, line = all_hunks(), buffers.uri(api.nvim_get_current_buf()), vim.fn.line(".")
  local target, has_passed
  for index = step == 1 and 1 or #found, step == 1 and #found or 1, step do
    local is_here = found[index].file.uri == uri
    if is_here and (first_line(found[index].hunk, 0) - line) * step > 0 or has_passed and not is_here then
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

---@param verdict "keep"|"reject"
---@param scope? "hunk"|"file"|"all"
function M.decide(verdict, scope)
  local uri, line = buffers.uri(api.nvim_get_current_buf()), vim.fn.line(".")
  if scope == "all" or scope == "file" then
    return client.request("pi/" .. verdict, { uri = scope == "file" and uri or nil })
  end
  for _, item in ipairs(all_hunks(uri)) do
    if line >= first_line(item.hunk, 0) and line <= math.max(item.hunk["end"], item.hunk.start + 1) then
      return client.request("pi/" .. verdict, { chat = item.chat.id, uri = uri, hunk = item.hunk.id })
    end
  end
  client.notify(("there is no change of pi's at the cursor. Try :Pi %s file, or all"):format(verdict))
end

function M.quickfix()
  local items = vim.tbl_map(function(item)
    local counts = ("%s +%d −%d"):format(item.file.status, item.hunk["end"] - item.hunk.start, #item.hunk.removed)
    return { bufnr = documents.buffer_of(item.file.uri), lnum = first_line(item.hunk), text = counts }
  end, all_hunks())
  if #items == 0 then
    return client.notify("nothing to review in the open chats. See :Pi sessions")
  end
  vim.fn.setqflist({}, " ", { title = "pi's changes", items = items })
  documents.leave_panel()
  vim.cmd("botright copen " .. math.min(#items, 10))
end

function M.diff()
  documents.leave_panel()
  local item = all_hunks(buffers.uri(api.nvim_get_current_buf()))[1]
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
    M.draw(item.file.uri)
    api.nvim_create_autocmd("BufWipeout", {
      buffer = base,
      callback = vim.schedule_wrap(function()
        M.draw(item.file.uri)
      end),
    })
  end)
end

return M
