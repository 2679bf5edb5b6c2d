-- :Pi and its completion.
local pi = require("pi")
local M = {}

local SCOPES = { "hunk", "file", "all" }
local ARGUMENTS = {
  active = { "on", "off", "remove" },
  keep = SCOPES,
  reject = SCOPES,
  attach = { "diagnostics" },
  approval = { "plan", "auto", "commands", "all", "none" },
}

---Each takes the rest of the command line, and its range.
---@type table<string, fun(text: string?, lines: [integer, integer]?)>
local SUBCOMMANDS = {
  attach = function(text, lines)
    local is_file = text and text ~= "diagnostics"
    pi.attach({ lines = lines, diagnostics = text == "diagnostics", file = is_file and text:gsub("\\ ", " ") or nil })
  end,
  send = function(text)
    pi.send(text or "")
  end,
  continue = function()
    require("pi.client").command("pi.continue", vim.empty_dict())
  end,
  document = function()
    require("pi.chats").with_current(function(chat)
      require("pi.documents").open(chat.uri)
    end)
  end,
}
for name in ("open toggle new close stop answer ask explain edit fix"):gmatch("%S+") do
  SUBCOMMANDS[name] = pi[name]
end
for name in
  ("model thinking approval revoke plan do jobs active paste fork tree rewind undo redo login logout"):gmatch("%S+")
do
  SUBCOMMANDS[name] = function(text)
    pi.send(("/%s %s"):format(name, text or ""))
  end
end
for name, target in pairs({
  chats = { "pickers", "chats" },
  sessions = { "pickers", "sessions" },
  changes = { "review", "quickfix" },
  diff = { "review", "diff" },
  review = { "review", "all" },
  next = { "review", "jump", 1 },
  prev = { "review", "jump", -1 },
  keep = { "review", "decide", "keep" },
  reject = { "review", "decide", "reject" },
}) do
  SUBCOMMANDS[name] = function(text)
    require("pi." .. target[1])[target[2]](target[3], text)
  end
end

---@param line string The command line that was last entered. Only it tells a selection from a range of the same lines.
function M.run(options, line)
  local name, text = options.args:match("^(%S*)%s*(.*)$")
  name = name ~= "" and name or options.range > 0 and "ask" or "open"
  local is_bad_scope = ARGUMENTS[name] == SCOPES and text ~= "" and not vim.list_contains(SCOPES, text)
  if not SUBCOMMANDS[name] or is_bad_scope then
    return vim.notify(("pi: there is no :Pi %s. See :help :Pi"):format(options.args), vim.log.levels.ERROR)
  end
  local message = name == "login" and "/login " .. text or text
  if require("pi.secrets").without_key(message) ~= message then -- The command line's history goes into the shada file.
    name, text = "send", require("pi.secrets").without_key(message)
    vim.fn.histdel(":", [[\<Pi\s\+\(login\|\w\+\s\+/login\)\s]])
  end
  local lines = { options.line1, options.line2, are_whole = line:find("^[%s%d.$%%,;+-]+Pi") ~= nil or nil }
  SUBCOMMANDS[name](text ~= "" and text or nil, options.range > 0 and lines or nil)
end

function M.complete(line)
  local name, start = line:match("Pi%s+(%S+)%s+(.*)$")
  start = start or line:match("(%S*)$")
  local found = vim.tbl_filter(function(word)
    return vim.startswith(word, start)
  end, name and (ARGUMENTS[name] or {}) or vim.tbl_keys(SUBCOMMANDS))
  table.sort(found)
  return name == "attach" and vim.list_extend(found, vim.fn.getcompletion(start, "file")) or found
end

return M
