-- Lists dead letters. ARGV: 'after', an entry's id and a count; or 'named' and a job's id; or 'last'.

local which, entries = ARGV[1], {}
if which == 'after' then
  entries = redis.call('XRANGE', dead, '(' .. ARGV[2], '+', 'COUNT', ARGV[3])
elseif which == 'last' then
  entries = redis.call('XREVRANGE', dead, '+', '-', 'COUNT', 1)
else
  local entry_id = redis.call('HMGET', dead_ids, ARGV[2])[1]
  if entry_id then entries = redis.call('XRANGE', dead, entry_id, entry_id) end
end

local letters = {}
for i, entry in ipairs(entries) do
  local job = to_job(entry)
  letters[i] = { entry[1], job.id, job.payload, job.attempts, job.cause or '', job.error or '' }
end
return letters
