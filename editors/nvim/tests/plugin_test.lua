---@type table<string, fun(editor: lowerlens.test.Editor)>
local tests = {}

tests['plugin: files that share an extension with LLVM are told apart'] = function(editor)
  local cases = {
    { 'empty.ll', {}, 'llvm' },
    { 'types.ll', { '%s = type { i32 }', '%option = type {}' }, 'llvm' },
    { 'scanner.ll', { '%{', '#include <stdio.h>', '%}' }, 'lex' },
    { 'triton.llir', { 'define void @f() {' }, 'llvm' },
    { 'test.mir', { '# RUN: llc', '---' }, 'llvm-mir' },
    { 'rustc.mir', { '// MIR for `main`', 'fn main() -> () {' }, '' },
  }
  for _, case in ipairs(cases) do
    editor:write(case[1], case[2])
    local found = editor:run(function(name)
      vim.cmd.edit(name)
      return vim.bo.filetype
    end, case[1])
    assert(found == case[3], ('%s was taken for "%s"'):format(case[1], found))
  end
end

tests['plugin: the syntax files colour each language'] = function(editor)
  local cases = {
    { 'llvm', '  %a = tail call i32 @"f;g"() ; why', { call = 'Opcode', i32 = 'Type', [';g'] = 'Global', why = 'Comment' } },
    { 'llvm-mir', '    %8:vcc(s1) = G_OR killed $sgpr0', { vcc = 'MirBank', G_OR = 'MirOpcode', sgpr0 = 'MirPhysical' } },
    { 'llvm-dag', '  t5: i64,ch = add t3, Constant:i64<8>', { t5 = 'DagNode', ch = 'DagType', add = 'DagOpcode' } },
    { 'amdgpu-asm', '\tv_add_u32 v[2:3], s12, 0x3ff', { v_add = 'Opcode', ['2:3'] = 'Vector', s12 = 'Scalar' } },
  }
  for _, case in ipairs(cases) do
    for word, group in pairs(case[3]) do
      local found = editor:run(function(language, line, column)
        vim.api.nvim_set_current_line(line)
        vim.bo.syntax = language
        return vim.fn.synIDattr(vim.fn.synID(1, column, 1), 'name')
      end, case[1], case[2], (case[2]:find(word, 1, true)))
      assert(vim.endswith(found, group), ('%s in %s is "%s"'):format(word, case[1], found))
    end
  end
end

tests['plugin: subcommands and stages complete, and each subcommand has help'] = function(editor)
  editor:open('kernel.ll')
  local function complete(line)
    return editor:run(function(typed)
      return vim.fn.getcompletion(typed, 'cmdline')
    end, line)
  end
  editor:eventually('the stages', function()
    return vim.list_contains(complete('vertical Lowerlens! view dag-'), 'dag-legal')
  end)
  local names = complete('Lowerlens ')
  assert(vim.list_contains(names, 'history'))
  local help = table.concat(editor:run(function()
    return vim.fn.readfile(vim.api.nvim_get_runtime_file('doc/lowerlens.txt', false)[1])
  end))
  for _, name in ipairs(names) do
    assert(help:find('*:Lowerlens-' .. name .. '*', 1, true), name .. ' has no help')
  end
end

tests['plugin: the health check names the toolchain'] = function(editor)
  editor:open('kernel.ll')
  editor:type(':checkhealth lowerlens<CR>')
  editor:see('lowerlens doctor')
  editor:see('kernel.ll: LLVM 22')
end

tests['plugin: a missing server gets one clear message'] = function(editor)
  editor:run(function()
    vim.lsp.config('lowerlens', { cmd = { vim.fs.abspath('absent'), 'lsp' } })
    vim.cmd.edit('kernel.ll')
    vim.cmd.edit('select.mir')
  end)
  local _, count = editor:notified():gsub('absent` was not found. Run scripts/install', '')
  assert(count == 1, editor:notified())
end

tests['safety: a RUN line that names a program, a plugin or an output runs and writes nothing'] = function(editor)
  local marker, program = editor.folder .. '/written', editor.folder .. '/program'
  editor:write('program', { '#!/bin/sh', 'touch ' .. marker })
  vim.fn.setfperm(program, 'rwx------')
  editor:write('run.ll', {
    ('; RUN: llc -mtriple=amdgcn -mcpu=gfx90a -load=%s -exec-on-ir-change=%s %%s -o %s'):format(program, program, marker),
    ('; RUN: %s | llc > %s'):format(program, marker),
    'define i32 @f(i32 %x) {',
    '  %y = add i32 %x, 1',
    '  ret i32 %y',
    '}',
  })
  editor:open('run.ll')
  editor:see('VGPR')
  editor:hover('%y = add', 'v_add_u32')
  editor:type(':Lowerlens asm<CR>')
  editor:view('v_add_u32')
  assert(not vim.uv.fs_stat(marker))
end

tests['safety: only a folder that the user trusts has a trusted server'] = function(editor)
  local function becomes(name, wanted)
    editor:eventually(('%s with trusted = %s'):format(name, wanted), function()
      return editor:run(function(file, trusted)
        local clients = vim.lsp.get_clients({ bufnr = vim.fn.bufnr(file) })
        return #clients == 1 and clients[1].settings.lowerlens.trusted == trusted
      end, name, wanted)
    end)
  end
  vim.fn.mkdir(editor.folder .. '/mine')
  editor:write('mine/own.ll', { 'declare void @f()' })
  editor:run(function()
    vim.lsp.config('lowerlens', { settings = { lowerlens = { trusted = true } } })
  end)
  editor:open('kernel.ll')
  editor:open('mine/own.ll')
  becomes('own.ll', false)
  editor:will_pick('^Trust .*mine$')
  editor:type(':Lowerlens trust<CR>')
  becomes('own.ll', true)
  becomes('kernel.ll', false)
  editor:type(':Lowerlens distrust<CR>')
  becomes('own.ll', false)
end

tests['safety: a name that holds an expression or Markdown stays text'] = function(editor)
  local name = "%{execute('let g:ran=1')}**b**"
  editor:write('name.ll', { ('define i32 @"%s"(i32 %%x) {'):format(name), '  ret i32 %x', '}' })
  editor:open('name.ll')
  editor:go('ret i32')
  editor:type(':Lowerlens view sroa<CR>')
  local bar = editor:view('ret i32').bar
  assert(bar:find(name, 1, true), bar)
  assert(editor:run(function()
    return vim.g.ran == nil
  end))
end

return tests
