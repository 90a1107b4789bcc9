CREATE TABLE IF NOT EXISTS threadworks_fleet.threadworks_fleet (
    service text NOT NULL,
    shelf text NOT NULL,
    key text NOT NULL,
    written_at bigint NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (service, shelf, key)
);
CREATE UNLOGGED TABLE IF NOT EXISTS threadworks_fleet.threadworks_fleet_live (
    LIKE threadworks_fleet.threadworks_fleet INCLUDING ALL
);
