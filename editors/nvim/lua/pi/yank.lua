-- The transcript's lines are as they are drawn. A yank gives the text that they were drawn from.
local inline = require("pi.inline")
local M = {}

---@param row pi.Row
---@return string? source Nil if what is drawn there is what was meant.
local function source_between(row, first, last)
  if not row.source then
    return row.text:sub(first, last)
  elseif row.is_prose then
    return inline.source_between(row.source, first, last)
  elseif row.is_laid_out then
    return (first == 1 and last >= #row.text or last == math.huge or first == 0) and row.source or nil
  end
  local gutter = #row.text - #row.source
  return row.source:sub(math.max(first - gutter, 1), last == math.huge and -1 or math.max(last - gutter, 0))
end

---The source of some rows, from a byte of the first to a byte of the last.
---@param rows pi.Row[]
---@return string
function M.source_of(rows, first, last)
  local parts = {}
  for index, row in ipairs(rows) do
    local from, to = index == 1 and first or 0, index == #rows and last or math.huge
    if index == 1 or not row.is_more then
      local is_whole = from <= 1 and to >= #row.text
      table.insert(parts, index > 1 and not rows[index - 1].is_continued and "\n" or "")
      table.insert(
        parts,
        is_whole and (row.source or row.text)
          or source_between(row, from, to)
          or row.text:sub(from, math.min(to, #row.text))
      )
    end
  end
  return table.concat(parts)
end

---@param transcript pi.Transcript
function M.attach(transcript)
  vim.api.nvim_create_autocmd("TextYankPost", {
    buffer = transcript.buf,
    callback = function()
      local event, start = vim.v.event, vim.fn.getpos("'[")
      local yanked = event.regcontents or {}
      local line, count = start[2], #yanked
      if not event.regtype:find("^[vV]$") then
        return -- A block has no source.
      end
      while event.regtype == "V" and line > 1 and transcript:rows_from(line - 1, 1)[1].is_continued do
        line, count = line - 1, count + 1
      end
      while event.regtype == "V" and transcript:rows_from(line + count - 1, 1)[1].is_continued do
        count = count + 1
      end
      local rows = transcript:rows_from(line, count)
      local first, last = 0, math.huge
      if event.regtype == "v" then
        first, last = start[3], #yanked[#yanked] + (#yanked == 1 and start[3] - 1 or 0)
      end
      local lines = vim.split(M.source_of(rows, first, last), "\n")
      if event.regname:find("%u") then -- What was appended is the end of the register.
        local all = vim.fn.getreg(event.regname, 1, true) --[[@as string[] ]]
        local joint = all[#all - #yanked + 1]
        lines[1] = joint:sub(1, #joint - #yanked[1]) .. lines[1]
        lines = vim.list_extend(vim.list_slice(all, 1, #all - #yanked), lines)
        return vim.fn.setreg(event.regname:lower(), lines, vim.fn.getregtype(event.regname)) and nil
      end
      local registers = { event.regname == "" and "0" or event.regname }
      for _, option in ipairs(event.regname == "" and vim.split(vim.o.clipboard, ",") or {}) do
        table.insert(registers, ({ unnamed = "*", unnamedplus = "+" })[option])
      end
      for _, register in ipairs(registers) do
        vim.fn.setreg(register, lines, event.regtype)
      end
    end,
  })
end

return M
