--- The commands of the occupancy view.
local server = require('lowerlens.server')
local views = require('lowerlens.view')

local M = {}

local STAGE = 'occupancy'
local PROMPT = 'KEY=VALUE, a GPU, or dynamic-lds=BYTES: '

---@param source integer
---@return lowerlens.View?
local function find(source)
  local shown = views.find(source)
  return shown and shown.request.stage == STAGE and shown or nil
end

---@param source integer
---@return string[]
local function trials_of(source)
  local shown = find(source)
  return shown and shown.request.trials or {}
end

--- Opens the view once the server has taken `trials`, so that a mistyped one never enters it.
---@param call lowerlens.Call
---@param trials string[]
---@param done fun(result: lowerlens.Result)?
local function show(call, trials, done)
  local request, shown = { stage = STAGE, trials = trials }, find(call.source)
  local name = shown and shown.result and shown.result['function']
  local function ask(subject, otherwise)
    server.ask(call.source, 'view', vim.tbl_extend('error', request, subject), function(result)
      if not result then
        return ask(otherwise)
      elseif shown and shown == find(call.source) then
        shown:change(request)
      else
        views.open(call.source, request, call.placement)
      end
      if done then
        done(result)
      end
    end)
  end
  local by_name = { ['function'] = name }
  ask(shown and shown.pinned and by_name or { line = call.placement.line }, by_name)
end

---@param call lowerlens.Call
function M.open(call)
  views.open(call.source, { stage = STAGE }, call.placement)
end

---@param call lowerlens.Call
function M.peak(call)
  show(call, trials_of(call.source), function(result)
    if not result.peak then
      return server.warn('This function has no peak to go to; the view says why.')
    end
    views.jump(call.source, result.peak)
  end)
end

---@param call lowerlens.Call
function M.try(call)
  local trials = trials_of(call.source)
  local function add(trial)
    if trial and trial ~= '' then
      show(call, vim.list_extend(vim.deepcopy(trials), { trial }))
    end
  end
  if call.argument then
    return add(call.argument)
  end
  show(call, trials, function(result)
    local choices = vim.tbl_map(function(trial)
      return { label = trial, trial = trial }
    end, result.suggestions)
    choices[#choices + 1] = { label = 'Another attribute, GPU or LDS size…' }
    choices[#choices + 1] = #trials > 0 and { label = 'Drop all trials', drops = true } or nil
    server.pick('What if', choices, function(choice)
      if choice.drops then
        show(call, {})
      elseif choice.trial then
        add(choice.trial)
      else
        vim.ui.input({ prompt = PROMPT }, add)
      end
    end)
  end)
end

---@param call lowerlens.Call
function M.apply(call)
  local shown, client = find(call.source), server.client(call.source)
  local actions = shown and shown:is_current() and shown.result.actions or {}
  if not client or #actions == 0 then
    return server.warn('No trial has an attribute to apply. Add one with :Lowerlens try.')
  end
  local function apply(action)
    vim.lsp.util.apply_workspace_edit(action.edit, client.offset_encoding)
    -- No event tells of a change to a buffer that is not the current one.
    views.refresh(call.source)
  end
  if #actions == 1 then
    apply(actions[1])
  else
    server.pick('Apply', actions, apply)
  end
end

return M
