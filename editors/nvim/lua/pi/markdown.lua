-- Streamed Markdown as rows. Only the last line is ever made again, or the table that it is in.
local inline, tables = require("pi.inline"), require("pi.tables")

---@alias pi.Table { lines: string[], is_continued: boolean?, rows: pi.Row[]? }

---@class pi.Markdown
---@field rows pi.Row[]
---@field has_table boolean Its rows depend on the width.
---@field width? integer Without it, tables are left as their source.
---@field private settled integer How many rows cannot change any more.
---@field private rest string The line that has not ended.
---@field private is_mid_line boolean That line's start has been cut off into rows.
---@field private fence? { marker: string, indent: integer, code: pi.Code }
---@field private is_in_list boolean
---@field private table_lines integer How many the present call has laid out.
---@field private table? pi.Table The one that has not ended.
local Markdown = {}
Markdown.__index = Markdown

-- Longer lines are cut into rows, because Neovim draws a very long line slowly, and again for every delta.
local ROW_BYTES = 800
-- A longer table is laid out in parts, so that one more line costs no more than this many.
local TABLE_LINES = 40
-- Laying out more lines at once would freeze Neovim. Further ones stay as their source until they come into view.
local MOST_TABLE_LINES = 40

---The first row's worth of a line, or nil if the line fits in one.
function Markdown.head_of(line)
  if #line > ROW_BYTES then
    local head = line:sub(1, ROW_BYTES + 1)
    return head:sub(1, head:find(" [^ ]*$", ROW_BYTES / 2) or ROW_BYTES + vim.str_utf_start(head, ROW_BYTES + 1))
  end
end

---@param rows pi.Row[] Those that come before it, which it adds to.
function Markdown.new(width, rows)
  return setmetatable(
    { rows = rows, width = width, settled = #rows, rest = "", has_table = false, table_lines = 0 },
    Markdown
  )
end

---@return pi.Row row
---@return table? fence The code block that is open after it.
function Markdown:row_of(line)
  local fence, row = self.fence, { text = line, source = line }
  local indent, marker, rest = line:match("^([%s%d.)>*+-]*)(```+)([^`]*)$")
  if not marker then
    indent, marker, rest = line:match("^([%s%d.)>*+-]*)(~~~+)(%s*[%w_+#-]*%s*)$")
  end
  local is_indented_code = not self.is_in_list and (line:find("^    ") or line:find("^\t"))
  if marker and not self.is_mid_line and not fence and not is_indented_code then
    local language = rest:match("[%w_+#-]+") or ""
    row.text, row.group, row.background, row.is_laid_out = indent .. language, "PiMuted", "PiCodeBlock", true
    return row, { marker = marker, indent = #indent, code = { language = language } }
  elseif not fence and is_indented_code then
    return row
  elseif not fence then
    local is_rule = line:find("^%s*%-%-%-+%s*$") or line:find("^%s*%*%*%*+%s*$")
    if is_rule then
      return { text = ("─"):rep(20), source = line, group = "PiMuted", is_laid_out = true }
    end
    row.text, row.is_prose = "", true
    return inline.draw(row, inline.line(line))
  end
  row.background = "PiCodeBlock"
  local is_bare = marker and not (indent .. rest):find("[^%s>]") and #indent < fence.indent + 4
  if is_bare and not self.is_mid_line and vim.startswith(marker, fence.marker) then
    row.text, row.is_laid_out = "", true
    return row
  end
  row.code = fence.code
  return row, fence
end

---@param can_wait? boolean
function Markdown:table_rows(can_wait)
  local part = self.table --[[@as pi.Table]]
  if not part.rows and self.width and not can_wait then
    part.rows = tables.rows(part.lines, self.width, part.is_continued)
  end
  part.rows = part.rows
    or vim.tbl_map(function(line)
      return { text = line, source = line, waiting_table = self.width and part }
    end, vim.list_slice(part.lines, part.is_continued and 3 or 1))
  return part.rows
end

function Markdown:end_table()
  if self.table then
    self.settled = #vim.list_extend(self.rows, self:table_rows(self.table_lines >= MOST_TABLE_LINES))
    self.table, self.table_lines = nil, self.table_lines + #self.table.lines
  end
end

---Lays out the table that a row is waiting in.
---@return integer before How many rows come before it.
---@return integer count How many it had.
---@return pi.Row[] rows
function Markdown:lay_out(index)
  local part, before = self.rows[index].waiting_table, index - 1 ---@cast part pi.Table
  while before > 0 and self.rows[before].waiting_table == part do
    before = before - 1
  end
  local count, rows = #part.rows, tables.rows(part.lines, self.width, part.is_continued)
  local after = vim.list_slice(self.rows, before + count + 1)
  for place = #self.rows, before + 1, -1 do
    self.rows[place] = nil
  end
  vim.list_extend(vim.list_extend(self.rows, rows), after)
  self.settled = self.settled + #rows - count
  return before, count, rows
end

function Markdown:add_line(line, is_continued)
  local above, is_whole = self.rows[#self.rows] or {}, not (is_continued or self.is_mid_line)
  if self.table and is_whole and line:find("|", 1, true) then
    local lines = self.table.lines
    if #lines >= TABLE_LINES then
      self:end_table()
      self.table = { lines = { lines[1], lines[2] }, is_continued = true }
    end
    table.insert(self.table.lines, line)
    self.table.rows = nil
    return
  end
  local starts_table = not self.table and above.is_prose and above.source:find("|", 1, true) and is_whole
  self:end_table()
  if starts_table and tables.alignments(line) then
    self.table, self.has_table = { lines = { table.remove(self.rows).source, line } }, true
  else
    if not self.fence and not self.is_mid_line and line:find("^ ? ? ?%S") then
      self.is_in_list = line:find("^%s") ~= nil and self.is_in_list or line:find("^%s*[-*+%d][%d.)]* ") ~= nil
    end
    self.rows[#self.rows + 1], self.fence = self:row_of(line)
    self.rows[#self.rows].is_continued, self.is_mid_line = is_continued, is_continued
  end
  self.settled = #self.rows
end

---@param is_last? boolean No more text follows.
---@return integer kept How many rows are as they were.
function Markdown:append(text, is_last)
  local before, kept = vim.list_slice(self.rows, math.max(self.settled, 1)), math.max(self.settled - 1, 0)
  self.table_lines = 0
  for index = #self.rows, self.settled + 1, -1 do
    self.rows[index] = nil
  end
  for line, ending in (self.rest .. text:gsub("\r", "")):gmatch("([^\n]*)(\n?)") do
    local head = Markdown.head_of(line)
    while head do
      self:add_line(head, true)
      line = line:sub(#head + 1)
      head = Markdown.head_of(line)
    end
    self.rest = (ending == "" and not is_last) and line or ""
    if ending ~= "" or (is_last and line ~= "") then
      self:add_line(line)
    end
    if ending == "" then
      break
    end
  end
  vim.list_extend(self.rows, self.table and self:table_rows() or {})
  -- A table's line would take several rows before it has ended, and then jump.
  if not is_last and not (self.table and self.rest:find("^%s*|")) then
    table.insert(self.rows, (self:row_of(self.rest)))
  end
  for _, row in ipairs(before) do
    if row ~= self.rows[kept + 1] then
      break
    end
    kept = kept + 1
  end
  return kept
end

return Markdown
