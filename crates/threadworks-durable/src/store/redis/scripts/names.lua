-- Stands first in every script.

local meta, ready, delayed, due, ages, dead, dead_ids, backoffs, behind, lines, heads, unique, unique_until, unique_of,
  ticks, schedules, adopted, ids, released, earlier_runs, late_successes, receipt = unpack(KEYS)
local FORMAT, VERSION, GROUP = 'threadworks-durable', 4, 'consumers'
local RECEIPT_SECONDS = 60
-- It stands for no limit on a count.
local ALL = 2 ^ 31

