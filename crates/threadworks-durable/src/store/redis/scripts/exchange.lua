-- One consumer's round: settle, renew, claim, look ahead.

-- A consumer that is shutting down moves its jobs to a name that says so. Otherwise the two names are the same.
local me, first_name = argument(), argument()
local failed_rounds, follows_failure = tonumber(argument()), argument() == 'follows-failure'
local wants_poison, want, bytes_left = argument() == 'poison', tonumber(argument()), tonumber(argument())
local poison_after, longest_wait = tonumber(argument()), tonumber(argument())
local keep_outcomes, counts_for = tonumber(argument()), tonumber(argument())
local sweeps, take_over_before = argument() == 'sweep', tonumber(argument())

local plain_successes, other_settlements = tonumber(argument()), tonumber(argument())

-- Asking takes as long as a short round does. One that only ends and claims plain jobs may stop halfway unharmed.
local refused = (sweeps or other_settlements > 0) and refusal(TO_ADD, TO_MOVE)
if refused then return refused end

local function note(field, value)
  redis.call('HSET', receipt, field, value)
  redis.call('EXPIRE', receipt, RECEIPT_SECONDS)
end

-- A round that the consumer has given up on can still arrive, after later ones. It must do nothing.
local noted = redis.call('HMGET', receipt, 'failed_rounds', 'added')
if failed_rounds < (tonumber(noted[1]) or 0) then return redis.error_reply('STALE round') end
create()
if follows_failure then note('failed_rounds', failed_rounds) end

-- How long a late success waits for its job to come by.
local LATE_SUCCESS_MILLIS = 7 * 86400000
-- Most rounds find none of these three keys, and then have nothing to ask of them.
local has_rare_keys = redis.call('EXISTS', released, earlier_runs, late_successes) > 0

local function is_mine(entry_id)
  return #redis.call('XPENDING', ready, GROUP, entry_id, entry_id, 1, me) == 1
end

-- JUSTID resets the idle time and leaves the delivery count alone.
local function renew(entry_id)
  redis.call('XCLAIM', ready, GROUP, me, 0, entry_id, 'JUSTID')
end

local function remove(entry_id)
  redis.call('XACK', ready, GROUP, entry_id)
  redis.call('XDEL', ready, entry_id)
  if has_rare_keys then redis.call('HDEL', earlier_runs, entry_id) end
end

-- Gives a claimed job back. It stays in the stream, and so keeps its turn. `runs` are those that its entry does not
-- count.
local function release(entry_id, job, runs)
  if runs > 0 then redis.call('HSET', earlier_runs, entry_id, runs) end
  redis.call('ZADD', released, 0, pad(entry_id))
  redis.call('XACK', ready, GROUP, entry_id)
  mark_head(job, 'waiting')
  has_rare_keys = true
end

-- Releases the job of a pending entry, which has been begun this many times more.
local function release_pending(entry_id, runs)
  local job = read(ready, entry_id)
  if job then release(entry_id, job, runs + runs_before(entry_id)) else remove(entry_id) end
end

local function remove_dead_letter(id)
  local entry_id = redis.call('HGET', dead_ids, id)
  if entry_id then
    redis.call('XDEL', dead, entry_id)
    redis.call('HDEL', dead_ids, id)
  end
end

local function add_dead_letter(job, cause, message)
  local earlier = redis.call('HGET', dead_ids, job.id)
  redis.call('HSET', dead_ids, job.id, redis.call('XADD', dead, '*', 'id', job.id, 'attempts', job.attempts,
    'cause', cause, 'error', message, 'payload', job.payload, unpack(optional_fields(job))))
  if earlier then redis.call('XDEL', dead, earlier) end
end

-- A success counts even after the lease was lost. The job may have moved since, so it ends when it next comes by.
local function note_late_success(id)
  redis.call('ZADD', late_successes, now, id)
  remove_dead_letter(id)
  has_rare_keys = true
end

local function has_succeeded(job)
  return has_rare_keys and redis.call('ZREM', late_successes, job.id) == 1
end

-- Writes a job to its next place, if it has one.
local function apply(job, action, wait, cause, message)
  job.undecodable_since = action == 'retry-undecodable' and (job.undecodable_since or now) or nil
  if action == 'dead-letter' then add_dead_letter(job, cause, message) end
  if action == 'dead-letter' or action == 'complete' then return retire(job) end
  local due_at = wait > 0 and now + wait + 1 or now
  local entry_id = schedule(job, due_at)
  if due_at > now and action ~= 'postpone' then redis.call('ZADD', backoffs, due_at, entry_id) end
end

if me ~= first_name then
  for _, pending in ipairs(redis.call('XPENDING', ready, GROUP, '-', '+', ALL, first_name)) do renew(pending[1]) end
end

-- Remove the jobs without any key that have succeeded, many at a time.
for first = 1, plain_successes, 1000 do
  local entry_ids, job_ids = {}, {}
  for i = 1, math.min(1000, plain_successes - first + 1) do
    entry_ids[i] = argument()
    job_ids[i] = argument()
    keep_outcome(job_ids[i], 'succeeded', keep_outcomes)
    -- A job that has moved meanwhile stays in the index.
    if has_index and redis.call('HGET', ids, job_ids[i]) == 'ready ' .. entry_ids[i] then
      redis.call('HDEL', ids, job_ids[i])
    end
  end
  redis.call('XACK', ready, GROUP, unpack(entry_ids))
  if redis.call('XDEL', ready, unpack(entry_ids)) < #entry_ids then
    -- It does no harm to note those that were in time as well.
    for _, id in ipairs(job_ids) do note_late_success(id) end
  end
  redis.call('ZREM', ages, unpack(job_ids))
  if has_rare_keys then redis.call('HDEL', earlier_runs, unpack(entry_ids)) end
end

-- Settle the others. A job with no entry was only in the consumer's memory, and comes with its payload.
local unstored = {}
for _ = 1, other_settlements do
  local entry_id, job = argument(), { id = argument(), stored_at = now }
  job.attempts, job.failures, job.payload = argument(), argument(), argument()
  local action, wait, cause, message = argument(), tonumber(argument()), argument(), argument()
  if action == 'complete' then keep_outcome(job.id, 'succeeded', keep_outcomes) end
  -- Once another consumer has taken the job over, its key stays busy until that one's run has ended.
  local stored = entry_id ~= '' and is_mine(entry_id) and read(ready, entry_id)

  if entry_id == '' then
    unstored[#unstored + 1] = { job, action, wait, cause, message }
    -- A round whose reply was lost has added the jobs up to this one.
    if job.id == noted[2] then unstored = {} end
  elseif stored and action == 'release' then
    release(entry_id, stored, job.attempts - stored.attempts)
  elseif stored then
    job.key, job.held_key = stored.key, stored.held_key
    job.stored_at, job.payload, job.undecodable_since = stored.stored_at, stored.payload, stored.undecodable_since
    apply(job, has_succeeded(job) and 'complete' or action, wait, cause, message)
    remove(entry_id)
  elseif action == 'complete' then
    note_late_success(job.id)
  end
end
for _, settlement in ipairs(unstored) do apply(unpack(settlement)) end
if #unstored > 0 then note('added', unstored[#unstored][1].id) end

-- Renew.
local held, lost = {}, {}
for _ = 1, tonumber(argument()) do
  local entry_id = argument()
  held[entry_id] = true
  if is_mine(entry_id) then renew(entry_id) else lost[#lost + 1] = entry_id end
end

-- What is this consumer's without its knowing was claimed in a round whose reply was lost, and has not run.
for _, pending in ipairs(follows_failure and redis.call('XPENDING', ready, GROUP, '-', '+', ALL, me) or {}) do
  if not held[pending[1]] then release_pending(pending[1], pending[4] - 1) end
end

local claims = {}

local function wants_more()
  return not is_paused and #claims < want and bytes_left > 0
end

-- Hands out the job of an entry that has become this consumer's.
local function hand_out(entry, crashes)
  local job = to_job(entry)
  if has_succeeded(job) then
    retire(job)
    return remove(entry[1])
  end
  local attempts = job.attempts + crashes + (has_rare_keys and runs_before(entry[1]) or 0)
  local undecodable_for = job.undecodable_since and math.max(now - job.undecodable_since, 0) or false
  claims[#claims + 1] = {
    entry[1], job.id, job.payload, attempts, job.failures, crashes, undecodable_for, job.key or false,
    job.held_key or false,
  }
  bytes_left = bytes_left - #job.payload
  mark_head(job, 'running')
end

-- Find the jobs of consumers that are gone.
local orphans, poison = {}, {}
for _, fields in ipairs(take_over_before and redis.call('XINFO', 'CONSUMERS', ready, GROUP) or {}) do
  local consumer = to_map(fields)
  local longest_idle = lease_of(consumer.name) + math.max(now - take_over_before, 0)
  if consumer.pending == 0 and consumer.idle > longest_idle and consumer.name ~= me then
    redis.call('XGROUP', 'DELCONSUMER', ready, GROUP, consumer.name)
  elseif consumer.pending > 0 then
    local overdue = redis.call('XPENDING', ready, GROUP, 'IDLE', longest_idle, '-', '+', 1000, consumer.name)
    for _, expired in ipairs(overdue) do
      local entry_id, deliveries = expired[1], expired[4]
      if is_leaving(consumer.name) then
        release_pending(entry_id, deliveries)
      else
        -- An entry is delivered again only when its holder has died, so each delivery so far was a crash.
        table.insert(deliveries >= poison_after and poison or orphans, { id = entry_id, crashes = deliveries })
      end
    end
  end
end

-- Take over.
if wants_poison then
  table.sort(poison, function(a, b) return a.crashes > b.crashes or (a.crashes == b.crashes and a.id < b.id) end)
end
local wanted = wants_poison and poison or orphans
while wants_more() and #wanted > 0 do
  local orphan = table.remove(wanted, 1)
  local entry = redis.call('XCLAIM', ready, GROUP, me, 0, orphan.id)[1]
  if entry then hand_out(entry, orphan.crashes) end
end

if sweeps then
  -- A backoff that ends later than any can was begun while the clock was fast.
  local latest = now + longest_wait + 1
  for _, entry_id in ipairs(redis.call('ZRANGE', backoffs, latest + 1, '+inf', 'BYSCORE', 'LIMIT', 0, 2000)) do
    local due_at = latest - math.floor(math.random() * longest_wait / 3)
    redis.call('ZADD', due, 'XX', due_at, entry_id)
    redis.call('ZADD', backoffs, due_at, entry_id)
  end
  remove_expired_keys(2000)
  local told = redis.call('HMGET', meta, 'consumer_seen_at', 'keep_outcomes')
  if math.abs(now - (tonumber(told[1]) or 0)) > counts_for / 3 or keep_outcomes > (tonumber(told[2]) or 0) then
    redis.call('HSET', meta, 'consumer_seen_at', now, 'keep_outcomes', keep_outcomes)
  end
  local stale = redis.call('ZRANGE', late_successes, '-inf', now - LATE_SUCCESS_MILLIS, 'BYSCORE', 'LIMIT', 0, 2000)
  if #stale > 0 then redis.call('ZREM', late_successes, unpack(stale)) end
end

for _, entry_id in ipairs(redis.call('ZRANGE', due, '-inf', now, 'BYSCORE', 'LIMIT', 0, 256)) do
  local job = read(delayed, entry_id)
  if job then add(ready, job) end
  remove_delayed(entry_id)
end

while has_rare_keys and not wants_poison and wants_more() do
  local padded = redis.call('ZRANGE', released, 0, 0)[1]
  if not padded then break end
  local entry = redis.call('XCLAIM', ready, GROUP, me, 0, unpad(padded), 'RETRYCOUNT', 1, 'FORCE')[1]
  redis.call('ZREM', released, padded)
  if entry then hand_out(entry, 0) end
end

if not wants_poison and wants_more() then
  local streams = redis.call('XREADGROUP', 'GROUP', GROUP, me, 'COUNT', want - #claims, 'STREAMS', ready, '>')
  for _, entry in ipairs(streams and streams[1][2] or {}) do
    if wants_more() then hand_out(entry, 0) else release(entry[1], to_job(entry), 0) end
  end
end

local next_due = redis.call('ZRANGE', due, 0, 0, 'WITHSCORES')[2]
local unread = math.max(redis.call('XLEN', ready) - running(), 0)
return {
  claims, lost, unread, #orphans, #poison, next_due and math.max(next_due - now, 0) or false, now, is_paused and 1 or 0,
}
