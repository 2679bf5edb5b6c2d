-- The words in which a hunk's two sides differ.
local MOST_BYTES = 4000
-- Past this share of a side, it was rewritten, and marks would only be noise.
local MOST_CHANGED = 0.7
local diff = vim.text.diff or vim.diff ---@diagnostic disable-line: deprecated

---@alias pi.WordRanges table<integer, [integer, integer][]> By line, from one: ranges of bytes, from zero.

local function words_of(lines)
  local words, places = {}, {}
  for number, line in ipairs(lines) do
    local at = 1
    while at <= #line do
      local word = line:match("^[%w_\128-\255]+", at) or line:match("^%s+", at) or line:sub(at, at)
      words[#words + 1], places[#words + 1] = word .. "\n", { number, at - 1, at - 1 + #word }
      at = at + #word
    end
  end
  return table.concat(words), places
end

---@param old string[]
---@param new string[]
---@return pi.WordRanges, pi.WordRanges
return function(old, new)
  local sizes = { #table.concat(old), #table.concat(new) }
  if math.min(unpack(sizes)) == 0 or math.max(unpack(sizes)) > MOST_BYTES then
    return {}, {}
  end
  local old_words, old_places = words_of(old)
  local new_words, new_places = words_of(new)
  local ranges, changed = { {}, {} }, { 0, 0 }
  for _, edit in
    ipairs(diff(old_words, new_words, { result_type = "indices" }) --[[@as integer[][] ]])
  do
    for side, places in ipairs({ old_places, new_places }) do
      for index = edit[2 * side - 1], edit[2 * side - 1] + edit[2 * side] - 1 do
        local line, from, to = unpack(places[index])
        ranges[side][line] = ranges[side][line] or {}
        table.insert(ranges[side][line], { from, to })
        changed[side] = changed[side] + to - from
      end
    end
  end
  if changed[1] > MOST_CHANGED * sizes[1] and changed[2] > MOST_CHANGED * sizes[2] then
    return {}, {}
  end
  return ranges[1], ranges[2]
end
