-- Relays pi-bridge's requests to the user's own language servers. Neovim runs each handler in a coroutine.
local api = vim.api
local hidden = require("pi.hidden")
local M = {}

local PUBLISH, PULL = "textDocument/publishDiagnostics", "textDocument/diagnostic"
local CREATED, CHANGED, DELETED = 1, 2, 3
local POLL_MS, START_MS, ANSWER_MS = 10, 10000, 30000
-- A server that has published nothing for this long, such as one for completion, is not waited for any more.
local SILENT_MS = 5000

---For each server that pushes diagnostics: when it was first seen, and the text of each buffer that it last reported on.
---@type table<vim.lsp.Client, { since: integer, has_published: boolean, ticks: table<integer, integer> }>
local publishers = setmetatable({}, { __mode = "k" })

local function pause()
  local handler = coroutine.running()
  vim.defer_fn(function()
    coroutine.resume(handler)
  end, POLL_MS)
  coroutine.yield()
end

local function wait_until(condition, milliseconds)
  local deadline = vim.uv.now() + milliseconds
  while not condition() and vim.uv.now() < deadline do
    pause()
  end
end

---Those that are still starting are among them.
---@return vim.lsp.Client[]
local function servers_of(buf)
  return vim.tbl_filter(function(client)
    return client.name ~= "pi-bridge"
  end, vim.lsp.get_clients({ bufnr = buf, _uninitialized = true }))
end

---@param client vim.lsp.Client
local function pushed(client, buf)
  return vim.diagnostic.get(buf, { namespace = vim.lsp.diagnostic.get_namespace(client.id) })
end

---@param client vim.lsp.Client
local function follow(client)
  if publishers[client] then
    return publishers[client]
  end
  local state = { since = vim.uv.now(), has_published = #pushed(client) > 0, ticks = {} }
  local handler = client.handlers[PUBLISH]
  publishers[client] = state
  client.handlers[PUBLISH] = function(failure, params, ...)
    (handler or vim.lsp.handlers[PUBLISH])(failure, params, ...)
    local name = params and vim.uri_to_fname(params.uri)
    local buf = name and vim.fn.bufloaded(name) == 1 and vim.fn.bufadd(name)
    state.has_published = true
    if buf and (type(params.version) ~= "number" or params.version >= (vim.lsp.util.buf_versions[buf] or 0)) then
      state.ticks[buf] = api.nvim_buf_get_changedtick(buf)
    end
  end
  return state
end

function M.start()
  for _, client in ipairs(servers_of(nil)) do
    for buf in pairs(client.attached_buffers) do -- It has had time to report on these.
      follow(client).ticks[buf] = api.nvim_buf_is_loaded(buf) and api.nvim_buf_get_changedtick(buf) or nil
    end
  end
  api.nvim_create_autocmd("LspAttach", {
    group = api.nvim_create_augroup("pi.languages", {}),
    callback = function(event)
      vim.tbl_map(follow, servers_of(event.buf))
    end,
  })
end

---Tells the servers what has changed on disk, which they may not be watching, and loads the files.
---@return table<string, integer> By URI.
local function prepare(uris, written)
  vim.tbl_map(require("pi.edits").tell_of_save, hidden.refresh())
  local changes = {}
  for _, uri in ipairs(written) do -- A server looks for a new file only if it is told that it was created.
    for _, kind in ipairs(vim.uv.fs_stat(vim.uri_to_fname(uri)) and { CREATED, CHANGED } or { DELETED }) do
      table.insert(changes, { uri = uri, type = kind })
    end
  end
  for _, client in ipairs(servers_of(nil)) do
    if client.initialized then -- Any notification also sends the changes of all buffers that Neovim has held back.
      client:notify("workspace/didChangeWatchedFiles", { changes = changes })
    end
  end
  local loaded, is_any_new = {}, false
  for _, uri in ipairs(uris) do
    loaded[uri] = hidden.load(uri)
    is_any_new = is_any_new or (loaded[uri] and #servers_of(loaded[uri]) == 0)
  end
  if is_any_new then -- A server's root folder may be looked for in a callback.
    pause()
  end
  return loaded
end

---One server's diagnostics of a buffer's present text. Nil while they are to come, and false if it gives none.
---@param client vim.lsp.Client
---@param pulled table<string, table|integer> The answers so far, or the id of a request that is on its way.
---@return pi.Diagnostic[]|false|nil
local function diagnostics_from(client, buf, pulled)
  local state, key = follow(client), client.id .. " " .. buf
  if not client.initialized or not vim.lsp.buf_is_attached(buf, client.id) then
    return nil
  elseif client:supports_method(PULL, buf) then
    -- Neovim cancels such requests whenever it makes its own, and then no answer comes.
    if type(pulled[key]) ~= "table" and vim.tbl_get(client.requests, pulled[key] or 0, "type") ~= "pending" then
      local params = { textDocument = { uri = vim.uri_from_bufnr(buf) } }
      local _, id = client:request(PULL, params, function(failure, result)
        pulled[key] = not failure and (result and result.items or {}) or pulled[key]
      end, buf)
      pulled[key] = type(pulled[key]) == "table" and pulled[key] or id
    end
    return type(pulled[key]) == "table" and pulled[key] --[[@as pi.Diagnostic[] ]] or nil
  elseif state.ticks[buf] == api.nvim_buf_get_changedtick(buf) then
    return require("pi.context").for_server(pushed(client, buf))
  elseif not state.has_published and vim.uv.now() - state.since > SILENT_MS then
    return false
  end
end

---@param params pi.CheckFilesParams
function M.check(params)
  local loaded, pulled, files = prepare(params.uris, params.written), {}, {}
  wait_until(function()
    files = vim.tbl_map(function(uri)
      local buf, file = loaded[uri], { uri = uri, status = "unserved", diagnostics = {} }
      for _, client in ipairs(buf and api.nvim_buf_is_loaded(buf) and servers_of(buf) or {}) do
        local found = diagnostics_from(client, buf, pulled)
        file.status = (found == nil or file.status == "pending") and "pending" or found and "checked" or file.status
        for _, one in ipairs(found or {}) do
          table.insert(
            file.diagnostics,
            { range = one.range, message = one.message, severity = one.severity, source = one.source }
          )
        end
      end
      return file
    end, params.uris)
    return vim.iter(files):all(function(file)
      return file.status ~= "pending"
    end)
  end, params.milliseconds)
  return { files = files }
end

---@param params pi.AskLanguageServersParams
function M.ask(params)
  local buf = prepare({ params.uri }, params.written)[params.uri]
  if params.uri and not buf then
    return { answers = {} }
  end
  wait_until(function()
    return vim.iter(servers_of(buf)):all(function(client)
      return client.initialized
    end)
  end, START_MS)
  local answers, open = {}, 0
  for _, client in ipairs(servers_of(buf)) do
    if client.initialized and client:supports_method(params.method, buf) then
      local given, at, answer = vim.deepcopy(params.params), params.position, { encoding = client.offset_encoding }
      given.textDocument = buf and vim.startswith(params.method, "textDocument/") and { uri = vim.uri_from_bufnr(buf) }
        or nil
      given.position = at and { line = at.line, character = at[client.offset_encoding:gsub("-", "")] }
      answer.error, open = "it did not answer in time", open + 1
      table.insert(answers, answer)
      client:request(params.method, given, function(failure, result)
        answer.result, answer.error, open = result, failure and failure.message, open - 1
      end, buf)
    end
  end
  wait_until(function()
    return open == 0
  end, ANSWER_MS)
  return { answers = answers }
end

return M
