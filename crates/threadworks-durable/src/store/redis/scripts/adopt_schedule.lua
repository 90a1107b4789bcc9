-- Makes a schedule that of a recurring job, and returns since when it has been. ARGV: the job's name, and the schedule.

local name, schedule = argument(), argument()
local former, since = redis.call('HGET', adopted, name), tonumber(redis.call('HGET', schedules, schedule))
if former and former ~= schedule then
  redis.call('HDEL', schedules, former)
  since = nil
end
redis.call('HSET', schedules, schedule, since or now)
redis.call('HSET', adopted, name, schedule)
return since or now
