-- A place to type in from the moment of :Pi, while the server starts. Without it, the first words would be taken as
-- commands on the user's file.
local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("pi.starting")

---It outlasts its window, so that what was typed is still there after a start that failed.
---@type integer?
local buf
---The text as it was when Enter was pressed.
---@type string?
local entered
local is_waiting = false

local function text()
  return buf and api.nvim_buf_is_loaded(buf) and table.concat(api.nvim_buf_get_lines(buf, 0, -1, false), "\n") or ""
end

local function window()
  return buf and vim.fn.win_findbuf(buf)[1]
end

local function show()
  if not (buf and api.nvim_buf_is_loaded(buf)) then
    buf = api.nvim_create_buf(false, true)
    api.nvim_buf_set_name(buf, "pi://starting/" .. buf)
    vim.b[buf].pi_is_live = true
    vim.keymap.set({ "n", "i" }, "<CR>", function()
      entered = text()
    end, { buffer = buf, desc = "pi: send" })
  end
  api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  local win = window() or require("pi.panel").open_window(buf)
  vim.wo[win][0].winbar = " %#PiRunning#Starting pi"
  api.nvim_set_current_win(win)
  vim.cmd("startinsert!")
end

---Gives a chat what was typed, and shows it in this place, unless the user has closed that.
---@param chat pi.Chat
local function hand_over(chat)
  local win, typed, is_inserting = window(), text(), vim.fn.mode() == "i"
  local has_focus = win == api.nvim_get_current_win()
  if win then
    require("pi.panel").close_window(win)
  end
  if entered and entered:find("%S") and vim.startswith(typed, entered) and chat.composer:text() == "" then
    chat.composer:set_text(entered)
    chat.composer:send("steer")
    typed = typed:sub(#entered + 1)
  end
  chat.composer:add_text(typed)
  if buf and api.nvim_buf_is_valid(buf) then
    api.nvim_buf_delete(buf, { force = true })
  end
  buf, entered, is_waiting = nil, nil, false
  if win then
    require("pi.panel").show(chat, has_focus)
  end
  if has_focus and not is_inserting then
    vim.cmd.stopinsert()
  end
end

---Opens the panel for a chat that is yet to come.
function M.open()
  show()
  if not is_waiting then
    is_waiting = true
    require("pi.chats").with_current(hand_over)
  end
end

---Starts the server with a pi, unless that would take a question about installing it.
function M.start_early()
  if require("pi.install").find() then
    require("pi.client").when_ready(function() end)
  end
end

---No chat will come. The window stays and says why, because the user may be typing in it.
---@param cause? string Unless it has been shown.
function M.give_up(cause)
  local win = window()
  entered, is_waiting = nil, false
  if not (buf and win) then
    return cause and require("pi.client").notify(cause, vim.log.levels.ERROR)
  end
  vim.wo[win][0].winbar = " %#PiFailed#pi has not started.%* :Pi tries again"
  local lines = vim.tbl_map(function(line)
    return { { line, "PiFailed" } }
  end, require("pi.render").wrapped(cause or "", api.nvim_win_get_width(win) - 2))
  api.nvim_buf_set_extmark(buf, namespace, api.nvim_buf_line_count(buf) - 1, 0, { id = 1, virt_lines = lines })
end

return M
