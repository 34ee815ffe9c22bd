; Each lane adds a 128-bit step to its own counter.
; Hover over %pair, %mark and %sum to see what LLVM makes of them.
target triple = "amdgcn-amd-amdhsa"

%Pair = type { i32, i32 }

define amdgpu_kernel void @advance(ptr addrspace(1) %counters, ptr addrspace(1) %marks, i128 %step, i32 %mode) #0 {
entry:
  ; SROA turns this struct into two values. Without it, llc uses scratch.
  %pair = alloca %Pair, align 4, addrspace(5)
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %mirror = xor i32 %lane, 63
  %second = getelementptr %Pair, ptr addrspace(5) %pair, i32 0, i32 1
  store i32 %lane, ptr addrspace(5) %pair
  store i32 %mirror, ptr addrspace(5) %second

  ; A uniform condition must become a lane mask to pick divergent values.
  %forward = icmp eq i32 %mode, 0
  %a = load i32, ptr addrspace(5) %pair
  %b = load i32, ptr addrspace(5) %second
  %mark = select i1 %forward, i32 %a, i32 %b
  %out = getelementptr i32, ptr addrspace(1) %marks, i32 %lane
  store i32 %mark, ptr addrspace(1) %out
  %wanted = icmp ult i32 %mode, 2
  br i1 %wanted, label %update, label %done

update:
  ; The GPU has no 128-bit add, so type legalization expands it.
  %slot = getelementptr i128, ptr addrspace(1) %counters, i32 %lane
  %count = load i128, ptr addrspace(1) %slot
  %sum = add i128 %count, %step
  store i128 %sum, ptr addrspace(1) %slot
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
