-- Lists dead letters. ARGV: XRANGE or XREVRANGE, its two bounds, and a count.

local letters = {}
for i, entry in ipairs(redis.call(ARGV[1], dead, ARGV[2], ARGV[3], 'COUNT', ARGV[4])) do
  local job = to_job(entry)
  letters[i] = { entry[1], job.id, job.payload, job.attempts, job.cause or '', job.error or '' }
end
return letters
