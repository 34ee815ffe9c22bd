--- Draws a side view: its text, its title bar and the lines linked to the cursor.
local api = vim.api

local M = {}

local TEXT = api.nvim_create_namespace('lowerlens.text')
local LINKS = api.nvim_create_namespace('lowerlens.links')
local LEVELS = { normal = 'LowerlensPressure', high = 'LowerlensPressureHigh', peak = 'LowerlensPressurePeak' }
local SHORTEST_TITLE = 20

--- Breaks a message into comment lines that fit a window.
---@param message string
---@param width integer
---@param lines string[] Receives the lines.
local function wrap(message, width, lines)
  local line = ';'
  for word in message:gmatch('%S+') do
    if #line > 1 and vim.fn.strdisplaywidth(line .. ' ' .. word) > width then
      lines[#lines + 1] = line
      line = ';'
    end
    line = line .. ' ' .. word
  end
  lines[#lines + 1] = line
end

--- Replaces a buffer's text, leaving each of its windows scrolled as it was.
---@param buf integer
---@param lines string[]
local function replace(buf, lines)
  local saved = {}
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    saved[win] = api.nvim_win_call(win, vim.fn.winsaveview)
  end
  vim.bo[buf].modifiable = true
  api.nvim_buf_set_lines(buf, 0, -1, false, lines)
  vim.bo[buf].modifiable = false
  for win, position in pairs(saved) do
    api.nvim_win_call(win, function()
      vim.fn.winrestview(position)
    end)
  end
end

--- Writes the result under its notes, or the problem when there is no result.
---@param view lowerlens.View
---@return integer # The number of lines above the result's text.
function M.text(view)
  local result = view.result
  local lines = {}
  local width = math.max(40, vim.fn.winwidth(vim.fn.win_findbuf(view.buf)[1] or 0) - 1)
  for _, note in ipairs(result and result.notes or { view.problem }) do
    wrap(note, width, lines)
  end
  local header = #lines
  if result then
    vim.list_extend(lines, vim.split(result.text:gsub('\r?\n$', ''), '\r?\n'))
    if vim.bo[view.buf].syntax ~= result.language then
      vim.bo[view.buf].syntax = result.language
    end
  end
  replace(view.buf, lines)
  api.nvim_buf_clear_namespace(view.buf, TEXT, 0, -1)
  api.nvim_buf_set_extmark(view.buf, TEXT, 0, 0, { end_row = header, hl_group = 'LowerlensNote', strict = false })
  if result and view.problem then
    api.nvim_buf_set_extmark(view.buf, TEXT, header, 0, { end_row = #lines, hl_group = 'LowerlensStale', strict = false })
  end
  return header
end

--- Keeps a name from the file from being read as a 'statusline' expression.
---@param text string
---@return string
local function literal(text)
  return (text:gsub('%c+', ' '):gsub('%%', '%%%%'))
end

--- The state, the stage, and its engine and target. A long function name gives way to the rest.
---@param view lowerlens.View
---@param width integer
---@return string
local function winbar(view, width)
  local result = view.result
  if result and view.problem then
    return '%#LowerlensProblem# stale: ' .. literal(view.problem) .. '%<'
  end
  local state = (view.busy and ' running…' or '') .. (view.pinned and ' pinned' or '')
  local title, provenance = view.request.stage, ''
  if result then
    title, provenance = result.title .. (result['function'] and ' · @' .. result['function'] or ''), result.provenance
  end
  local room = math.max(SHORTEST_TITLE, width - vim.fn.strdisplaywidth(state .. provenance) - 4)
  if vim.fn.strchars(title) > room then
    title = vim.fn.strcharpart(title, 0, room - 1) .. '…'
  end
  return ('%%#LowerlensProblem#%s%%* %s  %%=%s%%<'):format(state, literal(title), literal(provenance))
end

---@param view lowerlens.View
function M.bar(view)
  for _, win in ipairs(vim.fn.win_findbuf(view.buf)) do
    vim.wo[win][0].winbar = winbar(view, api.nvim_win_get_width(win))
  end
end

--- Draws a view's marks before the lines of its source, in place of those it drew before.
---@param view lowerlens.View
---@param marks [integer, string, string][]
function M.margin(view, marks)
  if not api.nvim_buf_is_loaded(view.source) then
    return
  end
  local namespace = api.nvim_create_namespace('lowerlens.margin.' .. view.buf)
  api.nvim_buf_clear_namespace(view.source, namespace, 0, -1)
  for _, mark in ipairs(marks) do
    api.nvim_buf_set_extmark(view.source, namespace, mark[1], 0, {
      virt_text = { { mark[2], LEVELS[mark[3]] } },
      virt_text_pos = 'inline',
      right_gravity = false,
      strict = false,
    })
  end
end

--- Highlights lines of a buffer in place of those highlighted before.
---@param buf integer
---@param lines table<integer, boolean> For each line, from 0, whether its link is inferred.
function M.highlight(buf, lines)
  if not api.nvim_buf_is_loaded(buf) then
    return
  end
  api.nvim_buf_clear_namespace(buf, LINKS, 0, -1)
  for line, inferred in pairs(lines) do
    api.nvim_buf_set_extmark(buf, LINKS, line, 0, {
      line_hl_group = inferred and 'LowerlensInferred' or 'LowerlensLinked',
      strict = false,
    })
  end
end

--- The line to go to among linked ones: the first whose link is certain, or else the first.
---@param lines table<integer, boolean>
---@return integer?
function M.best(lines)
  local sorted = vim.tbl_keys(lines)
  table.sort(sorted)
  return vim.iter(sorted):find(function(line)
    return not lines[line]
  end) or sorted[1]
end

--- Moves the cursor of a buffer's windows in this tab to linked lines, scrolling only if it must.
---@param buf integer
---@param lines table<integer, boolean>
function M.reveal(buf, lines)
  local line = M.best(lines)
  for _, win in ipairs(line and api.nvim_tabpage_list_wins(0) or {}) do
    if api.nvim_win_get_buf(win) == buf then
      api.nvim_win_call(win, function()
        local hidden = line + 1 < vim.fn.line('w0') or line + 1 > vim.fn.line('w$')
        vim.fn.cursor(line + 1, 1)
        if hidden then
          vim.cmd('normal! zz')
        end
      end)
    end
  end
end

return M
