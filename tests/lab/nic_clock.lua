-- Drives the module in arg[1] with a stand-in for a NIC's timestamp registers, and prints what it records.
local ffi = require "ffi"
package.loaded.timestamping = {syncClocks = function() end}

local probe, register = io.read("*a"), nil
local bytes = ffi.new("uint8_t[128]")
local function nothing() end
local buffer = {pkt_len = #probe, getBytes = function() return bytes end, enableTimestamps = nothing}
local queue = {enableTimestamps = nothing, trySend = function() return 1 end, getTimestamp = function() return register end}
local port = {tx = queue, rx = queue, probes = {buffer, alloc = nothing}, device = {timeRegisters = {1}, clearTimestamps = nothing}}

local Clock = dofile(arg[1])
assert(Clock.fits({probe = probe}, port, port) and not Clock.fits({probe = probe}, port, {device = {}}))
local clock = Clock.new({probe = probe}, port, port, print)
for second, latency_ns in ipairs({5000, 3500000, false}) do
  assert(clock:wants_probe(second))
  register = second * 1e9
  assert(clock:send(second) == 1 and not clock:wants_probe(second + 0.5))
  if latency_ns then
    register = register + latency_ns
    assert(clock:receive(buffer, bytes))
  end
end
print("lost", clock:probes_lost())
