-- The keys for review. A file has them only while it has hunks.
local config = require("pi.config")
local M = {}

local DEFAULTS = { keep = "gh", reject = "gH", next = "]h", prev = "[h" }
local ORDER = { "keep", "reject", "next", "prev" }

---@type table<integer, fun()>
local give_back = {}
-- A decision that comes this soon after the last, or after the cursor has moved on, was meant for the last hunk.
local SETTLE_MS = 350
local ready_at = 0

function M.note_moved()
  ready_at = vim.uv.now() + SETTLE_MS
end

function M.is_ready()
  return vim.uv.now() >= ready_at
end

---@return { [1]: string, name: string }[]
local function chosen()
  local wanted, found = config().review_keys, {}
  for _, name in ipairs(wanted and ORDER or {}) do
    local key = vim.tbl_extend("force", DEFAULTS, wanted)[name]
    table.insert(found, key and { key, name = name } or nil)
  end
  return found
end

function M.hint()
  local parts = vim.tbl_map(function(key)
    return key[1] .. " " .. key.name
  end, vim.list_slice(chosen(), 1, 3))
  return #parts > 0 and table.concat(parts, "  ") or ":Pi keep  :Pi reject"
end

function M.attach(buf)
  if not give_back[buf] then
    local keys = vim.tbl_map(function(key)
      local function run()
        local is_decision, is_ready = key.name == "keep" or key.name == "reject", M.is_ready()
        if is_decision then
          M.note_moved() -- So a key that is held decides once.
        end
        if is_ready or not is_decision then
          vim.cmd.Pi(key.name)
        end
      end
      return { key[1], run, desc = key.name }
    end, chosen())
    give_back[buf] = require("pi.borrowed_keys")({ "n" }, keys, buf)
  end
end

function M.detach(buf)
  if give_back[buf] then
    give_back[buf]()
    give_back[buf] = nil
  end
end

vim.api.nvim_create_autocmd("BufUnload", {
  group = vim.api.nvim_create_augroup("pi.review_keys", {}),
  callback = function(event)
    M.detach(event.buf)
  end,
})

return M
