-- What can be attached to a prompt, in the server's terms.
local buffers = require("pi.buffers")
local M = {}

local function position(buf, row, byte)
  local line = vim.api.nvim_buf_get_lines(buf, row, row + 1, false)[1] or ""
  return { line = row, character = vim.str_utfindex(line, "utf-16", math.min(byte, #line), false) }
end

---@param items vim.Diagnostic[]
---@return pi.Diagnostic[]
function M.for_server(items)
  return vim.tbl_map(function(item)
    local range =
      { start = { line = item.lnum, character = 0 }, ["end"] = { line = item.end_lnum or item.lnum, character = 1 } }
    return { range = range, message = item.message, severity = item.severity, source = item.source }
  end, items)
end

local function diagnostics(buf, first, last)
  return M.for_server(vim.tbl_filter(function(item)
    return item.lnum <= (last or math.huge) and (item.end_lnum or item.lnum) >= (first or 0)
  end, vim.diagnostic.get(buf)))
end

---From one of Vim's positions up to and with the character at another.
local function between(buf, from, to)
  local line = vim.api.nvim_buf_get_lines(buf, to[2] - 1, to[2], false)[1] or ""
  local is_exclusive = vim.o.selection == "exclusive" and not vim.deep_equal(from, to)
  local last_character = is_exclusive and "" or vim.fn.matchstr(line:sub(to[3]), "^.")
  return {
    start = position(buf, from[2] - 1, from[3] - 1),
    ["end"] = position(buf, to[2] - 1, to[3] - 1 + #last_character),
  }
end

---What to call a buffer that is no file.
local function name_of(buf)
  local kind, name = vim.bo[buf].buftype, vim.fs.basename(vim.api.nvim_buf_get_name(buf))
  return kind == "quickfix" and "quickfix list"
    or kind == "terminal" and "terminal"
    or vim.trim(("%s %s"):format(kind == "help" and "help" or "buffer", name))
end

---A window's cursor, or its selection while it has one.
---@return pi.ContextItem
function M.at_cursor(win)
  local buf, mode, cursor = vim.api.nvim_win_get_buf(win), vim.fn.mode(), vim.api.nvim_win_get_cursor(win)
  local start = { line = cursor[1] - 1, character = 0 }
  local range = { start = start, ["end"] = start }
  if mode:find("^[vV\22]") then
    local from, to = vim.fn.getpos("v"), vim.fn.getpos(".")
    if from[2] > to[2] or (from[2] == to[2] and from[3] > to[3]) then
      from, to = to, from
    end
    range = mode == "v" and between(buf, from, to)
      or { start = { line = from[2] - 1, character = 0 }, ["end"] = { line = to[2], character = 0 } }
  end
  return { uri = buffers.uri(buf), range = range }
end

---The end of the terminal that was last in a window.
function M.terminal_text()
  local latest
  for _, info in ipairs(vim.fn.getbufinfo({ bufloaded = 1 })) do
    if vim.bo[info.bufnr].buftype == "terminal" and (not latest or info.lastused >= latest.lastused) then
      latest = info
    end
  end
  return latest
      and table.concat(vim.api.nvim_buf_get_lines(latest.bufnr, math.max(latest.linecount - 500, 0), -1, false), "\n")
    or vim.NIL
end

---The current buffer, or its lines `first` to `last`; only the selected part if those were just selected.
---@param lines? { [1]: integer, [2]: integer, are_whole: boolean? }
---@param with_diagnostics? boolean
---@return pi.ContextItem
function M.here(lines, with_diagnostics)
  local buf = vim.api.nvim_get_current_buf()
  buffers.open(buf) -- In a macro, the server may not have heard of it yet.
  local item = { uri = buffers.uri(buf) } ---@type pi.ContextItem
  local is_partial = false
  if lines then
    item.range = { start = position(buf, lines[1] - 1, 0), ["end"] = { line = lines[2], character = 0 } }
    local from, to = vim.fn.getpos("'<"), vim.fn.getpos("'>")
    is_partial = not lines.are_whole and vim.fn.visualmode() == "v" and from[2] == lines[1] and to[2] == lines[2]
    item.range = is_partial and between(buf, from, to) or item.range
  end
  if vim.bo[buf].buftype ~= "" then -- Such as a terminal or help, of which the server has no copy.
    local rows = vim.api.nvim_buf_get_lines(buf, lines and lines[1] - 1 or 0, lines and lines[2] or -1, false)
    rows = is_partial and vim.fn.getregion(vim.fn.getpos("'<"), vim.fn.getpos("'>")) or rows
    item.name, item.text = name_of(buf), table.concat(rows, "\n")
  end
  if with_diagnostics then
    item.diagnostics = diagnostics(buf, lines and lines[1] - 1, lines and lines[2] - 1)
  end
  return item
end

---@return pi.Diagnosed
function M.all_diagnostics()
  local items = {}
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    if next(vim.diagnostic.count(buf)) then
      table.insert(items, { uri = buffers.uri(buf), diagnostics = diagnostics(buf) })
    end
  end
  return { items = items }
end

return M
