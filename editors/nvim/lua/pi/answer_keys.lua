-- Answering a question with one key, from any window. The keys are there only while all of the question is in view: in
-- the panel, or else in a float that never takes the cursor.
local api = vim.api
local client, config = require("pi.client"), require("pi.config")
local M = {}

-- A key that comes this soon after a question has come or gone was meant for what was there before.
M.SETTLE_MS = 400

---The question that is wholly in view.
---@type { block: pi.Block, since: integer, give_back: fun() }?
local offer
---@type { win: integer, block: pi.Block, screen: string, fits: boolean }?
local float

---It goes by the blocks, since a question is on the screen a moment before its chat's state says so.
---@return pi.Chat?, pi.Entry?
function M.oldest_question()
  local chats = require("pi.chats")
  for _, chat in ipairs(vim.list_extend({ chats.current }, vim.tbl_values(chats.all))) do
    for _, entry in ipairs(chat.transcript.entries) do
      if entry.block.needsAnswer then
        return chat, entry
      end
    end
  end
end

---The keys that answer a question, for a hint.
---@param block pi.Block
local function hint_for(block)
  local pattern, count = config().answer_keys, math.min(#block.actions, 9)
  return pattern and count > 0 and ("%s…%d answer"):format(pattern:format(1):gsub("[<>]", ""), count) or nil
end

function M.hint()
  return offer and not float and hint_for(offer.block)
end

local function close_float()
  if float then
    pcall(api.nvim_win_close, float.win, true)
    float = nil
  end
end

---@param chat pi.Chat
---@param block pi.Block
---@return boolean fits
local function show_float(chat, block)
  local screen = table.concat({ api.nvim_get_current_tabpage(), vim.o.columns, vim.o.lines }, " ")
  if float and float.block == block and float.screen == screen and api.nvim_win_is_valid(float.win) then
    return float.fits
  end
  close_float()
  local rows, buf = require("pi.render").card(block), api.nvim_create_buf(false, true)
  vim.bo[buf].bufhidden = "wipe"
  require("pi.highlight").fill(buf, rows)
  local win = api.nvim_open_win(buf, false, {
    relative = "editor",
    anchor = "NE",
    row = 1,
    col = vim.o.columns,
    width = math.max(math.min(72, vim.o.columns - 4), 1),
    height = 1,
    style = "minimal",
    border = "rounded",
    focusable = false,
    noautocmd = true,
    zindex = 250,
    title = (" pi: %s "):format(vim.fn.strcharpart(chat.state.title, 0, 40)),
  })
  vim.wo[win].wrap, vim.wo[win].linebreak, vim.wo[win].breakindent = true, true, true
  local height, room = api.nvim_win_text_height(win, {}).all, math.max(vim.o.lines - 6, 1)
  float = { win = win, block = block, screen = screen, fits = height <= room }
  local footer = float.fits and hint_for(block) .. ", or :Pi answer" or "See all of it with :Pi answer"
  api.nvim_win_set_config(win, { height = math.min(height, room), footer = (" %s "):format(footer) })
  return float.fits
end

---@param block pi.Block
local function offer_keys(block)
  local keys = {}
  for number, action in ipairs(config().answer_keys and vim.list_slice(block.actions, 1, 9) or {}) do
    local function press()
      if vim.fn.getchar(1) ~= 0 then -- More keys in the same instant: a slow line has joined Escape and a count.
        api.nvim_feedkeys(vim.keycode("<Esc>") .. number, "in", false)
      elseif offer and vim.uv.now() - offer.since >= M.SETTLE_MS then
        client.command(action.command, action.arguments[1])
      end
    end
    keys[number] = { config().answer_keys:format(number), press, desc = action.title }
  end
  offer = { block = block, since = vim.uv.now(), give_back = require("pi.borrowed_keys")({ "n", "i", "x" }, keys) }
end

---Since when all of a question has been in view.
function M.in_view_since(block)
  return offer and offer.block == block and offer.since or nil
end

---Whether another plugin's float lies over a window.
local function is_covered(win)
  local function box(one)
    local top, left = unpack(api.nvim_win_get_position(one))
    return top, left, top + api.nvim_win_get_height(one), left + api.nvim_win_get_width(one)
  end
  local top, left, bottom, right = box(win)
  return vim.iter(api.nvim_tabpage_list_wins(0)):any(function(other)
    local options, is_ours =
      api.nvim_win_get_config(other), require("pi.panel").owns(other) or float and float.win == other
    local its_top, its_left, its_bottom, its_right = box(other)
    local overlaps = its_top < bottom and top < its_bottom and its_left < right and left < its_right
    return options.relative ~= "" and not options.hide and not is_ours and overlaps
  end)
end

local function update()
  local chat, entry = M.oldest_question()
  local block = entry and #entry.block.actions > 0 and vim.fn.getcmdwintype() == "" and entry.block or nil
  local is_in_panel = chat and entry and chat.state.questions == 1 and chat.transcript:shows_all_of(entry)
  if not (chat and block) or (is_in_panel and not is_covered(chat.transcript:window())) then
    close_float()
  elseif not (config().answer_keys and show_float(chat, block)) then
    block = nil
  end
  if (offer and offer.block) ~= block then
    if offer then
      offer.give_back()
    end
    offer = nil
    if block then
      offer_keys(block)
    end
  end
  require("pi.panel").draw_bars()
end

local is_scheduled = false

---Call this when a question, or what is in view, may have changed.
function M.refresh()
  local is_asked = vim.iter(require("pi.chats").all):any(function(_, chat)
    return chat.state.needsAnswer
  end)
  if not is_scheduled and (is_asked or offer or float) then
    is_scheduled = true
    vim.defer_fn(function()
      is_scheduled = false
      update()
    end, 0)
  end
end

api.nvim_create_autocmd(
  { "WinScrolled", "WinNew", "WinEnter", "WinClosed", "BufWinEnter", "TabEnter", "VimResized", "CmdwinLeave" },
  {
    group = api.nvim_create_augroup("pi.answer_keys", {}),
    callback = M.refresh,
  }
)

return M
