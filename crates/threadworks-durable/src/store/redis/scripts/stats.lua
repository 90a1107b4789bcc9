-- Returns backlog, running, delayed, dead letters and the oldest age in milliseconds; nil if there is no queue.

if not exists then return false end

-- `ready` is in order of age but for jobs that came round again, and `ages` lists those.
local first = redis.call('XRANGE', ready, '-', '+', 'COUNT', 1)[1]
local repeated = redis.call('ZRANGE', ages, 0, 0, 'WITHSCORES')[2]
local oldest = math.min(first and to_job(first).stored_at or now, tonumber(repeated) or now, now)

return { backlog(), running(), redis.call('XLEN', delayed), redis.call('XLEN', dead), now - oldest }
