-- Stores jobs while the backlog has room. Returns a word for each: 'stored', 'full', or the id of the job that it is a
-- duplicate of.
-- ARGV: the batch's name, max_jobs, the least room that will do, and the number of jobs. Then for each its id, its
-- payload, and pairs of an option and its value, which end with an empty word.

local batch, max_jobs, least_room, size = argument(), tonumber(argument()), tonumber(argument()), tonumber(argument())
local jobs, has_options = {}, false
for i = 1, size do
  local job = { id = argument(), stored_at = now, attempts = 0, failures = 0 }
  job.payload = argument()
  for option in argument do
    if option == '' then break end
    job[option], has_options = argument(), true
  end
  jobs[i] = job
end

local refused = refusal(TO_ADD, has_options and TO_ADD_WITH_OPTIONS or {})
if refused then return refused end
create()

-- A batch is sent again when its reply was lost. The receipt keeps it from being stored twice.
local last = redis.call('HMGET', receipt, 'batch', 'outcomes')
if last[1] == batch then return cjson.decode(last[2]) end

-- More than can be added, so that they are removed even while no consumer runs.
if has_options then remove_expired_keys(2 * size) end

-- Says whether this tick of a recurring job gets a job: it is new, and the last tick's job does not still wait.
local function take_tick(job)
  local tick, last = tonumber(job.tick), tonumber(redis.call('HGET', ticks, job.schedule)) or -1
  if last < tick or last > now + job.clock_was_wrong then redis.call('HSET', ticks, job.schedule, job.tick) end
  return last < tick and redis.call('HGET', heads, job.key) ~= 'waiting' and not first_in_line(job.key)
end

local function outcome_of(job, has_room)
  if job.unique then
    local first, expires_at = owner_of_unique_key(job.unique)
    if first and expires_at > now then return first end
  end
  if not has_room then return 'full' end
  -- No caller needs the job of an earlier offer, so this one's id stands for it.
  return job.schedule and not take_tick(job) and job.id or 'stored'
end

local function store(job)
  local delay = tonumber(job.delay) or 0
  admit(job, delay > 0 and now + delay + 1 or tonumber(job.at) or now)
  if job.unique then take_unique_key(job.unique, job.id, job.window) end
end

local room, outcomes, stored_any = max_jobs - backlog(), {}, false
if room < least_room then room = 0 end
for i, job in ipairs(jobs) do
  outcomes[i] = outcome_of(job, room > 0)
  if outcomes[i] == 'stored' then
    store(job)
    room, stored_any = room - 1, true
  end
end
if stored_any then
  redis.call('HSET', receipt, 'batch', batch, 'outcomes', cjson.encode(outcomes))
  redis.call('EXPIRE', receipt, RECEIPT_SECONDS)
end
return outcomes
