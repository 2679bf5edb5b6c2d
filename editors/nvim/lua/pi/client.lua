-- The connection to pi-bridge, started on first use.
local M = {}

---@type vim.lsp.Client?
M.lsp = nil
-- What waits for the server to start; nil when it is not starting.
---@type fun()[]?
local waiting
-- The server is started only to show what an earlier editor has left, so it is to start no pi.
local is_unasked = false
---`vim.g.pi.cmd`, as it was when the server was started.
---@type string[]?
M.configured_cmd = nil
local is_restarting = false

---The error response to a request of the server's, as a handler returns it.
function M.refusal(cause)
  return nil, vim.lsp.rpc_response_error(vim.lsp.protocol.ErrorCodes.RequestFailed, cause)
end

---@param at_start table<string, string>
---@return pi.Environment
local function environment_since(at_start)
  local now, variables = vim.fn.environ(), vim.empty_dict()
  for name in pairs(vim.tbl_extend("keep", now, at_start)) do
    if now[name] ~= at_start[name] then
      variables[name] = now[name] or vim.NIL
    end
  end
  return { variables = variables }
end

local function handlers()
  local variables = vim.fn.environ()
  local chats, edits = require("pi.chats"), require("pi.edits")
  return vim.tbl_map(function(handler)
    return function(_, params)
      return handler(params)
    end
  end, {
    ["pi/transcriptChanged"] = chats.on_patches,
    ["pi/stateChanged"] = chats.on_state,
    ["pi/reviewChanged"] = chats.on_review,
    ["pi/promptAccepted"] = chats.on_accepted,
    ["pi/showChat"] = chats.on_show,
    ["pi/chatNews"] = chats.on_news,
    ["pi/chatsChanged"] = function()
      chats.take_list()
    end,
    ["pi/pick"] = require("pi.pickers").on_pick,
    ["pi/save"] = edits.save,
    ["pi/reload"] = edits.reload,
    ["pi/acceptFile"] = edits.accept_file,
    ["pi/diagnostics"] = require("pi.context").all_diagnostics,
    ["pi/checkFiles"] = require("pi.languages").check,
    ["pi/askLanguageServers"] = require("pi.languages").ask,
    ["pi/releaseFiles"] = require("pi.hidden").release,
    ["pi/terminalText"] = require("pi.context").terminal_text,
    ["pi/environment"] = function()
      return environment_since(variables)
    end,
    ["workspace/applyEdit"] = edits.apply,
    ["workspace/textDocumentContent/refresh"] = require("pi.documents").refresh,
    ["window/showMessage"] = function(params)
      M.notify(params.message, ({ vim.log.levels.ERROR, vim.log.levels.WARN })[params.type])
    end,
    ["pi/input"] = require("pi.questions").input,
    ["pi/askSecret"] = require("pi.secrets").ask,
  })
end

---Takes a server into use: sends it the buffers, takes in its chats, and runs what has waited.
local function connect(lsp)
  -- pi.buffers keeps the server's copies, and pi.marks draws what these would.
  for _, name in ipairs({ "textDocumentSync", "inlayHintProvider", "codeLensProvider" }) do
    lsp.server_capabilities[name] = nil
  end
  vim.schedule(function()
    M.lsp = lsp
    require("pi.buffers").start(lsp)
    require("pi.languages").start()
    require("pi.place").start()
    require("pi.lasting").start()
    require("pi.chats").take_list(function()
      local work = waiting or {}
      waiting = nil
      for _, resume in ipairs(work) do
        resume()
      end
    end)
  end)
end

---Drops what waits for a server, as none is coming.
---@param cause? string
local function give_up(cause)
  waiting = nil
  require("pi.starting").give_up(cause)
end

---Forgets a server that has exited. Neovim reports the exit, and the panel says how to go on.
local function disconnect()
  M.lsp = nil
  give_up(waiting and "The server stopped as it started. See :checkhealth pi")
  require("pi.buffers").stop()
  require("pi.hidden").release_all()
  require("pi.chats").on_server_exit()
  if is_restarting then
    is_restarting = false
    M.when_ready(require("pi.lasting").start, true) -- A chat that has come back starts its pi once it is in view.
  end
end

local function capabilities()
  local standard = vim.lsp.protocol.make_client_capabilities()
  -- Count columns as most servers do, because some plugins warn when a buffer's clients differ in that.
  standard.general.positionEncodings = { "utf-16" }
  return vim.tbl_deep_extend("force", standard, {
    workspace = { workspaceEdit = { documentChanges = true }, textDocumentContent = vim.empty_dict() },
    experimental = {
      pi = {
        transcript = true,
        cards = true,
        input = true,
        secrets = true,
        pick = true,
        save = true,
        diagnostics = true,
        environment = true,
        languages = true,
        terminal = true,
        lfOnly = true,
      },
    },
  })
end

---Starts a server. One of another protocol version is stopped before it is given any work, and is replaced.
---@param server pi.Server?
---@param is_last_try? boolean The plugin's own server has just been installed again, so nothing else can help.
local function start(server, is_last_try)
  if not server then
    return give_up()
  end
  M.configured_cmd = require("pi.config")().cmd
  local is_rejected = false
  local function on_init(lsp)
    local version = vim.tbl_get(lsp.server_capabilities, "experimental", "pi", "protocolVersion") or 1
    local expected = require("pi.protocol").version
    if version == expected then
      return connect(lsp)
    end
    is_rejected = true
    lsp:stop()
    if is_last_try then
      return give_up("The plugin and its own pi-bridge differ in version. Restart Neovim.")
    end
    require("pi.install").replace(server, version < expected, function(own)
      start(own, server.origin == "own")
    end)
  end
  local started = vim.lsp.start({
    name = "pi-bridge",
    cmd = is_unasked and server.cmd or { server.cmd[1], "--prestart", unpack(server.cmd, 2) },
    cmd_cwd = vim.fn.getcwd(),
    root_dir = vim.fn.getcwd(),
    init_options = require("pi.config")().settings,
    capabilities = capabilities(),
    handlers = handlers(),
    on_init = on_init,
    on_exit = vim.schedule_wrap(function()
      if not is_rejected then
        disconnect()
      end
    end),
  }, {
    attach = false,
    reuse_client = function() -- A rejected server may still be exiting.
      return false
    end,
  })
  if not started then
    give_up()
  end
end

---Runs `work` once the server is up, and has its chats back if it had stopped.
---@param unasked? boolean
function M.when_ready(work, unasked)
  if waiting then
    table.insert(waiting, work)
  elseif M.lsp then
    work()
  else
    waiting, is_unasked = { work }, unasked or false
    require("pi.highlight").define()
    local install = require("pi.install")
    local server = install.find()
    if server then
      install.keep_current(server, start)
    else
      install.ask_to_install(start)
    end
  end
end

---Ends the server and starts another, which brings the chats back.
function M.restart()
  if M.lsp then
    is_restarting = true
    M.lsp:stop()
  end
end

function M.notify(message, level)
  vim.notify("pi: " .. message, level)
end

---Why pi cannot work, with this plugin's way to give pi's path if that would help.
---@param problem pi.Problem
function M.describe(problem)
  if not problem.pathOption then
    return problem.message
  end
  local setting = ('vim.g.pi = { cmd = { "pi-bridge", "%s", PATH } }'):format(problem.pathOption)
  return ("%s Or set `%s`."):format(problem.message, setting)
end

---Sends a request, after all buffer changes so far, and starts the server if need be.
---@param on_result? fun(result: any)
---@param on_error? fun(message: string, code: integer) By default, the message is shown.
function M.request(method, params, on_result, on_error)
  if not M.lsp then
    return M.when_ready(function()
      M.request(method, params, on_result, on_error)
    end)
  end
  require("pi.buffers").send_changes()
  require("pi.place").flush()
  M.lsp:request(method, params, function(failure, result)
    if not failure then
      return on_result and on_result(result)
    end
    local problem = failure.data --[[@as pi.Problem?]]
    local message = failure.message
    if type(problem) == "table" and problem.pathOption then
      message = vim.trim(M.describe(problem) .. " " .. (problem.detail or ""))
    end
    if on_error then
      on_error(message, failure.code)
    else
      M.notify(message, vim.log.levels.ERROR)
    end
  end)
end

function M.command(name, argument)
  M.request("workspace/executeCommand", { command = name, arguments = { argument } })
end

return M
