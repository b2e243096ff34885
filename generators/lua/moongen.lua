-- Runs Weir's loads in MoonGen. The master task sends and receives, so one core is enough.

local ffi = require "ffi"
local libmoon = require "libmoon"
local dpdkc = require "dpdkc"
local device = require "device"
local memory = require "memory"

local prefix = os.getenv("WEIR_JOB")
local protocol = dofile(prefix .. ".protocol.lua")
local frames = dofile(prefix .. ".moongen_frames.lua")
local NicClock = dofile(prefix .. ".moongen_nic_clock.lua")

local BATCH = 64
local BUFFERS = 4095
local DUE_TIMES = 2 ^ 22 -- a frame that comes back this many frames late is given a younger frame's time
local STEPS = 512 -- a histogram's buckets for each doubling
local BUCKETS = 40 * STEPS
local words = ffi.typeof("uint16_t*")
local now = libmoon.getTime

local job, ports, senders, inbox
local due_times = memory.alloc("double*", DUE_TIMES * 8)
local histogram = ffi.new("double[?]", BUCKETS)

local function record(ns)
  local bucket = math.min(BUCKETS - 1, math.floor(math.log(math.max(ns, 1)) * (STEPS / math.log(2))))
  histogram[bucket] = histogram[bucket] + 1
end

local function take_histogram()
  local values = {}
  for bucket = 0, BUCKETS - 1 do
    if histogram[bucket] > 0 then values[#values + 1] = {math.floor(2 ^ ((bucket + 0.5) / STEPS)), histogram[bucket]} end
    histogram[bucket] = 0
  end
  return values
end

local function open(given)
  job, ports, senders, inbox = given, {}, {}, memory.bufArray(BATCH)
  -- Without offloads, Intel's drivers send by a short path that ignores the request for a timestamp. With nil, MoonGen
  -- chooses by the driver.
  local plain = not (job.nic and job.probe) or nil
  for index, number in ipairs(job.ports) do
    local dev = device.config{port = number, rxDescs = job.nic and 4096 or 512, disableOffloads = plain}
    ports[index] = {device = dev, tx = dev:getTxQueue(0), rx = dev:getRxQueue(0)}
  end
  for index, stream in ipairs(job.streams) do
    local port = ports[index]
    local pool = memory.createMemPool{n = BUFFERS, func = function(buffer)
      ffi.copy(buffer:getBytes() + job.header_bytes, job.payload, #job.payload)
    end}
    port.outbox, port.fill, port.probes = pool:bufArray(BATCH), frames(job, stream), memory.createMemPool():bufArray(1)
    senders[index] = port
  end
  for index, port in ipairs(ports) do
    assert(port.device:wait(job.link_wait_s), ("port %d has no link"):format(index - 1))
  end
  ffi.fill(due_times, DUE_TIMES * 8)
  math.randomseed(job.seed)
  return {driver = ports[1].device:getDriverName(), tsc_hz = libmoon.getCyclesFrequency()}
end

-- The schedule in `send` always sets the rate. A NIC that can pace also evens out the gaps within each batch.
-- MoonGen's own setRate would only warn where there is no such hardware.
local function pace_in_hardware(load)
  local even = load.frames_per_s and job.pacing == "constant" and #job.streams[1].templates == 1
  local bits = even and (job.streams[1].templates[1].length + 4) * 8 * load.frames_per_s / #senders or 0
  local paced = even
  for _, port in ipairs(senders) do
    local megabits = math.ceil(bits * 1.002 / 1e6)
    local fits = megabits < port.device:getLinkStatus().speed
    paced = job.nic and dpdkc.rte_eth_set_queue_rate_limit(port.tx.id, 0, fits and megabits or 0) == 0 and fits and paced
  end
  return paced
end

-- Counts the frames of this load, and returns how many frames of any kind there were.
local function receive(trial)
  local seen, tag, mark, timed = 0, job.header_bytes / 2, trial.mark, trial.timed
  for index = 1, #ports do
    local count = dpdkc.rte_eth_rx_burst_export(ports[index].rx.id, 0, inbox.array, BATCH)
    local time, ours = timed and count > 0 and now(), 0
    for at = 0, count - 1 do
      local buffer = inbox.array[at]
      local bytes = ffi.cast("uint8_t*", buffer.buf_addr) + buffer.data_off
      local frame = ffi.cast(words, bytes)
      if not job.track or frame[tag] == mark then
        ours = ours + 1
        if timed then record((time - due_times[(frame[tag + 1] + frame[tag + 2] * 0x10000) % DUE_TIMES]) * 1e9) end
      elseif trial.clock and trial.clock:receive(buffer, bytes) then
        ours = ours + 1
      end
      dpdkc.rte_pktmbuf_free_export(buffer)
    end
    trial.received, trial.foreign, seen = trial.received + ours, trial.foreign + count - ours, seen + count
  end
  return seen
end

-- How many of the next frames are due by `time`, at most `limit`. Notes when each was due.
local function schedule(trial, time, limit)
  local count, due, gap = 0, trial.due, trial.gap_s
  while count < limit and due <= time do
    local number = trial.offered + count
    if trial.timed then due_times[number % DUE_TIMES] = due end
    count = count + 1
    if job.pacing == "poisson" then
      due = due - gap * math.log(1 - math.random())
    else
      due = trial.began + (number + 1 - (number + 1) % job.burst) * gap
    end
  end
  trial.due = due
  return count
end

-- MoonGen's send would spin on a full ring, deaf to the deadline and to what comes back.
local function transmit(trial, port, count)
  local outbox, sent = port.outbox, 0
  dpdkc.alloc_mbufs(outbox.mem, outbox.array, count, 60)
  port.fill(outbox.array, count, port.sent, trial.offered, trial.mark)
  while true do
    sent = sent + port.tx:trySend(outbox, sent, count - sent)
    if sent == count or now() > trial.deadline then break end
    receive(trial)
  end
  for index = sent, count - 1 do dpdkc.rte_pktmbuf_free_export(outbox.array[index]) end
  port.sent, trial.offered = port.sent + sent, trial.offered + sent
end

local function send(trial, load)
  local frames_wanted, timeline = load.frames or math.huge, {}
  local time = trial.began
  while trial.offered < frames_wanted and time < trial.deadline do
    local count = math.min(BATCH, frames_wanted - trial.offered)
    local probe = trial.clock and trial.clock:wants_probe(time)
    if trial.gap_s then count = schedule(trial, time, probe and 1 or count) end
    if count > 0 and probe then
      trial.offered = trial.offered + trial.clock:send(time)
    elseif count > 0 then
      -- The direction that is behind goes next.
      local port = senders[#senders].sent < senders[1].sent and senders[#senders] or senders[1]
      transmit(trial, port, count)
    end
    receive(trial)
    time = now()
    if load.timeline_s and time >= trial.began + #timeline * load.timeline_s then
      timeline[#timeline + 1] = {time_s = time - trial.began, offered = trial.offered, received = trial.received}
    end
  end
  local duration_s = math.max(time, math.min(trial.due, trial.deadline)) - trial.began
  timeline[#timeline + 1] = {time_s = duration_s, offered = trial.offered, received = trial.received}
  return timeline, duration_s
end

local function missed()
  local total = 0
  for _, port in ipairs(ports) do total = total + tonumber(port.device:getStats().imissed) end
  return total
end

local function run(load, number)
  local trial = {mark = 0x8000 + number % 0x7fff, offered = 0, received = 0, foreign = 0}
  if load.latency and NicClock.fits(job, ports[1], ports[#ports]) then
    trial.clock = NicClock.new(job, ports[1], ports[#ports], record)
  end
  trial.timed = load.latency and not trial.clock
  trial.gap_s = load.frames_per_s and 1 / load.frames_per_s
  for _, port in ipairs(senders) do port.sent = 0 end
  local paced, missed_before = pace_in_hardware(load), missed()
  collectgarbage()
  trial.began = now()
  trial.due, trial.deadline = trial.began, trial.began + load.longest_s
  local timeline, duration_s = send(trial, load)

  -- The drain goes on while frames still come, within reason.
  local quiet, latest = now() + load.drain_s, now() + load.drain_s + 2
  while now() < math.min(quiet, latest) do
    if receive(trial) > 0 and trial.received < trial.offered then quiet = math.max(quiet, now() + 0.01) end
  end
  return {
    offered = trial.offered,
    received = trial.received,
    duration_s = duration_s,
    timeline = timeline,
    pacing = paced and "hardware" or "software",
    counters = {foreign = trial.foreign, generator_missed = missed() - missed_before},
    latency = load.latency and {
      values = take_histogram(),
      lost = trial.clock and trial.clock:probes_lost() or math.max(0, trial.offered - trial.received),
      clock = trial.clock and "nic" or "tsc",
    } or nil,
  }
end

local function idle()
  -- Frames between loads belong to none.
  receive({received = 0, foreign = 0})
  if not libmoon.running() then os.exit(0) end
  libmoon.sleepMillisIdle(1)
end

function master()
  protocol.serve(open, run, idle)
end
