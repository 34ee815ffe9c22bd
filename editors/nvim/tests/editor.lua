--- Drives a second Neovim by its keys, so that its main loop and its autocommands really run.
local PATIENCE_MS = tonumber(vim.env.LOWERLENS_TEST_PATIENCE_MS) or 120000
local PLUGIN = vim.fs.normalize(vim.fs.abspath(debug.getinfo(1, 'S').source:sub(2)) .. '/../..')

---@class lowerlens.test.Editor
---@field folder string A temporary working directory that holds the examples.
---@field private channel integer
local Editor = {}
Editor.__index = Editor

--- Starts Neovim with nothing but the plugin.
---@return lowerlens.test.Editor
function Editor.start()
  local folder = vim.fn.tempname()
  vim.fn.mkdir(folder)
  for name in vim.fs.dir(PLUGIN .. '/../../examples') do
    assert(vim.uv.fs_copyfile(PLUGIN .. '/../../examples/' .. name, folder .. '/' .. name))
  end
  local setup = ('lua vim.opt.runtimepath:prepend(%q)'):format(PLUGIN)
  local command = { vim.v.progpath, '--clean', '-n', '--embed', '--headless', '--cmd', setup }
  local editor = setmetatable({ folder = folder }, Editor)
  editor.channel = vim.fn.jobstart(command, { rpc = true, cwd = folder, env = { XDG_STATE_HOME = vim.fn.tempname() } })
  editor:run(function()
    vim.o.columns, vim.o.lines, vim.o.cmdheight = 260, 60, 4
    vim.g.notified = ''
    vim.notify = function(message)
      vim.g.notified = vim.g.notified .. message .. '\n'
    end
  end)
  return editor
end

function Editor:stop()
  vim.fn.jobstop(self.channel)
  vim.fn.jobwait({ self.channel })
end

--- Runs a function in the editor. It cannot use the test's local variables, only its arguments.
---@param action function
---@return any
function Editor:run(action, ...)
  return vim.rpcrequest(self.channel, 'nvim_exec_lua', 'return loadstring((...))(select(2, ...))', { string.dump(action), ... })
end

---@param keys string
function Editor:type(keys)
  vim.rpcrequest(self.channel, 'nvim_input', keys)
end

---@param name string
---@param lines string[]
function Editor:write(name, lines)
  vim.fn.writefile(lines, self.folder .. '/' .. name)
end

---@return string
function Editor:screen()
  return self:run(function()
    vim.cmd.redraw()
    local rows = {}
    for row = 1, vim.o.lines do
      local cells = {}
      for column = 1, vim.o.columns do
        cells[column] = vim.fn.screenstring(row, column)
      end
      rows[row] = table.concat(cells):gsub('%s+$', '')
    end
    return table.concat(rows, '\n')
  end)
end

--- Fails if the editor has reported an error.
function Editor:check()
  local message = vim.rpcrequest(self.channel, 'nvim_get_vvar', 'errmsg')
  assert(message == '', message)
end

--- Waits until `probe` gives a true value, and returns it.
---@param what string
---@param probe fun(): any
---@return any
function Editor:eventually(what, probe)
  local deadline = vim.uv.now() + PATIENCE_MS
  while vim.uv.now() < deadline do
    self:check()
    local value = probe()
    if value and value ~= vim.NIL then
      return value
    end
    vim.wait(50)
  end
  error(('gave up waiting for %s:\n%s\n%s'):format(what, self:screen(), self:notified()), 2)
end

---@return string
function Editor:notified()
  return vim.rpcrequest(self.channel, 'nvim_get_var', 'notified')
end

--- Waits until the screen shows some text.
---@param text string
function Editor:see(text)
  self:eventually(text, function()
    return self:screen():find(text, 1, true)
  end)
end

--- Opens a file and waits until the server has answered for it.
---@param name string
function Editor:open(name)
  self:run(function(file)
    vim.cmd.edit(file)
  end, name)
  self:eventually('the status', function()
    return self:status() ~= ''
  end)
end

---@return string
function Editor:status()
  return self:run(function()
    return require('lowerlens').status()
  end)
end

--- Puts the cursor where some text starts.
---@param text string
function Editor:go(text)
  self:run(function(wanted)
    vim.fn.cursor(1, 1)
    assert(vim.fn.search('\\V' .. wanted, 'c') > 0, wanted .. ' is not in the buffer')
  end, text)
end

--- Hovers until the pop-up holds `expected`, since a hover answers with what is ready.
---@param text string Where to hover.
---@param expected string A Lua pattern.
---@return string # The pop-up's text.
function Editor:hover(text, expected)
  self:go(text)
  return self:eventually('a hover with ' .. expected, function()
    local shown = self:run(function()
      local win = vim.b.lsp_floating_preview
      if win and vim.api.nvim_win_is_valid(win) then
        return table.concat(vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(win), 0, -1, false), '\n')
      end
    end)
    if shown ~= vim.NIL and shown:find(expected) then
      return shown
    end
    self:run(function()
      if not next(vim.tbl_filter(function(request)
        return request.method == 'textDocument/hover'
      end, vim.lsp.get_clients()[1].requests)) then
        vim.lsp.buf.hover({ focus = false })
      end
    end)
  end)
end

---@class lowerlens.test.Pane
---@field text string
---@field bar string The title bar, as drawn.
---@field linked string The highlighted lines.
---@field cursor string The cursor's line.
---@field top integer

--- Waits until the window with a view, or the one with its source, passes a check.
---@param side 'view'|'source'
---@param what string
---@param check fun(pane: lowerlens.test.Pane): any
---@return lowerlens.test.Pane
function Editor:pane(side, what, check)
  return self:eventually(what, function()
    local pane = self:run(function(is_view)
      for _, win in ipairs(vim.api.nvim_tabpage_list_wins(0)) do
        local buf = vim.api.nvim_win_get_buf(win)
        if (vim.bo[buf].filetype == 'lowerlens') == is_view then
          local lines = vim.api.nvim_buf_get_lines(buf, 0, -1, false)
          local marks = vim.api.nvim_buf_get_extmarks(buf, vim.api.nvim_create_namespace('lowerlens.links'), 0, -1, {})
          return {
            text = table.concat(lines, '\n'),
            bar = vim.api.nvim_eval_statusline(vim.wo[win].winbar, { winid = win, maxwidth = 1000 }).str,
            linked = vim.iter(marks):fold('', function(all, mark)
              return all .. lines[mark[2] + 1] .. '\n'
            end),
            cursor = lines[vim.fn.line('.', win)],
            top = vim.fn.line('w0', win),
          }
        end
      end
    end, side == 'view')
    return pane ~= vim.NIL and check(pane) and pane
  end)
end

--- Waits until the view is current and its text matches a Lua pattern.
---@param pattern string
---@return lowerlens.test.Pane
function Editor:view(pattern)
  return self:pane('view', 'a view with ' .. pattern, function(pane)
    return pane.text:find(pattern) and not pane.bar:find('running') and not pane.bar:find('stale')
  end)
end

--- Makes the next picker take the first item whose label matches a Lua pattern.
---@param pattern string
function Editor:will_pick(pattern)
  self:run(function(wanted)
    vim.ui.select = function(items, options, picked)
      picked(assert(vim.iter(items):find(function(item)
        return options.format_item(item):find(wanted)
      end)))
    end
  end, pattern)
end

return Editor
