-- The connection to pi-bridge, started on first use.
local M = {}

---@type vim.lsp.Client?
M.lsp = nil
-- What waits for the server to start; nil when it is not starting.
---@type fun()[]?
local waiting

---For a handler to return.
function M.refusal(cause)
  return nil, vim.lsp.rpc_response_error(vim.lsp.protocol.ErrorCodes.RequestFailed, cause)
end

local function handlers()
  local chats, edits = require("pi.chats"), require("pi.edits")
  -- An error leaves a question open in the transcript, where it takes nobody's keys.
  local function drawn_as_card()
    return M.refusal("It is drawn as a card")
  end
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
    ["pi/pick"] = require("pi.pickers").on_pick,
    ["pi/save"] = edits.save,
    ["pi/reload"] = edits.reload,
    ["pi/diagnostics"] = require("pi.context").all_diagnostics,
    ["workspace/applyEdit"] = edits.apply,
    ["workspace/textDocumentContent/refresh"] = require("pi.documents").refresh,
    ["window/showMessageRequest"] = drawn_as_card,
    ["window/showMessage"] = function(params)
      M.notify(params.message, ({ vim.log.levels.ERROR, vim.log.levels.WARN })[params.type])
    end,
    ["pi/input"] = function(params)
      if params.question then
        return drawn_as_card()
      end
      return require("pi.questions").input(params)
    end,
  })
end

local function on_init(lsp)
  -- pi.buffers keeps the server's copies, and pi.marks draws what these would.
  for _, name in ipairs({ "textDocumentSync", "inlayHintProvider", "codeLensProvider" }) do
    lsp.server_capabilities[name] = nil
  end
  vim.schedule(function()
    M.lsp = lsp
    require("pi.buffers").start(lsp)
    require("pi.chats").restore(function()
      local work = waiting or {}
      waiting = nil
      for _, resume in ipairs(work) do
        resume()
      end
    end)
  end)
end

-- Neovim reports the exit, and the panel says how to go on.
local function on_exit()
  M.lsp, waiting = nil, nil
  require("pi.buffers").stop()
  require("pi.chats").on_server_exit()
end

---@param cmd string[]?
local function start(cmd)
  local capabilities = vim.lsp.protocol.make_client_capabilities()
  -- As most servers use. Some plugins warn when a buffer's clients differ in it.
  capabilities.general.positionEncodings = { "utf-16" }
  capabilities.workspace.workspaceEdit.documentChanges = true
  capabilities.experimental = {
    pi = { transcript = true, input = true, pick = true, save = true, diagnostics = true, lfOnly = true },
  }
  local started = cmd
    and vim.lsp.start({
      name = "pi-bridge",
      cmd = { cmd[1], "--prestart", unpack(cmd, 2) },
      cmd_cwd = vim.fn.getcwd(),
      root_dir = vim.fn.getcwd(),
      init_options = require("pi.config")().settings,
      capabilities = vim.tbl_deep_extend(
        "force",
        capabilities,
        { workspace = { textDocumentContent = vim.empty_dict() } }
      ),
      handlers = handlers(),
      on_init = on_init,
      on_exit = vim.schedule_wrap(on_exit),
    }, { attach = false })
  if not started then
    waiting = nil
  end
end

---Runs `work` once the server is up, and has its chats back if it had stopped.
function M.when_ready(work)
  if waiting then
    table.insert(waiting, work)
  elseif M.lsp then
    work()
  else
    waiting = { work }
    require("pi.highlight").define()
    local install = require("pi.install")
    if install.find() then
      start(install.find())
    else
      install.offer(start)
    end
  end
end

function M.notify(message, level)
  vim.notify("pi: " .. message, level)
end

---@param on_result? fun(result: any)
---@param on_error? fun(message: string) By default, it is shown.
function M.request(method, params, on_result, on_error)
  if not M.lsp then
    return M.when_ready(function()
      M.request(method, params, on_result, on_error)
    end)
  end
  require("pi.buffers").flush()
  M.lsp:request(method, params, function(failure, result)
    if failure then
      (on_error or M.notify)(failure.message, vim.log.levels.ERROR)
    elseif on_result then
      on_result(result)
    end
  end)
end

function M.command(name, argument)
  M.request("workspace/executeCommand", { command = name, arguments = { argument } })
end

return M
