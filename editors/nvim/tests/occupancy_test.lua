---@type table<string, fun(editor: lowerlens.test.Editor)>
local tests = {}

tests['occupancy: spills are explained, tried away, and fixed with one action'] = function(editor)
  editor:open('spills.ll')
  editor:go('%lane = call')
  editor:type(':Lowerlens peak<CR>')
  editor:view('work%-group%s+size%s+of%s+1024')
  editor:pane('source', 'the cursor at the peak', function(pane)
    return pane.cursor:find('%%e = load')
  end)
  editor:see('▶   %e = load')

  editor:will_pick('size=1,512')
  editor:type(':Lowerlens try<CR>')
  editor:view('VGPR spills +[1-9]%d* +0 %(%-')
  editor:type(':Lowerlens try gfx1100<CR>')
  editor:view('Trial 2: cpu=gfx1100')

  editor:type(':Lowerlens apply<CR>')
  editor:view('VGPR spills +0 +0 ')
  local text = editor:pane('source', 'the attribute', function(pane)
    return pane.text:find('#1 = { "amdgpu%-flat%-work%-group%-size"="1,512"')
  end).text
  assert(text:find('@rotate[^\n]*#1 {') and text:find('@idle%(%) #0'), text)

  editor:type('u')
  editor:view('VGPR spills +[1-9]%d* +0 %(%-')
  editor:type('<C-w>lq')
  editor:eventually('the marks to go', function()
    return not editor:screen():find('█')
  end)
end

tests['occupancy: a trial that cannot be read is refused, and the others stay'] = function(editor)
  editor:open('spills.ll')
  editor:go('%lane = call')
  editor:type(':Lowerlens try gfx90a<CR>')
  editor:view('Trial 1: cpu=gfx90a')
  editor:type(':Lowerlens try dynamic-lds=much<CR>')
  editor:eventually('a warning', function()
    return editor:notified():find('needs a number of bytes')
  end)
  editor:view('Trial 1: cpu=gfx90a')
end

return tests
