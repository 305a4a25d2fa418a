; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 %s
; Frame lowering kills the frame pointer in a loop, which means nothing for a reserved register.
declare void @fill(ptr addrspace(5), ptr addrspace(5))

define void @copy_out(ptr %out, i32 inreg %count) {
entry:
  %near = alloca [256 x i32], addrspace(5)
  %far = alloca [1024 x i32], addrspace(5)
  call void @fill(ptr addrspace(5) %near, ptr addrspace(5) %far)
  br label %loop
loop:
  %offset = phi i32 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr i8, ptr addrspace(5) %far, i32 %offset
  %value = load i32, ptr addrspace(5) %from
  store volatile i32 %value, ptr %out
  %next = add i32 %offset, 4
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret void
}
