-- One consumer's round: settle, renew, claim, look ahead.
-- Redis undoes nothing when a script fails, so a job is written to its new place before it leaves the old.

local position = 0
local function argument()
  position = position + 1
  return ARGV[position]
end

local me = argument()
local want_suspect, want = argument() == 'suspect', tonumber(argument())
local suspect_after = tonumber(argument())
local may_take_over = argument() == 'take-over'

create()

local function is_mine(entry_id)
  return #redis.call('XPENDING', ready, GROUP, entry_id, entry_id, 1, me) == 1
end

local function again(job, delay)
  if delay > 0 then
    redis.call('ZADD', due, now + delay + 1, add(delayed, job))
  else
    add(ready, job)
  end
  redis.call('ZADD', ages, job.stored_at, job.id)
end

local function bury(job, cause, message)
  local earlier = redis.call('HGET', dead_ids, job.id)
  redis.call('HSET', dead_ids, job.id, redis.call('XADD', dead, '*', 'id', job.id, 'attempts', job.attempts,
    'cause', cause, 'error', message, 'payload', job.payload))
  if earlier then redis.call('XDEL', dead, earlier) end
end

-- Settle. A job with no entry was only in the consumer's memory, and comes with its payload.
for _ = 1, tonumber(argument()) do
  local entry_id, fate = argument(), argument()
  local job = { id = argument(), stored_at = now }
  job.attempts, job.failures, job.payload = argument(), argument(), argument()
  local detail, message = argument(), argument()

  -- A success counts even after the lease was lost. A failure is then the new holder's to judge.
  local stored = entry_id ~= '' and (fate == 'done' or is_mine(entry_id)) and read(ready, entry_id)
  if stored then job.stored_at, job.payload = stored.stored_at, stored.payload end
  if stored or entry_id == '' then
    if fate == 'again' then
      again(job, tonumber(detail))
    else
      if fate == 'dead' then bury(job, detail, message) end
      redis.call('ZREM', ages, job.id)
    end
  end
  if stored then
    redis.call('XACK', ready, GROUP, entry_id)
    redis.call('XDEL', ready, entry_id)
  end
end

-- Renew. JUSTID resets the idle time and leaves the delivery count alone.
local lost = {}
for _ = 1, tonumber(argument()) do
  local entry_id = argument()
  if is_mine(entry_id) then
    redis.call('XCLAIM', ready, GROUP, me, 0, entry_id, 'JUSTID')
  else
    lost[#lost + 1] = entry_id
  end
end

local claimed = {}
local function hold(entry, crashes)
  local job = to_job(entry)
  claimed[#claimed + 1] = { entry[1], job.id, job.payload, job.attempts + crashes, job.failures, crashes }
end

-- Take over. A consumer's name ends in its own lease, so consumers need not agree on one.
local orphans, suspects = 0, 0
for _, fields in ipairs(may_take_over and redis.call('XINFO', 'CONSUMERS', ready, GROUP) or {}) do
  local consumer = to_map(fields)
  local lease = tonumber(string.match(consumer.name, ':(%d+)$')) or 30000
  if consumer.pending == 0 and consumer.idle > lease and consumer.name ~= me then
    redis.call('XGROUP', 'DELCONSUMER', ready, GROUP, consumer.name)
  elseif consumer.pending > 0 then
    for _, expired in ipairs(redis.call('XPENDING', ready, GROUP, 'IDLE', lease, '-', '+', 1000, consumer.name)) do
      -- An entry is delivered again only when its holder has died, so each delivery so far was a crash.
      local crashes = expired[4]
      local is_suspect = crashes >= suspect_after
      if #claimed < want and is_suspect == want_suspect then
        local entry = redis.call('XCLAIM', ready, GROUP, me, lease, expired[1])[1]
        if entry then hold(entry, crashes) end
      elseif is_suspect then
        suspects = suspects + 1
      else
        orphans = orphans + 1
      end
    end
  end
end

for _, entry_id in ipairs(redis.call('ZRANGE', due, '-inf', now, 'BYSCORE', 'LIMIT', 0, 256)) do
  local job = read(delayed, entry_id)
  if job then add(ready, job) end
  redis.call('XDEL', delayed, entry_id)
  redis.call('ZREM', due, entry_id)
end

if not want_suspect and #claimed < want then
  local streams = redis.call('XREADGROUP', 'GROUP', GROUP, me, 'COUNT', want - #claimed, 'STREAMS', ready, '>')
  for _, entry in ipairs(streams and streams[1][2] or {}) do hold(entry, 0) end
end

local next_due = redis.call('ZRANGE', due, 0, 0, 'WITHSCORES')[2]
local unread = math.max(redis.call('XLEN', ready) - running(), 0)
return { claimed, lost, unread, orphans, suspects, next_due and math.max(next_due - now, 0) or false }
