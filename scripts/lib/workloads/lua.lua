-- Touches the compiler, the collector and most library functions, and prints what they give.
local function counter(step)
  local total = 0
  return function(...) total = total + step * select("#", ...); return total, ... end
end
local count, squares = counter(3), {}
for i = 1, 200 do squares[i] = (i * i) % 97 // 2 ~ (i << 2) end
table.sort(squares, function(a, b) return a > b end)
table.insert(squares, 4, -1)
print(table.remove(squares, 9), table.concat(table.move(squares, 1, 20, 3), ",", 1, 30))
print(count(table.unpack(table.pack(1, 2.5, "x"))))

local text = ("the quick brown fox "):rep(20, "-")
print(text:gsub("(%w+) (%w+)", "%2 %1", 5), text:find("b.-n", 30), text:match("%f[%a]q%a*"))
for word, at in text:sub(1, 40):upper():reverse():gmatch("([%u]+)()") do print(word:lower(), at, word:byte(1, -1)) end
print(("%5d %q %-8s %.3f %x %a"):format(42, "a\n\0", "left", math.pi, 255, 0.5), #string.char(65, 66))
print(string.unpack("<i3 z d s2", string.pack("<i3 z d s2", -7, "zero", 1.5, "sized")))
print(utf8.char(955, 8364), utf8.len("aé€"), utf8.codepoint("aé€", 1, -1), utf8.offset("aé€", 3))
for at, code in utf8.codes("aé€") do print(at, code) end
print(math.floor(-2.5), math.ceil(2.1), math.fmod(7, -3), math.max(1, 9, 3), math.min(4, 2), math.tointeger(8.0))
print(2 ^ 10, 7 // -2, -7 % 3, 1e15 + 0.5, tonumber("0x1p4"), tonumber("z", 36), "10" + 5, 3 < 3.5, "a" < "b")

local point = {}
point.__index = point
point.__add = function(a, b) return setmetatable({ x = a.x + b.x }, point) end
point.__eq = function(a, b) return a.x == b.x end
point.__lt = function(a, b) return a.x < b.x end
point.__concat = function(a, b) return a.x .. b end
point.__len = function(a) return a.x end
point.__call = function(a, n) return a.x * n end
point.__close = function(a) print("closed", a.x) end
point.__tostring = function(a) return "point " .. a.x end
do
  local a <close> = setmetatable({ x = 2 }, point)
  print(a + a, a + a == a, a < a + a, a .. "!", #a, a(21), rawlen(a), rawequal(a, a), rawget(a, "x"))
end

local producer = coroutine.wrap(function(first)
  for i = first, 3 do print(pcall(coroutine.yield, i)) end
  return "done"
end)
print(producer(1), producer("a"), producer("b"), producer("c"))
local failing = coroutine.create(function() error({ code = 7 }) end)
print(select(2, coroutine.resume(failing)).code, coroutine.status(failing), (coroutine.close(failing)))
for _, wrong in ipairs({ "return x.y.z", "return 1 +", "return {} .. 1", "goto out", "return ('x'):rep({})", "for i = 1, 'x' do end" }) do
  local chunk, message = load(wrong)
  print(message, chunk and xpcall(chunk, debug.traceback))
end
local again = load(string.dump(function(n)
  local sum = 0
  repeat
    if n % 2 == 0 and not (n > 50 or n == 10) then goto next end
    sum = sum + n
    ::next::
    n = n - 1
  until n <= 0
  while sum > 1000 do sum = sum - 333; if sum % 7 == 0 then break end end
  return sum, [[long
string]], "\u{3bb}\x41\65"
end), "dumped", "b")
print(again(99))

for _, mode in ipairs({ "generational", "incremental" }) do
  collectgarbage(mode)
  local weak, finalised, total = setmetatable({}, { __mode = "k" }), 0, 0
  for i = 1, 3000 do weak[setmetatable({}, { __gc = function() finalised = finalised + 1 end })] = "v" .. i end
  weak[point] = 1
  collectgarbage()
  collectgarbage()
  for _, value in pairs(weak) do total = total + value end
  print(finalised, total)
end
