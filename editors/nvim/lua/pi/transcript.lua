-- A chat's blocks in a buffer. Rows are found from the end, where the changes are.
local api = vim.api
local highlight, render = require("pi.highlight"), require("pi.render")

---@class pi.Entry
---@field block pi.Block
---@field rows pi.Row[]
---@field is_open? boolean Set once the user has folded or unfolded the block.
---@field markdown? pi.Markdown

---@class pi.ShownStretch: pi.Stretch
---@field is_open boolean
---@field is_folded table<string, boolean> By the id of a block.

---@class pi.Transcript
---@field buf integer
---@field entries pi.Entry[]
---@field by_id table<string, pi.Entry>
---@field stretch_of table<string, pi.ShownStretch> By the id of each of its blocks.
---@field width integer What the rows were made for.
---@field paint fun()
---@field painted table<pi.Row, boolean>
---@field questions_changed_at integer When one last came or went, by `vim.uv.now`.
local Transcript = {}
Transcript.__index = Transcript

function Transcript.new()
  local buf = api.nvim_create_buf(false, true)
  api.nvim_buf_set_name(buf, "pi://chat/" .. buf) -- :edit would take over an empty buffer with no name.
  vim.bo[buf].undolevels, vim.bo[buf].modifiable, vim.b[buf].pi_is_live = -1, false, true
  local self =
    setmetatable({ buf = buf, entries = {}, by_id = {}, stretch_of = {}, questions_changed_at = 0 }, Transcript)
  self.width = require("pi.panel").width() - 2
  self.paint, self.painted = highlight.painter(buf, function(line)
    local entry, index = self:at(line)
    return entry and entry.rows, index
  end)
  require("pi.yank").attach(self)
  return self
end

function Transcript:window()
  return vim.fn.win_findbuf(self.buf)[1]
end

---@param rows pi.Row[]
function Transcript:write(first, last, rows)
  for _, row in ipairs(rows) do
    self.painted[row] = nil
  end
  -- The first line is always there, and empty: a buffer cannot have none.
  highlight.write(self.buf, rows, first + 1, last < 0 and last or last + 1)
end

---@return integer index
---@return integer first Its first row.
function Transcript:locate(entry)
  local first = api.nvim_buf_line_count(self.buf) - 1
  for index = #self.entries, 1, -1 do
    first = first - #self.entries[index].rows
    if self.entries[index] == entry then
      return index, first
    end
  end
  error("not in the transcript")
end

---@return pi.Entry? entry
---@return integer index The line's place among its rows.
function Transcript:at(line)
  local first = api.nvim_buf_line_count(self.buf)
  for index = #self.entries, 1, -1 do
    first = first - #self.entries[index].rows
    if line > first then
      return self.entries[index], line - first
    end
  end
  return nil, 0
end

---@return pi.Row[]
function Transcript:rows_from(line, count)
  local entry, index = self:at(math.max(line, 2))
  local rows = line == 1 and { { text = "" } } or {}
  for place = entry and self:locate(entry) or math.huge, #self.entries do
    vim.list_extend(
      rows,
      self.entries[place].rows,
      index,
      math.min(#self.entries[place].rows, index + count - #rows - 1)
    )
    index = 1
    if #rows >= count then
      break
    end
  end
  return rows
end

---@param entry pi.Entry
function Transcript:is_open(entry)
  if entry.is_open == nil then -- Under a folded stretch, a failure is one line too.
    return entry.block.startsOpen and (self.stretch_of[entry.block.id] or {}).is_open ~= false
  end
  return entry.is_open
end

---@param block pi.Block
function Transcript:note_stretch(block, is_open)
  if block.stretch and not self.stretch_of[block.id] then
    local stretch = vim.tbl_extend("error", block.stretch, { is_open = is_open, is_folded = {} })
    for _, id in ipairs(stretch.blocks) do
      self.stretch_of[id] = stretch
    end
    for _, id in ipairs(stretch.folded) do
      stretch.is_folded[id] = true
      stretch.is_open = stretch.is_open or (self.by_id[id] or {}).is_open == true
    end
    return stretch
  end
end

---@param stretch pi.ShownStretch
---@return pi.Entry? entry The first of its blocks that is here, which has the stretch's own row too.
function Transcript:head_of(stretch)
  for _, id in ipairs(stretch.blocks) do
    if self.by_id[id] then
      return self.by_id[id]
    end
  end
end

---Makes an entry's rows, and leaves the buffer as it is.
---@param is_rough? boolean Its tables are left for `fit`.
function Transcript:render(index, is_rough)
  local entry, above = self.entries[index], (self.entries[index - 1] or {}).block
  local stretch = self.stretch_of[entry.block.id]
  local rows = stretch and self:head_of(stretch) == entry and render.stretch(stretch) or {}
  if stretch and not stretch.is_open and stretch.is_folded[entry.block.id] then
    entry.rows, entry.markdown = rows, nil
  else
    local width = not (is_rough and entry.block.kind == "text") and self.width or nil
    above = stretch and (#rows > 0 or not stretch.is_open) and { kind = "tool" } or above
    entry.rows, entry.markdown = render.rows(entry.block, self:is_open(entry), above, width, rows)
  end
  return entry.rows
end

---Writes only the rows that differ, so that a selection in the others holds.
---@param last? pi.Entry With it, all from `entry` to this one.
function Transcript:redraw(entry, last)
  local index, first = self:locate(entry)
  local old, new = {}, {}
  for place = index, last and self:locate(last) or index do
    vim.list_extend(old, self.entries[place].rows)
    vim.list_extend(new, self:render(place))
  end
  local same = 0
  while not last and same < math.min(#old, #new) and vim.deep_equal(old[same + 1], new[same + 1]) do
    same = same + 1
    self.painted[new[same]] = self.painted[old[same]]
  end
  self:write(first + same, first + #old, vim.list_slice(new, same + 1))
end

---@param stretch pi.ShownStretch
function Transcript:redraw_stretch(stretch)
  self:redraw(self:head_of(stretch), self.by_id[stretch.blocks[#stretch.blocks]])
end

---@param row pi.Row
function Transcript:toggle(entry, row)
  if row.stretch then
    row.stretch.is_open = not row.stretch.is_open
    self:redraw_stretch(row.stretch)
  elseif entry.block.kind ~= "text" and entry.block.kind ~= "user" then
    entry.is_open = not self:is_open(entry)
    self:redraw(entry)
  end
  self:paint()
end

---Lays out the tables in view, unless that has been done for the window's width.
function Transcript:fit()
  local win = self:window()
  if not win then
    return
  end
  self.width = api.nvim_win_get_width(win) - 2
  local line = vim.fn.line("w$", win)
  while line >= vim.fn.line("w0", win) do
    local entry, index = self:at(line)
    local has_table = entry and entry.markdown and entry.markdown.has_table
    local follows = has_table and self:is_at_bottom()
    if has_table and self:fit_entry(entry, index, line - vim.fn.line("w0", win)) then
      if follows then
        self:go_to_bottom()
      end
      line = vim.fn.line("w$", win) -- Other rows are in view now.
    else
      line = line - math.max(index, 1)
    end
  end
end

---Lays out one table of an entry, or all if the width is new. Says whether there was anything to do.
---@param last integer The last of its rows in view.
---@param above integer How many lines are in view above that.
function Transcript:fit_entry(entry, last, above)
  if entry.markdown.width ~= self.width then
    self:redraw(entry)
    return true
  end
  for index = last, math.max(last - above, 1), -1 do
    if entry.rows[index].waiting_table then
      local _, first = self:locate(entry)
      local before, count, rows = entry.markdown:lay_out(index)
      local win, top = self:window(), first + before + 2
      local line, column = unpack(api.nvim_win_get_cursor(win))
      self:write(first + before, first + before + count, rows)
      local starts = vim.tbl_filter(function(place)
        return not rows[place].is_more
      end, vim.fn.range(1, #rows))
      if starts[line - top + 1] then -- The cursor stays on its line of the table, as after a search.
        api.nvim_win_set_cursor(win, { top + starts[line - top + 1] - 1, column })
      end
      return true
    end
  end
  return false
end

---@param entry pi.Entry
function Transcript:shows_all_of(entry)
  local win, _, first = self:window(), self:locate(entry)
  local is_here = win and api.nvim_win_get_tabpage(win) == api.nvim_get_current_tabpage()
  return is_here and vim.fn.line("w0", win) <= first + 2 and vim.fn.line("w$", win) >= first + #entry.rows
end

---@param patch pi.Patch
---@param is_reading boolean The user is looking at the steps, so a stretch that ends now stays unfolded.
function Transcript:patch(patch, is_reading)
  local entry = self.by_id[patch.id]
  if (entry and entry.block or patch.block or {}).needsAnswer then
    self.questions_changed_at = vim.uv.now()
  end
  if patch.op == "put" and not entry then
    entry = { block = patch.block, rows = {} }
    self.by_id[patch.id] = entry
    table.insert(self.entries, entry)
  elseif not entry then
    return
  elseif patch.op == "remove" then
    local index, first = self:locate(entry)
    self:write(first, first + #entry.rows, {})
    self.by_id[patch.id] = nil
    table.remove(self.entries, index)
    return
  end
  local block = patch.block or entry.block
  entry.block, block.status = block, patch.status or block.status
  block.body = block.body .. (patch.text or "")
  local stretch = self:note_stretch(block, is_reading)
  if stretch then
    self:redraw_stretch(stretch)
  elseif not (entry.markdown and entry.markdown.width) or patch.op == "put" then
    self:redraw(entry)
  else
    local count, _, first = #entry.rows, self:locate(entry)
    local kept = entry.markdown:append(patch.text or "", block.status ~= "running")
    self:write(first + kept, first + count, vim.list_slice(entry.rows, kept + 1))
  end
end

---@param patches pi.Patch[]
function Transcript:apply(patches)
  local follows = self:is_at_bottom()
  for _, patch in ipairs(patches) do
    self:patch(patch, not follows and self:window() ~= nil)
  end
  if follows then
    self:go_to_bottom()
  end
  self:paint()
end

---@param blocks pi.Block[]
function Transcript:prepend(blocks)
  local entries, rows = {}, {}
  for index, block in ipairs(blocks) do
    entries[index] = { block = block, rows = {} }
    self.by_id[block.id] = entries[index]
    self:note_stretch(block, false)
  end
  local win, oldest, count = self:window(), self.entries[1], api.nvim_buf_line_count(self.buf)
  local view = win and api.nvim_win_call(win, vim.fn.winsaveview)
  self.entries = vim.list_extend(entries, self.entries)
  for index = 1, #blocks do
    vim.list_extend(rows, self:render(index, true))
  end
  self:write(0, 0, rows)
  if oldest then
    self:redraw(oldest)
  end
  if oldest and win then
    local added = api.nvim_buf_line_count(self.buf) - count
    api.nvim_win_call(win, function()
      vim.fn.winrestview({ topline = view.topline + added, lnum = view.lnum + added })
    end)
  end
end

---@param blocks pi.Block[]
function Transcript:replace(blocks)
  self.entries, self.by_id, self.stretch_of = {}, {}, {}
  self:write(0, -1, {})
  self:prepend(blocks)
  self:go_to_bottom()
  self:fit()
  self:paint()
end

function Transcript:is_at_bottom()
  local win, last = self:window(), api.nvim_buf_line_count(self.buf)
  if not win then
    return false
  elseif win == api.nvim_get_current_win() and (vim.fn.mode() ~= "n" or vim.fn.line(".") < last) then
    return false
  end
  -- Scrolling away drags the cursor along. What Neovim says is on screen can lag, so that comes second.
  return vim.deep_equal(api.nvim_win_get_cursor(win), { last, self.end_column })
    or vim.fn.screenpos(win, last, math.max(#vim.fn.getbufoneline(self.buf, last), 1)).row > 0
end

function Transcript:go_to_bottom()
  local win, last = self:window(), api.nvim_buf_line_count(self.buf)
  if win then
    api.nvim_win_set_cursor(win, { last, #vim.fn.getbufoneline(self.buf, last) })
    self.end_column = api.nvim_win_get_cursor(win)[2]
  end
end

return Transcript
