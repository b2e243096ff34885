-- Runs Weir's loads in pktgen-dpdk. One worker lcore serves every port, because the tool has one send schedule.

local protocol = dofile(os.getenv("WEIR_JOB") .. ".protocol.lua")

local IDLE_S = 0.0001 -- the schedule's tick between loads
local SETUP_S = 0.2 -- ample for the tool to rebuild its frames, which it does at each start
local SLEEP_S = 0.00103 -- about what delay(1) takes
local CLOCK_ERROR_S = 0.003 -- of a time between two readings of the clock below
local REFRESH_S = 1 -- how often the tool reads the ports' counters
local SAMPLES = protocol.prefix .. ".samples"

local job, hz

-- The tool has no clock for scripts, and its delay overruns. This one counts hundredths of a second.
local function now()
  local file = assert(io.open("/proc/uptime"))
  local seconds = file:read("n")
  file:close()
  return seconds
end

-- Waits for the clock's next step. Returns the time then, and the time of the call, both to a millisecond.
local function next_step()
  local before, sleeps = now(), 0
  repeat
    pktgen.delay(1)
    sleeps = sleeps + 1
  until now() ~= before
  return before + 0.01, math.max(before, before + 0.01 - (sleeps - 0.5) * SLEEP_S)
end

local function wait_until(time)
  while now() < time - 1e-4 do pktgen.delay(1) end
end

local function port_counter(kind, name, ports)
  local total = 0
  for _, port in ipairs(ports) do total = total + pktgen.portStats(tostring(port), kind)[port][name] end
  return total
end

-- Unlike the ports' counters, the worker's own are always up to date.
local function received()
  local total = 0
  for _, port in ipairs(job.ports) do total = total + pktgen.pktStats(tostring(port))[port].ip_pkts end
  return total
end

local function sending()
  for _, port in ipairs(job.senders) do
    if pktgen.isSending(tostring(port))[port] == "y" then return true end
  end
  return false
end

-- The tool's own rate is a percentage of the link's speed, rounded to whole cycles for each frame.
local function set_tick(seconds)
  pktgen.set("all", "cycles", math.max(1, math.floor(seconds * hz + 0.5)))
end

local function set_range(port, name, field)
  for _, key in ipairs({"start", "min", "max"}) do pktgen.range[name](port, key, field[key]) end
  pktgen.range[name](port, "inc", name:find("_ip$") and "0.0.0.0" or name:find("_mac$") and field.inc or 0)
end

-- A range steps on from the last frame that the tool built, at first its default one, which would give extra flows
-- and replies that match none. A field without a step takes its start, so one frame is sent before the steps are set.
local function set_steps()
  local deadline = now() + job.link_wait_s
  pktgen.set("all", "count", 1)
  for _, port in ipairs(job.senders) do pktgen.start(tostring(port)) end
  while sending() do
    assert(now() < deadline, "it cannot send")
    pktgen.delay(1)
  end
  for index, stream in ipairs(job.streams) do
    for name, field in pairs(stream) do pktgen.range[name](tostring(job.senders[index]), "inc", field.inc) end
  end
end

local function open(given)
  job = given
  pktgen.screen("off")
  for index, stream in ipairs(job.streams) do
    local port = tostring(job.senders[index])
    pktgen.pattern(port, job.pattern)
    pktgen.range.ip_proto(port, job.protocol)
    for name, field in pairs(stream) do set_range(port, name, field) end
    -- Latency probes are copies of the single packet.
    pktgen.set_mac(port, "src", stream.src_mac.start)
    pktgen.set_mac(port, "dst", stream.dst_mac.start)
    pktgen.set_ipaddr(port, "src", stream.src_ip.start .. "/32")
    pktgen.set_ipaddr(port, "dst", stream.dst_ip.start)
    pktgen.set(port, "sport", stream.src_port.start)
    pktgen.set(port, "ttl", stream.ttl.start)
    pktgen.set_range(port, "on")
  end
  local deadline = now() + job.link_wait_s
  for _, port in ipairs(job.ports) do
    while not pktgen.linkState(tostring(port))[port]:find("UP") do
      assert(now() < deadline, ("port %d has no link"):format(port))
      pktgen.delay(50)
    end
  end
  -- Nor does it tell its clock's frequency, but that follows from its schedule at a low rate.
  pktgen.set("0", "burst", 1)
  pktgen.set("0", "rate", "0.01")
  local schedule = pktgen.portInfo("0")[0].info.tx_debug
  hz = schedule.tx_cycles * schedule.tx_pps
  set_tick(IDLE_S)
  set_steps()
  wait_until(now() + 0.05)
  return {version = pktgen.info.Pktgen_Version, dpdk = pktgen.info.DPDK_Version, tsc_hz = hz}
end

local function start_probes(load)
  pktgen.latency("all", "rate", math.floor(1e6 / load.probes_per_s))
  pktgen.latency("all", "enable")
  for _, port in ipairs(job.ports) do
    pktgen.latsampler_params(tostring(port), "simple", job.most_samples, 1000000000, SAMPLES .. port)
    pktgen.latsampler(tostring(port), "on")
  end
end

local function stop_probes()
  local values, returned = {}, 0
  for _, port in ipairs(job.ports) do
    pktgen.latsampler(tostring(port), "off")
    for line in io.lines(SAMPLES .. port) do
      if tonumber(line) then values[#values + 1] = {tonumber(line), 1} end
    end
    local probes = pktgen.pktStats(tostring(port))[port].latency
    returned = returned + probes.num_pkts + probes.num_skipped
  end
  pktgen.latency("all", "disable")
  return values, returned
end

-- The schedule runs on while the tool rebuilds its frames, and it would then catch up with one long burst. So the
-- first burst gets a long tick to itself. Returns when the second is due, which is where the load begins.
local function start(tick_s)
  local time = next_step()
  set_tick(SETUP_S)
  wait_until(time + SETUP_S / 2)
  for _, port in ipairs(job.senders) do pktgen.start(tostring(port)) end
  wait_until(time + SETUP_S * 1.5)
  set_tick(tick_s)
  return time + 2 * SETUP_S
end

-- The ports' counters are whole once they have reached the count, or stood still from one refresh to the next.
local function offered(count)
  local deadline = now() + 20 * REFRESH_S
  while now() < deadline do
    local total = port_counter("port", "opackets", job.senders)
    if total == count or total > 0 and port_counter("rate", "opackets", job.senders) == 0 then return total end
    pktgen.delay(10)
  end
  return port_counter("port", "opackets", job.senders)
end

local function run(load)
  local senders = #job.senders
  local frames = load.frames and math.max(senders, load.frames)
  local tick_s = load.frames_per_s and load.burst * senders / load.frames_per_s or 0
  -- A new burst size restarts the schedule from the tool's own rate.
  pktgen.set("all", "rate", "10")
  pktgen.set("all", "burst", load.burst)
  for index, port in ipairs(job.senders) do
    pktgen.set(tostring(port), "count", frames and (frames + senders - index) // senders or 0)
  end
  if load.probes_per_s then start_probes(load) end
  set_tick(IDLE_S)
  pktgen.clear("all")

  local began = start(tick_s)
  local deadline, samples = began + load.longest_s, {}
  while sending() and now() < deadline do
    if load.timeline_s and now() >= began + #samples * load.timeline_s - 1e-4 then
      samples[#samples + 1] = {time_s = now() - began, received = received()}
    end
    pktgen.delay(1)
  end
  local whole = not sending()
  pktgen.stop("all")
  local at_end = received()
  local _, ended = next_step()
  samples[#samples + 1] = {time_s = ended - began, received = at_end}
  set_tick(IDLE_S)
  wait_until(ended + load.drain_s)

  local result = {duration_s = math.max(ended - began, 0) + tick_s, timeline = samples, pacing = "software"}
  -- The tool's schedule runs on the TSC. If the load kept to it as far as our clock can tell, it is the better clock.
  local scheduled_s = whole and load.frames_per_s and frames / load.frames_per_s
  if scheduled_s and math.abs(result.duration_s - scheduled_s) <= CLOCK_ERROR_S then result.duration_s = scheduled_s end
  result.offered = offered(whole and not load.probes_per_s and frames)
  result.received = received()
  result.counters = {generator_missed = port_counter("port", "imissed", job.ports)}
  if load.probes_per_s then
    local values, returned = stop_probes()
    local sent = whole and result.offered - frames or returned
    result.latency = {values = values, lost = math.max(0, sent - returned), clock = "tsc, from sending"}
  end
  return result
end

protocol.serve(open, run, function() pktgen.delay(2) end)
