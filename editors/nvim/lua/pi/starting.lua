-- A place to type in from the moment of :Pi, while the server starts. Without it, the first words would be taken as
-- commands on the user's file.
local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("pi.starting")

---It outlasts its window, so that what was typed is still there after a start that failed.
---@type integer?
local buf
---The prompts that wait for the chat.
---@type string[]
local entered = {}
local wants_plan = false
local is_waiting = false

local function text()
  return buf and api.nvim_buf_is_loaded(buf) and table.concat(api.nvim_buf_get_lines(buf, 0, -1, false), "\n") or ""
end

local function window()
  return buf and vim.fn.win_findbuf(buf)[1]
end

---@param notes string[] To show under the text.
local function draw(title, notes, group)
  local win = window()
  if not (buf and win) then
    return
  end
  vim.wo[win][0].winbar = (" %s%%=%%#PiQuestion#%s "):format(title, wants_plan and "plan mode" or "")
  local lines = {}
  for _, note in ipairs(notes) do
    for _, line in ipairs(require("pi.render").wrapped(note, api.nvim_win_get_width(win) - 2)) do
      table.insert(lines, { { line, group } })
    end
  end
  api.nvim_buf_set_extmark(buf, namespace, api.nvim_buf_line_count(buf) - 1, 0, { id = 1, virt_lines = lines })
end

local function draw_waiting()
  local notes = vim.tbl_map(function(prompt)
    return "sending: " .. prompt:sub(1, 400)
  end, entered)
  draw("%#PiRunning#Starting pi", notes, "PiMuted")
end

---@return integer
local function create_buffer()
  local new = api.nvim_create_buf(false, true)
  api.nvim_buf_set_name(new, "pi://starting/" .. new)
  vim.b[new].pi_is_live = true
  local function enter()
    if text():find("%S") then
      table.insert(entered, require("pi.secrets").without_key(text()))
      api.nvim_buf_set_lines(new, 0, -1, false, {})
    end
    M.open() -- After a failure, that tries again.
  end
  vim.keymap.set({ "n", "i" }, "<CR>", enter, { buffer = new, desc = "pi: send" })
  vim.keymap.set({ "n", "i" }, "<M-CR>", enter, { buffer = new, desc = "pi: send" })
  vim.keymap.set({ "n", "i" }, "<S-Tab>", function()
    wants_plan = not wants_plan
    draw_waiting()
  end, { buffer = new, desc = "pi: plan" })
  return new
end

local function show()
  buf = buf and api.nvim_buf_is_loaded(buf) and buf or create_buffer()
  api.nvim_set_current_win(window() or require("pi.panel").open_window(buf))
  draw_waiting()
  vim.cmd("startinsert!")
end

---Gives a chat what was typed, and shows it in this place, unless the user has closed that.
---@param chat pi.Chat
local function hand_over(chat)
  local win, typed, is_inserting = window(), text(), vim.fn.mode() == "i"
  local has_focus = win == api.nvim_get_current_win()
  local cursor = has_focus and chat.composer:text() == "" and api.nvim_win_get_cursor(0)
  if win then
    require("pi.panel").close_window(win)
  end
  if wants_plan and chat.state.approval ~= "plan" then
    table.insert(entered, 1, "/plan")
  end
  for _, message in ipairs(entered) do
    require("pi.client").command("pi.send", { chat = chat.id, message = message })
  end
  chat.composer:add_text(typed)
  if buf and api.nvim_buf_is_valid(buf) then
    api.nvim_buf_delete(buf, { force = true })
  end
  buf, entered, wants_plan, is_waiting = nil, {}, false, false
  if win then
    require("pi.panel").show(chat, has_focus)
  end
  if cursor and chat.composer:text() == typed and api.nvim_get_current_buf() == chat.composer.buf then
    api.nvim_win_set_cursor(0, cursor)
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
  if entered[1] and buf and api.nvim_buf_is_loaded(buf) then
    local lines = vim.split(vim.trim(table.concat(entered, "\n") .. "\n" .. text()), "\n")
    api.nvim_buf_set_lines(buf, 0, -1, false, lines)
    for _, win in ipairs(vim.fn.win_findbuf(buf)) do
      api.nvim_win_set_cursor(win, { #lines, #lines[#lines] })
    end
  end
  entered, is_waiting = {}, false
  draw("%#PiFailed#pi has not started.%* Enter tries again", { cause }, "PiFailed")
  if cause and not window() then
    require("pi.client").notify(cause, vim.log.levels.ERROR)
  end
end

return M
