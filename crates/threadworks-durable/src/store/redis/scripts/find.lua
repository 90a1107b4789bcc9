-- Finds a job by its id, and may cancel it.
-- ARGV: the id, and 'status', or 'cancel' and for how long to keep that outcome.
-- Returns the status that it had, 'gone', or 'again' if there is more to index first.
--
-- `ids` leads from a job's id to its entry. It is brought up to date here alone, so it costs nothing until it is used.
-- It also holds the last indexed entry of each stream.

local refused = refusal(TO_ADD, TO_MOVE)
if refused then return refused end

local PAGE, INDEX_SECONDS = 250, 86400
local id, cancels = argument(), argument() == 'cancel'
local streams = { ready = ready, delayed = delayed, behind = behind }

local function find()
  local name, entry_id = string.match(redis.call('HGET', ids, id) or '', '^(%a+) (.+)$')
  local job = name and read(streams[name], entry_id)
  if job and job.id == id then return job, name, entry_id end
end

-- Says whether it has reached the end of every stream.
local function index_more()
  local is_complete = true
  for name, stream in pairs(streams) do
    local last = redis.call('HGET', ids, name)
    local entries, fields = redis.call('XRANGE', stream, last and '(' .. last or '-', '+', 'COUNT', PAGE), {}
    for i, entry in ipairs(entries) do fields[2 * i - 1], fields[2 * i] = to_job(entry).id, name .. ' ' .. entry[1] end
    if #entries > 0 then
      redis.call('HSET', ids, name, entries[#entries][1], unpack(fields))
      redis.call('EXPIRE', ids, INDEX_SECONDS)
      has_index = true
    end
    is_complete = is_complete and #entries < PAGE
  end
  return is_complete
end

local job, name, entry_id = find()
if not job then
  if redis.call('HGET', dead_ids, id) then return 'dead' end
  local outcome = redis.call('HMGET', outcome_key(id), 'status', 'expires_at')
  if outcome[1] and tonumber(outcome[2]) > now then return outcome[1] end
  local is_complete = index_more()
  job, name, entry_id = find()
  if not job then return is_complete and 'gone' or 'again' end
end

if name == 'ready' and #redis.call('XPENDING', ready, GROUP, entry_id, entry_id, 1) == 1 then return 'running' end
-- With an increment of nothing this reads the score, by a command that a queue's user has anyway.
local is_delayed = name == 'delayed' and (tonumber(redis.call('ZADD', due, 'XX', 'INCR', 0, entry_id)) or 0) > now

if cancels then
  if name == 'behind' then
    redis.call('XDEL', behind, entry_id)
    redis.call('ZREM', lines, place_in_line(job.key, entry_id))
    redis.call('HDEL', ids, id)
  elseif name == 'delayed' then
    retire(job)
    remove_delayed(entry_id)
  else
    retire(job)
    redis.call('XDEL', ready, entry_id)
    redis.call('ZREM', released, pad(entry_id))
    redis.call('HDEL', earlier_runs, entry_id)
  end
  free_unique_key_of(id)
  local kept_by_consumers = tonumber(redis.call('HGET', meta, 'keep_outcomes')) or 0
  keep_outcome(id, 'cancelled', math.max(tonumber(argument()), kept_by_consumers))
end
return is_delayed and 'delayed' or 'waiting'
