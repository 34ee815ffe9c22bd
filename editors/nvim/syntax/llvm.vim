" LLVM IR. Words are told apart by position, so a new opcode or attribute needs no change here.
if exists('b:current_syntax')
  finish
endif

syntax case match
syntax sync maxlines=1

" Of the matches that start in one column, the last defined wins.
syntax match llvmWord /\<[a-z_][a-zA-Z0-9_]*\>/
syntax match llvmOpcode /\%(^\s\+\|^\s\+%\S\+ = \|^%\S\+ = \|^\)\@80<=\%(\%(tail\|musttail\|notail\) \)\=[a-z_]\+\>/
syntax match llvmOpcode /#dbg_\w\+/
syntax match llvmType /\<\%(i\d\+\|void\|half\|bfloat\|float\|double\|fp128\|x86_fp80\|ppc_fp128\|x86_amx\|ptr\|label\|token\|metadata\|opaque\)\>/
syntax match llvmConstant /\<\%(true\|false\|null\|none\|undef\|poison\|zeroinitializer\)\>/
syntax match llvmNumber /-\=\<\%([us]\=0x[KLMHR]\=\x\+\|\d\+\%(\.\d*\%([eE][-+]\=\d\+\)\=\)\=\)\>/
syntax match llvmString /\%(\<c\)\="[^"]*"/
syntax match llvmLocal /%\%([-a-zA-Z$._0-9]\+\|"[^"]*"\)/
syntax match llvmGlobal /[@$]\%([-a-zA-Z$._0-9]\+\|"[^"]*"\)/
syntax match llvmMetadata /[!#^]\d\+\|![-a-zA-Z$._][-a-zA-Z$._0-9]*/
syntax match llvmLabel /^\s*\zs\%([-a-zA-Z$._0-9]\+\|"[^"]*"\):/
syntax match llvmComment /;.*/ contains=llvmDirective
syntax region llvmComment start=+/\*+ end=+\*/+
syntax match llvmDirective /\%(; *\)\@8<=[A-Z][-A-Z0-9_]*:/ contained

highlight default link llvmOpcode Statement
highlight default link llvmType Type
highlight default link llvmConstant Constant
highlight default link llvmNumber Number
highlight default link llvmString String
highlight default link llvmLocal Identifier
highlight default link llvmGlobal Function
highlight default link llvmMetadata Comment
highlight default link llvmLabel Label
highlight default link llvmComment Comment
highlight default link llvmDirective SpecialComment

let b:current_syntax = 'llvm'
