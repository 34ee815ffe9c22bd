--- Files that the server asks to show, such as a test's output. Neovim would cover the source with them.
local api = vim.api

local M = {}

--- The window that still holds the last such file, or else a new one.
---@param buf integer
---@return integer
local function window_for(buf)
  return vim.iter(api.nvim_tabpage_list_wins(0)):find(function(win)
    local held = api.nvim_win_get_buf(win)
    return vim.w[win].lowerlens_shown == held and not vim.bo[held].modified
  end) or api.nvim_open_win(buf, false, { split = 'right' })
end

---@param params lsp.ShowDocumentParams
---@param context lsp.HandlerContext
---@return lsp.ShowDocumentResult
function M.show(params, context)
  local buf, origin = vim.uri_to_bufnr(params.uri), api.nvim_get_current_win()
  local win = window_for(buf)
  api.nvim_win_set_buf(win, buf)
  api.nvim_set_current_win(win)
  vim.w[win].lowerlens_shown = buf
  local result = vim.lsp.handlers['window/showDocument'](nil, vim.tbl_extend('force', params, { takeFocus = true }), context)
  if params.takeFocus ~= true then
    api.nvim_set_current_win(origin)
  end
  return result
end

return M
