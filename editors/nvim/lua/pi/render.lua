-- Blocks as rows of text. Nothing here touches a buffer.
local Markdown = require("pi.markdown")
local M = {}

---@class pi.Code The rows of one code block or diff share one of these.
---@field language string

---@class pi.Row
---@field text string
---@field group? string A highlight group for all of its text.
---@field background? string One for the whole width of the window.
---@field spans? [integer, integer, string, string?][] Highlights by byte, each with the target of its link.
---@field code? pi.Code
---@field code_start? integer How many bytes come before the code.
---@field source? string What a yank gives. `text` ends with it, unless one of the next two is set.
---@field is_prose? boolean `text` is the source without its markers.
---@field is_laid_out? boolean No byte of `text` stands for one of the source.
---@field is_more? boolean It has the same source as the row above.
---@field is_continued? boolean The next row is the rest of the same line.
---@field waiting_table? pi.Table It is a line of this, which is yet to be laid out.
---@field action? pi.Action
---@field place? { uri: string, line: integer? }
---@field document? string
---@field stretch? pi.ShownStretch

local MARKS = { running = "●", waiting = "?", done = "✓", failed = "✗", cancelled = "⊘" }
local GROUPS =
  { running = "PiRunning", waiting = "PiQuestion", done = "PiDone", failed = "PiFailed", cancelled = "PiMuted" }
local SIGNS = { ["+"] = { "PiAdded", "PiAddedLine" }, ["-"] = { "PiRemoved", "PiRemovedLine" } }
local STEPS = { tool = true, thinking = true, question = true }

---Adds the row that `make` gives for each row's worth of a text.
---@param make fun(piece: string): pi.Row
local function add_text(rows, text, make)
  for line in vim.gsplit(text:gsub("\r", ""), "\n", { plain = true }) do
    repeat
      local head = Markdown.head_of(line)
      local row = make(head or line)
      row.source, row.is_continued = head or line, head ~= nil
      table.insert(rows, row)
      line = head and line:sub(#head + 1) or ""
    until not head
  end
end

local function indented(group)
  return function(piece)
    return { text = "  " .. piece, group = group }
  end
end

---A text's words in lines of at most that width, for virtual lines, which do not wrap by themselves.
---@return string[]
function M.wrapped(text, width)
  local lines = {}
  for word in text:gmatch("%S+") do
    if #lines == 0 or #lines[#lines] + #word > width then
      table.insert(lines, "")
    end
    lines[#lines] = lines[#lines] .. word .. " "
  end
  return lines
end

---@return pi.Code
function M.code_of(uri)
  return { language = uri and vim.filetype.match({ filename = vim.fs.basename(vim.uri_decode(uri)) }) or "" }
end

---@param code pi.Code
---@return pi.Row
function M.diff_row(gutter, line, code)
  local text, groups = gutter .. line, SIGNS[line:sub(1, 1)] or {}
  if not line:find("^[ +-]") then
    return { text = text, group = line:find("^@@") and "PiMuted" or nil }
  end
  local spans = { groups[1] and { #gutter, #gutter + 1, groups[1] } }
  return { text = text, background = groups[2], spans = spans, code = code, code_start = #gutter + 1 }
end

---@param block pi.Block
local function heading(block, is_open, width)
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
  local room = width - vim.api.nvim_strwidth(row.text) - 4
  if block.folder and room > 8 then -- It is cut at its start, and never makes the row wrap.
    local extra = vim.fn.strchars(block.folder) - room
    add_fact(extra > 0 and "…" .. vim.fn.strcharpart(block.folder, extra + 1) or block.folder)
  end
  if not is_open and (block.body ~= "" or block.command) then
    add_fact("▸")
  end
  return row
end

---@param block pi.Block
local function add_body(rows, block)
  if block.kind == "user" then
    add_text(rows, block.body, function(piece)
      return { text = "▌ " .. piece, background = "PiUser", spans = { { 0, 4, "PiRunning" } } }
    end)
  elseif block.format == "diff" then
    local line, code = block.line or 0, M.code_of(block.uri)
    add_text(rows, block.body, function(piece)
      local row = M.diff_row("  ", piece, code)
      line = (tonumber(piece:match("^@@ %S+ %+(%d+)")) or line + 1) - 1
      row.place = block.uri and { uri = block.uri, line = line }
      line = line + (piece:find("^[ +]") and 1 or 0)
      return row
    end)
  else
    local is_output = block.kind == "tool" or block.kind == "shell"
    add_text(rows, block.body, indented(block.kind == "thinking" and "PiThinking" or is_output and "PiOutput" or nil))
  end
end

---@param block pi.Block
local function add_step(rows, block, is_open, width)
  table.insert(rows, heading(block, is_open, width))
  if is_open and block.command then
    add_text(rows, block.command, indented("PiCode"))
  end
  if is_open and block.body ~= "" then
    add_body(rows, block)
  end
  if block.detail then
    add_text(rows, block.detail, indented("PiMuted"))
  end
  if is_open and block.more then
    local text = block.kind == "notice" and "  … open the details" or "  … open the whole output"
    table.insert(rows, { text = text, group = "PiLink", document = block.more })
  end
  for number, action in ipairs(block.actions) do
    local key = ("  [%d]"):format(number)
    table.insert(rows, { text = key .. " " .. action.title, spans = { { 0, #key, "PiQuestion" } }, action = action })
  end
  return rows
end

---An open question by itself.
---@param block pi.Block
---@return pi.Row[]
function M.card(block)
  return add_step({}, block, true, 0)
end

---@param stretch pi.ShownStretch
---@return pi.Row[]
function M.stretch(stretch)
  return {
    { text = "" },
    { text = (stretch.is_open and "▾ " or "▸ ") .. stretch.text, group = "PiMuted", stretch = stretch },
  }
end

---@param block pi.Block
---@param is_open boolean
---@param above? { kind: string }
---@param rows? pi.Row[] Those that come first.
---@return pi.Row[]
---@return pi.Markdown? markdown For an answer: what takes the rest of its text.
function M.rows(block, is_open, above, width, rows)
  rows = rows or {}
  if above and not (STEPS[above.kind] and STEPS[block.kind] and #block.actions == 0) then
    table.insert(rows, { text = "" })
  end
  if block.kind == "text" then
    local markdown = Markdown.new(width, rows)
    markdown:append(block.body, block.status ~= "running")
    return rows, markdown
  elseif block.kind ~= "user" then
    add_step(rows, block, is_open, width)
    -- End with a row that is no option, because the cursor rests there and Enter must not answer anything.
    if block.needsAnswer or #block.actions > 0 then
      table.insert(rows, { text = block.needsAnswer and "  Answer with CTRL-Q or :Pi answer" or "", group = "PiMuted" })
    end
    return rows
  elseif block.body ~= "" then
    add_body(rows, block)
  end
  for _, item in ipairs(block.attachments) do
    local text, place = "▌ + " .. item.label:gsub("%c", " "), item.uri and { uri = item.uri, line = item.line }
    local spans = { { 0, 4, "PiRunning" }, { 4, #text, "PiMuted" } }
    table.insert(rows, { text = text, background = "PiUser", spans = spans, place = place })
  end
  return rows
end

return M
