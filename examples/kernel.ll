; Each lane adds a 128-bit step to its own counter.
; Hover over %pair, %sum and %mark to see what LLVM makes of them.
target triple = "amdgcn-amd-amdhsa"

%Pair = type { i32, i32 }

define amdgpu_kernel void @advance(ptr addrspace(1) %counters, ptr addrspace(1) %marks, i128 %step, i32 %mode) #0 {
entry:
  ; SROA splits this struct and keeps its fields in registers.
  %pair = alloca %Pair, align 4, addrspace(5)
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %mirror = xor i32 %lane, 63
  %second = getelementptr %Pair, ptr addrspace(5) %pair, i32 0, i32 1
  store i32 %lane, ptr addrspace(5) %pair
  store i32 %mirror, ptr addrspace(5) %second

  ; The GPU has no 128-bit add, so type legalization expands it.
  %index = zext i32 %lane to i64
  %slot = getelementptr i128, ptr addrspace(1) %counters, i64 %index
  %count = load i128, ptr addrspace(1) %slot
  %sum = add i128 %count, %step
  store i128 %sum, ptr addrspace(1) %slot

  ; A uniform condition must become a lane mask to pick divergent values.
  %forward = icmp eq i32 %mode, 0
  %a = load i32, ptr addrspace(5) %pair
  %b = load i32, ptr addrspace(5) %second
  %mark = select i1 %forward, i32 %a, i32 %b
  %wanted = icmp ult i32 %mode, 2
  br i1 %wanted, label %record, label %done

record:
  %out = getelementptr i32, ptr addrspace(1) %marks, i64 %index
  store i32 %mark, ptr addrspace(1) %out
  br label %done

done:
  ret void
}

define amdgpu_kernel void @clear(ptr addrspace(1) %marks) #0 {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %out = getelementptr i32, ptr addrspace(1) %marks, i32 %lane
  store i32 0, ptr addrspace(1) %out
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

attributes #0 = { "target-cpu"="gfx942" }
