-- One line of Markdown as the pieces that are drawn. Each knows its place in the source, for a yank.
local M = {}

---@class pi.Piece
---@field text string
---@field groups string[]
---@field start integer Where `text` starts in the source, from one.
---@field from integer With `to`, all of the source that it stands for, markers included.
---@field to integer
---@field link? string

-- Each captures the position of what is inside, and that. A link's target comes third.
local SPANS = {
  { "^``()(.-)``", "PiCode", is_literal = true },
  { "^`()([^`]+)`", "PiCode", is_literal = true },
  { "^\\()(%p)", is_literal = true },
  { "^!?%[()([^%[%]]+)%](%b())", "PiLink" },
  { "^<()(https?://[^%s>]+)>", "PiLink", is_literal = true, is_link = true },
  { "^%*%*%*()([^*%s].-)%*%*%*", "PiStrong", is_emphasis = true },
  { "^%*%*()([^*%s].-)%*%*", "PiStrong", is_emphasis = true },
  { "^%*()([^*%s][^*]-)%f[*]%*%f[^*%w]", "PiEmphasis", is_emphasis = true, is_at_word_start = true },
  { "^_()([^_%s][^_]-)_%f[^_%w]", "PiEmphasis", is_emphasis = true, is_at_word_start = true },
  { "^~~()([^~%s].-)~~", "PiStruck", is_emphasis = true },
  { "^()(https?://[^%s<>`]*[%w/=#])", "PiLink", is_literal = true, is_link = true, is_at_word_start = true },
}

---The stars in `*.o and *.a` or `count(*), sum(*)` are no markers.
---@param before string The byte before the span.
local function is_meant(span, before, inside)
  local is_code = span.is_emphasis and (inside:find("%s$") or inside:find("^[^%w`[\128-\255]") and before:find("%S"))
  return not is_code and not (span.is_at_word_start and before:find("[%w*_\128-\255]"))
end

local function with(groups, group)
  return vim.list_extend({ group }, groups)
end

---@param offset integer How much of the source comes before `text`.
---@param pieces pi.Piece[]
local function add_spans(pieces, text, offset, groups, link)
  local function add(inside, start, its_groups, its_link)
    local from = offset + start
    table.insert(
      pieces,
      { text = inside, groups = its_groups, start = from, from = from, to = from + #inside - 1, link = its_link }
    )
  end
  local plain, at = 1, text:find("[`\\![<*_~h]")
  while at do
    local last = at
    for _, span in ipairs(SPANS) do
      local _, to, start, inside, target = text:find(span[1], at)
      if to and inside ~= "" and is_meant(span, at > 1 and text:sub(at - 1, at - 1) or " ", inside) then
        if at > plain then
          add(text:sub(plain, at - 1), plain, groups, link)
        end
        local first, inner_groups = #pieces + 1, span[2] and with(groups, span[2]) or groups
        local its_link = target and target:match("^%(<?([^%s>]*)"):gsub("%)$", "") or span.is_link and inside or link
        if span.is_literal then
          add(inside, start, inner_groups, its_link)
        else
          add_spans(pieces, inside, offset + start - 1, inner_groups, its_link)
        end
        pieces[first].from, pieces[#pieces].to, plain, last = offset + at, offset + to, to + 1, to
        break
      end
    end
    at = text:find("[`\\![<*_~h]", last + 1)
  end
  if plain <= #text then
    add(text:sub(plain), plain, groups, link)
  end
end

---@return pi.Piece[]
function M.pieces(text)
  local pieces = {}
  add_spans(pieces, text, 0, {})
  return pieces
end

---What is drawn in place of the marker that a line starts with, its length, and the group of the rest.
local function marker_of(line)
  local indent, task = line:match("^(%s*)[-*+] %[([ xX])%] ")
  if task then
    return indent .. (task == " " and "☐ " or "☑ "), #indent + 6
  end
  indent = line:match("^(%s*)[-*+] ")
  if indent then
    return indent .. "• ", #indent + 2
  end
  local heading, quote = line:match("^#+ +"), line:match("^%s*> ?")
  if heading or quote then
    return quote and "│ " or "", #(heading or quote), quote and "PiMuted" or "PiHeading"
  end
  local number = line:match("^%s*%d+[.)] ") or ""
  return number, #number
end

---Like `pieces`, for a whole line, which may be a heading, a quote or an item of a list.
---@return pi.Piece[]
function M.line(line)
  local marker, length, group = marker_of(line)
  local pieces = marker == "" and {} or { { text = marker, groups = { "PiMuted" }, start = 1, from = 1, to = length } }
  add_spans(pieces, line:sub(length + 1), length, { group })
  if pieces[1] then
    pieces[1].from = 1
  end
  return pieces
end

---Adds pieces to the end of a row.
---@param row pi.Row
---@param pieces { text: string, groups: string[], link: string? }[]
function M.draw(row, pieces)
  row.spans = row.spans or {}
  for _, piece in ipairs(pieces) do
    for _, group in ipairs(piece.groups) do
      table.insert(row.spans, { #row.text, #row.text + #piece.text, group, piece.link })
    end
    row.text = row.text .. piece.text
  end
  return row
end

---The source of a line between two bytes of it as it is drawn. A piece that is wholly in there has its markers.
---@return string? source Nil if they are inside one piece, whose text is then what was meant.
function M.source_between(line, first, last)
  local from, to, drawn = nil, #line, 0
  for _, piece in ipairs(M.line(line)) do
    local its_first, its_last = drawn + 1, drawn + #piece.text
    if first >= its_first and last <= its_last then
      return nil
    elseif not from and first <= its_last then
      from = first <= its_first and piece.from or piece.start + first - its_first
    end
    if last >= its_first and last <= its_last then
      to = last == its_last and piece.to or piece.start + last - its_first
    end
    drawn = its_last
  end
  return line:sub(from or #line + 1, to)
end

return M
