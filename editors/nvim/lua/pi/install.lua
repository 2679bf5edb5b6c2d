-- Finding pi-bridge, or installing it from the checkout that this plugin is in.
local M = {}

local checkout = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h:h:h")
local venv = vim.fs.joinpath(vim.fn.stdpath("data"), "pi-bridge")
local bin = vim.fs.joinpath(venv, vim.fn.has("win32") == 1 and "Scripts" or "bin")

---@return string[]?
function M.find()
  local found = vim.iter({ "pi-bridge", bin .. "/pi-bridge" }):map(vim.fn.exepath):find(function(path)
    return path ~= ""
  end)
  return require("pi.config")().cmd or found and { found }
end

local function run(commands, done)
  if #commands == 0 then
    return done(M.find())
  end
  local function ended(result)
    if result.code == 0 then
      return run(vim.list_slice(commands, 2), done)
    end
    vim.notify("pi: the installation failed. It needs Python 3.11 or later.\n" .. result.stderr, vim.log.levels.ERROR)
    done(nil)
  end
  local started, cause = pcall(vim.system, commands[1], { text = true }, vim.schedule_wrap(ended))
  if not started then
    ended({ code = 1, stderr = cause })
  end
end

---@param done fun(cmd: string[]?)
function M.offer(done)
  local prompt = ("pi-bridge is not on PATH. Install it into %s?"):format(vim.fn.fnamemodify(venv, ":~"))
  vim.ui.select({ "Install", "Not now" }, { prompt = prompt }, function(choice)
    if choice ~= "Install" then
      return done(nil)
    end
    vim.notify("pi: installing pi-bridge…")
    -- Editable, so that updating the plugin updates the server with it.
    if vim.fn.executable("uv") == 1 then
      local create = { "uv", "venv", "--allow-existing", "--python", ">=3.11", venv }
      run({ create, { "uv", "pip", "install", "--python", venv, "-e", checkout } }, done)
    else
      local python = vim.fn.executable("python3") == 1 and "python3" or "python"
      run({ { python, "-m", "venv", venv }, { bin .. "/python", "-m", "pip", "install", "-e", checkout } }, done)
    end
  end)
end

return M
