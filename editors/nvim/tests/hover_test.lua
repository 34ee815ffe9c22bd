---@type table<string, fun(editor: lowerlens.test.Editor)>
local tests = {}

tests['hover: an alloca of a struct shows its SROA result, and the new one after an edit'] = function(editor)
  editor:open('kernel.ll')
  local before = editor:hover('%pair = alloca', 'SROA')
  assert(not before:find('store volatile'), before)
  editor:type(':%s/store i32 %mirror/store volatile i32 %mirror/<CR>')
  editor:hover('%pair = alloca', 'SROA.*alloca i32')
end

tests['hover: add i128 shows its two i64 halves, and the new ones after an edit'] = function(editor)
  editor:open('kernel.ll')
  editor:hover('%sum = add i128', 'v_addc_co_u32.*i64,glue = addc.*i64,glue = adde')
  editor:type(':%s/add i128/sub i128/<CR>')
  editor:hover('%sum = sub i128', 'v_subb_co_u32.*i64,glue = subc.*i64,glue = sube')
end

tests['hover: a select in IR shows its lane mask until its condition is divergent'] = function(editor)
  editor:open('kernel.ll')
  editor:hover('%mark = select', 'G_AMDGPU_COPY_VCC_SCC')
  editor:type(':%s/icmp eq i32 %mode, 0/icmp eq i32 %lane, 7/<CR>')
  local after = editor:hover('%mark = select', 'G_SELECT')
  assert(not after:find('G_AMDGPU_COPY_VCC_SCC'), after)
end

tests['hover: a select in MIR shows its lane mask until its condition is divergent'] = function(editor)
  editor:open('select.mir')
  editor:hover('%5:_(s32) = G_SELECT', 'G_AMDGPU_COPY_VCC_SCC')
  editor:type(':%s/intpred(eq), %0/intpred(eq), %1/<CR>')
  local after = editor:hover('%5:_(s32) = G_SELECT', 'G_SELECT')
  assert(not after:find('G_AMDGPU_COPY_VCC_SCC'), after)
end

tests['hover: code is coloured'] = function(editor)
  editor:open('kernel.ll')
  editor:hover('%sum = add i128', 'v_addc_co_u32')
  editor:eventually('the colour of an opcode', function()
    return editor:run(function()
      return vim.api.nvim_win_call(vim.b.lsp_floating_preview, function()
        local at = vim.fn.searchpos('^\\s*\\zsv_addc_co_u32', 'n')
        return vim.fn.synIDattr(vim.fn.synID(at[1], at[2], 1), 'name') == 'amdgpuOpcode'
      end)
    end)
  end)
end

tests['tokens: a divergent value is highlighted, and a uniform one is not'] = function(editor)
  editor:open('kernel.ll')
  local function is_divergent(text)
    editor:go(text)
    editor:screen()
    return editor:run(function()
      return vim.iter(vim.inspect_pos().semantic_tokens):any(function(token)
        return token.opts.hl_group_link == 'LowerlensDivergent'
      end)
    end)
  end
  editor:eventually('the highlight of %lane', function()
    return is_divergent('%lane = call')
  end)
  assert(not is_divergent('%forward = icmp'))
end

return tests
