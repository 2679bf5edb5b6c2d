-- What can be attached to a prompt, in the server's terms.
local buffers = require("pi.buffers")
local M = {}

local function position(buf, row, byte)
  local line = vim.api.nvim_buf_get_lines(buf, row, row + 1, false)[1] or ""
  return { line = row, character = vim.str_utfindex(line, "utf-16", math.min(byte, #line), false) }
end

---@return pi.Diagnostic[]
local function diagnostics(buf, first, last)
  local found = {}
  for _, item in ipairs(vim.diagnostic.get(buf)) do
    if item.lnum <= (last or math.huge) and (item.end_lnum or item.lnum) >= (first or 0) then
      local start = { line = item.lnum, character = 0 }
      local range = { start = start, ["end"] = start }
      table.insert(found, { range = range, message = item.message, severity = item.severity, source = item.source })
    end
  end
  return found
end

---The current buffer, or its lines `first` to `last`; only the selected part if those were just selected.
---@param lines? [integer, integer]
---@param with_diagnostics? boolean
---@return pi.ContextItem
function M.here(lines, with_diagnostics)
  local buf = vim.api.nvim_get_current_buf()
  buffers.open(buf) -- In a macro, the server may not have heard of it yet.
  local item = { uri = buffers.uri(buf) } ---@type pi.ContextItem
  if lines then
    item.range = { start = position(buf, lines[1] - 1, 0), ["end"] = { line = lines[2], character = 0 } }
    local from, to = vim.fn.getpos("'<"), vim.fn.getpos("'>")
    if vim.fn.visualmode() == "v" and from[2] == lines[1] and to[2] == lines[2] then
      local last_character = vim.fn.matchstr(vim.fn.getline(to[2]):sub(to[3]), "^.")
      item.range.start = position(buf, from[2] - 1, from[3] - 1)
      item.range["end"] = position(buf, to[2] - 1, to[3] - 1 + #last_character)
    end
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
