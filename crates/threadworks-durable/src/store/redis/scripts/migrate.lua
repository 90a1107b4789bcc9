-- Makes the queue, or does a bounded part of bringing it to the newest format.
--
-- The version is raised first, which stops earlier releases. `meta` then holds the step and the place that the
-- migration has reached, so any process can take it up where another was killed.

local PAGE = 1000

-- Each makes the format with its number. It is given the place to go on from, and returns the next or nil at the end.
local MIGRATIONS = {
  -- Version 2 only added kinds of key, which may be missing.
  [2] = function() end,

  [3] = function(place)
    local keys = redis.call('ZRANGE', unique_until, place, place + PAGE - 1)
    for _, key in ipairs(keys) do
      local id = owner_of_unique_key(key)
      if id then redis.call('HSET', unique_of, id, key) end
    end
    -- The first release moved jobs without a word to `backoffs` or `ids`.
    local ended = redis.call('ZRANGE', backoffs, '-inf', now, 'BYSCORE', 'LIMIT', 0, PAGE)
    if #ended > 0 then redis.call('ZREM', backoffs, unpack(ended)) end
    redis.call('EXPIRE', ids, 0)
    return (#keys == PAGE or #ended == PAGE) and place + PAGE or nil
  end,

  -- Version 4 only added kinds of key and field, which may be missing.
  [4] = function() end,
}

-- The consumers that are alive stop at the new version, and that is no crash.
local function mark_live_consumers_as_leaving()
  for _, pending in ipairs(redis.call('XPENDING', ready, GROUP, '-', '+', ALL)) do
    local entry_id, name, idle = unpack(pending)
    if idle < lease_of(name) and not is_leaving(name) then
      redis.call('XCLAIM', ready, GROUP, (string.gsub(name, ':%d+$', ':leaving%0')), 0, entry_id, 'JUSTID')
    end
  end
end

local progress = redis.call('HMGET', meta, 'migration_step', 'migration_place')
local step, place = tonumber(progress[1]) or version + 1, tonumber(progress[2]) or 0
local refused = refusal(TO_ADD, TO_MOVE)
if refused then return refused end
create()
if step > VERSION then return end

if version < VERSION then
  mark_live_consumers_as_leaving()
  redis.call('HSET', meta, 'version', VERSION, 'migration_step', step)
end
place = MIGRATIONS[step](place)
if place then
  redis.call('HSET', meta, 'migration_place', place)
elseif step < VERSION then
  redis.call('HSET', meta, 'migration_step', step + 1, 'migration_place', 0)
else
  redis.call('HDEL', meta, 'migration_step', 'migration_place')
end
