-- Logins and merges: the twin of vicino_core/events/links.py. It follows merge.lua in one script.
--
-- A child keeps its own profile, and its parent gets a copy of each event through the outbox. The child's
-- hash of links has the parent in `to`, and each claimant's first claim and latest one under '1' and '2'.

local LINK, RELINK, CHILD, RELEASE = '$link|', '$relink|', '$child|', '$release|'
local DAY = 86400

local function claims_of(owner)
  local all, claims = call('HGETALL', links_of(owner)), {}
  for at = 1, #all, 2 do
    if #all[at] == 33 then claims[all[at]] = all[at + 1] end
  end
  return claims
end

local function first_of(claims)
  local first
  for name, claim in pairs(claims) do
    if not first or is_later(claims[first], ARRIVAL, claim, ARRIVAL) then first = name end
  end
  return first
end

-- Tells each claimant of this child, so that their erasure will reach it. `expiry` is 0 for a merged user.
local function tell_claimants(owner, expiry)
  local note = struct.pack('<i8i8i8i8', 0, 0, 0, expiry)
  local claimants = {}
  for name in pairs(claims_of(owner)) do claimants[sub(name, 2)] = true end
  for claimant in pairs(claimants) do send(claimant, CHILD .. owner, note) end
end

-- Moves the copies of an owner's events to whoever has the first claim now. With `again`, even if that is
-- who had it: a restore cannot know what the parent has lost.
local function relink(owner, again)
  local first, old = first_of(claims_of(owner)), parent_of(owner, true)
  local new = first and sub(first, 2) or false
  if new == old and not again then return end
  parents[owner] = new
  if new then call('HSET', links_of(owner), 'to', new) else call('DEL', links_of(owner)) end
  local all = call('HGETALL', prefix .. owner)
  for at = 1, #all, 2 do
    local field, held = all[at], all[at + 1]
    if byte(field) ~= RESERVED then
      if new then leave_recent(owner, field, sub(held, 1, RECORD)) else enter_recent(owner, field, sub(held, 1, RECORD)) end
      for start = 1, #held, RECORD do
        local record = sub(held, start, start + RECORD - 1)
        if old and old ~= new then send(old, RECALL .. field, record) end
        if new then send(new, field, record) end
      end
    end
  end
end

local function claim(owner, parent, record, again)
  if not outlives(LINK, record, call('HGET', prefix .. owner, ERASE)) then return end
  local links = links_of(owner)
  local held = call('HMGET', links, '1' .. parent, '2' .. parent)
  local is_first = not held[1] or is_later(held[1], ARRIVAL, record, ARRIVAL)
  if not held[2] or beats(record, held[2]) then call('HSET', links, '2' .. parent, record) end
  if not is_first and not again then return end
  if is_first then call('HSET', links, '1' .. parent, record) end
  if guests[owner] then
    call('HDEL', links, 'told')
  else
    call('HSET', state, 'merged', 1)
    anyone_merged = true
    tell_claimants(owner, 0)
  end
  relink(owner, again)
end

local function drop_claims(owner, is_dropped)
  if not parent_of(owner, true) then return end
  for name, record in pairs(claims_of(owner)) do
    if is_dropped(sub(name, 2), record) then call('HDEL', links_of(owner), name) end
  end
  relink(owner)
end

-- Drops the claims up to a tombstone's time: all, or those of one claimant.
local function void_claims(owner, tombstone, claimant)
  drop_claims(owner, function(by, record)
    return (not claimant or by == claimant) and not outlives(LINK, record, tombstone)
  end)
end

local function retract_claims(owner, range)
  drop_claims(owner, function(_, record) return is_retracted(record, range) end)
end

local function release_child(owner, child, expiry, erasure)
  send(child, (expiry > 0 and '~' or '') .. RELEASE .. owner, erasure)
end

local function erase(owner, record)
  parent_of(owner, true)
  if not bury(owner, ERASE, record) then return end
  void_claims(owner, record)
  show(owner)
  local children = call('ZRANGE', base .. 'children:' .. owner, 0, -1, 'WITHSCORES')
  for at = 1, #children, 2 do release_child(owner, children[at], tonumber(children[at + 1]), record) end
end

-- A claimant has been erased. If theirs is the link, the erasure is this owner's too.
local function release(owner, claimant, erasure)
  local claims = claims_of(owner)
  local first = first_of(claims)
  if first and sub(first, 2) == claimant and not outlives(LINK, claims[first], erasure) then
    erase(owner, erasure)
  elseif first then
    void_claims(owner, erasure, claimant)
  end
end

-- Notes a child until it expires. Merged users have the score 0, and stay.
local function add_child(owner, child, expiry)
  local children = base .. 'children:' .. owner
  call('ZADD', children, 'GT', expiry, child)
  call('ZREMRANGEBYSCORE', children, 1, call('TIME')[1])
  if call('ZCOUNT', children, 0, 0) > 0 then
    call('PERSIST', children)
  else
    call('EXPIREAT', children, call('ZRANGE', children, -1, -1, 'WITHSCORES')[2] or 1)
  end
  local erasure = call('HGET', prefix .. owner, ERASE)
  if erasure then release_child(owner, child, expiry, erasure) end
end

-- A guest's keys expire together, some days after the last arrival. Its claimants hear of that once a day.
local function expire_guests(seconds)
  for owner, arrived in pairs(guests) do
    local profile, links = prefix .. owner, links_of(owner)
    local expiry = math.max(arrived + seconds, call('EXPIRETIME', profile), call('EXPIRETIME', links))
    if parent_of(owner) and tonumber(call('HGET', links, 'told') or 0) < expiry then
      call('HSET', links, 'told', expiry + DAY)
      tell_claimants(owner, expiry + DAY)
    end
    call('EXPIREAT', profile, expiry)
    call('EXPIREAT', links, expiry)
  end
end
