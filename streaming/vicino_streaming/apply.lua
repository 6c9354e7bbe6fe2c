-- Reads the changes, applies each, and ends the script that merge.lua begins.

local MAIL_PER_ENTRY = 150
local owners, records, fields = {}, {}, {}

local function read_packed(packed)
  local count, at, last = 0, 1, #packed
  while at <= last do
    count = count + 1
    owners[count], records[count], fields[count], at = decode('<c32c32Hc0', packed, at)
  end
  assert(count <= MOST_PACKED)
  return count
end

-- Several events of one owner, as an import has: those that have no rival are written in one command.
local function add_run(first, last)
  local owner, writes, count, taken, contested = owners[first], {}, 0, {}, {}
  local held = call('HMGET', prefix .. owner, unpack(fields, first, last))
  for n = first, last do
    local field = fields[n]
    if held[n - first + 1] or taken[field] then
      if held[n - first + 1] ~= records[n] then contested[#contested + 1] = n end
    else
      writes[count + 1], writes[count + 2], count, taken[field] = field, records[n], count + 2, true
    end
  end
  if count > 0 then call('HSET', prefix .. owner, unpack(writes)) end
  for at = 1, count, 2 do note_added(owner, writes[at], writes[at + 1]) end
  for _, n in ipairs(contested) do add(owner, fields[n], records[n]) end
end

local function apply_reserved(owner, field, record)
  local bar = find(field, '|', 1, true) or 0
  local action, rest = sub(field, 1, bar), sub(field, bar + 1)
  if action == DELETE then
    bury(owner, field, record)
  elseif action == ERASE then
    erase(owner, record)
  elseif action == LINK or action == RELINK then
    if action == RELINK and guests[owner] then guests[owner] = tonumber(call('TIME')[1]) end
    claim(owner, rest, record, action == RELINK)
  elseif action == CHILD then
    add_child(owner, rest, timestamp_of(record))
  elseif action == RELEASE then
    release(owner, rest, record)
  elseif action == RECALL then
    recall(owner, rest, record)
  elseif action == RETRACT then
    parent_of(owner, true)
    retract(owner, record)
    retract_claims(owner, record)
  end
end

local GUEST, LETTER_I = byte('~'), byte(IMPRESSION)

-- Whether a change is an event for a user's profile.
local function is_plain(field)
  local first = byte(field)
  return first ~= RESERVED and first ~= GUEST and (first ~= LETTER_I or sub(field, 1, #IMPRESSION) ~= IMPRESSION)
end

local function apply_other(owner, field, record)
  if byte(field) == GUEST then
    field, guests[owner] = sub(field, 2), math.max(guests[owner] or 0, math.ceil(decode('<i8', record, ARRIVAL) / 1e9))
  end
  parent_of(owner)
  if byte(field) == RESERVED then
    apply_reserved(owner, field, record)
  elseif is_plain(field) then
    add(owner, field, record)
  else
    show(owner, record)
  end
end

local function apply(count)
  local first = 1
  while first <= count do
    local owner, last = owners[first], first
    if is_plain(fields[first]) and not (anyone_merged and parent_of(owner)) then
      while last < count and owners[last + 1] == owner and is_plain(fields[last + 1]) do last = last + 1 end
      if last - first >= 2 and not (anyone_tombstoned and call('SISMEMBER', tombstoned, owner) == 1) then
        add_run(first, last)
      else
        for n = first, last do add(owner, fields[n], records[n]) end
      end
    else
      apply_other(owner, fields[first], records[first])
    end
    first = last + 1
  end
end

-- Two workers may deliver one entry. A second time, it could bring back what a later entry has recalled.
local function is_first_delivery(partition, id)
  local milliseconds, sequence = string.match(id, '(%d+)-(%d+)')
  local padded = string.format('%016.0f%016.0f', milliseconds, sequence)
  if padded <= (call('HGET', state, 'from:' .. partition) or '') then return false end
  return padded
end

local cursor, entry_count, event_count, unreadable, delivered = applied or '0-0', 0, 0, {}, false
if unsettled and call('XLEN', outbox) == 0 then call('HDEL', state, 'unsettled') end
if ARGV[6] == 'stream' then
  local enough = tonumber(ARGV[8])
  for _, entry in ipairs(call('XRANGE', stream, '(' .. cursor, '+', 'COUNT', ARGV[7])) do
    -- Only reading is guarded. A failed write must end the script, with the cursor where it was.
    local is_readable, count = pcall(read_packed, entry[2][1] == 'v1' and entry[2][4])
    if is_readable then apply(count) else unreadable[#unreadable + 1] = entry[1] end
    cursor, entry_count, event_count = entry[1], entry_count + 1, event_count + (is_readable and count or 1)
    if event_count >= enough then break end
  end
else
  delivered = ARGV[6] == 'forwarded' and is_first_delivery(ARGV[8], ARGV[9])
  if delivered or ARGV[6] == 'packed' then apply(read_packed(ARGV[7])) end
end

store_impressions()
expire_guests(tonumber(ARGV[5]))
for partition, changes in pairs(mail) do
  for first = 1, #changes, MAIL_PER_ENTRY do
    local last = math.min(first + MAIL_PER_ENTRY - 1, #changes)
    call('XADD', outbox, '*', 'to', partition, 'packed', table.concat(changes, '', first, last))
  end
end
flush_recent()
if changed then
  call('ZREMRANGEBYRANK', recent, 0, -keep - 1)
  call('HINCRBY', state, 'revision', 1)
end
if delivered then call('HSET', state, 'from:' .. ARGV[8], delivered) end
if entry_count > 0 then
  -- Until the outbox is empty, the entries after `unsettled` have not had their whole effect.
  if next(mail) then call('HSETNX', state, 'unsettled', applied or '0-0') end
  call('HSET', state, 'applied', cursor)
end
return { cursor, entry_count, event_count, unreadable, call('XLEN', outbox) }
