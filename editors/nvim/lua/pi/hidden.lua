-- Closed files that are loaded only for the language servers. To pi-bridge they stay closed, until the user takes one.
local api = vim.api
local buffers = require("pi.buffers")
local M = {}

---By buffer: whether there was one of that name before, which is then unloaded in the end, and not wiped out.
---@type table<integer, boolean>
local existed = {}

local function is_hidden(buf)
  return existed[buf] ~= nil and api.nvim_buf_is_loaded(buf) and vim.b[buf].pi_hidden
end

local function drop(buf)
  pcall(api.nvim_buf_delete, buf, { unload = existed[buf] })
  if api.nvim_buf_is_valid(buf) then
    vim.b[buf].pi_hidden, vim.bo[buf].swapfile = nil, vim.go.swapfile
  end
  existed[buf] = nil
end

---Makes it an ordinary buffer, as the user has opened or changed it.
local function reveal(buf)
  if is_hidden(buf) then
    existed[buf], vim.b[buf].pi_hidden = nil, nil
    if not vim.bo[buf].modified then
      require("pi.edits").read_again(buf)
    end
    pcall(api.nvim_set_option_value, "swapfile", vim.go.swapfile, { buf = buf })
    buffers.open(buf)
  end
end

local function watch(buf)
  local function reveal_soon()
    vim.schedule(function()
      if is_hidden(buf) and (vim.bo[buf].modified or #vim.fn.win_findbuf(buf) > 0) then
        reveal(buf)
      end
    end)
    return not is_hidden(buf)
  end
  api.nvim_create_autocmd("BufWinEnter", { buffer = buf, callback = reveal_soon })
  api.nvim_buf_attach(buf, false, { on_lines = reveal_soon, on_reload = function() end })
end

local function find(uri)
  local name = vim.uri_to_fname(uri)
  return vim.fn.bufexists(name) == 1 and vim.fn.bufadd(name) or nil
end

---Neovim offers that only as it first loads the file, which it then has to do for the user.
local function has_changes_to_recover(name)
  return vim.iter(vim.fn.swapfilelist()):any(function(swap)
    local info = vim.fn.swapinfo(swap)
    return info.dirty == 1 and vim.fn.fnamemodify(info.fname, ":p") == name
  end)
end

---The buffer of a file, loaded if need be: with no window, no swap file, and no place in the buffer list.
---@return integer?
function M.load(uri)
  local buf = buffers.find(uri) or find(uri)
  if buf and api.nvim_buf_is_loaded(buf) then
    return buf
  end
  if has_changes_to_recover(vim.uri_to_fname(uri)) then
    return nil
  end
  local is_known = buf ~= nil
  buf = buf or vim.fn.bufadd(vim.fn.fnamemodify(vim.uri_to_fname(uri), ":."))
  existed[buf], vim.b[buf].pi_hidden = is_known, true
  pcall(vim.api.nvim_command, ("silent noswapfile call bufload(%d)"):format(buf))
  if not api.nvim_buf_is_loaded(buf) then
    return drop(buf)
  end
  watch(buf)
  return buf
end

---Reading the file again would close it for its servers, and their answer to that looks like "no problems".
local function update(buf)
  local is_plain = vim.list_contains({ "", "utf-8" }, vim.bo[buf].fileencoding) and vim.bo[buf].modifiable
  if not is_plain then
    return require("pi.edits").read_again(buf)
  end
  -- With this event, and no choice made in it, :checktime only notes the file's new time.
  local autoread = vim.bo[buf].autoread
  local noting = api.nvim_create_autocmd("FileChangedShell", { buffer = buf, command = "let v:fcs_choice = ''" })
  vim.bo[buf].autoread = false
  pcall(api.nvim_command, "silent checktime " .. buf)
  vim.bo[buf].autoread = autoread
  api.nvim_del_autocmd(noting)
  local is_read, lines = pcall(vim.fn.readfile, api.nvim_buf_get_name(buf))
  if is_read and not vim.deep_equal(#lines > 0 and lines or { "" }, api.nvim_buf_get_lines(buf, 0, -1, false)) then
    vim.bo[buf].readonly = false
    api.nvim_buf_set_lines(buf, 0, -1, false, lines)
    vim.bo[buf].modified = false
  end
  if is_read then
    require("pi.edits").allow_write(buf, vim.uri_from_bufnr(buf))
  end
end

---Brings all that are loaded up to date with the disk. Returns those that have changed.
function M.refresh()
  local refreshed = {}
  for _, buf in ipairs(vim.tbl_filter(is_hidden, vim.tbl_keys(existed))) do
    local status = vim.uv.fs_stat(api.nvim_buf_get_name(buf))
    local stamp, tick = status and vim.inspect({ status.ctime, status.size }), api.nvim_buf_get_changedtick(buf)
    if vim.bo[buf].modified then
      reveal(buf)
    elseif not status then
      drop(buf)
    elseif stamp ~= vim.b[buf].pi_stamp then
      vim.b[buf].pi_stamp = stamp
      update(buf)
      table.insert(refreshed, tick ~= api.nvim_buf_get_changedtick(buf) and buf or nil)
    end
  end
  return refreshed
end

---@param params pi.ReleaseFiles
function M.release(params)
  for _, uri in ipairs(params.uris) do
    local buf = find(uri)
    if buf and is_hidden(buf) then
      (#vim.fn.win_findbuf(buf) > 0 and reveal or drop)(buf)
    end
  end
end

function M.release_all()
  M.release({ uris = vim.tbl_map(vim.uri_from_bufnr, vim.tbl_filter(is_hidden, vim.tbl_keys(existed))) })
end

return M
