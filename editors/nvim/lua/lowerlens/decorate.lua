--- Highlight groups, and colour for the code in hovers.
local server = require('lowerlens.server')

local M = {}

local FENCES = { 'llvm', 'llvm-mir', 'llvm-dag', 'amdgpu-asm', 'llvm-asm' }
local FENCE_REGION = [[syntax region lowerlensFence start=/^\z(```\+\)%s$/ end=/^\z1$/ keepend contains=@lowerlensFence%d]]

--- A background that is tinted lightly enough for every colour of the syntax to stay readable.
---@param share number How much of the tint to mix into the normal background.
---@param fallback string The group to use where the colours are not known.
---@return vim.api.keyset.highlight
local function tinted(share, fallback)
  local ground = vim.api.nvim_get_hl(0, { name = 'Normal', link = false }).bg
  local tint = vim.api.nvim_get_hl(0, { name = 'DiagnosticHint', link = false }).fg
  if not (ground and tint and vim.o.termguicolors) then
    return { link = fallback }
  end
  local mixed = 0
  for _, unit in ipairs({ 0x10000, 0x100, 1 }) do
    local from, to = math.floor(ground / unit) % 0x100, math.floor(tint / unit) % 0x100
    mixed = mixed + math.floor(from + (to - from) * share) * unit
  end
  return { bg = mixed }
end

local function define_groups()
  local warm = vim.api.nvim_get_hl(0, { name = 'DiagnosticWarn', link = false })
  local groups = {
    LowerlensLinked = tinted(0.22, 'Visual'),
    LowerlensInferred = tinted(0.1, 'CursorLine'),
    LowerlensStale = { link = 'Comment' },
    LowerlensProblem = { link = 'DiagnosticWarn' },
    LowerlensNote = { link = 'DiagnosticInfo' },
    LowerlensLens = { link = 'DiagnosticHint' },
    LowerlensPressure = { link = 'Comment' },
    LowerlensPressureHigh = { link = 'DiagnosticWarn' },
    LowerlensPressurePeak = { link = 'DiagnosticError' },
    LowerlensDivergent = { fg = warm.fg, ctermfg = warm.ctermfg, italic = true },
    ['@lsp.mod.divergent'] = { link = 'LowerlensDivergent' },
    LowerlensFence = { nocombine = false },
  }
  for name, group in pairs(groups) do
    vim.api.nvim_set_hl(0, name, vim.tbl_extend('force', group, { default = true }))
  end
end

--- Neovim colours a hover's code only with a Tree-sitter parser, so lay the syntax files under it.
---@param buf integer
local function colour_hover(buf)
  local win = vim.fn.win_findbuf(buf)[1]
  local source = win and vim.w[win].lsp_floating_bufnr
  if not (source and server.client(source)) then
    return
  end
  vim.api.nvim_win_call(win, function()
    for index, language in ipairs(FENCES) do
      vim.b.current_syntax = nil
      vim.cmd(('syntax include @lowerlensFence%d syntax/%s.vim'):format(index, language))
      vim.cmd(FENCE_REGION:format(language, index))
    end
    vim.cmd('syntax sync fromstart')
    -- Tree-sitter's single colour for a code block would cover the syntax.
    vim.opt_local.winhighlight:append({ ['@markup.raw.block.markdown'] = 'LowerlensFence' })
  end)
end

---@param source integer A buffer to which the server has attached.
function M.attach(source)
  define_groups()
  -- The usual colour of a lens is too faint for figures that are meant to be read.
  vim.api.nvim_buf_call(source, function()
    vim.opt_local.winhighlight:append({ LspCodeLens = 'LowerlensLens' })
    -- The server knows functions, blocks and runs of CHECK lines. All start open.
    if vim.g.lowerlens_fold ~= false and vim.wo.foldmethod == 'manual' then
      vim.cmd('setlocal foldlevel=99 foldexpr=v:lua.vim.lsp.foldexpr() foldmethod=expr')
    end
  end)
  local group = vim.api.nvim_create_augroup('lowerlens.decorate', {})
  vim.api.nvim_create_autocmd('ColorScheme', { group = group, callback = define_groups })
  vim.api.nvim_create_autocmd('FileType', {
    group = group,
    pattern = 'markdown',
    callback = function(event)
      -- Tree-sitter starts after this event, and clears the syntax when it does.
      vim.schedule(function()
        colour_hover(event.buf)
      end)
    end,
  })
end

return M
