-- Finding pi-bridge, or installing the plugin's own from the checkout that the plugin is in.
local M = {}

---@class pi.Server
---@field cmd string[]
---@field origin "config"|"path"|"own" Where the program comes from.

local checkout = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h:h:h")
local venv = vim.fs.joinpath(vim.fn.stdpath("data"), "pi-bridge")
local bin = vim.fs.joinpath(venv, vim.fn.has("win32") == 1 and "Scripts" or "bin")
-- A copy of the checkout's pyproject.toml, as it was when its dependencies were installed.
local stamp = vim.fs.joinpath(venv, "installed-pyproject.toml")
local pyproject = vim.fs.joinpath(checkout, "pyproject.toml")
local NAMES = { config = "g:pi's pi-bridge", path = "pi-bridge on PATH", own = "the installed pi-bridge" }

---Why the plugin uses its own server in place of the one that it found. Set until Neovim exits.
---@type string?
M.mismatch = nil

---A program in an absolute folder of PATH. On Windows, `exepath` and `vim.system` would try the project's folder first.
---@return string?
local function on_path(name)
  local is_windows = vim.fn.has("win32") == 1
  for folder in vim.gsplit(vim.env.PATH or "", is_windows and ";" or ":", { plain = true }) do
    local program = vim.fs.joinpath(folder, name)
    if vim.fn.isabsolutepath(folder) == 1 then
      if vim.fn.executable(program) == 1 then
        return vim.fn.exepath(program)
      elseif is_windows and vim.uv.fs_access(program .. ".exe", "X") then
        return program .. ".exe" -- From the Microsoft Store, whose programs are not regular files.
      end
    end
  end
end

---The first Python that is new enough. A Mac's `python3` is not, and that of Windows may only open the Store.
---@return string?
local function find_python()
  for _, name in ipairs({ "python3", "python", "py", "python3.14", "python3.13", "python3.12", "python3.11" }) do
    local python = on_path(name)
    local check = { python, "-I", "-c", "import sys; sys.exit(sys.version_info < (3, 11))" }
    if python and vim.system(check):wait().code == 0 then
      return python
    end
  end
end

---The plugin's own server, with the user's arguments, if it is installed.
---@return pi.Server?
local function find_own()
  local program, configured = vim.fn.exepath(bin .. "/pi-bridge"), require("pi.config")().cmd or {}
  if program ~= "" then
    return { cmd = { program, unpack(configured, 2) }, origin = "own" }
  end
end

---The server to start: the configured one, the one on PATH, or the plugin's own.
---@return pi.Server?
function M.find()
  local configured, program = require("pi.config")().cmd, on_path("pi-bridge")
  if M.mismatch then
    return find_own()
  elseif configured then
    local found = not configured[1]:find("[/\\]") and on_path(configured[1])
    return { cmd = { found or configured[1], unpack(configured, 2) }, origin = "config" }
  elseif program then
    return { cmd = { program }, origin = "path" }
  end
  return find_own()
end

---Runs commands one after the other, up to the first that fails.
local function run(commands, done)
  if #commands == 0 then
    vim.uv.fs_copyfile(pyproject, stamp)
    return done(find_own())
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

---Installs the checkout's server. The install is editable, so that updating the plugin updates the server too.
---@param done fun(server: pi.Server?)
local function install(done)
  local uv = on_path("uv")
  local python = not uv and find_python()
  if uv then
    local create = { uv, "venv", "--allow-existing", "--python", ">=3.11", venv }
    run({ create, { uv, "pip", "install", "--python", venv, "-e", checkout } }, done)
  elseif python then
    -- With -I, Python loads no module from the project's folder.
    local pip = { bin .. "/python", "-I", "-m", "pip", "install", "-e", checkout }
    run({ { python, "-I", "-m", "venv", venv }, pip }, done)
  else
    vim.notify("pi: the installation failed. It needs Python 3.11 or later, or uv, on PATH.", vim.log.levels.ERROR)
    done(nil)
  end
end

---Gives a server that is ready to start. The plugin's own follows the checkout's code, but not its dependencies,
---so it is installed again when an update of the plugin may have changed those.
---@param server pi.Server
---@param done fun(server: pi.Server?)
function M.keep_current(server, done)
  local is_installed_here = server.origin == "own" and vim.uv.fs_stat(vim.fs.joinpath(venv, "pyvenv.cfg"))
  local installed_from = vim.uv.fs_stat(stamp) and vim.fn.readfile(stamp)
  if not is_installed_here or vim.deep_equal(installed_from, vim.fn.readfile(pyproject)) then
    return done(server)
  end
  vim.notify("pi: updating pi-bridge…")
  install(done)
end

---@param done fun(server: pi.Server?)
function M.ask_to_install(done)
  local prompt = ("Install the plugin's own pi-bridge into %s?"):format(vim.fn.fnamemodify(venv, ":~"))
  vim.ui.select({ "Install", "Not now" }, { prompt = prompt }, function(choice)
    if choice ~= "Install" then
      return done(nil)
    end
    vim.notify("pi: installing pi-bridge…")
    install(done)
  end)
end

---Says that a server has another protocol version, and finds or installs the plugin's own in its place.
---The user may be typing by now, so nothing is asked, and the message is short enough not to wait for Enter.
---@param server pi.Server
---@param is_older boolean
---@param done fun(server: pi.Server?)
function M.replace(server, is_older, done)
  local own = server.origin ~= "own" and find_own()
  local problem = ("%s is too %s for this plugin."):format(NAMES[server.origin], is_older and "old" or "new")
  M.mismatch = problem .. " Using its own."
  vim.notify(("pi: %s %s its own."):format(problem, own and "Using" or "Installing"), vim.log.levels.WARN)
  if own then
    M.keep_current(own, done)
  else
    install(done)
  end
end

return M
