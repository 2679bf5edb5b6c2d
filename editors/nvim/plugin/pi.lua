if vim.g.loaded_pi or vim.fn.has("nvim-0.11") == 0 then
  return
end
vim.g.loaded_pi = true

vim.api.nvim_create_user_command("Pi", function(options)
  require("pi.command").run(options)
end, {
  nargs = "*",
  range = true,
  desc = "The pi coding agent",
  complete = function(_, line, position)
    return require("pi.command").complete(line:sub(1, position))
  end,
})

for name in ("toggle ask explain edit fix attach stop answer next prev keep reject diff undo redo"):gmatch("%S+") do
  vim.keymap.set({ "n", "x" }, ("<Plug>(pi-%s)"):format(name), (":Pi %s<CR>"):format(name), { silent = true })
end
