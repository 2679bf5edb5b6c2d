-- Blocks as rows of text. Nothing here touches a buffer.
local M = {}

---@class pi.Row
---@field text string
---@field group? string A highlight group for all of it.
---@field spans? [integer, integer, string][] Highlights by byte.
---@field is_markdown? boolean
---@field fence? { marker: string, language: string } The code block that is open after this row.
---@field is_continued? boolean The next row is the rest of the same line.
---@field action? pi.Action
---@field place? { uri: string, line: integer? }
---@field document? string

-- Longer lines are cut into rows, because Neovim draws a very long line slowly, and again for every delta.
local ROW_BYTES = 800
local MARKS = { running = "●", waiting = "?", done = "✓", failed = "✗", cancelled = "⊘" }
local GROUPS =
  { running = "PiRunning", waiting = "PiQuestion", done = "PiDone", failed = "PiFailed", cancelled = "PiMuted" }
local DIFF_GROUPS = { ["+"] = "PiAdded", ["-"] = "PiRemoved", ["@"] = "PiMuted" }

---Calls `add(piece, is_continued)` for each row's worth of a text.
local function each_row_text(text, add)
  for line in vim.gsplit(text:gsub("\r", ""), "\n", { plain = true }) do
    local start = 1
    while #line - start >= ROW_BYTES do
      local head = line:sub(start, start + ROW_BYTES)
      local cut = head:find(" [^ ]*$", ROW_BYTES / 2) or ROW_BYTES + vim.str_utf_start(head, ROW_BYTES + 1)
      add(head:sub(1, cut), true)
      start = start + cut
    end
    add(line:sub(start), false)
  end
end

---Continues Markdown rows with more text. Only the last row is made again.
---@param rows pi.Row[]
function M.append(rows, text)
  each_row_text(table.remove(rows).text .. text, function(piece, is_continued)
    local above = rows[#rows] or {}
    local row = { text = piece, is_markdown = true, is_continued = is_continued, fence = above.fence }
    local marker, rest = piece:match("^%s*([`~][`~][`~]+)([^`]*)$")
    if marker and not above.is_continued then
      if not above.fence then
        row.fence, row.group = { marker = marker, language = rest:match("[%w_+#-]+") or "" }, "PiMuted"
      elseif vim.startswith(marker, above.fence.marker) and vim.trim(rest) == "" then
        row.fence, row.group = nil, "PiMuted"
      end
    end
    table.insert(rows, row)
  end)
end

---@param block pi.Block
local function heading(block, is_open)
  local mark = block.kind == "notice" and block.status == "done" and "·" or MARKS[block.status]
  local indent = block.parent and "  " or ""
  local row = { text = "", spans = {}, place = block.uri and { uri = block.uri, line = block.line } }
  local function add(text, group)
    table.insert(row.spans, { #row.text, #row.text + #text, group })
    row.text = row.text .. text
  end
  local title_group = block.kind == "thinking" and "PiMuted" or block.status == "waiting" and "PiQuestion" or "PiTitle"
  add(indent .. mark .. " ", GROUPS[block.status])
  add(block.title, title_group)
  local separator = "  "
  local function add_fact(text, group)
    add(separator .. text, group or "PiMuted")
    separator = " "
  end
  if block.answer then
    add_fact("→ " .. block.answer:gsub("\n.*", "…"))
  end
  if #block.marks > 0 then
    add_fact(("(%s)"):format(table.concat(block.marks, ", ")))
  end
  if block.added then
    add_fact("+" .. block.added, "PiAdded")
    add_fact("−" .. block.removed, "PiRemoved")
  end
  if block.durationText then
    add_fact(block.durationText)
  end
  if not is_open and block.body ~= "" then
    add_fact("▸")
  end
  return row
end

---@param block pi.Block
local function add_body(rows, block)
  local line = block.line or 0
  local gutter = block.kind == "user" and "▌ " or "  "
  each_row_text(block.body, function(piece)
    local row = { text = gutter .. piece, group = block.kind == "thinking" and "PiThinking" or nil }
    if block.kind == "user" then
      row.group, row.spans = "PiUser", { { 0, #gutter, "PiRunning" } }
    elseif block.format == "diff" then
      line = (tonumber(piece:match("^@@ %S+ %+(%d+)")) or line + 1) - 1
      row.group, row.place = DIFF_GROUPS[piece:sub(1, 1)], block.uri and { uri = block.uri, line = line }
      line = line + (piece:find("^[ +]") and 1 or 0)
    elseif block.kind == "tool" or block.kind == "shell" then
      row.group = "PiOutput"
    end
    table.insert(rows, row)
  end)
end

---@param block pi.Block
local function add_actions(rows, block)
  for number, action in ipairs(block.actions) do
    local key = ("  [%d]"):format(number)
    table.insert(rows, { text = key .. " " .. action.title, spans = { { 0, #key, "PiQuestion" } }, action = action })
  end
  -- End with a row that is no option, because the cursor rests there and Enter must not answer anything.
  if block.needsAnswer then
    table.insert(rows, { text = "  Answer with CTRL-Q or :Pi answer", group = "PiMuted" })
  elseif #block.actions > 0 then
    table.insert(rows, { text = "" })
  end
end

---@param block pi.Block
---@param is_open boolean
---@param above? pi.Block
---@return pi.Row[]
function M.rows(block, is_open, above)
  local is_step = { tool = true, thinking = true, question = true }
  local is_tight = not above or (is_step[above.kind] and is_step[block.kind] and #block.actions == 0)
  local rows = is_tight and {} or { { text = "" } } ---@type pi.Row[]
  if block.kind == "text" then
    table.insert(rows, { text = "" })
    M.append(rows, block.body)
    return rows
  end
  if block.kind ~= "user" then
    table.insert(rows, heading(block, is_open))
  end
  if is_open and block.body ~= "" then
    add_body(rows, block)
  end
  if is_open and block.detail then
    each_row_text(block.detail, function(piece)
      table.insert(rows, { text = "  " .. piece, group = "PiMuted" })
    end)
  end
  if is_open and block.more then
    table.insert(rows, { text = "  … open the whole output", group = "PiLink", document = block.more })
  end
  for _, item in ipairs(block.attachments) do
    local place = item.uri and { uri = item.uri, line = item.line }
    local text = "▌ + " .. item.label:gsub("%c", " ")
    table.insert(
      rows,
      { text = text, group = "PiUser", spans = { { 0, 4, "PiRunning" }, { 4, #text, "PiMuted" } }, place = place }
    )
  end
  if block.kind ~= "user" then
    add_actions(rows, block)
  end
  return rows
end

return M
