-- Merges events into one partition's profiles and recent events.
-- This is the only twin of vicino_core/events/merge.py, and a property test holds the two equal.
--
-- A profile's field has the records of one item and type, newest first: the current event and its repeats.
--
-- impressions.lua, links.lua and apply.lua follow this file, in one script.
--
-- KEYS: the event stream, the partition's state, its recent events, the owners who have tombstones, its outbox.
-- ARGV: the prefix of profile keys, how many recent events to keep, how many events a profile keeps, the
-- number of partitions, the seconds that a guest's keys last, and then one of
--   'packed', and packed changes;
--   'forwarded', packed changes, and the partition and the id of the outbox entry that had them;
--   'stream', how many entries to read at most, and after how many events to stop.
-- Returns the stream's cursor, the counts of entries and events, the ids of unreadable entries, and the
-- length of the outbox.

local stream, state, recent, tombstoned, outbox = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5]
local prefix, keep = ARGV[1], tonumber(ARGV[2])
local base = string.sub(prefix, 1, -#'profile:' - 1)
local call, sub, byte, find = redis.call, string.sub, string.byte, string.find
local reverse, decode = string.reverse, struct.unpack
local ERASE, DELETE, RETRACT, RESERVED = '$erase|', '$delete|', '$retract|', string.byte('$')
local RECALL = '$recall|'
local RECORD, ARRIVAL, TIMESTAMP = 32, 17, 25
local REPEATS, OWNERS_SHARE = 8, 512 -- REPEATS_KEPT and RECENT_EVENTS_PER_OWNER of vicino_core/limits.py
local SECOND, PROMPT = 1000000, 2000000 -- in microseconds, as in vicino_core/events/event.py
local RESERVE_SECONDS = 600
local MOST_PACKED = 1000 -- `unpack` fails near 8,000 values

local function timestamp_of(record)
  return (decode('<i8', record, TIMESTAMP))
end

-- Nanoseconds do not fit a Lua number, so arrivals are compared in halves.
local function is_later(a, a_at, b, b_at)
  local a_low, a_high = decode('<I4I4', a, a_at)
  local b_low, b_high = decode('<I4I4', b, b_at)
  return a_high > b_high or (a_high == b_high and a_low > b_low)
end

local function beats(record, held)
  local new, old = timestamp_of(record), timestamp_of(held)
  return new > old or (new == old and is_later(record, ARRIVAL, held, ARRIVAL))
end

-- When an event happened, as against a tombstone: the twin of `moment_of` in vicino_core/events/event.py.
local function moment_of(field, record)
  local timestamp = timestamp_of(record)
  if timestamp == 0 or timestamp % SECOND ~= 0 or byte(field) == RESERVED then return timestamp end
  -- The arrival in microseconds, exactly: 2^32 is 4294967 * 1000 + 296.
  local low, high = decode('<I4I4', record, ARRIVAL)
  local delay = high * 4294967 + math.floor((high * 296 + low) / 1000) - timestamp
  return (delay > 0 and delay < PROMPT) and timestamp + math.min(delay, SECOND - 1) or timestamp
end

local function outlives(field, record, tombstone)
  return not tombstone or moment_of(field, record) > timestamp_of(tombstone)
end

-- A prompt event can lose to one that a tombstone of that same second, still on its way, will suppress. So it
-- waits in a reserve, which expires by that second: an event from long ago leaves nothing behind.
local function reserve_of(owner, record)
  local second = math.floor(timestamp_of(record) / SECOND)
  return state .. ':reserve:' .. owner .. ':' .. second, second + RESERVE_SECONDS
end

local function note_beaten(owner, field, loser, winner)
  if moment_of(field, loser) <= moment_of(field, winner) then return end
  local reserve, expiry = reserve_of(owner, loser)
  call('SADD', reserve, loser .. field)
  call('EXPIREAT', reserve, expiry)
end

local function item_of(field)
  return sub(field, (find(field, '|', 1, true) or 0) + 1)
end

local applied, unsettled, anyone_merged = unpack(call('HMGET', state, 'applied', 'unsettled', 'merged'))
-- The Unix second of each guest's last arrival here; the parents that were looked up; the changes to send.
local guests, parents, mail = {}, {}, {}

local function links_of(owner)
  return base .. 'links:' .. owner
end

-- The user who has this owner's events, or false. Only a guest or a merged user has one, so most cost no command.
local function parent_of(owner, may_be_guest)
  if parents[owner] == nil and (anyone_merged or guests[owner] or may_be_guest) then
    parents[owner] = call('HGET', links_of(owner), 'to')
  end
  return parents[owner]
end

-- A change to another owner goes through the outbox, as their keys may be on another node.
local function send(owner, field, record)
  local partition = tonumber(sub(owner, 1, 8), 16) % ARGV[4]
  local own = mail[partition] or {}
  mail[partition], own[#own + 1] = own, owner .. record .. struct.pack('<H', #field) .. field
end

-- A reversed record starts with the big-endian timestamp and arrival, so members sort by their bytes.
-- Undated events are never recent, and neither are those older than a full window.
local oldest = call('ZRANGE', recent, -keep, -keep)[1]
local floor = oldest and decode('>i8', oldest) or 1
local entering, entering_count, changed = {}, 0, false

local function flush_recent()
  if entering_count == 0 then return end
  call('ZADD', recent, unpack(entering, 1, entering_count))
  entering_count, changed = 0, true
end

local function leave_recent(owner, field, record)
  if timestamp_of(record) < floor then return end
  flush_recent()
  changed = call('ZREM', recent, reverse(record) .. owner .. field) > 0 or changed
end

local function enter_recent(owner, field, record)
  if parents[owner] or timestamp_of(record) < floor then return false end
  entering[entering_count + 1], entering[entering_count + 2] = '0', reverse(record) .. owner .. field
  entering_count = entering_count + 2
  if entering_count >= 1000 then flush_recent() end
  return true
end

-- Takes records out of a profile, or out of `all` of its fields, and back from its parent unless `only_here`.
local function drop(owner, is_dropped, all, only_here)
  all = all or call('HGETALL', prefix .. owner)
  for at = 1, #all, 2 do
    local field, held, left = all[at], all[at + 1], ''
    for first = 1, #held, RECORD do
      local record = sub(held, first, first + RECORD - 1)
      if not is_dropped(field, record) then
        left = left .. record
      elseif parents[owner] and not only_here and byte(field) ~= RESERVED then
        send(parents[owner], RECALL .. field, record)
      end
    end
    if left ~= held then
      leave_recent(owner, field, sub(held, 1, RECORD))
      if left == '' then
        call('HDEL', prefix .. owner, field)
      else
        call('HSET', prefix .. owner, field, left)
        enter_recent(owner, field, sub(left, 1, RECORD))
      end
    end
  end
end

local anyone_tombstoned = call('EXISTS', tombstoned) == 1

local add

-- Applies a tombstone. Returns whether it is new.
local function bury(owner, field, record)
  local item, held = item_of(field), call('HMGET', prefix .. owner, field, ERASE)
  if held[1] and not beats(record, held[1]) then return end
  if field ~= ERASE and not outlives(field, record, held[2]) then return end
  if not guests[owner] then
    call('SADD', tombstoned, owner)
    anyone_tombstoned = true
  end
  drop(owner, function(other_field, other)
    return (field == ERASE or item_of(other_field) == item) and not outlives(other_field, other, record)
  end)
  call('HSET', prefix .. owner, field, record)
  for _, waiting in ipairs(call('SMEMBERS', (reserve_of(owner, record)))) do
    add(owner, sub(waiting, #record + 1), sub(waiting, 1, #record))
  end
  return true
end

-- Takes back one event that a child had given.
local function recall(owner, field, record)
  local arrival = sub(record, ARRIVAL, ARRIVAL + 7)
  local function is_it(_, other) return sub(other, ARRIVAL, ARRIVAL + 7) == arrival end
  drop(owner, is_it, { field, call('HGET', prefix .. owner, field) or '' })
end

-- The record of a retraction starts with the first and the last arrival to take out.
local function is_retracted(record, range)
  return not is_later(range, 1, record, ARRIVAL) and not is_later(record, ARRIVAL, range, 9)
end

local function retract(owner, range)
  drop(owner, function(_, record) return is_retracted(record, range) end)
end

-- A read takes a whole profile, and Redis serves nobody else meanwhile. So one that has grown a fifth past
-- its length loses its oldest events. Tombstones stay.
local function shorten(owner)
  local length = tonumber(ARGV[3])
  if call('HLEN', prefix .. owner) <= 1.2 * length then return end
  local all, times = call('HGETALL', prefix .. owner), {}
  for at = 1, #all, 2 do
    if byte(all[at]) ~= RESERVED then times[#times + 1] = timestamp_of(all[at + 1]) end
  end
  if #times <= 1.1 * length then return end
  table.sort(times)
  local excess, tied = #times - length, 0
  while tied < excess and times[excess - tied] == times[excess] do tied = tied + 1 end
  drop(owner, function(field, record)
    if byte(field) == RESERVED then return false end
    if timestamp_of(record) ~= times[excess] then return timestamp_of(record) < times[excess] end
    tied = tied - 1
    return tied >= 0
  end, all, true)
end

-- Readers leave out an owner's events past their share of the window. Taking those out here keeps a crawler
-- from pushing out everyone else's. An owner who is too slow to be found among the newest does no harm.
local function thin_recent(owner)
  if call('HLEN', prefix .. owner) <= OWNERS_SHARE then return end
  flush_recent()
  local count = 0
  for _, member in ipairs(call('ZREVRANGE', recent, 0, 4 * OWNERS_SHARE)) do
    if find(member, owner, RECORD + 1, true) == RECORD + 1 then
      count = count + 1
      if count > OWNERS_SHARE then call('ZREM', recent, member) end
    end
  end
end

local function note_added(owner, field, record)
  local is_recent = enter_recent(owner, field, record)
  -- A record starts with a hash, so the length is looked at for one event in 256.
  if byte(record) ~= 0 then return end
  shorten(owner)
  if is_recent then thin_recent(owner) end
end

-- Puts a record among those of its field. Returns the new value, or nothing if the record has no place.
local function with_record(owner, field, held, record)
  local timestamp, at = timestamp_of(record), 1
  while at < #held and decode('<i8', held, at + TIMESTAMP - 1) > timestamp do at = at + RECORD end
  local twin, rest = sub(held, at, at + RECORD - 1), at
  if twin ~= '' and timestamp_of(twin) == timestamp then
    if not beats(record, twin) then return note_beaten(owner, field, record, twin) end
    note_beaten(owner, field, twin, record)
    rest = at + RECORD
  end
  local value, room = sub(held, 1, at - 1) .. record .. sub(held, rest), REPEATS * RECORD
  if #value <= room then return value end
  -- The oldest that stays is the first that a tombstone could suppress in the other's place.
  note_beaten(owner, field, sub(value, room + 1), sub(value, room - RECORD + 1, room))
  return at < room and sub(value, 1, room) or nil
end

-- Most events are a user's first of their item and type, and most users have no tombstone: one command.
function add(owner, field, record)
  local profile = prefix .. owner
  if guests[owner] or (anyone_tombstoned and call('SISMEMBER', tombstoned, owner) == 1) then
    local tombstones = call('HMGET', profile, ERASE, DELETE .. item_of(field))
    if not outlives(field, record, tombstones[1]) or not outlives(field, record, tombstones[2]) then return end
  end
  if call('HSETNX', profile, field, record) == 0 then
    local held = call('HGET', profile, field)
    local value = with_record(owner, field, held, record)
    if not value then return end
    call('HSET', profile, field, value)
    if parents[owner] then send(parents[owner], field, record) end
    if not beats(record, held) then return end
    leave_recent(owner, field, sub(held, 1, RECORD))
  elseif parents[owner] then
    send(parents[owner], field, record)
  end
  note_added(owner, field, record)
end
