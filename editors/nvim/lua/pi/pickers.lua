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
  client.when_ready(function()
    local chats = require("pi.chats")
    local all = vim.tbl_values(chats.all)
    table.sort(all, function(one, other)
      return one.transcript.buf < other.transcript.buf
    end)
    M.select("Chats", all, function(chat)
      return row(chat == chats.current, chat.state.title, chat.state.standingText)
    end, function(chat)
      client.command("pi.open", { chat = chat.id })
    end)
  end)
end

---@param session pi.StoredSession
local function session_row(session)
  local title = session.name or session.firstMessage
  return row(false, session.excerpt and title .. " / " .. session.excerpt or title, session.detail)
end

---@type table<string, fun(session: pi.StoredSession)>
local SESSION_ACTIONS = {
  Resume = function(session)
    local params = { sessionFile = session.sessionFile, continueHere = session.otherFolder ~= nil }
    require("pi.chats").open(params, function(chat)
      require("pi.panel").show(chat, true)
    end)
  end,
  Rename = function(session)
    vim.ui.input({ prompt = "Name: ", default = session.name }, function(name)
      if name and name ~= "" then
        client.request("pi/renameSession", { sessionFile = session.sessionFile, name = name })
      end
    end)
  end,
  Delete = function(session)
    if vim.fn.confirm("Delete this session, and its undo?", "&Delete\n&Keep it", 2) == 1 then
      client.request("pi/deleteSession", { sessionFile = session.sessionFile }, function(deleted)
        client.notify(deleted.isInTrash and "the session is in the trash" or "the session was deleted")
      end)
    end
  end,
}

---@param query? string
---@param everywhere? boolean
function M.sessions(_, query, everywhere)
  local params = { cwd = vim.fn.getcwd(), query = query, everywhere = everywhere }
  client.request("pi/listSessions", params, function(found)
    local function choose(action, more)
      M.select(action .. " a session", vim.list_extend(vim.list_slice(found.sessions), more or {}), function(item)
        return item.run and row(false, item.label) or session_row(item)
      end, function(item)
        (item.run or SESSION_ACTIONS[action])(item)
      end)
    end
    local more = {}
    local function add(label, is_offered, run)
      table.insert(more, is_offered and { label = label, run = vim.schedule_wrap(run) } or nil)
    end
    add("Search names and prompts…", true, function()
      vim.ui.input({ prompt = "Search for: ", default = query }, function(text)
        if text then
          M.sessions(nil, text, everywhere)
        end
      end)
    end)
    add("Other folders' too…", not everywhere, function()
      M.sessions(nil, query, true)
    end)
    for _, action in ipairs({ "Rename", "Delete" }) do
      add(action .. " one…", #found.sessions > 0, function()
        choose(action)
      end)
    end
    choose("Resume", more)
  end)
end

return M
