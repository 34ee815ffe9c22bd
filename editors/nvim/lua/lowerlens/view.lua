--- Side views: buffers that show one stage of a source buffer and keep up with it.
local render = require('lowerlens.render')
local server = require('lowerlens.server')

local api = vim.api

local M = {}

local TYPING_MS = 120

---@class lowerlens.Request
---@field stage string
---@field diff boolean?
---@field full boolean?
---@field against { cpu: string?, llvm: string?, globalIsel: boolean? }?
---@field pipeline string?
---@field trials string[]?

---@class lowerlens.Result
---@field function string?
---@field range [integer, integer]?
---@field title string
---@field provenance string
---@field language string
---@field text string
---@field links [integer, integer, boolean][] View line, source line, whether inferred.
---@field notes string[]
---@field marks [integer, string, string][]? Source line, text, level. Only the occupancy view has these four.
---@field peak integer?
---@field suggestions string[]?
---@field actions { title: string, edit: lsp.WorkspaceEdit }[]?

---@class lowerlens.Placement
---@field line integer? A source line, from 0, whose function is shown. Without it, the whole file.
---@field pinned boolean? Stay on that function when the cursor leaves it.
---@field passes { stage: string, title: string }[]? The list through which `step` moves.
---@field mods vim.api.keyset.parse_cmd.mods? Command modifiers that ask for a window of its own.

---@class lowerlens.View
---@field buf integer
---@field source integer
---@field request lowerlens.Request
---@field cursor integer? The source cursor's line.
---@field whole boolean? Show the whole file, wherever the cursor is.
---@field pinned boolean?
---@field passes { stage: string, title: string }[]?
---@field result lowerlens.Result? The last good result.
---@field problem string? Why the last request failed.
---@field busy boolean?
---@field private tick integer? The source's |b:changedtick| that the result is for.
---@field private fresh boolean? The next result is of a new request, so it is scrolled to the cursor.
---@field private header integer Lines above the result's text.
---@field private abort fun() Ends the waiting or running request.
local View = {}
View.__index = View

---@type table<integer, lowerlens.View> By the view's buffer.
local views = {}

--- Whether the result's links are true of the source as it is now.
---@return boolean
function View:is_current()
  return self.result ~= nil
    and not self.problem
    and api.nvim_buf_is_loaded(self.source)
    and self.tick == api.nvim_buf_get_changedtick(self.source)
end

--- The lines on the other side that are linked to a line.
---@param side 'source'|'view' Where `line` is.
---@param line integer?
---@return table<integer, boolean> # For each line, whether its link is inferred.
function View:linked(side, line)
  local lines = {}
  for _, link in ipairs(self:is_current() and self.result.links or {}) do
    local from, to = link[2], link[1] + self.header
    if side == 'view' then
      from, to = to, from
    end
    if from == line and lines[to] ~= false then
      lines[to] = link[3]
    end
  end
  return lines
end

---@param scroll boolean
function View:link_from_source(scroll)
  local lines = self:linked('source', self.cursor)
  render.highlight(self.source, {})
  render.highlight(self.buf, lines)
  -- A report is read from its top, so it does not scroll with the source.
  if scroll and not (self.result and self.result.marks) then
    render.reveal(self.buf, lines)
  end
end

function View:link_from_view()
  local lines = self:linked('view', vim.fn.line('.') - 1)
  local line = render.best(lines)
  -- Going back to the source is then no move, and leaves the view as it is.
  self.cursor = line or self.cursor
  render.highlight(self.source, lines)
  render.highlight(self.buf, self:linked('source', line))
  render.reveal(self.source, lines)
end

---@param problem string?
function View:settle(problem)
  self.busy, self.problem = false, problem
  self.header = render.text(self)
  render.margin(self, self:is_current() and self.result.marks or {})
  render.bar(self)
end

--- Asks for the function at the cursor or, where there is none, for what is already shown.
---@param by_line boolean
function View:send(by_line)
  if not api.nvim_buf_is_loaded(self.source) then
    return self:settle('The source was closed.')
  end
  local shown = self.result and self.result['function']
  local subject = by_line and { line = self.cursor } or { ['function'] = shown }
  local tick = api.nvim_buf_get_changedtick(self.source)
  self.abort = server.request(self.source, 'view', vim.tbl_extend('error', self.request, subject), function(failure, result)
    if failure and failure.superseded then
      self:refresh(TYPING_MS)
    elseif failure then
      self:settle(failure.message)
      self:link_from_source(false)
    elseif result then
      local moved = self.fresh or result['function'] ~= shown
      self.result, self.tick, self.fresh = result, tick, false
      self:settle(nil)
      if moved then
        render.reveal(self.buf, { [0] = false })
      end
      self:link_from_source(moved)
    elseif by_line then
      self:send(false)
    end
  end)
end

---@param delay integer? Milliseconds to wait for more typing.
function View:refresh(delay)
  self.abort()
  self.busy = true
  render.bar(self)
  local waiting = true
  self.abort = function()
    waiting = false
  end
  vim.defer_fn(function()
    if waiting then
      self:send(not self.whole and not (self.pinned and self.result and self.result['function']))
    end
  end, delay or 0)
end

--- Ends a long run. The view tries again after the next edit.
function View:cancel()
  if self.busy then
    self.abort()
    self:settle('Cancelled.')
  end
end

--- Shows the same function in another way.
---@param request lowerlens.Request
function View:change(request)
  self.request, self.fresh = request, true
  self:refresh()
end

--- Moves through the pipeline's passes.
---@param count integer
function View:step(count)
  for index, pass in ipairs(self.passes or {}) do
    if pass.stage == self.request.stage then
      local target = self.passes[math.max(1, math.min(#self.passes, index + count))]
      return self:change(vim.tbl_extend('force', self.request, { stage = target.stage }))
    end
  end
  server.warn('This view is not of a pass. Open one with :Lowerlens passes.')
end

function View:source_cursor_moved()
  local line = vim.fn.line('.') - 1
  if line == self.cursor then
    return
  end
  self.cursor = line
  local range = self.result and self.result.range
  local inside = range and range[1] <= line and line <= range[2] and not self.problem
  if not (self.whole or self.pinned or inside) then
    self:refresh(TYPING_MS)
  end
  self:link_from_source(true)
end

--- Goes to a line of a source, in its window if it has one.
---@param source integer
---@param line integer From 0.
function M.jump(source, line)
  if api.nvim_get_current_buf() ~= source and vim.fn.win_gotoid(vim.fn.bufwinid(source)) == 0 then
    api.nvim_open_win(source, true, { split = 'left' })
  end
  vim.cmd("normal! m'")
  vim.fn.cursor(line + 1, 1)
  vim.cmd('normal! ^')
end

function View:jump_to_source()
  local line = render.best(self:linked('view', vim.fn.line('.') - 1))
  if line then
    M.jump(self.source, line)
  end
end

function View:listen()
  local group = api.nvim_create_augroup('lowerlens.view.' .. self.buf, {})
  local function on(events, buf, action)
    api.nvim_create_autocmd(events, {
      group = group,
      buffer = buf,
      callback = function()
        action(self)
      end,
    })
  end
  on({ 'CursorMoved', 'CursorMovedI' }, self.source, View.source_cursor_moved)
  -- Writing changes |b:changedtick| too, and a server that has died answers nothing.
  on({ 'TextChanged', 'TextChangedI', 'TextChangedP', 'BufWritePost', 'BufUnload', 'LspDetach' }, self.source, function()
    self:refresh(TYPING_MS)
  end)
  on('CursorMoved', self.buf, View.link_from_view)
  on('BufWipeout', self.buf, function()
    self.abort()
    render.highlight(self.source, {})
    render.margin(self, {})
    api.nvim_del_augroup_by_id(group)
    views[self.buf] = nil
  end)

  local function map(keys, desc, action)
    vim.keymap.set('n', keys, action, { buffer = self.buf, desc = desc, nowait = true })
  end
  map('<CR>', 'Go to the source line', function()
    self:jump_to_source()
  end)
  map('q', 'Close the view', '<Cmd>bwipeout<CR>')
  map('s', 'Pick another stage', '<Cmd>Lowerlens view<CR>')
  map('d', 'Toggle the diff', '<Cmd>Lowerlens diff<CR>')
  map('D', 'Toggle debug info and directives', '<Cmd>Lowerlens full<CR>')
  map('p', 'Pin or unpin the function', '<Cmd>Lowerlens pin<CR>')
  map('P', 'Go to the peak of register pressure', '<Cmd>Lowerlens peak<CR>')
  map('t', 'Try an attribute, a GPU or an LDS size', '<Cmd>Lowerlens try<CR>')
  map('a', 'Apply an attribute that was tried', '<Cmd>Lowerlens apply<CR>')
  map(']]', 'Next pass', '<Cmd>Lowerlens next<CR>')
  map('[[', 'Previous pass', '<Cmd>Lowerlens previous<CR>')
  map('<C-c>', 'Cancel the run', '<Cmd>Lowerlens cancel<CR>')
end

---@param source integer
---@param mods vim.api.keyset.parse_cmd.mods?
---@return lowerlens.View
local function create(source, mods)
  local buf = api.nvim_create_buf(false, true)
  api.nvim_buf_set_name(buf, ('lowerlens://%d/%s'):format(buf, vim.fs.basename(api.nvim_buf_get_name(source))))
  vim.bo[buf].bufhidden = 'wipe'
  vim.bo[buf].modeline = false
  vim.bo[buf].modifiable = false
  vim.bo[buf].undolevels = -1
  vim.bo[buf].tabstop = 2

  local origin = api.nvim_get_current_win()
  vim.cmd.sbuffer({ buf, mods = mods or { vertical = true, split = 'belowright' } })
  local options = { number = false, relativenumber = false, wrap = false, list = false, spell = false, signcolumn = 'no' }
  for name, value in pairs(options) do
    vim.wo[0][0][name] = value
  end
  local view = setmetatable({ buf = buf, source = source, header = 0, abort = function() end }, View)
  views[buf] = view
  view:listen()
  vim.bo[buf].filetype = 'lowerlens'
  if api.nvim_win_get_tabpage(origin) == api.nvim_get_current_tabpage() then
    api.nvim_set_current_win(origin)
  end
  return view
end

--- The source of a view's buffer. Any other buffer is its own source.
---@param buf integer
---@return integer
function M.source_of(buf)
  local source = views[buf] and views[buf].source
  return source and api.nvim_buf_is_valid(source) and source or buf
end

--- The view under the cursor, or else the first in this tab that shows `source`.
---@param source integer
---@return lowerlens.View?
function M.find(source)
  for _, win in ipairs(vim.list_extend({ 0 }, api.nvim_tabpage_list_wins(0))) do
    local view = views[api.nvim_win_get_buf(win)]
    if view and view.source == source then
      return view
    end
  end
end

--- Shows a stage beside its source, in the view that is already open if there is one.
---@param source integer
---@param request lowerlens.Request
---@param placement lowerlens.Placement
function M.open(source, request, placement)
  local view = not placement.mods and M.find(source) or create(source, placement.mods)
  view.cursor, view.whole = placement.line, placement.line == nil
  view.pinned, view.passes = placement.pinned, placement.passes
  -- Another stage's text must not stand in for this one if it fails.
  view.request, view.result = request, nil
  view:settle(nil)
  view:change(request)
end

--- Asks again for each view of a source buffer.
---@param source integer
function M.refresh(source)
  for _, view in pairs(views) do
    if view.source == source then
      view:refresh()
    end
  end
end

return M
