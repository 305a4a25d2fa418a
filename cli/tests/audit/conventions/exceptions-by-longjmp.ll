; RUN: llc -mtriple=thumbv7-none-eabi -exception-model=sjlj -O0 %s
declare void @g()
declare i32 @__gxx_personality_sj0(...)

define void @f() personality ptr @__gxx_personality_sj0 {
  invoke void @g() to label %end unwind label %pad
pad:
  %caught = landingpad { ptr, i32 } cleanup
  call void @g()
  resume { ptr, i32 } %caught
end:
  ret void
}
