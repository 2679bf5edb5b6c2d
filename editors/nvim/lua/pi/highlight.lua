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
  PiHunk = "DiffAdd",
  PiHunkRemoved = "DiffDelete",
  PiProgress = "DiagnosticInfo",
}
-- Each pattern captures the start and the end of what is shown; the rest of the match is concealed.
local INLINE = {
  { "`()[^`]+()`", "PiCode" },
  { "%*%*()[^*%s][^*]*()%*%*", "PiStrong" },
  { "%f[*%w]%*()[^*%s][^*]*()%*%f[^*%w]", "PiEmphasis" },
}
local LANGUAGES = { bash = "sh", shell = "sh", console = "sh", ["c++"] = "cpp", ["c#"] = "cs" }

---@type table<string, integer>
local scratch = {}

function M.define()
  local function link()
    for group, target in pairs(LINKS) do
      api.nvim_set_hl(0, group, { link = target, default = true })
    end
  end
  link()
  api.nvim_create_autocmd("ColorScheme", { group = api.nvim_create_augroup("pi.highlight", {}), callback = link })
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

local function paint_prose(buf, line, text)
  if text:find("^#+ ") or text:find("^%s*>") then
    return mark(buf, line, 0, #text, { hl_group = text:find("^#") and "PiHeading" or "PiMuted" })
  end
  mark(buf, line, 0, #(text:match("^%s*[-*+] ") or text:match("^%s*%d+%. ") or ""), { hl_group = "PiMuted" })
  for _, rule in ipairs(INLINE) do
    local from, to, inner, outer = text:find(rule[1])
    while from do
      mark(buf, line, from - 1, inner - 1, { conceal = "" })
      mark(buf, line, inner - 1, outer - 1, { hl_group = rule[2] })
      mark(buf, line, outer - 1, to, { conceal = "" })
      text = text:sub(1, from - 1) .. ("."):rep(to - from + 1) .. text:sub(to + 1)
      from, to, inner, outer = text:find(rule[1], to + 1)
    end
  end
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
    if rows[above].fence == rows[index].fence and not rows[above].group then
      table.insert(context, rows[above].text)
    end
  end
  local hidden = buffer_for(rows[index].fence.language)
  api.nvim_buf_set_lines(hidden, 0, -1, false, context)
  local ids = api.nvim_buf_call(hidden, function()
    return vim.fn.map(vim.fn.range(1, math.min(#rows[index].text, 200)), ("synID(%d, v:val, 1)"):format(#context))
  end)
  local from = 1
  for column, id in ipairs(ids) do
    if id ~= ids[column + 1] then
      if id ~= 0 then
        mark(buf, line, from - 1, column, { hl_group = id })
      end
      from = column + 1
    end
  end
end

---@param rows pi.Row[]
function M.paint(buf, line, rows, index)
  local row = rows[index]
  if row.group then
    api.nvim_buf_set_extmark(
      buf,
      M.namespace,
      line,
      0,
      { end_row = line + 1, hl_group = row.group, hl_eol = true, priority = 100, strict = false }
    )
  elseif row.fence then
    paint_code(buf, line, rows, index)
  elseif row.is_markdown then
    paint_prose(buf, line, row.text)
  end
  for _, span in ipairs(row.spans or {}) do
    mark(buf, line, span[1], span[2], { hl_group = span[3] })
  end
end

return M
