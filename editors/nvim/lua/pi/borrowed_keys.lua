-- Keys that are ours only for a while. What they meant before comes back afterwards.
local api = vim.api

---@param modes string[]
---@param keys { [1]: string, [2]: function, desc: string }[]
---@param buf? integer Without it, they are global.
---@return fun() give_back
return function(modes, keys, buf)
  local function mapping(mode, key)
    return vim.iter(buf and api.nvim_buf_get_keymap(buf, mode) or api.nvim_get_keymap(mode)):find(function(one)
      return vim.keycode(one.lhs) == vim.keycode(key)
    end)
  end
  local borrowed = {}
  for _, mode in ipairs(modes) do
    for _, key in ipairs(keys) do
      table.insert(borrowed, { mode = mode, key = key, earlier = mapping(mode, key[1]) })
      vim.keymap.set(mode, key[1], key[2], { buffer = buf, desc = "pi: " .. key.desc, nowait = true })
    end
  end
  return function()
    for _, one in ipairs((not buf or api.nvim_buf_is_valid(buf)) and borrowed or {}) do
      if (mapping(one.mode, one.key[1]) or {}).callback == one.key[2] then -- Or someone has mapped it since.
        vim.keymap.del(one.mode, one.key[1], { buffer = buf })
        api.nvim_buf_call(buf or 0, function()
          return one.earlier and vim.fn.mapset(one.mode, false, one.earlier)
        end)
      end
    end
  end
end
