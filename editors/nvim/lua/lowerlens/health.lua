--- `:checkhealth lowerlens`.
local server = require('lowerlens.server')

local M = {}

local DOCTOR_MS = 30000

local function check_toolchain()
  local config = vim.lsp.config.lowerlens
  if type(config.cmd) ~= 'table' then
    return vim.health.info('The server is started by a function, so `lowerlens doctor` was not run.')
  end
  vim.health.ok('Server: ' .. config.cmd[1])
  vim.health.start('lowerlens doctor')
  local command = { config.cmd[1], 'doctor' }
  local llvm = vim.tbl_get(config, 'settings', 'lowerlens', 'llvm')
  if llvm and llvm ~= '' then
    vim.list_extend(command, { '--llvm', llvm })
  end
  local doctor = vim.system(command, { text = true, cwd = config.cmd_cwd }):wait(DOCTOR_MS)
  local report = doctor.code == 0 and vim.health.info or vim.health.warn
  report(vim.trim(doctor.stdout .. doctor.stderr))
end

function M.check()
  vim.health.start('lowerlens')
  local missing = server.missing()
  if missing then
    return vim.health.error(missing)
  end
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    ---@type lowerlens.Status?
    local status = vim.b[buf].lowerlens_status
    if status and server.client(buf) then
      local name = vim.fn.fnamemodify(vim.api.nvim_buf_get_name(buf), ':~:.')
      local report = status.problem and vim.health.warn or vim.health.ok
      report(('%s: %s'):format(name, status.problem or require('lowerlens').status(buf)))
    end
  end
  check_toolchain()
end

return M
