-- To make a trigger locks its table, so these are made only with a new format, whose migration drops the old ones.

CREATE TRIGGER numbered BEFORE INSERT OR UPDATE OF seq ON threadworks.jobs
EXECUTE FUNCTION threadworks.advance_sequence('threadworks.jobs_seq_seq');

CREATE TRIGGER added AFTER INSERT ON threadworks.jobs REFERENCING NEW TABLE AS changed
EXECUTE FUNCTION threadworks.after_jobs_added();

CREATE TRIGGER removed AFTER DELETE ON threadworks.jobs REFERENCING OLD TABLE AS changed
EXECUTE FUNCTION threadworks.after_jobs_removed();

CREATE TRIGGER moved AFTER UPDATE ON threadworks.jobs FOR EACH ROW
WHEN ((OLD.state = 'delayed' OR OLD.state = 'backing_off') <> (NEW.state = 'delayed' OR NEW.state = 'backing_off'))
EXECUTE FUNCTION threadworks.after_job_moved();

CREATE TRIGGER numbered BEFORE INSERT ON threadworks.dead_letters
EXECUTE FUNCTION threadworks.advance_sequence('threadworks.dead_letters_seq_seq');

CREATE TRIGGER added AFTER INSERT ON threadworks.dead_letters REFERENCING NEW TABLE AS changed
EXECUTE FUNCTION threadworks.after_dead_letters_changed();

CREATE TRIGGER removed AFTER DELETE ON threadworks.dead_letters REFERENCING OLD TABLE AS changed
EXECUTE FUNCTION threadworks.after_dead_letters_changed();

CREATE CONSTRAINT TRIGGER admit AFTER INSERT OR UPDATE ON threadworks.arriving_jobs DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION threadworks.admit_arriving_job();

-- A session that has switched triggers off, as loaders of fixtures do, must lose no job.
ALTER TABLE threadworks.arriving_jobs ENABLE ALWAYS TRIGGER admit;
