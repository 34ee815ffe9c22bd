-- Usage: nvim --clean -l editors/nvim/tests/run.lua [PATTERN]
-- Runs the tests whose names match, each in a new Neovim, against the `lowerlens` on PATH.
local here = vim.fs.dirname(vim.fs.abspath(arg[0]))
local Editor = dofile(here .. '/editor.lua')

assert(vim.fn.executable('lowerlens') == 1, 'the tests need lowerlens on PATH; run scripts/test nvim')

local passed, failed = 0, 0
for _, file in ipairs(vim.fn.glob(here .. '/*_test.lua', false, true)) do
  for name, test in vim.spairs(dofile(file)) do
    if name:find(arg[1] or '') then
      local editor = Editor.start()
      local ok, problem = xpcall(function()
        test(editor)
        editor:check()
      end, debug.traceback)
      editor:stop()
      io.stdout:write(ok and ('ok    %s\n'):format(name) or ('FAIL  %s\n%s\n'):format(name, problem))
      io.stdout:flush()
      passed, failed = passed + (ok and 1 or 0), failed + (ok and 0 or 1)
    end
  end
end
io.stdout:write(('%d passed, %d failed\n'):format(passed, failed))
os.exit(failed == 0 and passed > 0 and 0 or 1)
