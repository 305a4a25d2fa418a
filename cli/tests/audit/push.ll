declare void @report(i32)

define ptr @push(ptr %top, ptr %watched, i16 %value, i1 %verbose) {
  %old = load i16, ptr %watched
  %next = getelementptr i16, ptr %top, i32 1
  store i16 %value, ptr %next
  br i1 %verbose, label %tell, label %done

tell:
  %wide = zext i16 %old to i32
  call void @report(i32 %wide)
  br label %done

done:
  ret ptr %next
}
