; Functions of two numbers that GlobalISel makes of the opcodes that have rows.
@cell = dso_local global [4 x i16] zeroinitializer

define i32 @quotients(i32 %a, i32 %b) {
  %negative = sub i32 0, %b
  %small = lshr i32 %b, 20
  %signed = ashr i32 %negative, 17
  %1 = udiv i32 %negative, %small
  %2 = urem i32 %a, %small
  %3 = sdiv i32 %a, %signed
  %4 = srem i32 %negative, %small
  %5 = mul i32 %1, %2
  %6 = shl i32 %3, 7
  %7 = or i32 %6, %4
  %8 = xor i32 %5, %7
  %9 = add i32 %8, %6
  ret i32 %9
}

define i32 @extremes(i32 %a, i32 %b) {
  %c = sub i32 0, %b
  %1 = call i32 @llvm.umin.i32(i32 %a, i32 %c)
  %2 = call i32 @llvm.umax.i32(i32 %b, i32 %c)
  %3 = call i32 @llvm.smin.i32(i32 %b, i32 %c)
  %4 = call i32 @llvm.smax.i32(i32 %a, i32 %c)
  %5 = mul i32 %1, %2
  %6 = mul i32 %3, %4
  %7 = add i32 %5, %6
  ret i32 %7
}

define i32 @narrow(i32 %a, i32 %b) {
  %frame = alloca i64
  %x = trunc i32 %a to i8
  %y = trunc i32 %b to i8
  %1 = sdiv i8 %x, %y
  store i8 %1, ptr %frame
  %2 = load i8, ptr %frame
  %3 = sext i8 %2 to i32
  %address = ptrtoint ptr @cell to i64
  %next = add i64 %address, 2
  %pointer = inttoptr i64 %next to ptr
  %half = trunc i32 %a to i16
  store i16 %half, ptr %pointer
  %same = getelementptr i16, ptr @cell, i64 1
  %4 = load i16, ptr %same
  %5 = zext i16 %4 to i32
  %6 = sext i8 %x to i32
  %7 = and i32 %6, %a
  %8 = mul i32 %3, %5
  %9 = add i32 %7, %8
  br label %join

join:
  %byte = phi i8 [ %1, %0 ]
  %twice = mul i8 %byte, %y
  %wide = zext i8 %twice to i32
  %sum = add i32 %9, %wide
  ret i32 %sum
}

define i32 @overflows(i32 %a, i32 %b) {
  %x = zext i32 %a to i64
  %wide = shl i64 %x, 2
  %y = zext i32 %b to i64
  %large = shl i64 %y, 2
  %1 = call { i64, i1 } @llvm.umul.with.overflow.i64(i64 %wide, i64 %y)
  %2 = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %wide, i64 %large)
  %minus = sub i64 0, %y
  %3 = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %minus, i64 %x)
  %4 = call { i64, i1 } @llvm.umul.with.overflow.i64(i64 %minus, i64 %x)
  %5 = extractvalue { i64, i1 } %1, 1
  %6 = extractvalue { i64, i1 } %2, 1
  %7 = extractvalue { i64, i1 } %3, 1
  %8 = extractvalue { i64, i1 } %4, 1
  %9 = select i1 %5, i32 1, i32 2
  %10 = select i1 %6, i32 %9, i32 %a
  %11 = select i1 %7, i32 %b, i32 %10
  %12 = select i1 %8, i32 %11, i32 7
  ret i32 %12
}

; Each comparison of three pairs of numbers gives one bit.
define i32 @comparisons(i32 %a, i32 %b) {
entry:
  %c = sub i32 0, %b
  br label %loop

loop:
  %round = phi i32 [ 0, %entry ], [ %next, %loop ]
  %left = phi i32 [ %a, %entry ], [ %right, %loop ]
  %right = phi i32 [ %c, %entry ], [ %b, %loop ]
  %bits = phi i32 [ 0, %entry ], [ %b9, %loop ]
  %eq = icmp eq i32 %left, %right
  %z0 = zext i1 %eq to i32
  %s0 = shl i32 %bits, 1
  %b0 = or i32 %s0, %z0
  %ne = icmp ne i32 %left, %right
  %z1 = zext i1 %ne to i32
  %s1 = shl i32 %b0, 1
  %b1 = or i32 %s1, %z1
  %ult = icmp ult i32 %left, %right
  %z2 = zext i1 %ult to i32
  %s2 = shl i32 %b1, 1
  %b2 = or i32 %s2, %z2
  %ule = icmp ule i32 %left, %right
  %z3 = zext i1 %ule to i32
  %s3 = shl i32 %b2, 1
  %b3 = or i32 %s3, %z3
  %ugt = icmp ugt i32 %left, %right
  %z4 = zext i1 %ugt to i32
  %s4 = shl i32 %b3, 1
  %b4 = or i32 %s4, %z4
  %uge = icmp uge i32 %left, %right
  %z5 = zext i1 %uge to i32
  %s5 = shl i32 %b4, 1
  %b5 = or i32 %s5, %z5
  %slt = icmp slt i32 %left, %right
  %z6 = zext i1 %slt to i32
  %s6 = shl i32 %b5, 1
  %b6 = or i32 %s6, %z6
  %sle = icmp sle i32 %left, %right
  %z7 = zext i1 %sle to i32
  %s7 = shl i32 %b6, 1
  %b7 = or i32 %s7, %z7
  %sgt = icmp sgt i32 %left, %right
  %z8 = zext i1 %sgt to i32
  %s8 = shl i32 %b7, 1
  %b8 = or i32 %s8, %z8
  %sge = icmp sge i32 %left, %right
  %z9 = zext i1 %sge to i32
  %s9 = shl i32 %b8, 1
  %b9 = or i32 %s9, %z9
  %next = add i32 %round, 1
  %again = icmp ult i32 %next, 3
  br i1 %again, label %loop, label %done

done:
  ret i32 %b9
}
