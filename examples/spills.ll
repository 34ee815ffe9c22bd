; This kernel keeps 160 vector registers live in its loop, and its work-group size leaves it 128.
; Open the occupancy view on it, then try amdgpu-flat-work-group-size=1,512.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @rotate(ptr addrspace(3) %tiles, i32 %rounds) #0 {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %tile = getelementptr <32 x i32>, ptr addrspace(3) %tiles, i32 %lane
  br label %loop

loop:
  %round = phi i32 [ 0, %entry ], [ %next, %loop ]
  %a = load volatile <32 x i32>, ptr addrspace(3) %tile
  %b = load volatile <32 x i32>, ptr addrspace(3) %tile
  %c = load volatile <32 x i32>, ptr addrspace(3) %tile
  %d = load volatile <32 x i32>, ptr addrspace(3) %tile
  %e = load volatile <32 x i32>, ptr addrspace(3) %tile
  store volatile <32 x i32> %a, ptr addrspace(3) %tile
  store volatile <32 x i32> %b, ptr addrspace(3) %tile
  store volatile <32 x i32> %c, ptr addrspace(3) %tile
  store volatile <32 x i32> %d, ptr addrspace(3) %tile
  store volatile <32 x i32> %e, ptr addrspace(3) %tile
  %next = add i32 %round, 1
  %more = icmp ult i32 %next, %rounds
  br i1 %more, label %loop, label %done

done:
  ret void
}

define amdgpu_kernel void @idle() #0 {
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

attributes #0 = { "amdgpu-flat-work-group-size"="1,1024" "target-cpu"="gfx942" }
