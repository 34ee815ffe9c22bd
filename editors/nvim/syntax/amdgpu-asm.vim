" AMDGPU assembly. Scalar and vector registers differ in colour, and waits recede.
if exists('b:current_syntax')
  finish
endif

syntax case match
syntax sync maxlines=1

syntax match amdgpuNumber /-\=\<\%(0x\x\+\|\d\+\%(\.\d\+\)\=\)\>/
syntax match amdgpuVector /\<[va]\%(\d\+\>\%(\.[lh]\>\)\=\|\[\d\+\%(:\d\+\)\=\]\)/
syntax match amdgpuScalar /\<\%(s\|ttmp\)\%(\d\+\>\|\[\d\+\%(:\d\+\)\=\]\)/
syntax match amdgpuScalar /\<\%(\%(vcc\|exec\|flat_scratch\)\%(_lo\|_hi\)\=\|scc\|m0\|null\|off\)\>/
syntax match amdgpuLabel /\.L[a-zA-Z0-9_.$]\+/
syntax match amdgpuOpcode /\%(^\s*\|:: \)\@16<=\l[a-z0-9_.]*\>/
syntax match amdgpuDirective /^\s*\zs\.\l[a-z0-9_.]*/
syntax match amdgpuWait /^\s*\zss_\%(wait\|nop\|delay_alu\|clause\).*/
syntax match amdgpuLabel /^[a-zA-Z_.$][a-zA-Z0-9_.$]*:/
syntax match amdgpuString /"\%([^"\\]\|\\.\)*"/
syntax match amdgpuComment +\%(;\|//\).*+

highlight default link amdgpuNumber Number
highlight default link amdgpuVector Identifier
highlight default link amdgpuScalar String
highlight default link amdgpuLabel Function
highlight default link amdgpuOpcode Statement
highlight default link amdgpuDirective PreProc
highlight default link amdgpuWait Comment
highlight default link amdgpuString String
highlight default link amdgpuComment Comment

let b:current_syntax = 'amdgpu-asm'
