-- How a script in an outside generator talks to Weir: through files whose names start with $WEIR_JOB.
-- Neither tool's exit status or screen can be trusted, so only a result file counts.
-- This runs under LuaJIT (MoonGen) and Lua 5.3 or 5.4 (pktgen-dpdk).

local prefix = os.getenv("WEIR_JOB")
local protocol = {}

local function json(value)
  if type(value) == "string" then
    return '"' .. value:gsub('[%c"\\]', function(c) return ("\\u%04x"):format(c:byte()) end) .. '"'
  elseif type(value) == "number" then
    return ("%.17g"):format(value)
  elseif type(value) ~= "table" then
    return tostring(value)
  end
  local parts = {}
  if #value > 0 or next(value) == nil then
    for index, item in ipairs(value) do parts[index] = json(item) end
    return "[" .. table.concat(parts, ",") .. "]"
  end
  for key, item in pairs(value) do parts[#parts + 1] = json(key) .. ":" .. json(item) end
  table.sort(parts)
  return "{" .. table.concat(parts, ",") .. "}"
end

local function reply(number, result)
  local file = assert(io.open(prefix .. ".draft", "w"))
  assert(file:write(json(result), "\n"))
  assert(file:close())
  assert(os.rename(prefix .. ".draft", ("%s.result.%d"):format(prefix, number)))
end

-- A file that is still being written does not parse, or holds nothing.
local function request(number)
  local chunk = loadfile(("%s.request.%d"):format(prefix, number))
  return chunk and chunk()
end

-- Request 0 is the job, for `open`. Each later one is a load, for `run`. `idle` takes a millisecond or so.
function protocol.serve(open, run, idle)
  local number = 0
  local _, failure = pcall(function()
    reply(0, open(assert(request(0), "there is no job")))
    while true do
      number = number + 1
      local load = request(number)
      while not load do
        idle()
        load = request(number)
      end
      reply(number, run(load, number))
    end
  end)
  reply(number, {error = tostring(failure)})
  os.exit(1)
end

protocol.prefix = prefix
return protocol
