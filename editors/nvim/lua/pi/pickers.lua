-- Choosing, through vim.ui.select. The server supplies the items.
local client = require("pi.client")
local M = {}

---@param label string|fun(item: any): string A field's name, or a function.
function M.select(prompt, items, label, done)
  if #items == 0 then
    return client.notify(prompt .. ": there is nothing to choose from")
  end
  local function format(item)
    return type(label) == "string" and item[label] or label(item)
  end
  vim.ui.select(items, { prompt = prompt, format_item = format, kind = "pi" }, function(item)
    if item then
      done(item)
    end
  end)
end

local function row(is_current, label, detail)
  return (is_current and "* " or "  ") .. label .. (detail and detail ~= "" and "  (" .. detail .. ")" or "")
end

---@param params pi.Pick
function M.on_pick(params)
  client.request("pi/getChoices", params, function(found)
    M.select(found.title, found.choices, function(choice)
      return row(choice.current, choice.label, choice.detail)
    end, function(choice)
      client.command("pi.send", { chat = params.chat, message = choice.message })
    end)
  end)
end

function M.chats()
  local chats = require("pi.chats")
  M.select("Chats", vim.tbl_values(chats.all), function(chat)
    return row(chat == chats.current, chat.state.title, chat.state.activity)
  end, function(chat)
    client.when_ready(function()
      client.command("pi.open", { chat = chat.id })
    end)
  end)
end

function M.sessions()
  client.request("pi/listSessions", { cwd = vim.fn.getcwd() }, function(found)
    M.select("Sessions", found.sessions, function(session)
      return row(false, session.name or session.firstMessage, session.age)
    end, function(session)
      require("pi").resume(session.sessionFile)
    end)
  end)
end

return M
