if vim.g.loaded_lowerlens then
  return
end
vim.g.loaded_lowerlens = true

if vim.fn.has('nvim-0.11') == 0 then
  vim.notify('lowerlens needs Neovim 0.11 or later.', vim.log.levels.ERROR)
  return
end

vim.filetype.add({
  extension = {
    llir = 'llvm',
    amdgcn = 'amdgpu-asm',
    ll = function(_, buf)
      return require('lowerlens.filetype').ll(buf)
    end,
    mir = function(_, buf)
      return require('lowerlens.filetype').mir(buf)
    end,
  },
})

vim.api.nvim_create_user_command('Lowerlens', function(call)
  require('lowerlens.commands').run(call)
end, {
  desc = 'Show what LLVM does to the function at the cursor',
  nargs = '*',
  bang = true,
  complete = function(_, line, position)
    return require('lowerlens.commands').complete(line:sub(1, position))
  end,
})

local group = vim.api.nvim_create_augroup('lowerlens', {})

vim.api.nvim_create_autocmd('LspAttach', {
  group = group,
  callback = function(event)
    if vim.lsp.get_client_by_id(event.data.client_id).name == 'lowerlens' then
      require('lowerlens').attach(event.buf)
    end
  end,
})

-- Neovim only logs a server that it cannot find.
vim.api.nvim_create_autocmd('FileType', {
  group = group,
  pattern = { 'llvm', 'llvm-mir' },
  callback = function()
    local problem = require('lowerlens.server').missing()
    if problem then
      vim.notify_once('lowerlens: ' .. problem, vim.log.levels.WARN)
    end
  end,
})

vim.lsp.enable('lowerlens')
