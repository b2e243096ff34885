-- Fills MoonGen's buffers with the job's frames. Checksums are sums of parts, in the machine's byte order (RFC 1071).

local ffi = require "ffi"
local band, rshift, arshift, bnot = bit.band, bit.rshift, bit.arshift, bit.bnot
local words = ffi.typeof("uint16_t*")

local function bytes_of(text)
  local bytes = ffi.new("uint8_t[?]", #text + 1)
  ffi.copy(bytes, text)
  return bytes
end

local function add_words(bytes, length)
  local total, values = 0, ffi.cast(words, bytes)
  for index = 0, length / 2 - 1 do total = total + values[index] end
  return total
end

local function checksum(total)
  total = band(total, 0xffff) + rshift(total, 16)
  return band(bnot(total + rshift(total, 16)), 0xffff)
end

-- Returns fill(buffers, count, first_frame, first_number, mark) for one direction.
-- A frame's payload starts with the load's mark and the frame's number.
return function(job, stream)
  local KEY_AT, KEY, HEADER, CHECKSUM_AT = job.key_at, job.key_bytes, job.header_bytes, job.checksum_at
  local IPV4, FLOWS, SIZES = job.ip == 4, job.flows, #stream.templates

  local file = assert(io.open(stream.keys, "rb"))
  local keys = bytes_of(file:read("*a"))
  file:close()
  local sums = ffi.new("struct { int32_t addresses, key; }[?]", FLOWS)
  for flow = 0, FLOWS - 1 do
    sums[flow].addresses, sums[flow].key = add_words(keys + flow * KEY, KEY - 4), add_words(keys + flow * KEY, KEY)
  end

  local templates = ffi.new("struct { uint8_t header[80]; int32_t length, ip_sum, sum; }[?]", SIZES)
  for index, given in ipairs(stream.templates) do
    local template = templates[index - 1]
    ffi.copy(template.header, given.header, HEADER)
    template.length, template.ip_sum, template.sum = given.length, given.ip_sum, given.sum
  end

  return function(buffers, count, first_frame, first_number, mark)
    local flow, size = first_frame % FLOWS, first_frame % SIZES
    for index = 0, count - 1 do
      local buffer, template = buffers[index], templates[size]
      local bytes = ffi.cast("uint8_t*", buffer.buf_addr) + buffer.data_off
      local frame, number = ffi.cast(words, bytes), bit.tobit(first_number + index)
      local low, high = band(number, 0xffff), rshift(number, 16)
      buffer.pkt_len, buffer.data_len = template.length, template.length
      ffi.copy(bytes, template.header, HEADER)
      ffi.copy(bytes + KEY_AT, keys + flow * KEY, KEY)
      if IPV4 then frame[12] = checksum(template.ip_sum + sums[flow].addresses) end
      frame[HEADER / 2], frame[HEADER / 2 + 1], frame[HEADER / 2 + 2] = mark, low, high
      -- For UDP a checksum of 0 means none, and 0xffff is the same number (RFC 768).
      local sum = checksum(template.sum + sums[flow].key + mark + low + high)
      frame[CHECKSUM_AT / 2] = sum + rshift(sum - 1, 16)
      -- Both wrap without a branch, which would end the compiled trace.
      flow, size = band(flow + 1, arshift(flow + 1 - FLOWS, 31)), band(size + 1, arshift(size + 1 - SIZES, 31))
    end
  end
end
