---@class pi.Config
---@field cmd? string[] How to start pi-bridge.
---@field layout? "split"|"float"
---@field width? number Columns, or a fraction of the screen.
---@field settings? table The server's settings.

---@return pi.Config
return function()
  return vim.tbl_extend("force", { layout = "split", width = 0.4, settings = vim.empty_dict() }, vim.g.pi or {})
end
