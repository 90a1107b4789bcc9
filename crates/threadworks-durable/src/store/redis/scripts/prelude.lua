-- Stands before every script that uses the queue, and refuses a queue of a newer format. An older one can be read.

local exists, version, is_paused = redis.call('EXISTS', meta) == 1, VERSION, false
if exists then
  local mark = redis.call('HMGET', meta, 'format', 'version', 'paused')
  if mark[1] ~= FORMAT then return redis.error_reply('FOREIGN data') end
  version, is_paused = tonumber(mark[2]), mark[3] ~= false
  if not version or version < 1 or version > VERSION then
    return redis.error_reply('VERSION ' .. (version or 'unknown'))
  end
elseif redis.call('EXISTS', ready, delayed, due, ages, dead, dead_ids) > 0 then
  return redis.error_reply('FOREIGN data')
end

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- Any script that writes calls this, since a server without persistence comes back empty.
local function create()
  if not exists or redis.call('EXISTS', ready) == 0 then
    redis.call('XGROUP', 'CREATE', ready, GROUP, '0', 'MKSTREAM')
    redis.call('HSET', meta, 'format', FORMAT, 'version', version)
  end
end

local position = 0
local function argument()
  position = position + 1
  return ARGV[position]
end

local function to_map(list)
  local map = {}
  for i = 1, #list, 2 do map[list[i]] = list[i + 1] end
  return map
end

local function count(text)
  return math.min(math.max(math.floor(tonumber(text) or 0), 0), ALL)
end

-- A damaged entry reads as a job with no payload, which becomes a dead letter.
local function to_job(entry)
  local job = to_map(entry[2])
  job.id, job.payload, job.stored_at = job.id or '', job.payload or '', tonumber(job.stored_at) or now
  job.attempts, job.failures = count(job.attempts), count(job.failures)
  job.undecodable_since, job.due_at = tonumber(job.undecodable_since), tonumber(job.due_at)
  return job
end

local function read(stream, entry_id)
  local entry = redis.call('XRANGE', stream, entry_id, entry_id)[1]
  return entry and to_job(entry)
end

local OPTIONAL_FIELDS = { 'undecodable_since', 'key', 'held_key', 'due_at' }

local function optional_fields(job)
  local optional = {}
  for _, field in ipairs(OPTIONAL_FIELDS) do
    if job[field] then optional[#optional + 1], optional[#optional + 2] = field, job[field] end
  end
  return optional
end

local function add(stream, job)
  return redis.call('XADD', stream, '*', 'id', job.id, 'stored_at', job.stored_at,
    'attempts', job.attempts, 'failures', job.failures, 'payload', job.payload, unpack(optional_fields(job)))
end

-- A consumer's name ends in its own lease, so consumers need not agree on one.
local function lease_of(consumer_name)
  return tonumber(string.match(consumer_name, ':(%d+)$')) or 30000
end

local function is_leaving(consumer_name)
  return string.find(consumer_name, ':leaving:', 1, true) ~= nil
end

-- An entry's id in a form that sorts as text.
local function pad(entry_id)
  return (string.gsub(entry_id, '%d+', function(digits) return string.rep('0', 20 - #digits) .. digits end))
end

local function unpad(padded)
  return (string.gsub(padded, '0*(%d+)', '%1'))
end

-- The runs of a job that its entry in `ready` does not count, since it was released after them.
local function runs_before(entry_id)
  return count(redis.call('HGET', earlier_runs, entry_id))
end

-- The first entries of `ready` that no consumer has. An entry is deleted when it is settled, so they are those that
-- were released, and all after the last pending one.
local function waiting_entries(limit)
  local last_pending, entries = redis.call('XPENDING', ready, GROUP)[3], {}
  local earlier = last_pending
    and redis.call('ZRANGE', released, '-', '(' .. pad(last_pending), 'BYLEX', 'LIMIT', 0, limit)
  for _, padded in ipairs(earlier or {}) do
    entries[#entries + 1] = redis.call('XRANGE', ready, unpad(padded), unpad(padded))[1]
  end
  local from = last_pending and '(' .. last_pending or '-'
  local later = #entries < limit and redis.call('XRANGE', ready, from, '+', 'COUNT', limit - #entries)
  for _, entry in ipairs(later or {}) do
    entries[#entries + 1] = entry
  end
  return entries
end

local function backlog()
  return redis.call('XLEN', ready) + redis.call('XLEN', delayed) + redis.call('XLEN', behind)
end

local function running()
  return redis.call('EXISTS', ready) == 1 and redis.call('XPENDING', ready, GROUP)[1] or 0
end

