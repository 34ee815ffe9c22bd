local server = require('lowerlens.server')
local trust = require('lowerlens.trust')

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
  -- One server without a root serves every file outside trusted folders, so that all share its cache.
  root_dir = function(buf, start)
    if vim.bo[buf].filetype ~= 'mir' or require('lowerlens.filetype').mir(buf) then
      start(trust.folder_of(vim.api.nvim_buf_get_name(buf)))
    end
  end,
  reuse_client = function(client, config)
    return client.name == config.name and client.root_dir == config.root_dir and not client:is_stopped()
  end,
  capabilities = { experimental = { lowerlensViews = true } },
  settings = { lowerlens = vim.empty_dict() },
  before_init = function(params, config)
    config.settings.lowerlens.trusted = trust.folder_of(config.root_dir) ~= nil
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
    ['window/showDocument'] = function(_, params, context)
      return require('lowerlens.shown').show(params, context)
    end,
    ['lowerlens/refresh'] = function()
      require('lowerlens').refresh()
    end,
  },
}
