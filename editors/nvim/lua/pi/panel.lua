-- The panel's two windows: the transcript above, the composer below.
local api = vim.api
local M = {}

---@type { chat: pi.Chat, top: integer, bottom: integer, is_float: boolean, had_own_statuslines: boolean? }?
local panel
local group = api.nvim_create_augroup("pi.panel", {})

-- What the rest of a wrapped line is indented past.
local HANGING = [=[^\s*\(\d\+[.)]\|\[\d\+]\|[•☐☑│▌●?✓✗⊘·]\)\s]=]
local OPTIONS = {
  number = false,
  relativenumber = false,
  signcolumn = "no",
  foldcolumn = "0",
  foldenable = false,
  statuscolumn = " ",
  colorcolumn = "",
  cursorline = false,
  list = false,
  spell = false,
  diff = false,
  scrollbind = false,
  cursorbind = false,
  wrap = true,
  linebreak = true,
  breakindent = true,
  smoothscroll = true,
  scrolloff = 0,
  breakindentopt = "list:-1",
  showbreak = "NONE",
  conceallevel = 0,
  fillchars = "eob: ",
  winfixwidth = true,
}

function M.width()
  local wanted = require("pi.config")().width or 0
  return math.min(wanted < 1 and math.max(math.floor(vim.o.columns * wanted), 40) or wanted, vim.o.columns - 4)
end

---The configurations of the two floating windows.
local function floats(composer_height)
  local height = math.max(vim.o.lines - vim.o.cmdheight - 6 - composer_height, 2)
  local common = { relative = "editor", width = M.width(), col = vim.o.columns - M.width() - 2, border = "rounded" }
  return vim.tbl_extend("force", common, { row = 0, height = height }),
    vim.tbl_extend("force", common, { row = height + 2, height = composer_height })
end

---Escapes a text for a statusline or winbar, where % starts an expression.
local function literal(text)
  return (text:gsub("%c", " "):gsub("%%", "%%%%"))
end

function M.is_visible()
  return panel ~= nil and api.nvim_win_get_tabpage(panel.top) == api.nvim_get_current_tabpage()
end

function M.owns(win)
  return panel ~= nil and (win == panel.top or win == panel.bottom)
end

function M.draw_bars()
  if not panel then
    return
  end
  -- A file that has just been opened in the panel would keep the bars when it is moved out.
  local chat = panel.chat
  if
    api.nvim_win_get_buf(panel.top) ~= chat.transcript.buf or api.nvim_win_get_buf(panel.bottom) ~= chat.composer.buf
  then
    return
  end
  local state = panel.chat.state
  local facts = { state.usage.costText }
  for _, fact in ipairs({ state.usage.contextText or "", state.thinkingLevel, state.model and state.model.name }) do
    if fact ~= "" and fact ~= "off" then
      table.insert(facts, 1, fact)
    end
  end
  local left = state.activity or state.title
  local function room_beside()
    return api.nvim_win_get_width(panel.top) - vim.fn.strdisplaywidth(table.concat(facts, " · ")) - 3
  end
  while state.activity and #facts > 2 and room_beside() < math.min(#left, 16) do
    table.remove(facts, #facts - 2)
  end
  local right, room = table.concat(facts, " · "), room_beside()
  left = vim.fn.strchars(left) > room and vim.fn.strcharpart(left, 0, math.max(room - 1, 0)) .. "…" or left
  local colour = state.needsAnswer and "%#PiQuestion#" or state.activity and "%#PiRunning#" or ""
  vim.wo[panel.top][0].winbar = (" %s%s%%*%%=%%#PiMuted#%s "):format(colour, literal(left), literal(right))
  local keys = state.activity and "⏎ steer  M-⏎ then  ^C stop" or "⏎ send  ^J line  / @ !"
  local one_key = require("pi.answer_keys").hint()
  keys = state.needsAnswer and (one_key and one_key .. "  ^Q more" or "^Q answer") .. "  ^C stop" or keys
  local hint = (" %%#PiMuted#%%<%s%%=%s "):format(
    keys,
    state.approval == "plan" and "%#PiQuestion#plan mode" or "ask: " .. state.approval
  )
  -- It goes on the line that parts the two windows. A global statusline is none, and stays the user's.
  local has_own_statuslines = not panel.is_float and vim.o.laststatus ~= 3
  vim.wo[panel.bottom][0].winbar = has_own_statuslines and "" or hint
  if has_own_statuslines or panel.had_own_statuslines then
    vim.wo[panel.top][0].statusline = has_own_statuslines and hint or ""
    vim.wo[panel.bottom][0].statusline = has_own_statuslines and " " .. literal(state.title) or ""
  end
  panel.had_own_statuslines = has_own_statuslines
end

---Makes the composer as tall as its text and the notes under it.
---@param chat pi.Chat
function M.fit(chat, notes)
  if not panel or panel.chat ~= chat then
    return
  end
  local last = api.nvim_buf_line_count(chat.composer.buf) - 1
  local text = api.nvim_win_text_height(panel.bottom, { start_row = 0, end_row = last }).all
  local bar = vim.wo[panel.bottom].winbar == "" and 0 or 1
  local height = math.min(math.max(text + notes, 3), math.floor(vim.o.lines / 2)) + bar
  if height ~= api.nvim_win_get_height(panel.bottom) or panel.is_float then
    local follows = chat.transcript:is_at_bottom()
    if panel.is_float then
      local top, bottom = floats(height)
      api.nvim_win_set_config(panel.top, top)
      api.nvim_win_set_config(panel.bottom, bottom)
    else
      api.nvim_win_set_height(panel.bottom, height)
    end
    if follows then
      chat.transcript:go_to_bottom()
    end
  end
  if text + notes + bar <= height then
    api.nvim_win_call(panel.bottom, function()
      vim.fn.winrestview({ topline = 1, skipcol = 0 })
    end)
  end
end

function M.close_window(win)
  if api.nvim_win_is_valid(win) and not pcall(api.nvim_win_close, win, true) then
    api.nvim_win_call(win, vim.cmd.enew) -- The last window cannot be closed.
  end
end

function M.hide()
  local windows = panel and { panel.bottom, panel.top } or {}
  panel = nil
  api.nvim_clear_autocmds({ group = group })
  vim.tbl_map(M.close_window, windows)
end

---Moves a file that :edit or a picker opened in the panel to a window for files, and restores the panel.
---@param chat pi.Chat
local function move_file_out(chat, win, ours)
  if not M.owns(win) or api.nvim_win_get_buf(win) == ours or not api.nvim_buf_is_loaded(ours) then
    return
  end
  local buf, cursor = api.nvim_win_get_buf(win), api.nvim_win_get_cursor(win)
  if not M.is_visible() or buf == chat.transcript.buf or buf == chat.composer.buf then
    return api.nvim_win_set_buf(win, ours)
  end
  require("pi.documents").show(buf)
  api.nvim_win_set_cursor(0, cursor)
  vim.cmd.stopinsert()
  M.hide()
  M.show(chat)
end

---Keeps the panel's windows together and its transcript painted, until it is hidden.
---@param chat pi.Chat
local function watch(chat, top, bottom)
  api.nvim_create_autocmd("WinClosed", {
    group = group,
    pattern = { tostring(top), tostring(bottom) },
    callback = function(event)
      local other = tonumber(event.match) == top and bottom or top
      panel = nil
      api.nvim_clear_autocmds({ group = group })
      vim.schedule(function()
        if api.nvim_win_is_valid(other) and not pcall(api.nvim_win_close, other, true) then
          vim.cmd("confirm quit")
        end
      end)
    end,
  })
  api.nvim_create_autocmd("BufWinEnter", {
    group = group,
    callback = vim.schedule_wrap(function() -- Later, when the cursor has been placed.
      move_file_out(chat, top, chat.transcript.buf)
      move_file_out(chat, bottom, chat.composer.buf)
    end),
  })
  api.nvim_create_autocmd("QuitPre", {
    group = group,
    callback = function()
      local others = vim.tbl_filter(function(win)
        return win ~= top and win ~= bottom and vim.fn.win_gettype(win) ~= "popup"
      end, api.nvim_tabpage_list_wins(0))
      if M.is_visible() and vim.deep_equal(others, { api.nvim_get_current_win() }) then
        M.hide() -- Or :q in the last file would leave the panel filling the screen.
      end
    end,
  })
  api.nvim_create_autocmd({ "WinScrolled", "VimResized" }, {
    group = group,
    callback = function(event)
      chat.transcript:fit()
      chat.transcript:paint()
      if vim.fn.line("w0", top) <= 10 then
        require("pi.chats").load_older(chat)
      end
      if event.event == "VimResized" then
        M.draw_bars()
        chat.composer:draw()
      end
    end,
  })
end

local function set_options(win)
  for name, value in pairs(OPTIONS) do
    vim.wo[win][0][name] = value
  end
end

---Opens a window where the panel goes, and returns it.
function M.open_window(buf)
  local is_float = require("pi.config")().layout == "float"
  local win = api.nvim_open_win(buf, false, is_float and floats(4) or { split = "right", win = -1, width = M.width() })
  set_options(win)
  return win
end

---@param chat pi.Chat
---@param focus? boolean Whether to start typing in the composer.
function M.show(chat, focus)
  local function has_buffers()
    return api.nvim_buf_is_loaded(chat.transcript.buf) and api.nvim_buf_is_loaded(chat.composer.buf)
  end
  if not has_buffers() then -- One has just been deleted, and both are about to be replaced.
    return vim.schedule(function()
      if has_buffers() then
        M.show(chat, focus)
      end
    end)
  end
  if not (M.is_visible() and panel and panel.chat == chat) then
    M.hide()
    local is_float = require("pi.config")().layout == "float"
    local top, _, below = M.open_window(chat.transcript.buf), floats(4)
    local bottom =
      api.nvim_open_win(chat.composer.buf, false, is_float and below or { split = "below", win = top, height = 3 })
    set_options(bottom)
    vim.wo[bottom][0].winfixheight = true
    vim.bo[chat.transcript.buf].formatlistpat = HANGING
    vim.wo[bottom][0].statuscolumn = "%#PiRunning#%{v:lnum == 1 && v:virtnum == 0 ? '›' : ''}%= "
    panel = { chat = chat, top = top, bottom = bottom, is_float = is_float }
    -- Set last, so that the user's own FileType settings win.
    vim.bo[chat.transcript.buf].filetype, vim.bo[chat.composer.buf].filetype = "pi-chat", "pi-composer"
    watch(chat, top, bottom)
    M.draw_bars()
    chat.composer:draw()
    chat.transcript:fit()
    chat.transcript:go_to_bottom()
    chat.transcript:paint()
  end
  if focus and panel then
    api.nvim_set_current_win(panel.bottom)
    vim.cmd("startinsert!")
  end
end

return M
