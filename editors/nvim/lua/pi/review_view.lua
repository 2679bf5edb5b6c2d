-- All of a chat's unreviewed changes as one diff, in which they can be kept and rejected.
local api = vim.api
local client, highlight = require("pi.client"), require("pi.highlight")
local M = {}

---@class pi.ReviewRow: pi.Row
---@field uri? string
---@field hunk? string
---@field is_stop? boolean `next` and `prev` go to it: it starts a hunk, or names a file that has none.

---@type { buf: integer, chat: pi.Chat, rows: pi.ReviewRow[], paint: fun(), is_loading: boolean?, is_deciding: boolean?, is_stale: boolean? }?
local view

---@param diffs pi.FileDiff[]
---@return pi.ReviewRow[]
local function rows_of(diffs)
  local rows = { { text = require("pi.review_keys").hint() .. "  ⏎ open  q close", group = "PiMuted" } }
  for _, diff in ipairs(diffs) do
    local file, code = diff.file, require("pi.render").code_of(diff.file.uri)
    local facts = ("  +%d −%d  %s"):format(file.added, file.removed, file.cause or file.status)
    local title = { text = (file.path .. facts):gsub("%c", " "), uri = file.uri, is_stop = #diff.lines == 0 }
    title.spans, title.background = { { 0, #file.path, "PiHeading" }, { #file.path, #title.text, "PiMuted" } }, "PiUser"
    title.place = { uri = file.uri }
    vim.list_extend(rows, { { text = "" }, title })
    for _, line in ipairs(diff.lines) do
      local row = require("pi.render").diff_row("", line.text, code) --[[@as pi.ReviewRow]]
      row.uri, row.hunk, row.place = line.hunk and file.uri, line.hunk, { uri = file.uri, line = line.line }
      row.is_stop = line.hunk ~= nil and line.hunk ~= rows[#rows].hunk
      table.insert(rows, row)
    end
    if diff.lines[1] and diff.lines[#diff.lines].text == "@@" then
      rows[#rows].text = "@@ The rest is too long for this view. ⏎ opens the file."
    end
  end
  return rows
end

function M.is_current()
  return view ~= nil and view.buf == api.nvim_get_current_buf()
end

---Goes round at the ends.
---@param step 1|-1
function M.jump(step, from)
  local rows, line = view and M.is_current() and view.rows or {}, from or vim.fn.line(".")
  for distance = 1, #rows do
    local index = (line - 1 + step * distance) % #rows + 1
    if rows[index].is_stop then
      return api.nvim_win_set_cursor(0, { index, 0 })
    end
  end
end

---The cursor stays on its hunk, wherever that is now. If it has gone, the cursor is left on no hunk at all.
---@param rows pi.ReviewRow[]
local function replace_rows(this, rows)
  local win = vim.fn.win_findbuf(this.buf)[1]
  local before = win and api.nvim_win_call(win, vim.fn.winsaveview)
  local old = before and this.rows[before.lnum] or {}
  this.rows = rows
  highlight.write(this.buf, rows)
  local line = 1
  for index, row in ipairs(old.place and rows or {}) do
    local is_alike = row.place and row.place.uri == old.place.uri and row.hunk == old.hunk and row.text == old.text
    if is_alike and (line == 1 or row.place.line == old.place.line) then
      line = index
    end
  end
  if win then
    api.nvim_win_call(win, function()
      vim.fn.winrestview({ lnum = line, topline = math.max(before.topline + line - before.lnum, 1) })
    end)
  end
end

---@param done? fun()
local function load(done)
  local this = assert(view, "the review is not open")
  this.is_loading, this.is_stale = true, false
  client.request("pi/getDiffs", { chat = this.chat.id }, function(found)
    this.is_loading = false
    if view == this and #found.files == 0 then
      client.notify("there is nothing left to review")
      api.nvim_buf_delete(this.buf, { force = true })
    elseif view == this then
      replace_rows(this, rows_of(found.files))
      this.paint();
      (done or M.refresh_if_stale)()
    end
  end, function(message)
    this.is_loading, this.is_deciding = false, false
    client.notify(message, vim.log.levels.ERROR)
  end)
end

function M.refresh_if_stale()
  if view and view.is_stale and not view.is_loading and #vim.fn.win_findbuf(view.buf) > 0 then
    load()
  end
end

---Decides on the hunk at the cursor, or on the file if the cursor is on its name.
---@param decision "keep"|"reject"
---@param is_for_file boolean
function M.decide(decision, is_for_file)
  local this, line = assert(view, "the review is not open"), vim.fn.line(".")
  local row = this.rows[line] or {}
  local uri = is_for_file and row.place and row.place.uri or row.uri
  if not uri or this.is_deciding then
    return uri or client.notify("there is no change at the cursor")
  end
  local hunk = not is_for_file and row.hunk or nil
  -- All before the last stop that is not affected stays where it is.
  while
    line > 1 and not (this.rows[line].is_stop and (this.rows[line].uri ~= uri or hunk and this.rows[line].hunk ~= hunk))
  do
    line = line - 1
  end
  local function go_on(result)
    if type(result) == "string" then
      client.notify(result, vim.log.levels.ERROR)
    end
    return view == this
      and load(function()
        this.is_deciding = false
        M.jump(1, line)
        require("pi.review_keys").note_moved()
        M.refresh_if_stale()
      end)
  end
  this.is_deciding, this.is_loading = true, true
  client.request("pi/" .. decision, { chat = this.chat.id, uri = uri, hunk = hunk }, go_on, go_on)
end

---@param chat pi.Chat
function M.open(chat)
  if view then
    api.nvim_buf_delete(view.buf, { force = true })
  end
  local buf = api.nvim_create_buf(false, true)
  local this = { buf = buf, chat = chat, rows = {} }
  this.paint = highlight.painter(buf, function(line)
    return this.rows[line] and this.rows, line
  end)
  view = this
  api.nvim_buf_set_name(buf, "pi://review")
  vim.b[buf].pi_is_live, vim.bo[buf].undolevels = true, -1
  require("pi.review_keys").attach(buf)
  vim.keymap.set("n", "q", "<Cmd>bwipeout<CR>", { buffer = buf, nowait = true, desc = "pi: close the review" })
  vim.keymap.set("n", "<CR>", function()
    local place = (this.rows[vim.fn.line(".")] or {}).place
    if place then
      pcall(vim.cmd.tabclose)
      require("pi.documents").open_file(place.uri, place.line)
    end
  end, { buffer = buf, desc = "pi: open the file" })
  local group = api.nvim_create_augroup("pi.review_view", {})
  local function on(event, options, callback)
    api.nvim_create_autocmd(event, vim.tbl_extend("error", options, { group = group, callback = callback }))
  end
  on("WinScrolled", {}, this.paint)
  on("User", { pattern = "PiReviewChanged" }, function()
    this.is_stale = true
    M.refresh_if_stale()
  end)
  on("BufUnload", { buffer = buf }, function()
    view = nil
    api.nvim_del_augroup_by_id(group)
  end)
  vim.cmd("tab sbuffer " .. buf)
  vim.cmd("setlocal nonumber norelativenumber nospell nolist bufhidden=wipe filetype=pi-review")
  load(function()
    M.jump(1, 1)
  end)
end

return M
