-- Colours for rows. Only rows in view are painted, so the length of a chat costs nothing.
local api = vim.api
local M = {}

M.namespace = api.nvim_create_namespace("pi.transcript")

local LINKS = {
  PiUser = "CursorLine",
  PiTitle = "Identifier",
  PiMuted = "Comment",
  PiThinking = "Comment",
  PiOutput = "Comment",
  PiRunning = "DiagnosticInfo",
  PiDone = "DiagnosticOk",
  PiFailed = "DiagnosticError",
  PiQuestion = "DiagnosticWarn",
  PiAdded = "Added",
  PiRemoved = "Removed",
  PiHeading = "Title",
  PiCode = "String",
  PiStrong = "@markup.strong",
  PiEmphasis = "@markup.italic",
  PiLink = "Underlined",
  PiHunk = "PiAddedLine",
  PiHunkRemoved = "PiRemovedLine",
  PiStruck = "@markup.strikethrough",
  PiCodeBlock = "CursorLine",
  PiProgress = "DiagnosticInfo",
}
-- Themes give DiffAdd and DiffDelete a colour for the text too, which would hide the syntax. So these are mixed from a
-- group and its share, and only a terminal with few colours gets the third.
local TINTS = {
  PiAddedLine = { "Added", 0.16, "DiffAdd" },
  PiRemovedLine = { "Removed", 0.16, "DiffDelete" },
  PiWordAdded = { "Added", 0.38, "DiffText" },
  PiWordRemoved = { "Removed", 0.38, "Underlined" },
}
local tinted = {}
local PAINT_NANOSECONDS = 8e6
local LANGUAGES = { bash = "sh", shell = "sh", console = "sh", ["c++"] = "cpp", ["c#"] = "cs" }

---@type table<string, integer>
local scratch = {}

---The background, with a share of a group's colour mixed in.
local function tint(group, share)
  local back = api.nvim_get_hl(0, { name = "Normal", link = false }).bg or vim.o.background == "dark" and 0 or 0xffffff
  local front, mixed = api.nvim_get_hl(0, { name = group, link = false }).fg or 0x808080, 0
  for _, unit in ipairs({ 0x10000, 0x100, 1 }) do
    local ours, theirs = math.floor(front / unit) % 256, math.floor(back / unit) % 256
    mixed = mixed + unit * math.floor(share * ours + (1 - share) * theirs)
  end
  return mixed
end

function M.define()
  local function link()
    for group, target in pairs(LINKS) do
      api.nvim_set_hl(0, group, { link = target, default = true })
    end
    for group, mix in pairs(TINTS) do
      local now = api.nvim_get_hl(0, { name = group })
      if vim.tbl_isempty(now) or vim.deep_equal(now, tinted[group]) then -- Otherwise it is the user's.
        local is_plain = not vim.o.termguicolors
        api.nvim_set_hl(0, group, is_plain and { link = mix[3] } or { bg = tint(mix[1], mix[2]) })
        tinted[group] = api.nvim_get_hl(0, { name = group })
      end
    end
  end
  link()
  local group = api.nvim_create_augroup("pi.highlight", {})
  api.nvim_create_autocmd("ColorScheme", { group = group, callback = link })
  api.nvim_create_autocmd("OptionSet", { group = group, pattern = { "background", "termguicolors" }, callback = link })
end

local function mark(buf, line, from, to, options)
  api.nvim_buf_set_extmark(
    buf,
    M.namespace,
    line,
    from,
    vim.tbl_extend("keep", options, { end_col = to, strict = false })
  )
end

---A hidden buffer with the language's syntax: Neovim ships that for hundreds, and parsers for a few.
local function buffer_for(language)
  language = LANGUAGES[language] or language:lower():gsub("[^%w_]", "")
  if not (scratch[language] and api.nvim_buf_is_loaded(scratch[language])) then
    scratch[language] = api.nvim_create_buf(false, true)
    local is_known = #api.nvim_get_runtime_file(("syntax/%s.vim"):format(language), false) > 0
    vim.bo[scratch[language]].undolevels = -1
    vim.bo[scratch[language]].syntax = is_known and language
      or vim.filetype.match({ filename = "a." .. language })
      or ""
  end
  return scratch[language]
end

---@param rows pi.Row[]
local function paint_code(buf, line, rows, index)
  local context = {}
  for above = math.max(index - 20, 1), index do
    if rows[above].code == rows[index].code then
      table.insert(context, rows[above].text:sub((rows[above].code_start or 0) + 1))
    end
  end
  local hidden, start = buffer_for(rows[index].code.language), rows[index].code_start or 0
  api.nvim_buf_set_lines(hidden, 0, -1, false, context)
  local ids = api.nvim_buf_call(hidden, function()
    return vim.fn.map(vim.fn.range(1, math.min(#context[#context], 200)), ("synID(%d, v:val, 1)"):format(#context))
  end)
  local from = 1
  for column, id in ipairs(ids) do
    if id ~= ids[column + 1] then
      if id ~= 0 then
        mark(buf, line, start + from - 1, start + column, { hl_group = id })
      end
      from = column + 1
    end
  end
end

---No mark reaches into the next line, with which it would be cleared.
---@param rows pi.Row[]
local function paint(buf, line, rows, index)
  local row = rows[index]
  if row.group or row.background then
    mark(buf, line, 0, #row.text, { hl_group = row.group, line_hl_group = row.background, priority = 100 })
  end
  if row.code and row.code.language ~= "" then
    paint_code(buf, line, rows, index)
  end
  for _, span in ipairs(row.spans or {}) do
    mark(buf, line, span[1], span[2], { hl_group = span[3] })
  end
end

---Replaces lines of a buffer, by default all.
---@param rows pi.Row[]
function M.write(buf, rows, first, last)
  first, last = first or 0, last or -1
  if first < api.nvim_buf_line_count(buf) and first ~= last then
    api.nvim_buf_clear_namespace(buf, M.namespace, first, last)
  end
  local lines = vim.tbl_map(function(row)
    return row.text
  end, rows)
  vim.bo[buf].modifiable = true
  api.nvim_buf_set_lines(buf, first, last, false, lines)
  vim.bo[buf].modifiable = false
end

---Writes a few rows, and paints them at once.
---@param rows pi.Row[]
function M.fill(buf, rows)
  M.write(buf, rows)
  for index = 1, math.min(#rows, vim.o.lines) do
    paint(buf, index - 1, rows, index)
  end
end

---Returns what paints a buffer's rows in view, a few milliseconds at a time so that typing is never held up.
---@param rows_at fun(line: integer): pi.Row[]?, integer The list that has a line's row, and its place in that.
---@return fun() paint_soon
---@return table<pi.Row, boolean> painted
function M.painter(buf, rows_at)
  local painted, is_scheduled = setmetatable({}, { __mode = "k" }), false
  local function paint_soon()
    if is_scheduled then
      return
    end
    is_scheduled = true
    vim.defer_fn(function()
      is_scheduled = false
      local win, started = api.nvim_buf_is_valid(buf) and vim.fn.win_findbuf(buf)[1], vim.uv.hrtime()
      for line = win and vim.fn.line("w0", win) or 1, win and math.min(vim.fn.line("w$", win) + 1, api.nvim_buf_line_count(buf)) or 0 do
        local rows, index = rows_at(line)
        if rows and not painted[rows[index]] then
          if vim.uv.hrtime() - started > PAINT_NANOSECONDS then
            return paint_soon()
          end
          painted[rows[index]] = true
          paint(buf, line - 1, rows, index)
        end
      end
    end, 0)
  end
  return paint_soon, painted
end

return M
