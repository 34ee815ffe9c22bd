" Machine IR: YAML documents that hold an IR module and machine functions, or bare instructions.
if exists('b:current_syntax')
  finish
endif

syntax include @llvmMirIr syntax/llvm.vim
syntax case match
syntax sync fromstart

syntax match llvmMirOpcode /\<\%([A-Z][A-Z0-9_]\w*\|t2\=[A-Z]\w\+\)\>/
syntax match llvmMirFlag /\<\%(implicit-def\|implicit\|def\|dead\|killed\|undef\|internal\|early-clobber\|renamable\|debug-use\|debug-location\|frame-setup\|frame-destroy\)\>/
syntax match llvmMirType /\<\%([spif]\d\+\|bf16\)\>/
syntax match llvmMirNumber /-\=\<\%(0x[KLMHR]\=\x\+\|\d\+\%(\.\d\+\%(e[-+]\=\d\+\)\=\)\=\)\>/
syntax match llvmMirString /"[^"]*"\|'[^']*'/
syntax match llvmMirKey /^[- ]*\zs\a[-A-Za-z0-9_]*:\%(\s\|$\)\@=/
syntax match llvmMirRegister /%[-a-zA-Z$._0-9]\+/ nextgroup=llvmMirBank
syntax match llvmMirBank /:\w\+/ contained
syntax match llvmMirPhysical /\$\w\+/
syntax match llvmMirGlobal /[@&]\%([-a-zA-Z$._0-9]\+\|"[^"]*"\)/
syntax match llvmMirBlock /%\=\<bb\.\d\+[-a-zA-Z$._0-9]*/
syntax match llvmMirMetadata /![-a-zA-Z._0-9]\+/
syntax match llvmMirComment /;.*\|\%(^\|\s\)\@1<=#.*/ contains=llvmMirDirective
syntax match llvmMirComment +/\*.\{-}\*/+
syntax match llvmMirDirective /\%([;#] *\)\@8<=[A-Z][-A-Z0-9_]*:/ contained
syntax match llvmMirMarker /^\%(---\|\.\.\.\)/
syntax region llvmMirModule matchgroup=llvmMirMarker start=/^--- *|.*/ end=/^\ze\%(\.\.\.\|---\)/ keepend contains=@llvmMirIr

highlight default link llvmMirOpcode Statement
highlight default link llvmMirFlag Comment
highlight default link llvmMirType Type
highlight default link llvmMirNumber Number
highlight default link llvmMirString String
highlight default link llvmMirKey Keyword
highlight default link llvmMirRegister Identifier
highlight default link llvmMirBank String
highlight default link llvmMirPhysical Special
highlight default link llvmMirGlobal Function
highlight default link llvmMirBlock Label
highlight default link llvmMirMetadata Comment
highlight default link llvmMirComment Comment
highlight default link llvmMirDirective SpecialComment
highlight default link llvmMirMarker Delimiter

let b:current_syntax = 'llvm-mir'
