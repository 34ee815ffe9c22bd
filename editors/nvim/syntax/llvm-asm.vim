" What llc prints for any target but AMDGPU.
if exists('b:current_syntax')
  finish
endif

syntax case match
syntax sync maxlines=1

syntax match llvmAsmNumber /[#$]\=-\=\<\%(0x\x\+\|\d\+\%(\.\d\+\)\=\)\>/
syntax match llvmAsmRegister /[%$]\l\w*\|\<\%(\l\d\+\|sp\|lr\|ra\|[xw]zr\|zero\)\>/
syntax match llvmAsmLabel /\.L[a-zA-Z0-9_.$]\+/
syntax match llvmAsmOpcode /^\s\+\zs\a[a-zA-Z0-9_.]*/
syntax match llvmAsmDirective /^\s*\zs\.\l[a-z0-9_.]*/
syntax match llvmAsmLabel /^[a-zA-Z_.$][a-zA-Z0-9_.$]*:/
syntax match llvmAsmString /"\%([^"\\]\|\\.\)*"/
syntax match llvmAsmComment +\%(;\|//\|\S\@1<!\%(##\=\|@\)\S\@!\).*+

highlight default link llvmAsmNumber Number
highlight default link llvmAsmRegister Identifier
highlight default link llvmAsmLabel Function
highlight default link llvmAsmOpcode Statement
highlight default link llvmAsmDirective PreProc
highlight default link llvmAsmString String
highlight default link llvmAsmComment Comment

let b:current_syntax = 'llvm-asm'
