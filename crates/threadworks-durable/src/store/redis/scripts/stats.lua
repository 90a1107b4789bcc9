-- Returns what `Counts` in mod.rs lists, or nil if there is no queue. ARGV: for how long a consumer counts.

if not exists then return false end

-- `ready` is in order of age but for jobs that came round again, and `ages` lists those.
local first = redis.call('XRANGE', ready, '-', '+', 'COUNT', 1)[1]
local repeated = redis.call('ZRANGE', ages, 0, 0, 'WITHSCORES')[2]
local oldest = math.min(first and to_job(first).stored_at or now, tonumber(repeated) or now, now)

local function added_at(entry)
  return entry and tonumber(string.match(entry[1], '^%d+'))
end

local holders = first and redis.call('XPENDING', ready, GROUP)[4] or {}
local due_since = first and added_at(waiting_entries(1)[1])
local first_due = tonumber(redis.call('ZRANGE', due, 0, 0, 'WITHSCORES')[2])
if first_due and first_due <= now then due_since = math.min(due_since or now, first_due) end

-- A job is due again once its lease has run out, even if no consumer is left to take it over.
for _, holder in ipairs(holders) do
  local lease = lease_of(holder[1])
  local expired = redis.call('XPENDING', ready, GROUP, 'IDLE', lease, '-', '+', 1, holder[1])[1]
  if expired then due_since = math.min(due_since or now, now - (expired[3] - lease)) end
end

local resumed_at, consumer_seen_at = unpack(redis.call('HMGET', meta, 'resumed_at', 'consumer_seen_at'))
local has_consumer = math.abs(now - (tonumber(consumer_seen_at) or 0)) < tonumber(argument())

return {
  backlog(), running(), redis.call('XLEN', delayed), redis.call('XLEN', dead), now - oldest,
  due_since and math.max(now - due_since, 0) or false,
  added_at(redis.call('XREVRANGE', dead, '+', '-', 'COUNT', 1)[1]) or false,
  is_paused and 1 or 0, resumed_at and math.max(now - resumed_at, 0),
  -- Consumers of an earlier version do not say that they are there.
  version == VERSION and (has_consumer and 1 or 0),
}
