-- A Markdown table, fitted to a width. Cells wrap within their columns. Where those would be too narrow to read, each
-- of its rows becomes a list of "heading: value".
local inline = require("pi.inline")
local M = {}

local NARROWEST = 10
local BAR = { text = " │ ", groups = { "PiMuted" } }
local width_of = vim.api.nvim_strwidth

---@return string[]
function M.cells(line)
  local inside = vim.trim(line):gsub("\\|", "\0"):gsub("^|", ""):gsub("|$", ""):gsub("\t", " ")
  return vim.tbl_map(function(cell)
    return (vim.trim(cell):gsub("%z", "|"):gsub("<br ?/?>", cell:find("`") and "%0" or " "))
  end, vim.split(inside, "|", { plain = true }))
end

---The alignment of each column, if the line is the one under a table's headings.
---@return ("left"|"center"|"right")[]?
function M.alignments(line)
  if not (line:find("^[%s|:-]+$") and line:find("|", 1, true)) then
    return nil
  end
  local found = {}
  for index, cell in ipairs(M.cells(line)) do
    local left, right = cell:match("^(:?)%-+(:?)$")
    if not left then
      return nil
    end
    found[index] = right == "" and "left" or left == "" and "right" or "center"
  end
  return found
end

local function total_width(pieces)
  return vim.iter(pieces):fold(0, function(sum, piece)
    return sum + width_of(piece.text)
  end)
end

---Takes room from the widest columns until all fit. Nil if they cannot.
local function fit(natural, room)
  for widest = math.min(math.max(unpack(natural)), room), NARROWEST, -1 do
    local sum = 0
    for _, width in ipairs(natural) do
      sum = sum + math.min(width, widest)
    end
    if sum <= room then
      return vim.tbl_map(function(width)
        return math.min(width, widest)
      end, natural)
    end
  end
end

---A cell's lines, each a list of pieces.
local function wrap(pieces, width)
  local lines, used = { {} }, 0
  local function add(text, piece, gap)
    local needed = width_of(text)
    if used > 0 and used + #gap + needed > width then
      lines[#lines + 1], used = {}, 0
    end
    local line, before = lines[#lines], used > 0 and gap or ""
    if not line[1] or line[#line].groups ~= piece.groups then
      table.insert(line, { text = "", groups = piece.groups, link = piece.link })
    end
    line[#line].text, used = line[#line].text .. before .. text, used + #before + needed
  end
  local gap = ""
  for _, piece in ipairs(pieces) do
    for before, word in piece.text:gmatch("( *)([^ ]*)") do
      gap = before == "" and gap or " "
      for _, part in ipairs(width_of(word) > width and vim.fn.split(word, [[\zs]]) or { word ~= "" and word or nil }) do
        add(part, piece, gap)
        gap = ""
      end
    end
  end
  return lines
end

local function padded(pieces, width, alignment)
  local spare = math.max(width - total_width(pieces), 0)
  local before = alignment == "right" and spare or alignment == "center" and math.floor(spare / 2) or 0
  local result = vim.list_extend({ { text = (" "):rep(before), groups = {} } }, pieces)
  return vim.list_extend(result, { { text = (" "):rep(spare - before), groups = {} } })
end

---@return pi.Row[]
local function grid_rows(cells, widths, alignments)
  local wrapped, rows = {}, {}
  for column, width in ipairs(widths) do
    wrapped[column] = wrap(cells[column], width)
  end
  for index = 1, math.max(unpack(vim.tbl_map(vim.tbl_count, wrapped))) do
    rows[index] = { text = "" }
    for column, width in ipairs(widths) do
      inline.draw(rows[index], column > 1 and { BAR } or {})
      inline.draw(rows[index], padded(wrapped[column][index] or {}, width, alignments[column]))
    end
    rows[index].text = rows[index].text:gsub(" +$", "")
  end
  return rows
end

---@return pi.Row[]
local function list_rows(cells, headings)
  local rows = {}
  for column, heading in ipairs(headings) do
    local row = inline.draw({ text = column == 1 and "• " or "  " }, heading)
    table.insert(row.spans, { 0, #row.text, "PiMuted" })
    row.text = row.text .. (#heading > 0 and ": " or "")
    rows[column] = inline.draw(row, cells[column])
  end
  return rows
end

---@param lines string[] The headings, the line under them, and the rest.
---@param is_continued? boolean Its headings have been drawn, with earlier lines.
---@return pi.Row[]
function M.rows(lines, width, is_continued)
  local alignments, parsed, natural = M.alignments(lines[2]) or {}, {}, {}
  for index, line in ipairs(lines) do
    local cells = index == 2 and {} or M.cells(line)
    parsed[index] = {}
    for column = 1, #alignments do
      -- More cells than columns come from a bar in a cell's text.
      parsed[index][column] =
        inline.pieces(table.concat(vim.list_slice(cells, column, column < #alignments and column or nil), " | "))
      natural[column] = math.max(natural[column] or 1, total_width(parsed[index][column]))
    end
  end
  local room = width - 3 * (#alignments - 1)
  local widths = vim.iter(natural):fold(0, function(sum, one)
    return sum + one
  end) <= room and natural or fit(natural, room)
  local function rule(line)
    local parts = vim.tbl_map(function(one)
      return line:rep(one)
    end, widths or { math.min(width, 20) })
    return { text = table.concat(parts, line .. "┼" .. line), group = "PiMuted" }
  end
  local rows = {}
  for index = is_continued and 3 or 1, #lines do
    local its_rows
    if index == 2 then
      its_rows = { rule("─") }
    elseif widths then
      its_rows = grid_rows(parsed[index], widths, alignments)
      table.insert(its_rows, index > 2 and index < #lines and widths ~= natural and rule("╌") or nil)
    else
      its_rows = index == 1 and { { text = table.concat(M.cells(lines[1]), " · ") } }
        or list_rows(parsed[index], parsed[1])
    end
    for number, row in ipairs(its_rows) do
      row.source, row.is_laid_out, row.is_more = lines[index], true, number > 1
      row.group = row.group or index == 1 and "PiStrong" or nil
      table.insert(rows, row)
    end
  end
  return rows
end

return M
