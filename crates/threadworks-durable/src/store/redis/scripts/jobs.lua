-- Lists jobs. ARGV: 'waiting', 'delayed' or 'running', and a count.

local status, limit, jobs = argument(), tonumber(argument()), {}
if redis.call('EXISTS', ready) == 0 then return jobs end

local function list(job, due_at)
  if job and #jobs < limit then
    local yet_to_come = due_at and due_at > now and due_at or false
    jobs[#jobs + 1] = { job.id, job.payload, job.attempts, job.key or false, job.stored_at, yet_to_come }
  end
end

local function list_delayed(from, to)
  local found = redis.call('ZRANGE', due, from, to, 'BYSCORE', 'LIMIT', 0, limit, 'WITHSCORES')
  for i = 1, #found, 2 do list(read(delayed, found[i]), tonumber(found[i + 1])) end
end

local function list_ready(entry_id, job, deliveries)
  if job then job.attempts = job.attempts + runs_before(entry_id) + deliveries end
  list(job)
end

if status == 'running' then
  for _, pending in ipairs(redis.call('XPENDING', ready, GROUP, '-', '+', limit)) do
    list_ready(pending[1], read(ready, pending[1]), pending[4])
  end
elseif status == 'delayed' then
  list_delayed(now + 1, '+inf')
else
  for _, entry in ipairs(waiting_entries(limit)) do list_ready(entry[1], to_job(entry), 0) end
  list_delayed('-inf', now)
  for _, entry in ipairs(#jobs < limit and redis.call('XRANGE', behind, '-', '+', 'COUNT', limit - #jobs) or {}) do
    local job = to_job(entry)
    list(job, job.due_at)
  end
end
return jobs
