-- Answering a question, at the moment that the user chooses to.
local api = vim.api
local client = require("pi.client")
local M = {}

---Opens a buffer for an answer of several lines. Writing it gives the answer.
---@param done fun(text: string)
---@param on_change fun(text: string)
local function scratch(title, text, done, on_change)
  local buf = api.nvim_create_buf(false, true)
  api.nvim_buf_set_name(buf, "pi://answer/" .. buf)
  api.nvim_buf_set_lines(buf, 0, -1, false, vim.split(text, "\n"))
  vim.bo[buf].buftype, vim.bo[buf].bufhidden, vim.bo[buf].modified = "acwrite", "wipe", false
  local win = api.nvim_open_win(buf, true, { split = "below", win = -1, height = 10 })
  vim.wo[win][0].winbar = (" %s%%=:wq answers, :q! leaves it open "):format(title:gsub("%%", "%%%%"))
  api.nvim_create_autocmd({ "TextChanged", "TextChangedI" }, {
    buffer = buf,
    callback = function()
      on_change(table.concat(api.nvim_buf_get_lines(buf, 0, -1, false), "\n"))
    end,
  })
  api.nvim_create_autocmd("BufWriteCmd", {
    buffer = buf,
    callback = function()
      vim.bo[buf].modified = false
      done(table.concat(api.nvim_buf_get_lines(buf, 0, -1, false), "\n"))
    end,
  })
end

---Asks the user for the answer to a question, and sends it. Cancelling leaves the question open.
---@param chat pi.Chat
---@param block pi.Block
local function answer(chat, block)
  local function send(text, reason)
    client.command("pi.answer", { chat = chat.id, question = block.id, answer = text, reason = reason })
  end
  local function save(text)
    block.typed = text
    client.request("pi/saveAnswer", { chat = chat.id, question = block.id, text = text }, nil, function() end)
  end
  local function ask(prompt, default, done)
    local following = api.nvim_create_autocmd("CmdlineChanged", {
      pattern = "@", -- That of the stock vim.ui.input.
      callback = function()
        save(vim.fn.getcmdline())
      end,
    })
    vim.ui.input({ prompt = prompt .. ": ", default = block.typed or default }, function(text)
      api.nvim_del_autocmd(following)
      if text then
        done(text)
      end
    end)
  end
  if block.input and block.input.multiline then
    return scratch(block.title, block.typed or block.input.prefill, send, save)
  elseif block.input then
    return ask(block.title, block.input.prefill, send)
  end
  local options = vim.tbl_map(function(action)
    return { title = action.title, answer = action.title }
  end, block.actions)
  if block.reasonFor then
    table.insert(options, { title = block.reasonFor .. ", and say why", answer = block.reasonFor, asks_why = true })
  end
  table.insert(options, { title = "Dismiss" })
  -- A picker may cover the card.
  local subject = block.format == "plain" and vim.trim(block.body):gsub("\n", " ⏎ ") or ""
  require("pi.pickers").select(vim.trim(block.title .. " " .. subject), options, "title", function(option)
    if not option.asks_why then
      return send(option.answer)
    end
    ask("Why", "", function(reason)
      send(option.answer, reason)
    end)
  end)
end

---Shows and answers the oldest open question: of the current chat, or else of another.
function M.answer()
  vim.wait(2000, function() -- A chat that has just been taken over has its state before its blocks.
    return not vim.iter(require("pi.chats").all):any(function(_, chat)
      return chat.is_loading and chat.state.needsAnswer
    end)
  end, 5)
  local chat, entry = require("pi.answer_keys").oldest_question()
  if not (chat and entry) then
    return client.notify("there is no open question")
  end
  require("pi.chats").current = chat
  require("pi.panel").show(chat) -- Nobody should approve what they cannot see.
  chat.transcript:go_to_bottom()
  vim.cmd.redraw()
  answer(chat, entry.block)
end

---Answers `pi/input`, which follows a code action. It can wait, as Neovim runs request handlers in a coroutine.
---@param params pi.InputParams
function M.input(params)
  local handler = coroutine.running()
  vim.schedule(function()
    vim.ui.input({ prompt = params.title .. ": " }, function(text)
      coroutine.resume(handler, text or vim.NIL)
    end)
  end)
  return coroutine.yield()
end

return M
