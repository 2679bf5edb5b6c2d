-- pi's work, drawn in the files themselves: its progress, and its hunks.
local api = vim.api
local buffers, chats = require("pi.buffers"), require("pi.chats")
local M = {}

local hunks_namespace = api.nvim_create_namespace("pi.review")
local progress_namespace = api.nvim_create_namespace("pi.progress")
local hint_namespace = api.nvim_create_namespace("pi.hint")
-- Words are compared only in the hunks that are this near to the cursor.
local NEAR_LINES = 300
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

---Of several chats' hunks, the current chat's.
---@return pi.Chat?, pi.Hunk?, string? position
function M.hunk_at_cursor()
  local buf, line = api.nvim_get_current_buf(), vim.fn.line(".")
  local uri, version = buffers.uri(buf), select(2, buffers.find(buffers.uri(buf)))
  for _, chat in ipairs(vim.list_extend({ chats.current }, vim.tbl_values(chats.all))) do
    local file = chat.changes[uri]
    for index, hunk in ipairs(file and file.version == version and file.hunks or {}) do
      if line >= M.first_line(hunk, buf) and line <= math.max(hunk["end"], hunk.start + 1) then
        return chat, hunk, ("%d/%d"):format(index, #file.hunks)
      end
    end
  end
end

---Says which hunk the cursor is in, and what the keys do.
local function draw_hint(buf)
  api.nvim_buf_clear_namespace(buf, hint_namespace, 0, -1)
  local position = buf == api.nvim_get_current_buf() and select(3, M.hunk_at_cursor())
  if position then
    local hint = (" %s  %s "):format(position, require("pi.review_keys").hint())
    local options = { virt_text = { { hint, "PiMuted" } }, virt_text_pos = "eol_right_align", hl_mode = "combine" }
    api.nvim_buf_set_extmark(buf, hint_namespace, vim.fn.line(".") - 1, 0, options)
  end
end

---A removed line as virtual text.
---@param words? [integer, integer][]
local function removed_line(line, words)
  local chunks, at = {}, 0
  for _, word in ipairs(words or {}) do
    table.insert(chunks, { line:sub(at + 1, word[1]), "PiHunkRemoved" })
    table.insert(chunks, { line:sub(word[1] + 1, word[2]), { "PiHunkRemoved", "PiWordRemoved" } })
    at = word[2]
  end
  table.insert(chunks, { line:sub(at + 1) .. (" "):rep(vim.o.columns), "PiHunkRemoved" })
  return chunks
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
  require("pi.review_keys")[found[1] and "attach" or "detach"](buf)
  draw_hint(buf)
  local near = api.nvim_buf_call(buf, function()
    return vim.fn.line(".")
  end)
  vim.b[buf].pi_drawn_near = found[1] and near
  for _, item in ipairs(found) do
    local hunk, row = item.hunk, M.first_line(item.hunk, buf) - 1
    local is_deletion, old_words, new_words, removed = hunk["end"] == hunk.start, {}, {}, {}
    if not is_compared and math.abs(row - near) < NEAR_LINES and hunk["end"] - hunk.start < NEAR_LINES then
      local lines = api.nvim_buf_get_lines(buf, hunk.start, hunk["end"], false)
      old_words, new_words = require("pi.word_diff")(hunk.removed, lines)
    end
    for index, line in ipairs(is_compared and {} or hunk.removed) do
      removed[index] = removed_line(line, old_words[index])
    end
    for index, words in pairs(new_words) do
      for _, word in ipairs(words) do
        local options = { end_col = word[2], hl_group = "PiWordAdded", priority = 91, strict = false }
        api.nvim_buf_set_extmark(buf, hunks_namespace, hunk.start + index - 1, word[1], options)
      end
    end
    if not is_deletion then -- Not as `line_hl_group`, which would cover the words.
      local options = { end_row = hunk["end"], hl_group = "PiHunk", hl_eol = true, priority = 90, strict = false }
      api.nvim_buf_set_extmark(buf, hunks_namespace, row, 0, options)
    end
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
      strict = false,
    })
    for _, win in ipairs(row == 0 and vim.fn.win_findbuf(buf) or {}) do
      api.nvim_win_call(win, function() -- Lines above the first are out of view unless scrolled to.
        return vim.fn.line("w0") == 1 and vim.fn.winrestview({ topfill = #removed })
      end)
    end
  end
end

local group = api.nvim_create_augroup("pi.marks", {})
api.nvim_create_autocmd("CursorMoved", {
  group = group,
  callback = function(event)
    local near = vim.b[event.buf].pi_drawn_near
    if near and math.abs(vim.fn.line(".") - near) > NEAR_LINES - vim.o.lines then
      M.draw_hunks(buffers.uri(event.buf))
    elseif near then
      draw_hint(event.buf)
    end
  end,
})
api.nvim_create_autocmd("BufWinEnter", {
  group = group,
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
