-- :checkhealth pi, which shows the report of `pi-bridge doctor`.
local M = {}

function M.check()
  vim.health.start("pi")
  if vim.fn.has("nvim-0.11") == 0 then
    return vim.health.error("Neovim 0.11 or later is needed")
  end
  local install = require("pi.install")
  if install.mismatch then
    vim.health.warn(install.mismatch)
  end
  local cmd = (install.find() or {}).cmd
  if not cmd or vim.fn.executable(cmd[1]) == 0 then
    return vim.health.error("pi-bridge was not found", "Run :Pi, which offers to install it")
  end
  local report = vim.system({ cmd[1], "doctor", unpack(cmd, 2) }, { text = true }):wait()
  local levels = { ok = vim.health.ok, note = vim.health.warn, FAIL = vim.health.error }
  for item in vim.gsplit((report.stdout .. report.stderr):gsub("\n +", " "), "\n", { trimempty = true }) do
    local tag, text = item:match("^(%S+)%s+(.*)$");
    (levels[tag] or vim.health.info)(levels[tag] and text or item)
  end
end

return M
