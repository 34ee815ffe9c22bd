--- The subcommands of `:Lowerlens`.
local occupancy = require('lowerlens.occupancy')
local server = require('lowerlens.server')
local trust = require('lowerlens.trust')
local views = require('lowerlens.view')

local M = {}

local pick = server.pick

local LEVELS = { 'O0', 'O1', 'O2', 'O3' }
local SETTINGS = { 'engine=auto', 'engine=builtin', 'engine=llvm', 'llvm=', 'triple=', 'cpu=' }
local TRIALS = { 'amdgpu-agpr-alloc=', 'amdgpu-flat-work-group-size=', 'amdgpu-waves-per-eu=', 'cpu=', 'dynamic-lds=' }
local COMPLETION_MS = 500

---@class lowerlens.Call
---@field source integer
---@field argument string? What follows the subcommand.
---@field placement lowerlens.Placement

--- Ends the search for passes that is running, if there is one.
local cancel_passes = function() end

---@param stages { stage: string, title: string }[]
---@return { stage: string, title: string }[]
local function textual(stages)
  return vim.tbl_filter(function(stage)
    return stage.stage ~= 'cfg'
  end, stages)
end

---@param call lowerlens.Call
local function view(call)
  if call.argument then
    return views.open(call.source, { stage = call.argument }, call.placement)
  end
  server.ask(call.source, 'stages', {}, function(stages)
    pick('Stage', textual(stages), function(stage)
      views.open(call.source, { stage = stage.stage }, call.placement)
    end)
  end)
end

--- Opens the stage that the server lists first.
---@param call lowerlens.Call
local function default_view(call)
  server.ask(call.source, 'stages', {}, function(stages)
    views.open(call.source, { stage = stages[1] and stages[1].stage or 'asm' }, call.placement)
  end)
end

---@param source integer
---@return string[]
local function stage_names(source)
  local names
  local cancel = server.request(source, 'stages', {}, function(_, stages)
    names = vim.tbl_map(function(stage)
      return stage.stage
    end, textual(stages or {}))
  end)
  vim.wait(COMPLETION_MS, function()
    return names ~= nil
  end)
  cancel()
  return names or {}
end

---@param history boolean
---@return fun(call: lowerlens.Call)
local function passes(history)
  return function(call)
    cancel_passes()
    vim.api.nvim_echo({ { 'lowerlens: running the pipeline… (:Lowerlens cancel ends it)' } }, false, {})
    local params = { line = call.placement.line or 0, history = history, pipeline = call.argument }
    cancel_passes = server.ask(call.source, 'passes', params, function(found)
      vim.api.nvim_echo({}, false, {})
      if not found then
        return server.warn('Put the cursor in a function first.')
      elseif #found.passes == 0 then
        return server.warn(history and 'No pass changed this line.' or 'No pass changed this function.')
      end
      pick(history and 'Passes that changed this line' or 'Passes that changed the function', found.passes, function(pass)
        local placement = vim.tbl_extend('force', call.placement, { pinned = true, passes = found.passes })
        views.open(call.source, { stage = pass.stage, diff = true, pipeline = call.argument }, placement)
      end)
    end)
  end
end

---@param call lowerlens.Call
local function compare(call)
  local function open(against)
    local shown = views.find(call.source)
    local stage = shown and not shown.passes and not (shown.result or {}).marks and shown.request.stage or 'asm'
    views.open(call.source, { stage = stage, against = against }, call.placement)
  end
  if call.argument == 'global-isel' then
    return open({ globalIsel = true })
  elseif call.argument and call.argument:find('[/\\]') then
    return open({ llvm = vim.fs.abspath(vim.fs.normalize(call.argument)) })
  elseif call.argument then
    return open({ cpu = call.argument })
  end
  server.ask(call.source, 'status', {}, function(status)
    local choices = { { label = 'Another GPU…' }, { label = 'GlobalISel', against = { globalIsel = true } } }
    for _, toolchain in ipairs(status.toolchains) do
      choices[#choices + 1] = { label = toolchain.label, against = { llvm = toolchain.llvm } }
    end
    pick('Compare with', choices, function(choice)
      if choice.against then
        return open(choice.against)
      end
      vim.ui.input({ prompt = 'GPU, such as gfx1100: ' }, function(cpu)
        if cpu and cpu ~= '' then
          open({ cpu = cpu })
        end
      end)
    end)
  end)
end

---@param prompt string
---@param list 'targets'|'toolchains'
---@return fun(call: lowerlens.Call)
local function choose(prompt, list)
  return function(call)
    server.ask(call.source, 'status', {}, function(status)
      if #status[list] == 0 then
        return server.warn(status.problem or 'There is nothing to choose from.')
      end
      pick(prompt, status[list], function(item)
        server.ask(call.source, 'choose', { choice = item.choice, llvm = item.llvm }, require('lowerlens').refresh)
      end)
    end)
  end
end

---@param call lowerlens.Call
local function set(call)
  local name, value = (call.argument or ''):match('^(%a+)=(.*)$')
  if not vim.list_contains({ 'engine', 'llvm', 'triple', 'cpu' }, name) then
    return server.warn('Expected engine=, llvm=, triple= or cpu=, then a value, or nothing to unset it.')
  end
  if name == 'llvm' and value ~= '' then
    value = vim.fs.abspath(vim.fs.normalize(value))
  end
  require('lowerlens').configure({ [name] = value })
end

---@param call lowerlens.Call
local function grant_trust(call)
  local function grant(folder)
    local real = vim.uv.fs_realpath(vim.fs.normalize(folder))
    if not (real and vim.fn.isdirectory(real) == 1) then
      return server.warn(('`%s` is not a folder.'):format(folder))
    end
    trust.set(real, true)
  end
  if call.argument then
    return grant(call.argument)
  end
  local folder = vim.fs.root(call.source, '.git') or vim.fs.dirname(vim.api.nvim_buf_get_name(call.source))
  local choices = { { label = 'Cancel' }, { label = 'Trust ' .. folder, folder = folder } }
  pick('A RUN line can start any program.', choices, function(choice)
    if choice.folder then
      grant(choice.folder)
    end
  end)
end

---@param call lowerlens.Call
local function revoke_trust(call)
  local folder = trust.folder_of(call.argument and vim.fs.normalize(call.argument) or vim.api.nvim_buf_get_name(call.source))
  if not folder then
    return server.warn('This is in no trusted folder.')
  end
  trust.set(folder, false)
end

---@param call lowerlens.Call
local function run_test(call)
  local client, run = server.client(call.source), call.argument and tonumber(call.argument:match('^%d+$'))
  if not client then
    return server.warn('No server is attached to this buffer.')
  elseif call.argument and not run then
    return server.warn('Expected the number of a RUN line, or nothing for all.')
  end
  local argument = { uri = vim.uri_from_bufnr(call.source), run = run }
  client:exec_cmd({ title = 'Run test', command = 'lowerlens.test', arguments = { argument } }, { bufnr = call.source })
end

--- A subcommand that acts on the open view.
---@param action fun(view: lowerlens.View)
---@return fun(call: lowerlens.Call)
local function on_view(action)
  return function(call)
    local shown = views.find(call.source)
    if not shown then
      return server.warn('No view is open. Open one with :Lowerlens view.')
    end
    action(shown)
  end
end

---@param option 'diff'|'full'
---@return fun(call: lowerlens.Call)
local function toggle(option)
  return on_view(function(shown)
    local request = vim.tbl_extend('force', shown.request, { [option] = not shown.request[option] })
    if option == 'diff' then
      request.against = nil
    end
    shown:change(request)
  end)
end

---@param count integer
---@return fun(call: lowerlens.Call)
local function step(count)
  return on_view(function(shown)
    shown:step(count)
  end)
end

---@type table<string, { run: fun(call: lowerlens.Call), arguments: (string[]|fun(source: integer): string[])? }>
local SUBCOMMANDS = {
  view = { run = view, arguments = stage_names },
  asm = {
    run = function(call)
      views.open(call.source, { stage = 'asm' }, call.placement)
    end,
  },
  occupancy = { run = occupancy.open },
  peak = { run = occupancy.peak },
  try = { run = occupancy.try, arguments = TRIALS },
  apply = { run = occupancy.apply },
  test = { run = run_test },
  passes = { run = passes(false), arguments = LEVELS },
  history = { run = passes(true), arguments = LEVELS },
  next = { run = step(1) },
  previous = { run = step(-1) },
  compare = { run = compare, arguments = { 'global-isel' } },
  diff = { run = toggle('diff') },
  full = { run = toggle('full') },
  pin = {
    run = on_view(function(shown)
      shown.pinned = not shown.pinned
      shown:refresh()
    end),
  },
  cancel = {
    run = function(call)
      cancel_passes()
      local shown = views.find(call.source)
      if shown then
        shown:cancel()
      end
    end,
  },
  target = { run = choose('Target', 'targets') },
  toolchain = { run = choose('Toolchain', 'toolchains') },
  trust = { run = grant_trust },
  distrust = { run = revoke_trust },
  set = { run = set, arguments = SETTINGS },
}

---@return string[]
local function names()
  return vim.fn.sort(vim.tbl_keys(SUBCOMMANDS))
end

---@param command vim.api.keyset.create_user_command.command_args
function M.run(command)
  local name, argument = command.args:match('^(%S*)%s*(.-)%s*$')
  local subcommand = name == '' and { run = default_view } or SUBCOMMANDS[name]
  if not subcommand then
    return server.warn(('Unknown subcommand `%s`. The subcommands are %s.'):format(name, table.concat(names(), ', ')))
  end
  local source = views.source_of(vim.api.nvim_get_current_buf())
  local win = source == vim.api.nvim_get_current_buf() and vim.api.nvim_get_current_win() or vim.fn.bufwinid(source)
  local mods = command.smods
  subcommand.run({
    source = source,
    argument = argument ~= '' and argument or nil,
    placement = {
      line = not command.bang and math.max(0, vim.fn.line('.', win) - 1) or nil,
      mods = (mods.vertical or mods.horizontal or mods.split ~= '' or mods.tab >= 0) and mods or nil,
    },
  })
end

---@param typed string The command line up to the cursor.
---@return string[]
function M.complete(typed)
  local words = vim.split(typed:match('Low%a*!?%s+(.*)$') or '', '%s+')
  local candidates = #words == 1 and names() or #words == 2 and (SUBCOMMANDS[words[1]] or {}).arguments or {}
  if type(candidates) == 'function' then
    candidates = candidates(views.source_of(vim.api.nvim_get_current_buf()))
  end
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, words[#words])
  end, candidates)
end

return M
