-- A chat's blocks in a buffer. Rows are found from the end, where the changes are.
local api = vim.api
local highlight, render = require("pi.highlight"), require("pi.render")

---@class pi.Entry
---@field block pi.Block
---@field rows pi.Row[]
---@field is_open? boolean Set once the user has folded or unfolded the block.

---@class pi.Transcript
---@field buf integer
---@field entries pi.Entry[]
---@field by_id table<string, pi.Entry>
---@field painted table<pi.Row, boolean>
---@field questions_changed_at integer When one last came or went, by `vim.uv.now`.
local Transcript = {}
Transcript.__index = Transcript

local PAINT_NANOSECONDS = 8e6

function Transcript.new()
  local buf = api.nvim_create_buf(false, true)
  api.nvim_buf_set_name(buf, "pi://chat/" .. buf) -- :edit would take over an empty buffer with no name.
  vim.bo[buf].undolevels, vim.bo[buf].modifiable, vim.b[buf].pi_is_live = -1, false, true
  local painted = setmetatable({}, { __mode = "k" })
  return setmetatable({ buf = buf, entries = {}, by_id = {}, painted = painted, questions_changed_at = 0 }, Transcript)
end

function Transcript:window()
  return vim.fn.win_findbuf(self.buf)[1]
end

---@param rows pi.Row[]
function Transcript:write(first, last, rows)
  local lines = vim.tbl_map(function(row)
    return row.text
  end, rows)
  -- The first line is always there, and empty: a buffer cannot have none.
  first, last = first + 1, last < 0 and last or last + 1
  if first < api.nvim_buf_line_count(self.buf) and first ~= last then
    api.nvim_buf_clear_namespace(self.buf, highlight.namespace, first, last)
  end
  vim.bo[self.buf].modifiable = true
  api.nvim_buf_set_lines(self.buf, first, last, false, lines)
  vim.bo[self.buf].modifiable = false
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

---@param entry pi.Entry
local function is_open(entry)
  if entry.is_open == nil then
    return entry.block.startsOpen
  end
  return entry.is_open
end

---Writes only the rows that differ, so that a selection in the others holds.
function Transcript:redraw(entry)
  local index, first = self:locate(entry)
  local old, new = entry.rows, render.rows(entry.block, is_open(entry), (self.entries[index - 1] or {}).block)
  local same = 0
  while same < math.min(#old, #new) and vim.deep_equal(old[same + 1], new[same + 1]) do
    same = same + 1
    new[same] = old[same]
  end
  self:write(first + same, first + #old, vim.list_slice(new, same + 1))
  entry.rows = new
end

function Transcript:toggle(entry)
  if entry.block.kind ~= "text" and entry.block.kind ~= "user" then
    entry.is_open = not is_open(entry)
    self:redraw(entry)
    self:paint()
  end
end

---@param patch pi.Patch
function Transcript:patch(patch)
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
  if block.kind ~= "text" or patch.op == "put" then
    self:redraw(entry)
  elseif patch.text then
    local _, first = self:locate(entry)
    local kept = #entry.rows - 1
    render.append(entry.rows, patch.text)
    self:write(first + kept, first + kept + 1, vim.list_slice(entry.rows, kept + 1))
  end
end

---@param patches pi.Patch[]
function Transcript:apply(patches)
  local follows = self:is_at_bottom()
  for _, patch in ipairs(patches) do
    self:patch(patch)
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
    entries[index] = { block = block, rows = render.rows(block, block.startsOpen, blocks[index - 1]) }
    self.by_id[block.id] = entries[index]
    vim.list_extend(rows, entries[index].rows)
  end
  local win, oldest, count = self:window(), self.entries[1], api.nvim_buf_line_count(self.buf)
  local view = win and api.nvim_win_call(win, vim.fn.winsaveview)
  self.entries = vim.list_extend(entries, self.entries)
  self:write(0, 0, rows)
  if oldest and win then
    self:redraw(oldest)
    local added = api.nvim_buf_line_count(self.buf) - count
    api.nvim_win_call(win, function()
      vim.fn.winrestview({ topline = view.topline + added, lnum = view.lnum + added })
    end)
  end
end

---@param blocks pi.Block[]
function Transcript:replace(blocks)
  self.entries, self.by_id = {}, {}
  self:write(0, -1, {})
  self:prepend(blocks)
  self:go_to_bottom()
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

---Highlights the rows in view, a few milliseconds at a time so that typing is never held up.
function Transcript:paint()
  if self.is_painting then
    return
  end
  self.is_painting = true
  vim.defer_fn(function()
    self.is_painting = false
    local win, started = api.nvim_buf_is_valid(self.buf) and self:window(), vim.uv.hrtime()
    for line = win and vim.fn.line("w0", win) or 1, win and math.min(vim.fn.line("w$", win) + 1, api.nvim_buf_line_count(self.buf)) or 0 do
      local entry, index = self:at(line)
      if entry and not self.painted[entry.rows[index]] then
        if vim.uv.hrtime() - started > PAINT_NANOSECONDS then
          return self:paint()
        end
        self.painted[entry.rows[index]] = true
        highlight.paint(self.buf, line - 1, entry.rows, index)
      end
    end
  end, 0)
end

return Transcript
