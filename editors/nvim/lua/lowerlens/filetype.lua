--- Tells LLVM's files from others with the same extension.
local M = {}

local LINES_TO_READ = 200

---@param buf integer?
---@param rules { [1]: string, [2]: string|false }[] A Lua pattern and the file type that it proves.
---@param default string
---@return string?
local function first_match(buf, rules, default)
  -- A match by file name alone has no buffer.
  local lines = buf and buf > 0 and vim.api.nvim_buf_get_lines(buf, 0, LINES_TO_READ, false) or {}
  for _, line in ipairs(lines) do
    for _, rule in ipairs(rules) do
      if line:find(rule[1]) then
        return rule[2] or nil
      end
    end
  end
  return default
end

--- A `.ll` file is LLVM IR unless it reads as a Flex scanner or a LifeLines report.
---@param buf integer?
---@return string?
function M.ll(buf)
  return first_match(buf, {
    { '^;', 'llvm' },
    { '^target%s', 'llvm' },
    { '^define%s', 'llvm' },
    { '^declare%s', 'llvm' },
    { '^%%[%%{]', 'lex' },
    { '^%%top%s*{', 'lex' },
    { '^%%option%s+%a', 'lex' },
    { '^%%[sx]%s+[%a_]', 'lex' },
    { '^proc%s', 'lifelines' },
  }, 'llvm')
end

--- A `.mir` file is Machine IR unless it reads as a dump from rustc.
---@param buf integer?
---@return string?
function M.mir(buf)
  return first_match(buf, {
    { '^#', 'llvm-mir' },
    { '^%-%-%-', 'llvm-mir' },
    { '^//', false },
    { '^fn%s', false },
    { '^const%s', false },
    { '^static%s', false },
  }, 'llvm-mir')
end

return M
