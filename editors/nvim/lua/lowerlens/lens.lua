--- Keeps the cost lens current, which takes different calls in Neovim 0.11 and 0.12.
local codelens = vim.lsp.codelens

local M = {}

--- Asks for a buffer's lenses again.
---@param buf integer
---@param edited boolean Whether an edit is the only reason.
function M.refresh(buf, edited)
  if vim.g.lowerlens_lens == false then
    return
  elseif not codelens.enable then
    codelens.refresh({ bufnr = buf })
  elseif not edited then
    -- 0.12 follows edits, but does not redraw lenses that change while the text stays the same.
    codelens.enable(false, { bufnr = buf })
    codelens.enable(true, { bufnr = buf })
  end
end

return M
