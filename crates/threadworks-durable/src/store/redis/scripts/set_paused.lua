-- Pauses or resumes the queue. ARGV: 'pause' or 'resume'.

local refused = refusal(TO_ADD, TO_ADD_WITH_OPTIONS)
if refused then return refused end

if argument() == 'pause' then
  create()
  redis.call('HSET', meta, 'paused', 1)
elseif is_paused then
  redis.call('HSET', meta, 'resumed_at', now)
  redis.call('HDEL', meta, 'paused')
end
