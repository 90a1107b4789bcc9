-- Retries or purges dead letters, and returns how many.
-- ARGV: 'retry' or 'purge'; then a job's id, or else the last entry to take and a count.

local refused = refusal(TO_DISPOSE, TO_ADD_WITH_OPTIONS)
if refused then return refused end

local entries = {}
if ARGV[3] then
  entries = redis.call('XRANGE', dead, '-', ARGV[2], 'COUNT', ARGV[3])
else
  local entry_id = redis.call('HGET', dead_ids, ARGV[2])
  if entry_id then entries = redis.call('XRANGE', dead, entry_id, entry_id) end
end

for _, entry in ipairs(entries) do
  local job = to_job(entry)
  if ARGV[1] == 'retry' then
    create()
    job.stored_at, job.failures = now, 0
    admit(job, now)
    if job.held_key then take_unique_key(job.held_key, job.id) end
  else
    free_unique_key_of(job.id)
  end
  redis.call('XDEL', dead, entry[1])
  redis.call('HDEL', dead_ids, job.id)
end
return #entries
