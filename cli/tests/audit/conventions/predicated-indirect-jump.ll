; RUN: llc -mtriple=thumbv7-apple-ios %s
@table = constant [3 x ptr] [ptr blockaddress(@f, %count), ptr blockaddress(@f, %call), ptr blockaddress(@f, %end)]
declare i32 @g(i32)

define i32 @f(ptr %code) minsize {
entry:
  br label %dispatch
count:
  %sum = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %value, i32 1)
  %overflows = extractvalue { i32, i1 } %sum, 1
  %more = extractvalue { i32, i1 } %sum, 0
  br i1 %overflows, label %trap, label %dispatch, !prof !0
trap:
  call void @llvm.trap()
  unreachable
call:
  %result = call i32 @g(i32 %value)
  br label %dispatch
end:
  ret i32 %value
dispatch:
  %at = phi ptr [ %code, %entry ], [ %next, %count ], [ %next, %call ]
  %value = phi i32 [ 0, %entry ], [ %more, %count ], [ %result, %call ]
  %byte = load i8, ptr %at
  %index = zext i8 %byte to i32
  %slot = getelementptr ptr, ptr @table, i32 %index
  %next = getelementptr i8, ptr %at, i32 1
  %label = load ptr, ptr %slot
  indirectbr ptr %label, [label %count, label %call, label %end]
}

!0 = !{!"branch_weights", i32 1, i32 1048575}
