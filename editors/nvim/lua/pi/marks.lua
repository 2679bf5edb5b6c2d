-- pi's work, drawn in the files themselves: its progress, and its hunks.
local api = vim.api
local buffers, chats = require("pi.buffers"), require("pi.chats")
local M = {}

local hunks_namespace = api.nvim_create_namespace("pi.review")
local progress_namespace = api.nvim_create_namespace("pi.progress")
local with_progress = {} ---@type integer[]

---Every unreviewed hunk, by path and line.
---@return { chat: pi.Chat, file: pi.ChangedFile, hunk: pi.Hunk }[]
function M.hunks(uri)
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

function M.first_line(hunk, buf)
  return math.min(hunk.start + 1, buf and api.nvim_buf_line_count(buf) or math.huge)
end

function M.draw_hunks(uri)
  local buf, version = buffers.find(uri)
  local found = M.hunks(uri)
  -- If the user has typed since, the old marks have followed, and new hunks are on their way.
  if not buf or (found[1] and found[1].file.version ~= version) then
    return
  end
  api.nvim_buf_clear_namespace(buf, hunks_namespace, 0, -1)
  -- Removed lines are left out in a diff window, where they would put the two sides out of step.
  local is_compared = vim.iter(vim.fn.win_findbuf(buf)):any(function(win)
    return vim.wo[win].diff
  end)
  for _, item in ipairs(found) do
    local hunk, row = item.hunk, M.first_line(item.hunk, buf) - 1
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
  group = api.nvim_create_augroup("pi.marks", {}),
  callback = vim.schedule_wrap(function(event)
    if api.nvim_buf_is_valid(event.buf) then
      M.draw_hunks(buffers.uri(event.buf))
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

return M
