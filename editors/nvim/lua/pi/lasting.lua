-- Coming to the chats that an earlier editor has left, and leaving ours.
local api = vim.api
local client = require("pi.client")
local M = {}

---@type string[]?
local told_visible

---Tells the server which chat is in view, if that is news.
function M.tell_visible()
  local visible = {}
  for id, chat in pairs(require("pi.chats").all) do
    table.insert(visible, vim.list_contains(vim.fn.tabpagebuflist(), chat.transcript.buf) and id or nil)
  end
  if client.lsp and not vim.deep_equal(visible, told_visible) then
    told_visible = visible
    client.request("pi/setVisibleChats", { chats = visible })
  end
end

local function ask_before_quitting()
  local working = vim.tbl_filter(function(chat)
    return chat.state.outlivesEditor and not chat.was_asked_about
  end, vim.tbl_values(require("pi.chats").all))
  if #working == 0 or #api.nvim_list_uis() == 0 or not client.lsp then
    return
  end
  local is_stopped = vim.fn.confirm("pi is still working.", "&Let it finish\n&Stop it", 1) == 2
  for _, chat in ipairs(working) do
    chat.was_asked_about = true -- An unsaved buffer may yet keep Neovim from quitting.
    if is_stopped then
      client.lsp:request_sync("workspace/executeCommand", { command = "pi.abort", arguments = { { chat = chat.id } } })
    end
  end
end

function M.start()
  local group = api.nvim_create_augroup("pi.lasting", {})
  told_visible = nil
  api.nvim_create_autocmd({ "TabEnter", "BufWinEnter", "WinClosed" }, {
    group = group,
    callback = vim.schedule_wrap(function()
      M.tell_visible()
    end),
  })
  api.nvim_create_autocmd("ExitPre", { group = group, callback = ask_before_quitting })
  M.tell_visible()
end

---Starts the server, which shows the hunks that are left to review and takes a run over, and says what there is.
function M.show_pending()
  if client.lsp or not require("pi.install").find() then
    return
  end
  client.when_ready(function()
    local chat = require("pi.chats").current
    if chat and chat.state.standing ~= "idle" then
      client.notify(
        ("“%s”: %s. See :Pi"):format(vim.fn.strcharpart(chat.state.title, 0, 24), chat.state.standingText)
      )
    end
  end, true)
end

---A session file has the panel's windows, with empty buffers of the same names.
---@param bufs integer[]
function M.replace_panel(bufs)
  local was_shown = false
  for _, buf in ipairs(bufs) do
    was_shown = was_shown or #vim.fn.win_findbuf(buf) > 0
    api.nvim_buf_delete(buf, { force = true })
  end
  if was_shown then
    client.when_ready(function()
      client.command("pi.continue", { focus = false })
    end)
  end
end

return M
