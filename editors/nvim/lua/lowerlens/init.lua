--- The plugin's entry points. See `:help lowerlens`.
local decorate = require('lowerlens.decorate')
local lens = require('lowerlens.lens')
local server = require('lowerlens.server')
local view = require('lowerlens.view')

local M = {}

local SETTLE_MS = 300

---@class lowerlens.Status
---@field toolchain string?
---@field target string
---@field problem string?
---@field toolchains { label: string, llvm: string }[]
---@field targets { label: string, choice: any }[]

--- Asks again for a source buffer's status, and then for its lenses. In that order, the first
--- request for lenses cannot race with one that Neovim makes while it attaches the server.
---@param buf integer
---@param edited boolean Whether an edit is the only reason.
local function refresh_source(buf, edited)
  if not (vim.api.nvim_buf_is_loaded(buf) and server.client(buf)) then
    return
  end
  server.request(buf, 'status', {}, function(_, status)
    if vim.api.nvim_buf_is_loaded(buf) then
      vim.b[buf].lowerlens_status = status or vim.b[buf].lowerlens_status
      vim.cmd.redrawstatus({ bang = true })
      lens.refresh(buf, edited)
    end
  end)
end

--- Sets up a buffer to which the server has attached.
---@param buf integer
function M.attach(buf)
  decorate.attach(buf)
  local edits = 0
  vim.api.nvim_create_autocmd({ 'TextChanged', 'TextChangedI', 'BufWritePost' }, {
    group = vim.api.nvim_create_augroup('lowerlens.source.' .. buf, {}),
    buffer = buf,
    callback = function(event)
      edits = edits + 1
      local edit = edits
      vim.defer_fn(function()
        local saved = event.event == 'BufWritePost'
        if saved or edit == edits then
          refresh_source(buf, not saved)
        end
      end, SETTLE_MS)
    end,
  })
  vim.schedule(function()
    refresh_source(buf, false)
    view.refresh(buf)
  end)
end

--- Asks again for every view and status.
function M.refresh()
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    refresh_source(buf, false)
    view.refresh(buf)
  end
end

--- Changes settings of the running server, and of those started later.
---@param settings { engine: ('auto'|'builtin'|'llvm')?, llvm: string?, triple: string?, cpu: string? }
function M.configure(settings)
  vim.lsp.config('lowerlens', { settings = { lowerlens = settings } })
  for _, client in ipairs(vim.lsp.get_clients({ name = 'lowerlens' })) do
    local current = client.settings.lowerlens --[[@as table]]
    client.settings.lowerlens = vim.tbl_extend('force', current, settings, { trusted = current.trusted })
    client:notify('workspace/didChangeConfiguration', { settings = client.settings })
  end
end

--- The toolchain and target of a buffer, as plain text for a status line. Empty for other files.
---@param buf integer? The current buffer by default.
---@return string
function M.status(buf)
  ---@type lowerlens.Status?
  local status = vim.b[view.source_of(buf or vim.api.nvim_get_current_buf())].lowerlens_status
  if not status then
    return ''
  end
  return ('%s%s · %s'):format(status.problem and '⚠ ' or '', status.toolchain or 'no LLVM', status.target)
end

return M
