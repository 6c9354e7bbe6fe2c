-- Merges events into one partition's profiles and recent events, and acknowledges their entries.
-- This is the only twin of vicino_core/merge.py, and a property test holds the two equal.
--
-- KEYS: the event stream, the recent events, their revision.
-- ARGV: the prefix of profile keys, how many recent events to keep, a count and that many entry ids, and
-- then runs of one owner each: the owner, a count, and that many pairs of field and record.
-- A tombstone is alone in its run. So is a retraction, whose record is a first and a last arrival.

local stream, recent, revision = KEYS[1], KEYS[2], KEYS[3]
local prefix, keep, ack_count = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local call, sub, find, reverse, decode = redis.call, string.sub, string.find, string.reverse, struct.unpack
local ERASE, DELETE, RETRACT = '$erase|', '$delete|', '$retract|'

local function timestamp_of(record)
  return (decode('<i8', record, 9))
end

-- Nanoseconds do not fit a Lua number, so arrivals are compared in halves.
local function is_later(a, a_at, b, b_at)
  local a_low, a_high = decode('<I4I4', a, a_at)
  local b_low, b_high = decode('<I4I4', b, b_at)
  return a_high > b_high or (a_high == b_high and a_low > b_low)
end

local function beats(record, timestamp, held)
  if not held then return true end
  local held_timestamp = timestamp_of(held)
  return timestamp > held_timestamp or (timestamp == held_timestamp and is_later(record, 17, held, 17))
end

local function outlives(timestamp, tombstone)
  return not tombstone or timestamp > timestamp_of(tombstone)
end

local function item_of(field)
  return sub(field, find(field, '|', 1, true) + 1)
end

-- The big-endian arrival comes first, because Redis orders equal scores by their members' bytes.
local function member_of(owner, item, record)
  return reverse(sub(record, 17, 24)) .. record .. sub(owner, 9, 16) .. item
end

-- Undated events are never recent, and neither are those older than a full window.
local floor = 1
local oldest = call('ZRANGE', recent, -keep, -keep, 'WITHSCORES')[2]
if oldest then floor = tonumber(oldest) end
local entering, changed = {}, false

local function leave_recent(owner, item, record)
  if timestamp_of(record) < floor then return end
  local member = member_of(owner, item, record)
  entering[member] = nil
  changed = call('ZREM', recent, member) > 0 or changed
end

local function drop(owner, is_dropped)
  local all = call('HGETALL', prefix .. owner)
  for at = 1, #all, 2 do
    if is_dropped(all[at], all[at + 1]) then
      call('HDEL', prefix .. owner, all[at])
      leave_recent(owner, item_of(all[at]), all[at + 1])
    end
  end
end

local function bury(owner, field, record)
  local timestamp, item = timestamp_of(record), item_of(field)
  local held = call('HMGET', prefix .. owner, field, ERASE)
  if not beats(record, timestamp, held[1]) or not (field == ERASE or outlives(timestamp, held[2])) then return end
  drop(owner, function(other_field, other)
    return (field == ERASE or item_of(other_field) == item) and timestamp_of(other) <= timestamp
  end)
  call('HSET', prefix .. owner, field, record)
end

local function retract(owner, range)
  drop(owner, function(_, record)
    return not is_later(range, 1, record, 17) and not is_later(record, 17, range, 9)
  end)
end

local function add(owner, first, count)
  local profile, wanted, items = prefix .. owner, { ERASE }, {}
  for n = 1, count do
    local field = ARGV[first + 2 * n - 2]
    items[n] = item_of(field)
    wanted[2 * n], wanted[2 * n + 1] = field, DELETE .. items[n]
  end
  local held = call('HMGET', profile, unpack(wanted))
  local written, writes = {}, {}
  for n = 1, count do
    local field, record = wanted[2 * n], ARGV[first + 2 * n - 1]
    local timestamp, before = timestamp_of(record), written[field] or held[2 * n]
    if outlives(timestamp, held[1]) and outlives(timestamp, held[2 * n + 1]) and beats(record, timestamp, before) then
      if before then leave_recent(owner, items[n], before) end
      if timestamp >= floor then entering[member_of(owner, items[n], record)] = timestamp end
      written[field] = record
      writes[#writes + 1] = field
      writes[#writes + 1] = record
    end
  end
  if writes[1] then call('HSET', profile, unpack(writes)) end
end

local at = 4 + ack_count
while ARGV[at] do
  local owner, count, field = ARGV[at], tonumber(ARGV[at + 1]), ARGV[at + 2]
  if field == RETRACT then
    retract(owner, ARGV[at + 3])
  elseif sub(field, 1, 1) == '$' then
    bury(owner, field, ARGV[at + 3])
  else
    add(owner, at + 2, count)
  end
  at = at + 2 + 2 * count
end

local scored = {}
for member, timestamp in pairs(entering) do
  scored[#scored + 1] = string.format('%d', timestamp)
  scored[#scored + 1] = member
end
if scored[1] then
  call('ZADD', recent, unpack(scored))
  call('ZREMRANGEBYRANK', recent, 0, -keep - 1)
end
if scored[1] or changed then call('INCR', revision) end
if ack_count > 0 then call('XACK', stream, 'worker', unpack(ARGV, 4, 3 + ack_count)) end
