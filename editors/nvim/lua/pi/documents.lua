-- Opening things beside the panel: files, and the server's virtual documents.
local api = vim.api
local client = require("pi.client")
local M = {}

---@type table<string, integer>
local virtual = {}

---Goes to a window that is for files.
function M.leave_panel()
  local windows =
    { api.nvim_get_current_win(), vim.fn.win_getid(vim.fn.winnr("#")), unpack(api.nvim_tabpage_list_wins(0)) }
  local found = vim.iter(windows):find(function(win)
    return win ~= 0
      and vim.fn.win_gettype(win) == ""
      and not vim.wo[win].winfixbuf
      and not require("pi.panel").owns(win)
  end)
  if found then
    api.nvim_set_current_win(found)
  else
    vim.cmd("topleft vnew")
  end
end

function M.show(buf)
  M.leave_panel()
  if not pcall(api.nvim_set_current_buf, buf) then -- The buffer there is modified, and cannot be hidden.
    vim.cmd.sbuffer(buf)
  end
end

function M.buffer_of(uri)
  return require("pi.buffers").find(uri) or vim.fn.bufadd(vim.fn.fnamemodify(vim.uri_to_fname(uri), ":."))
end

function M.open_file(uri, line)
  M.leave_panel()
  vim.cmd("normal! m'")
  local buf = M.buffer_of(uri)
  vim.bo[buf].buflisted = true
  M.show(buf)
  api.nvim_win_set_cursor(0, { math.min((line or 0) + 1, api.nvim_buf_line_count(buf)), 0 })
end

---@param done? fun(buf: integer)
function M.load(uri, done)
  client.request("workspace/textDocumentContent", { uri = uri }, function(result)
    local buf = virtual[uri]
    if not (buf and api.nvim_buf_is_valid(buf)) then
      buf = api.nvim_create_buf(false, true)
      virtual[uri] = buf
      api.nvim_buf_set_name(buf, (uri:gsub("^pi%-bridge:/+", "pi://")))
      vim.bo[buf].bufhidden = "wipe"
      vim.bo[buf].filetype = vim.filetype.match({ filename = vim.uri_decode(vim.fs.basename(uri)) }) or ""
    end
    vim.bo[buf].modifiable = true
    api.nvim_buf_set_lines(buf, 0, -1, false, vim.split(result.text:gsub("\n$", ""), "\n"))
    vim.bo[buf].modifiable = false
    if done then
      done(buf)
    end
  end)
end

function M.open(uri)
  M.load(uri, M.show)
end

function M.refresh(params)
  if virtual[params.uri] and api.nvim_buf_is_valid(virtual[params.uri]) then
    M.load(params.uri)
  end
  return vim.NIL
end

return M
