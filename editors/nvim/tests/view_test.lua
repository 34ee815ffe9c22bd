---@type table<string, fun(editor: lowerlens.test.Editor)>
local tests = {}

---@param editor lowerlens.test.Editor
local function open_assembly(editor)
  editor:open('kernel.ll')
  editor:go('%sum = add i128')
  editor:type(':Lowerlens asm<CR>')
  editor:view('v_addc_co_u32')
end

tests['view: a kernel gets a lens, a diagnostic, and assembly that follows edits'] = function(editor)
  open_assembly(editor)
  editor:see('VGPR')

  editor:type(':%s/add i128 %count, %step/add i128 %count, %stpe/<CR>')
  editor:eventually('a diagnostic on the line', function()
    return editor:run(function()
      return #vim.diagnostic.get(0, { lnum = vim.fn.line('.') - 1, severity = vim.diagnostic.severity.ERROR }) > 0
    end)
  end)
  editor:pane('view', 'the last good result, marked as stale', function(pane)
    return pane.bar:find('stale') and pane.text:find('v_addc_co_u32')
  end)

  editor:type('ccsum = sub i128 %count, %step<Esc>I%<Esc>')
  assert(not editor:view('v_subb_co_u32').text:find('v_addc_co_u32'))
end

tests['lens: it follows edits, saves and settings'] = function(editor)
  editor:open('kernel.ll')
  editor:see('VGPRs 8')
  editor:type(':g/store i128/delete<CR>')
  editor:see('VGPRs 3 (-5)')
  editor:type(':write<CR>')
  editor:see('VGPRs 3 ·')
  editor:type(':Lowerlens set cpu=gfx1100<CR>')
  editor:see('occupancy 16')
end

tests['view: the cursor is linked both ways'] = function(editor)
  open_assembly(editor)
  editor:pane('view', 'the lines of the add', function(pane)
    return pane.linked:find('v_addc_co_u32') and not pane.linked:find('v_cndmask')
  end)
  editor:type(':%s/Each lane/A lane/ | write<CR>')
  editor:view('v_cndmask')
  editor:type('<C-w>l/v_cndmask<CR>')
  editor:pane('source', 'the select', function(pane)
    return pane.linked:find('%%mark = select') and pane.cursor:find('%%mark = select')
  end)
  editor:type('<CR>')
  editor:eventually('the jump to the source', function()
    return editor:run(function()
      return vim.bo.filetype == 'llvm'
    end)
  end)
end

tests['view: it follows the function at the cursor unless it is pinned'] = function(editor)
  open_assembly(editor)
  editor:go('store i32 0')
  assert(not editor:view('clear:').text:find('advance:'))
  editor:type(':Lowerlens pin<CR>')
  editor:go('%sum = add')
  editor:type(':%s/store i32 0,/store i32 42,/<CR>gg/%sum = add<CR>')
  assert(not editor:view('clear:.*42').text:find('advance:'))
  editor:type(':Lowerlens! asm<CR>')
  editor:view('advance:.*clear:')
end

tests['view: an edit keeps the scroll position'] = function(editor)
  open_assembly(editor)
  editor:type('<C-w>l12Gzt<C-w>h')
  editor:pane('view', 'the scrolled view', function(pane)
    return pane.top == 12
  end)
  editor:type(':%s/add i128/sub i128/<CR>')
  assert(editor:view('v_subb_co_u32').top == 12)
end

tests['view: a code action opens it, and keys switch to a diff or to directives'] = function(editor)
  editor:open('kernel.ll')
  editor:go('%sum = add i128')
  editor:will_pick('[Aa]ssembly')
  editor:type('gra')
  assert(not editor:view('v_addc_co_u32').text:find('%.amdhsa_'))
  editor:type('<C-w>lD')
  editor:view('%.amdhsa_')
  editor:type(':Lowerlens view sroa<CR>')
  assert(not editor:view('define.*@advance').text:find('= alloca'))
  editor:type('d')
  editor:view('\n%-%s*%%pair = alloca')
end

tests['view: the passes that changed a function can be stepped through'] = function(editor)
  editor:open('kernel.ll')
  editor:go('%sum = add i128')
  editor:will_pick('')
  editor:type(':Lowerlens passes<CR>')
  local first = editor:view('@@')
  editor:type(':Lowerlens next<CR>')
  editor:pane('view', 'the next pass', function(pane)
    return pane.text:find('@@') and pane.text ~= first.text
  end)
end

tests['view: a function can be compared across GPUs'] = function(editor)
  open_assembly(editor)
  editor:type(':Lowerlens compare gfx1100<CR>')
  editor:view('\n[-+]%s*v_add_co_ci_u32')
end

tests['view: a setting or a picked target applies without a restart'] = function(editor)
  open_assembly(editor)
  assert(editor:status():find('gfx942'), editor:status())
  editor:type(':Lowerlens set cpu=gfx1100<CR>')
  editor:view('v_add_co_ci_u32')
  editor:will_pick('gfx90a')
  editor:type(':Lowerlens set cpu=<CR>:Lowerlens target<CR>')
  editor:eventually('the new target', function()
    return editor:status():find('gfx90a')
  end)
end

tests['view: files from the server open beside the source, in one window'] = function(editor)
  editor:open('kernel.ll')
  for _, case in ipairs({ { '%sum = add', '@advance' }, { 'store i32 0', '@clear' } }) do
    editor:type('1<C-w>w')
    editor:go(case[1])
    editor:run(function()
      local argument = { uri = vim.uri_from_bufnr(0), line = vim.fn.line('.') - 1 }
      vim.lsp.get_clients()[1]:exec_cmd({ title = '', command = 'lowerlens.extract', arguments = { argument } })
    end)
    editor:eventually(case[2] .. ' beside the source', function()
      return editor:run(function(name)
        return vim.fn.winnr() == 2 and vim.fn.search(name, 'nw') > 0 and vim.fn.winnr('$') == 2
      end, case[2])
    end)
  end
end

tests['view: functions fold, and start open'] = function(editor)
  editor:open('kernel.ll')
  editor:go('store i32 0')
  editor:eventually('an open fold', function()
    return editor:run(function()
      return vim.fn.foldlevel('.') > 0 and vim.fn.foldclosed('.') == -1
    end)
  end)
end

tests['view: a test opens with its RUN line, and a command executes it'] = function(editor)
  editor:open('test.ll')
  editor:go('%scaled = mul')
  editor:type(':Lowerlens<CR>')
  assert(editor:view('shl i32').bar:find('RUN line'))
  editor:run(function(folder)
    require('lowerlens.trust').set(assert(vim.uv.fs_realpath(folder)), true)
  end, editor.folder)
  editor:type('ggO<Esc>')
  editor:see('Run line 2')
  editor:type(':Lowerlens test 2<CR>')
  editor:see('Run line 2: ✓ passed')
end

return tests
