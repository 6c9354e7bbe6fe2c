-- Notes how far a stream is archived, and trims what nothing needs any more.
-- KEYS: the stream and its state. ARGV: the last archived id or ''; the id from which to keep entries
-- regardless, or '' to keep those that are not applied yet; and how many entries were archived.

local stream, state = KEYS[1], KEYS[2]

local function parts(id)
  local milliseconds, sequence = string.match(id or '0-0', '(%d+)-(%d+)')
  return tonumber(milliseconds), tonumber(sequence)
end

-- If Redis lost its data meanwhile, the id says nothing about the entries that it has now.
if ARGV[1] ~= '' and redis.call('XRANGE', stream, ARGV[1], ARGV[1])[1] then
  redis.call('HSET', state, 'archived', ARGV[1])
  local waiting = redis.call('HGET', state, 'waiting')
  if waiting then redis.call('HSET', state, 'waiting', math.max(0, waiting - ARGV[3])) end
end

local cursors = redis.call('HMGET', state, 'archived', 'applied', 'unsettled')
local milliseconds, sequence = parts(cursors[1])
local other_milliseconds, other_sequence = parts(ARGV[2] ~= '' and ARGV[2] or cursors[3] or cursors[2])
if other_milliseconds < milliseconds or (other_milliseconds == milliseconds and other_sequence < sequence) then
  milliseconds, sequence = other_milliseconds, other_sequence
end
return redis.call('XTRIM', stream, 'MINID', string.format('%.0f-%.0f', milliseconds, sequence + 1))
