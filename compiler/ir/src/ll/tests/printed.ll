source_filename = "every\0Aform"

target datalayout = "e-p3:32:32-A5"

module asm "nop"

%Pair = type <{ i8, [2 x %Inner] }>
%Inner = type { <2 x half>, ptr addrspace(3) }
%"an opaque" = type opaque

$group = comdat largest

@text = private unnamed_addr constant [3 x i8] c"\\\22\00", section "s", comdat($group), align 2
@numbers = global { float, float, double, x86_fp80, fp128, bfloat, i128 } { float 1.500000e+00, float 0x7FF4000000000000, double 0x3FD5555555555555, x86_fp80 0xK3FFF8000000000000000, fp128 0xL00000000000000013FFF000000000000, bfloat 0xR3F80, i128 -18446744073709551617 }
@shared = external thread_local(initialexec) addrspace(3) global %Pair, no_sanitize_address, !note !0 #0
@0 = weak_odr hidden global [2 x i64] [i64 ptrtoint (ptr getelementptr inbounds nuw inrange(-1, 2) (i8, ptr @text, i64 1) to i64), i64 sub (i64 ptrtoint (ptr blockaddress(@flow, %done) to i64), i64 1)]

@other = internal alias i8, ptr @text

declare !note !0 fastcc noundef range(i8 -1, 5) i8 @declared(ptr align 4 captures(address_is_null, ret: address, provenance) initializes((0, 4)), float nofpclass(nan pinf)) memory(read, argmem: readwrite) uwtable(sync)

define <2 x i32> @compute(i32 %a, <2 x i32> %0, ptr %p, ...) gc "shadow-stack" {
  %slot = alloca i32, i32 %a, align 4, addrspace(5)
  %2 = add nuw nsw i32 %a, -1
  %wide = zext nneg i32 %2 to i64
  %less = fcmp fast olt float 0.000000e+00, -2.500000e-01
  %field = getelementptr nusw %Pair, ptr %p, i64 %wide, i32 1
  %old = load atomic volatile i32, ptr %field syncscope("agent") acquire, align 4, !note !{}
  %pair = cmpxchg weak ptr %p, i32 %old, i32 0 acq_rel monotonic, align 4
  %won = extractvalue { i32, i1 } %pair, 1
  %most = atomicrmw volatile uinc_wrap ptr %p, i32 1 seq_cst, align 4
  fence release
  %next = va_arg ptr %p, i32
  %mixed = shufflevector <2 x i32> %0, <2 x i32> splat (i32 7), <2 x i32> <i32 3, i32 poison>
  %chosen = select i1 %won, <2 x i32> %mixed, <2 x i32> zeroinitializer
  %out = tail call i32 asm sideeffect "", "=r,r"(i32 %a) #0 [ "tag"(i32 1, ptr %p) ]
  ret <2 x i32> %chosen
}

define void @flow(i8 %k) personality ptr null !dbg !4 {
entry:
    #dbg_value(!DIArgList(i8 %k, i8 1), !5, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_convert, 8, DW_ATE_signed, DW_OP_stack_value), !6)
  switch i8 %k, label %done [
    i8 1, label %"a b"
  ], !dbg !6

"a b":
  invoke void (i8, ...) null(i8 1, i8 signext 2)
          to label %done unwind label %pad

pad:
  %caught = landingpad { ptr, i32 }
          cleanup
          filter [0 x ptr] zeroinitializer
  resume { ptr, i32 } %caught

done:
  %from = phi i1 [ true, %entry ], [ false, %"a b" ]
  ret void
}

define void @funclets() personality ptr null {
  callbr void asm "", "!i"()
          to label %1 [label %1]

1:
  invoke void @funclets()
          to label %end unwind label %dispatch

dispatch:
  %switch = catchswitch within none [label %handler] unwind label %clean

handler:
  %catch = catchpad within %switch [ptr null]
  catchret from %catch to label %end

clean:
  %pad = cleanuppad within none []
  cleanupret from %pad unwind to caller

end:
  unreachable
}

attributes #0 = { nounwind alignstack=8 "key"="value" "flag" }

!llvm.dbg.cu = !{!2}
!llvm.module.flags = !{!1}

!0 = distinct !{!0, null, !"text", !{i8 1}}
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = distinct !DICompileUnit(language: DW_LANG_C11, file: !3, emissionKind: FullDebug)
!3 = !DIFile(filename: "a.c", directory: "/")
!4 = distinct !DISubprogram(name: "flow", spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !2)
!5 = !DILocalVariable(name: "k", arg: 1, scope: !4)
!6 = !DILocation(line: 1, scope: !4)
