-- How a job enters the backlog, moves in it and leaves it.
-- Redis undoes nothing when a script fails, so a job is written to its new place before it leaves the old.
--
-- The first job of a key is in `ready` or `delayed`, and its key is in `heads`. The others are in `behind`. `lines` has
-- a member for each of those, and all have one score, so that they sort by key and then by entry id.

-- A tick must know whether the last one's job has begun, so `heads` says that of a recurring job's key.
local function mark_head(job, state)
  if job.key and string.find(job.key, '^threadworks:recurring:') then redis.call('HSET', heads, job.key, state) end
end

-- Puts a job that is not new, or not due, where consumers find it. Returns its entry id.
local function schedule(job, due_at)
  job.due_at = nil
  mark_head(job, 'waiting')
  local entry_id = add(due_at > now and delayed or ready, job)
  if due_at > now then redis.call('ZADD', due, due_at, entry_id) end
  redis.call('ZADD', ages, job.stored_at, job.id)
  return entry_id
end

local function remove_delayed(entry_id)
  redis.call('XDEL', delayed, entry_id)
  redis.call('ZREM', due, entry_id)
  redis.call('ZREM', backoffs, entry_id)
end

-- The length keeps one key from being the start of another.
local function line_of(key)
  return #key .. ':' .. key
end

local function place_in_line(key, entry_id)
  return line_of(key) .. pad(entry_id)
end

-- The member of `lines` for the first job that is behind another of this key.
local function first_in_line(key)
  local line = line_of(key)
  return redis.call('ZRANGE', lines, '[' .. line, '(' .. line .. ':', 'BYLEX', 'LIMIT', 0, 1)[1]
end

-- Adds a job to the end of the backlog, and of its key.
local function admit(job, due_at)
  if job.key and redis.call('HGET', heads, job.key) then
    job.due_at = due_at > now and due_at or nil
    return redis.call('ZADD', lines, 0, place_in_line(job.key, add(behind, job)))
  end
  if due_at > now then schedule(job, due_at) else add(ready, job) end
  if job.key then redis.call('HSET', heads, job.key, 'waiting') end
end

-- Lets the next job of a key go.
local function advance(key)
  while true do
    local place = first_in_line(key)
    if not place then return redis.call('HDEL', heads, key) end
    local entry_id = unpad(string.sub(place, #line_of(key) + 1))
    local job = read(behind, entry_id)
    if job then schedule(job, job.due_at or now) end
    redis.call('XDEL', behind, entry_id)
    redis.call('ZREM', lines, place)
    if job then return end
  end
end

-- The id of the job that took a unique key, and when the key expires. One that lasts until its job has ended never
-- does.
local function owner_of_unique_key(key)
  local id, expires_at = string.match(redis.call('HGET', unique, key) or '', '^(%S+) ?(%d*)$')
  return id, tonumber(expires_at) or math.huge
end

local function remove_unique_key(key)
  redis.call('HDEL', unique_of, owner_of_unique_key(key) or '')
  redis.call('HDEL', unique, key)
  redis.call('ZREM', unique_until, key)
end

local function free_unique_key_of(id)
  local key = redis.call('HGET', unique_of, id)
  if key then remove_unique_key(key) end
end

local function remove_expired_keys(limit)
  for _, key in ipairs(redis.call('ZRANGE', unique_until, '-inf', now, 'BYSCORE', 'LIMIT', 0, limit)) do
    remove_unique_key(key)
  end
end

-- Gives the key to a job if it is free: for a window, or with none until the job has ended.
local function take_unique_key(key, id, window)
  local owner, expires_at = owner_of_unique_key(key)
  if owner and expires_at > now then return end
  if owner then remove_unique_key(key) end
  redis.call('HSET', unique, key, window and string.format('%s %.0f', id, now + window) or id)
  redis.call('HSET', unique_of, id, key)
  if window then redis.call('ZADD', unique_until, now + window, key) end
end

local has_index = redis.call('EXISTS', ids) == 1

-- Notes that a job which was not behind another has left the backlog.
local function retire(job)
  redis.call('ZREM', ages, job.id)
  if has_index then redis.call('HDEL', ids, job.id) end
  if job.held_key then free_unique_key_of(job.id) end
  if job.key then advance(job.key) end
end

-- Each outcome has a key of its own, so that Redis removes it.
local function outcome_key(id)
  return string.sub(meta, 1, -#'meta' - 1) .. 'outcome:' .. id
end

local function keep_outcome(id, status, millis)
  if millis == 0 then return end
  redis.call('HSET', outcome_key(id), 'status', status, 'expires_at', now + millis)
  redis.call('EXPIRE', outcome_key(id), math.ceil(millis / 1000))
end

