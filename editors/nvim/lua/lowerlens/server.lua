--- Finds the server and sends it requests. The methods are described in docs/protocol.md.
local M = {}

local ErrorCodes = vim.lsp.protocol.ErrorCodes

--- The release archive keeps the server in bin/ and this file in editors/nvim/lua/lowerlens/.
local BUNDLED = vim.fs.normalize(debug.getinfo(1, 'S').source:sub(2) .. '/../../../../../bin/lowerlens')

--- The server that came with the plugin, or else the one on PATH.
---@return string?
function M.find()
  local path = vim.fn.executable(BUNDLED) == 1 and BUNDLED or vim.fn.exepath('lowerlens')
  return path ~= '' and path or nil
end

--- Why the configured server cannot start, if it cannot.
---@return string?
function M.missing()
  local cmd = vim.lsp.config.lowerlens.cmd
  if type(cmd) == 'table' and vim.fn.executable(cmd[1]) == 0 then
    return ('The server `%s` was not found. Run scripts/install in a lowerlens checkout, or see :help lowerlens-setup.'):format(
      cmd[1]
    )
  end
end

---@param message string
function M.warn(message)
  vim.notify('lowerlens: ' .. message, vim.log.levels.WARN)
end

--- Lets the user pick one of `items`, each shown by its label or title.
---@generic T
---@param prompt string
---@param items T[]
---@param picked fun(item: T)
function M.pick(prompt, items, picked)
  local function format(item)
    return item.label or item.title
  end
  vim.ui.select(items, { prompt = prompt, format_item = format, kind = 'lowerlens' }, function(item)
    if item then
      picked(item)
    end
  end)
end

---@param buf integer
---@return vim.lsp.Client?
function M.client(buf)
  return vim.lsp.get_clients({ name = 'lowerlens', bufnr = buf })[1]
end

--- Replaces JSON's null by nil, in place.
---@generic T
---@param value T
---@return T?
local function without_nulls(value)
  if type(value) == 'table' then
    for key, item in pairs(value) do
      value[key] = without_nulls(item)
    end
  elseif value == vim.NIL then
    return nil
  end
  return value
end

---@class lowerlens.Failure
---@field message string
---@field superseded boolean The text changed, or the server dropped the request: ask again.

--- Sends `lowerlens/METHOD` about a buffer. `done` is never called after cancellation.
---@param buf integer
---@param method string
---@param params table
---@param done fun(failure: lowerlens.Failure?, result: any)
---@return fun() cancel
function M.request(buf, method, params, done)
  local client = M.client(buf)
  local waiting = true
  local function answer(err, result)
    if waiting then
      waiting = false
      local superseded = err and (err.code == ErrorCodes.ContentModified or err.code == ErrorCodes.RequestCancelled)
      done(err and { message = err.message, superseded = superseded }, without_nulls(result))
    end
  end
  local id
  if client then
    params = vim.tbl_extend('force', params, { uri = vim.uri_from_bufnr(buf) })
    id = select(2, client:request('lowerlens/' .. method, params, answer, buf))
  end
  if not id then
    local message = M.missing() or 'No server is attached to this buffer. Open a .ll or .mir file, or see :checkhealth lowerlens.'
    vim.schedule(function()
      answer({ message = message })
    end)
  end
  return function()
    if waiting and client and id and not client:is_stopped() then
      client:cancel_request(id)
    end
    waiting = false
  end
end

--- Like `request`, for a command that the user gave: a failure is shown.
---@param buf integer
---@param method string
---@param params table
---@param done fun(result: any)
---@return fun() cancel
function M.ask(buf, method, params, done)
  return M.request(buf, method, params, function(failure, result)
    if not failure then
      done(result)
    elseif not failure.superseded then
      M.warn(failure.message)
    end
  end)
end

return M
