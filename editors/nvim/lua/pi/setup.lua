-- What is shown while pi cannot work. The server notices when that is mended, apart from a change to its own command.
local client = require("pi.client")
local M = {}

local POLL_MS = 500
local MARKS = { done = "✓", missing = "✗", later = "·" }
local is_watching = false

---The lines for under the composer.
---@param problem pi.Problem
---@return string[]
function M.lines(problem)
  local steps = vim.tbl_map(function(step)
    return MARKS[step.status] .. " " .. step.label
  end, problem.steps or {})
  local fix = problem.needsLogin and ":Pi login"
    or problem.command and not problem.message:find(problem.command, 1, true) and "In a terminal: " .. problem.command
  return { table.concat(steps, " → "), client.describe(problem), fix or "" }
end

---Whether no chat has a pi that works, so that a new server would end no run and no job.
local function is_server_useless()
  local states = vim.tbl_map(function(chat)
    return chat.state
  end, vim.tbl_values(require("pi.chats").all))
  return vim.iter(states):any(function(state)
    return state.problem ~= nil
  end) and vim.iter(states):all(function(state)
    return state.phase == "exited" or state.problem ~= nil
  end)
end

---Until pi works, restarts the server whenever `vim.g.pi.cmd` has changed. No event tells of that.
function M.watch_command()
  if is_watching then
    return
  end
  is_watching = true
  vim.defer_fn(function()
    is_watching = false
    if not (client.lsp and is_server_useless()) then
      return
    elseif vim.deep_equal(require("pi.config")().cmd, client.configured_cmd) then
      M.watch_command()
    else
      client.restart()
    end
  end, POLL_MS)
end

return M
