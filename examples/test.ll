; RUN: opt -passes=instcombine -S < %s | FileCheck %s --check-prefix=OPT
; RUN: llc -mtriple=amdgcn -mcpu=gfx942 < %s | FileCheck %s --check-prefix=GCN

define i32 @scale(i32 %x) {
; OPT-LABEL: @scale(
; OPT-NEXT: [[SCALED:%.*]] = shl i32 %x, 3
; OPT-NEXT: ret i32 [[SCALED]]
;
; GCN-LABEL: scale:
; GCN: v_lshlrev_b32_e32 v0, {{[0-9]+}}, v0
  %scaled = mul i32 %x, 8
  ret i32 %scaled
}
