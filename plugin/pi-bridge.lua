-- Lets a Neovim plugin manager install this repository as it is. The plugin is in editors/nvim.
local root = vim.fs.dirname(vim.fs.dirname(debug.getinfo(1, "S").source:sub(2)))
vim.opt.runtimepath:append(root .. "/editors/nvim")
dofile(root .. "/editors/nvim/plugin/pi.lua")
