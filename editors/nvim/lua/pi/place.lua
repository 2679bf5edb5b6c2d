-- Tells the server where the user is.
local api = vim.api
local M = {}

local DELAY_MS = 100
---@type pi.ContextItem?, pi.ContextItem?
local latest, told

---Sends the place if it is news.
function M.flush()
  local lsp = require("pi.client").lsp
  if latest and not require("pi.buffers").find(latest.uri) then
    latest = nil
  end
  if lsp and not vim.deep_equal(latest, told) then
    told = latest
    require("pi.buffers").send_changes()
    require("pi.buffers").request("pi/setActivePlace", latest and { item = latest } or vim.empty_dict())
  end
end

function M.start()
  local is_due = false
  local function note(win)
    local buf = api.nvim_win_get_buf(win)
    local is_file = vim.bo[buf].buftype == "" and vim.fn.win_gettype(win) == ""
    if is_file and (api.nvim_buf_get_name(buf) ~= "" or vim.bo[buf].modified) then
      latest = require("pi.context").at_cursor(win)
    end
    if not is_due then
      is_due = true
      vim.defer_fn(function()
        is_due = false
        M.flush()
      end, DELAY_MS)
    end
  end
  api.nvim_create_autocmd({ "CursorMoved", "CursorMovedI", "ModeChanged", "BufEnter", "BufDelete", "WinLeave" }, {
    group = api.nvim_create_augroup("pi.place", {}),
    callback = function()
      note(api.nvim_get_current_win())
    end,
  })
  told = nil
  note(vim.fn.win_getid(math.max(vim.fn.winnr("#"), 1))) -- The user may have gone from the file to the panel by now.
  note(api.nvim_get_current_win())
end

return M
