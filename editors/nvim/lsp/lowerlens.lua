local server = require('lowerlens.server')

---@type vim.lsp.Config
return {
  cmd = { server.find() or 'lowerlens', 'lsp' },
  -- Away from the project, no relative path can make the server run one of its programs.
  cmd_cwd = vim.uv.os_homedir(),
  -- `mir` is the name that LLVM's own Vim files give to Machine IR.
  filetypes = { 'llvm', 'llvm-mir', 'mir' },
  get_language_id = function(_, filetype)
    return filetype == 'llvm' and 'llvm' or 'llvm-mir'
  end,
  -- One server without a root serves every file, so that all share its cache.
  root_dir = function(buf, start)
    if vim.bo[buf].filetype ~= 'mir' or require('lowerlens.filetype').mir(buf) then
      start()
    end
  end,
  capabilities = { experimental = { lowerlensViews = true } },
  settings = { lowerlens = vim.empty_dict() },
  before_init = function(params, config)
    params.initializationOptions = config.settings.lowerlens
  end,
  commands = {
    ['lowerlens.openView'] = function(command)
      local target = command.arguments[1] --[[@as { uri: string, stage: string, line: integer? }]]
      local line = type(target.line) == 'number' and target.line or nil
      require('lowerlens.view').open(vim.uri_to_bufnr(target.uri), { stage = target.stage }, { line = line })
    end,
  },
  handlers = {
    ['lowerlens/refresh'] = function()
      require('lowerlens').refresh()
    end,
  },
}
