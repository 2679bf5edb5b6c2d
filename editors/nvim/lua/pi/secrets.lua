-- Keeping a login's keys and codes out of LSP, which Neovim can log, and out of the history, the shada file and undo.
local M = {}

local LONGEST_PROVIDER, DISMISSED = 40, "\27"

---Some will type `/login provider KEY`. In what is sent, `…` stands for what follows the name, as it does in the server.
---@param text string
---@return string
function M.without_key(text)
  if not text:find("^/login%s") then
    return text
  end
  local with_name, name = (text .. " "):match("^(/login%s+([a-z.-]+))%s")
  local safe = name and #name <= LONGEST_PROVIDER and with_name or "/login"
  return text:find("%S", #safe + 1) and safe .. " …" or text
end

---Drops a buffer's undo history, and keeps its text.
function M.forget_undo(buf)
  local levels = vim.bo[buf].undolevels
  vim.bo[buf].undolevels = -1
  vim.api.nvim_buf_set_lines(buf, 0, -1, false, vim.api.nvim_buf_get_lines(buf, 0, -1, false))
  vim.bo[buf].undolevels = levels
end

---@param done fun(is_written: boolean)
local function write(address, line, done)
  local pipe = assert(vim.uv.new_pipe())
  local function finish(failure)
    pipe:close()
    vim.schedule(function()
      if failure then
        require("pi.client").notify("the login is no longer waiting for that", vim.log.levels.WARN)
      end
      done(not failure)
    end)
  end
  pipe:connect(address, function(failure)
    if failure then
      return finish(failure)
    end
    pipe:write(line .. "\n", finish)
  end)
end

---Answers `pi/askSecret`. Not with vim.ui.input, which keeps a history, and which plugins replace with a buffer.
---@param params pi.AskSecretParams
function M.ask(params)
  local handler = coroutine.running()
  local function done(is_written)
    coroutine.resume(handler, is_written)
  end
  vim.schedule(function()
    if vim.fn.reg_recording() ~= "" then -- Registers go into the shada file.
      require("pi.client").notify("stop recording the macro first, or it would have the key", vim.log.levels.WARN)
      return done(false)
    end
    vim.cmd.redraw()
    local is_entered, secret = pcall(vim.fn.inputsecret, { prompt = params.title .. ": ", cancelreturn = DISMISSED })
    vim.api.nvim_echo({}, false, {})
    if is_entered and secret ~= DISMISSED then
      write(params.address, secret, done)
    else
      done(false)
    end
  end)
  return coroutine.yield()
end

return M
