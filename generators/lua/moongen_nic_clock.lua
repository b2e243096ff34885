-- Latency from the NICs' own clocks, for the Intel cards whose timestamp registers MoonGen can read.
-- A register holds one time, so one probe is in flight. Unlike MoonGen's helper this never blocks, waits a whole
-- second for a probe, and accounts for the probes that were due meanwhile.

local ffi = require "ffi"
local timestamping = require "timestamping"

local PTP_PORT = 319 -- cards stamp only IEEE 1588 event messages
local PORT_AT, SEQUENCE_AT = 36, 72 -- in an IPv4 frame
local INTERVAL_S, PATIENCE_S = 0.001, 1
local REGISTER_WAIT_US = 500

local Clock = {}
Clock.__index = Clock

function Clock.fits(job, sender, receiver)
  local ours, theirs = sender.device.timeRegisters, receiver.device.timeRegisters
  return job.probe ~= nil and ours ~= nil and theirs ~= nil and ours[1] == theirs[1]
end

function Clock.new(job, sender, receiver, record)
  sender.tx:enableTimestamps()
  receiver.rx:enableTimestamps(PTP_PORT)
  return setmetatable({job = job, sender = sender, receiver = receiver, record = record, sequence = 0, due = 0, lost = 0}, Clock)
end

function Clock:wants_probe(now)
  if self.sent_ns and now > self.sent_at + PATIENCE_S then
    self.sent_ns, self.lost = nil, self.lost + 1
  end
  return not self.sent_ns and now >= self.due
end

-- Sends a probe in place of one frame of the load. Returns how many frames went out.
function Clock:send(now)
  local buffers, probe = self.sender.probes, self.job.probe
  buffers:alloc(#probe)
  local bytes = buffers[1]:getBytes()
  self.sequence, self.due = (self.sequence + 1) % 0x10000, now + INTERVAL_S
  ffi.copy(bytes, probe, #probe)
  bytes[SEQUENCE_AT], bytes[SEQUENCE_AT + 1] = bit.rshift(self.sequence, 8), bit.band(self.sequence, 0xff)
  buffers[1]:enableTimestamps()
  -- Two ports' clocks drift apart by microseconds in a second.
  timestamping.syncClocks(self.sender.device, self.receiver.device)
  self.receiver.device:clearTimestamps()
  if self.sender.tx:trySend(buffers) == 0 then
    buffers:free(1)
    return 0
  end
  self.sent_ns, self.sent_at = self.sender.tx:getTimestamp(REGISTER_WAIT_US), now
  return 1
end

-- Returns whether the frame is a probe.
function Clock:receive(buffer, bytes)
  if buffer.pkt_len ~= #self.job.probe or bytes[PORT_AT] * 256 + bytes[PORT_AT + 1] ~= PTP_PORT then return false end
  if self.sent_ns and bytes[SEQUENCE_AT] * 256 + bytes[SEQUENCE_AT + 1] == self.sequence then
    local register = self.receiver.device.useTimsyncIds and buffer:getTimesync() or 0
    local arrived_ns = self.receiver.rx:getTimestamp(REGISTER_WAIT_US, register)
    -- A change of the link resets some cards' clocks.
    if arrived_ns and arrived_ns > self.sent_ns then
      local ns = arrived_ns - self.sent_ns
      for waited = ns, math.min(ns, INTERVAL_S * 1e9), -INTERVAL_S * 1e9 do self.record(waited) end
    end
    self.sent_ns = nil
  end
  return true
end

function Clock:probes_lost()
  return self.lost + (self.sent_ns and 1 or 0)
end

return Clock
