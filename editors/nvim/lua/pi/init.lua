-- The Lua API. See :help pi-api.
local M = {}

---Sets vim.g.pi. Calling it is optional.
---@param options? pi.Config
function M.setup(options)
  vim.g.pi = options
end

local function show(chat)
  require("pi.panel").show(chat, true)
end

---Lines are those of the present window. With none, the panel stands for the window that the user came from.
local function here(lines, with_diagnostics)
  if not lines and require("pi.panel").owns(vim.api.nvim_get_current_win()) then
    require("pi.documents").leave_panel()
  end
  return require("pi.context").here(lines, with_diagnostics)
end

function M.open()
  local chats = require("pi.chats")
  if chats.current or not require("pi.install").find() then
    return chats.with_current(show)
  end
  require("pi.starting").open()
end

function M.toggle()
  local panel = require("pi.panel")
  return (panel.is_visible() and panel.hide or M.open)()
end

function M.new()
  require("pi.chats").open({}, show)
end

---@param session_file string
function M.resume(session_file)
  require("pi.chats").open({ sessionFile = session_file }, show)
end

function M.close()
  local chats = require("pi.chats")
  return chats.current and chats.with_current(chats.close)
end

---Sends a text as if it had been typed in the composer.
---@param message string
function M.send(message)
  require("pi.chats").with_current(function(chat)
    require("pi.client").command("pi.send", { chat = chat.id, message = message })
  end)
end

function M.stop()
  local chat = require("pi.chats").current
  return chat and require("pi.client").command("pi.abort", { chat = chat.id })
end

function M.answer()
  require("pi.questions").answer()
end

---@class pi.AttachOptions
---@field lines? [integer, integer] From one, and inclusive. By default, the whole buffer.
---@field diagnostics? boolean
---@field file? string A file, such as an image, in place of the current buffer.

---@param options? pi.AttachOptions
function M.attach(options)
  options = options or {}
  local item = options.file and { uri = vim.uri_from_fname(vim.fn.fnamemodify(options.file, ":p")) }
  if not item then
    item = here(options.lines, options.diagnostics)
  end
  require("pi.chats").with_current(function(chat)
    chat.composer:attach(item)
    show(chat)
  end)
end

for _, name in ipairs({ "ask", "explain", "edit", "fix" }) do
  ---@param message? string
  ---@param lines? [integer, integer]
  M[name] = function(message, lines)
    if name == "ask" and not message then
      return (lines and M.attach or M.open)({ lines = lines })
    end
    local argument = {}
    if lines or name ~= "ask" then
      local item = here(lines, name == "fix")
      argument = vim.tbl_extend("error", item, { cursor = { line = vim.fn.line(".") - 1, character = 0 } })
    end
    local client = require("pi.client")
    client.when_ready(function()
      local chat = require("pi.chats").current
      client.command("pi." .. name, vim.tbl_extend("keep", argument, { message = message, chat = chat and chat.id }))
    end)
  end
end

---What pi is doing, or "". It is for a statusline, so it loads and starts nothing.
function M.status()
  local all = package.loaded["pi.chats"] and vim.tbl_values(require("pi.chats").all) or {}
  table.sort(all, function(a, b)
    return a.state.needsAnswer and not b.state.needsAnswer
  end)
  for _, chat in ipairs(all) do
    if chat.state.activity then
      return "pi: " .. chat.state.activity
    end
  end
  return ""
end

return M
