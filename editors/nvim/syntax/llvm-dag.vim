" A SelectionDAG dump, with nodes such as `t5: i64 = add t3, t4`.
if exists('b:current_syntax')
  finish
endif

syntax case match
syntax sync maxlines=1

syntax match llvmDagLeaf /\<\u\w*\ze[:<]/
syntax match llvmDagOpcode /\%( = \)\@3<=\h\w*\%(::\w\+\)\=/
syntax match llvmDagType /\<\%(\%(\%(nx\)\=v\d\+\)\=\%([if]\|bf\)\d\+\|ch\|glue\|Untyped\)\>/
syntax match llvmDagNumber /-\=\<\%(0x\x\+\|\d\+\%(\.\d\+\%(e[-+]\=\d\+\)\=\)\=\)\>/
syntax match llvmDagNode /\<t\d\+\%(:\d\+\)\=\>/
syntax match llvmDagRegister /[%$][-a-zA-Z$._0-9]\+/
syntax match llvmDagGlobal /@\%([-a-zA-Z$._0-9]\+\|"[^"]*"\)/
syntax match llvmDagString /'[^']*'/
syntax match llvmDagComment /;.*\|# D:\d/

highlight default link llvmDagLeaf Constant
highlight default link llvmDagOpcode Statement
highlight default link llvmDagType Type
highlight default link llvmDagNumber Number
highlight default link llvmDagNode Identifier
highlight default link llvmDagRegister Special
highlight default link llvmDagGlobal Function
highlight default link llvmDagString String
highlight default link llvmDagComment Comment

let b:current_syntax = 'llvm-dag'
