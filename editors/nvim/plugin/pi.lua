if vim.g.loaded_pi or vim.fn.has("nvim-0.11") == 0 then
  return
end
vim.g.loaded_pi = true

local group, entered = vim.api.nvim_create_augroup("pi.start", {}), ""
vim.api.nvim_create_autocmd("CmdlineLeave", {
  group = group,
  pattern = ":",
  callback = function()
    entered = vim.fn.getcmdline()
  end,
})

-- Once these words are typed, the server and pi can start while the user types the rest.
local PROMPTING = { ask = true, edit = true, explain = true, fix = true, send = true }
vim.api.nvim_create_autocmd("CmdlineChanged", {
  group = group,
  pattern = ":",
  callback = function()
    if PROMPTING[vim.fn.getcmdline():match("^[%s%d'<>.$%%,;+-]*Pi (%a+)") or ""] then
      vim.schedule(require("pi.starting").start_early)
      return true
    end
  end,
})

vim.api.nvim_create_user_command("Pi", function(options)
  local line = entered
  entered = ""
  require("pi.command").run(options, line)
end, {
  nargs = "*",
  range = true,
  desc = "The pi coding agent",
  complete = function(_, line, position)
    return require("pi.command").complete(line:sub(1, position))
  end,
})

for name in ("toggle ask explain edit fix attach stop answer next prev keep reject diff review undo redo"):gmatch("%S+") do
  vim.keymap.set({ "n", "x" }, ("<Plug>(pi-%s)"):format(name), (":Pi %s<CR>"):format(name), { silent = true })
end

---Whether the server has marked a chat of this folder as having a run, a draft or changes to review.
local function has_pending_chat()
  local state = vim.fn.has("mac") == 1 and "~/Library/Application Support" or "~/.local/state"
  state = vim.fn.has("win32") == 1 and vim.env.LOCALAPPDATA or vim.env.XDG_STATE_HOME or vim.fs.normalize(state)
  local folder = vim.fs.joinpath(state, "pi-bridge/open-chats/v1", vim.fn.sha256(vim.uv.fs_realpath(".") or ""))
  return vim.iter(vim.fs.dir(folder)):any(function(name)
    return vim.uv.fs_stat(vim.fs.joinpath(folder, name, "pending")) ~= nil
  end)
end

local function show_pending()
  local is_for_git = vim.api.nvim_buf_get_name(0):find("[/\\]%.git[/\\]")
  if #vim.api.nvim_list_uis() > 0 and not is_for_git and has_pending_chat() then
    require("pi.lasting").show_pending()
  end
end

if vim.v.vim_did_enter == 1 then
  vim.schedule(show_pending)
else
  vim.api.nvim_create_autocmd("VimEnter", { group = group, callback = vim.schedule_wrap(show_pending) })
end

vim.api.nvim_create_autocmd("BufFilePost", {
  group = group,
  pattern = { "pi://*", "pi-composer:*" },
  callback = function()
    if vim.g.SessionLoad then -- Or 0.11 reports each new name, and waits for Enter. The session resets the option.
      vim.opt.shortmess:append("F")
    end
  end,
})

vim.api.nvim_create_autocmd("SessionLoadPost", {
  group = group,
  callback = vim.schedule_wrap(function()
    local dead = vim.tbl_filter(function(buf)
      local name = vim.api.nvim_buf_get_name(buf)
      return (name:find("^pi://") or name:find("pi%-composer:/")) ~= nil and not vim.b[buf].pi_is_live
    end, vim.api.nvim_list_bufs())
    if #dead > 0 then
      require("pi.lasting").replace_panel(dead)
    end
  end),
})
