-- Stores jobs while the backlog has room, and returns how many.
-- KEYS[8]: this writer's receipt. ARGV: max_jobs, then an id and a payload for each job.

create()

-- A batch is sent again when its reply was lost. The receipt keeps it from being stored twice.
local receipt = redis.call('HMGET', KEYS[8], 'batch', 'stored')
if receipt[1] == ARGV[2] then return tonumber(receipt[2]) end

local stored = math.max(math.min((#ARGV - 1) / 2, ARGV[1] - backlog()), 0)
for i = 1, stored do
  add(ready, { id = ARGV[2 * i], stored_at = now, attempts = 0, failures = 0, payload = ARGV[2 * i + 1] })
end
if stored > 0 then
  redis.call('HSET', KEYS[8], 'batch', ARGV[2], 'stored', stored)
  redis.call('EXPIRE', KEYS[8], 60)
end
return stored
