--- The folders in which the user allows RUN lines to be executed.
---
--- The server's `trusted` holds for all its files, so each such folder gets a server of its own.
local M = {}

---@return string
local function store()
  return vim.fs.joinpath(vim.fn.stdpath('state') --[[@as string]], 'lowerlens', 'trusted.json')
end

---@return table<string, true>
local function folders()
  local ok, found = pcall(function()
    return vim.json.decode(table.concat(vim.fn.readfile(store())))
  end)
  return ok and type(found) == 'table' and found or {}
end

--- The trusted folder that holds a path, once its symbolic links are followed.
---@param path string?
---@return string?
function M.folder_of(path)
  local real = path and vim.uv.fs_realpath(path)
  if not real then
    return nil
  end
  local trusted = folders()
  return trusted[real] and real or vim.iter(vim.fs.parents(real)):find(function(folder)
    return trusted[folder]
  end)
end

--- Records a choice, and moves the open files to the server that now fits them.
---@param folder string A real path.
---@param trusted boolean
function M.set(folder, trusted)
  local all = folders()
  all[folder] = trusted or nil
  vim.fn.mkdir(vim.fs.dirname(store()), 'p')
  vim.fn.writefile({ vim.json.encode(all) }, store())
  for _, client in ipairs(vim.lsp.get_clients({ name = 'lowerlens' })) do
    for _, buf in ipairs(vim.tbl_keys(client.attached_buffers)) do
      if M.folder_of(vim.api.nvim_buf_get_name(buf)) ~= client.root_dir then
        vim.lsp.buf_detach_client(buf, client.id)
        vim.api.nvim_exec_autocmds('FileType', { group = 'nvim.lsp.enable', buffer = buf })
      end
    end
    if client.root_dir == folder and not trusted then
      client:stop()
    end
  end
end

return M
