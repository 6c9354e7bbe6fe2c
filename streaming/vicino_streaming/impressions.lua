-- Keeps each owner's newest impressions, apart from the profile. It follows merge.lua in one script.
--
-- They are one string of records, newest first, which expires when the newest no longer counts.

local IMPRESSION = 'impression|'
local IMPRESSIONS_KEPT, IMPRESSION_SECONDS = 512, 7 * 86400 -- as in vicino_core/limits.py
local shown = {}

-- Notes an impression for `store_impressions`. Without a record, it only has the owner's looked at again.
local function show(owner, record)
  local own = shown[owner] or {}
  -- Without its arrival and strength, an impression that is sent twice is the same record.
  shown[owner], own[#own + 1] = own, record and sub(record, 1, 8) .. '\0\0\192\127' .. sub(record, 13, 16)
    .. '\0\0\0\0\0\0\0\0' .. sub(record, TIMESTAMP)
end

local function store_impressions()
  for owner, records in pairs(shown) do
    local key, erasure = base .. 'shown:' .. owner, call('HGET', prefix .. owner, ERASE)
    local held, earliest, at = call('GET', key) or '', math.huge, 1
    for _, record in ipairs(records) do earliest = math.min(earliest, timestamp_of(record)) end
    -- New ones are mostly the newest, and then none of those held needs sorting.
    while at < #held and (erasure or decode('<i8', held, at + TIMESTAMP - 1) >= earliest) do
      records[#records + 1], at = sub(held, at, at + RECORD - 1), at + RECORD
    end
    local times, kept = {}, {}
    for _, record in ipairs(records) do
      if not times[record] and (not erasure or timestamp_of(record) > timestamp_of(erasure)) then
        times[record], kept[#kept + 1] = timestamp_of(record), record
      end
    end
    table.sort(kept, function(one, other) return times[one] > times[other] end)
    local value = sub(table.concat(kept) .. sub(held, at), 1, IMPRESSIONS_KEPT * RECORD)
    if value == '' then
      call('DEL', key)
    else
      call('SET', key, value, 'EXAT', math.floor(timestamp_of(value) / SECOND) + IMPRESSION_SECONDS)
      call('HSET', state, 'impressions', 1)
    end
  end
end
