---@class pi.Config
---@field cmd? string[] How to start pi-bridge.
---@field layout? "split"|"float"
---@field width? number Columns, or a fraction of the screen.
---@field review_keys? false|table<"keep"|"reject"|"next"|"prev", string|false>
---@field answer_keys? false|string With %d for the number of the option.
---@field settings? table The server's settings.

---@return pi.Config
return function()
  local defaults =
    { layout = "split", width = 0.4, review_keys = {}, answer_keys = "<M-%d>", settings = vim.empty_dict() }
  return vim.tbl_extend("force", defaults, vim.g.pi or {})
end
