-- One row, which backups and copies keep. Hosts tell stores apart by it.
CREATE TABLE store_identity (
  only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
  id       BLOB NOT NULL
);
