-- Digests are 32-byte BLOBs. Times are microseconds since 1970, UTC.

CREATE TABLE tokens (
  name        TEXT PRIMARY KEY,
  -- SHA-256 of the secret, which is random and is never stored.
  secret_hash BLOB NOT NULL UNIQUE,
  role        TEXT NOT NULL CHECK (role IN ('read', 'publish', 'audit', 'admin')),
  -- Globs, with spaces between them. Empty for all.
  channels      TEXT NOT NULL,
  distributions TEXT NOT NULL,
  created_at  BIGINT NOT NULL,
  expires_at  BIGINT,
  revoked     BIGINT NOT NULL CHECK (revoked IN (0, 1))
);

-- Files, directories, manifests, and the chunks of large ones. A row is written
-- only once its content has been checked against its digest.
CREATE TABLE blobs (
  digest     BLOB PRIMARY KEY NOT NULL,
  size       BIGINT NOT NULL CHECK (size >= 0),
  -- One zstd frame, or NULL if the blob is in chunks.
  compressed BLOB
);

CREATE TABLE blob_chunks (
  digest  BLOB NOT NULL REFERENCES blobs (digest) ON DELETE CASCADE,
  ordinal BIGINT NOT NULL CHECK (ordinal >= 0),
  chunk   BLOB NOT NULL REFERENCES blobs (digest),
  PRIMARY KEY (digest, ordinal)
);
CREATE INDEX blob_chunks_by_chunk ON blob_chunks (chunk);

-- The edges of the Merkle graph: from a manifest to its trees, and from a
-- directory to its entries. A blob cannot be deleted while something holds it,
-- and following edges upwards finds the releases that do.
CREATE TABLE blob_links (
  parent BLOB NOT NULL REFERENCES blobs (digest) ON DELETE CASCADE,
  child  BLOB NOT NULL REFERENCES blobs (digest),
  -- A file may have a directory's bytes, but gives no right to what they name.
  is_directory BIGINT NOT NULL CHECK (is_directory IN (0, 1)),
  PRIMARY KEY (parent, child, is_directory)
);
CREATE INDEX blob_links_by_child ON blob_links (child);

-- The blobs that a token has uploaded, or was told that it need not upload, for
-- a publish that may still be open.
CREATE TABLE leases (
  digest     BLOB NOT NULL REFERENCES blobs (digest),
  token      TEXT NOT NULL REFERENCES tokens (name),
  expires_at BIGINT NOT NULL,
  PRIMARY KEY (digest, token)
);
CREATE INDEX leases_by_expiry ON leases (expires_at);

-- The roots of trees that are known to be whole and safe to lay out.
CREATE TABLE trees (
  digest BLOB PRIMARY KEY NOT NULL REFERENCES blobs (digest) ON DELETE CASCADE
);

CREATE TABLE releases (
  -- The digest of its manifest.
  id         BLOB PRIMARY KEY NOT NULL REFERENCES blobs (digest),
  created_at BIGINT NOT NULL,
  -- If so, only its manifest is left.
  collected  BIGINT NOT NULL CHECK (collected IN (0, 1))
);

-- A channel is its moves, and points where the last one says. The key is what
-- lets only one of two racing moves in.
CREATE TABLE moves (
  channel        TEXT NOT NULL,
  generation     BIGINT NOT NULL CHECK (generation > 0),
  release_id     BLOB NOT NULL REFERENCES releases (id),
  canary_id      BLOB REFERENCES releases (id),
  canary_percent BIGINT NOT NULL CHECK (canary_percent BETWEEN 0 AND 99),
  action         TEXT NOT NULL CHECK (action IN ('publish', 'promote', 'rollback')),
  message        TEXT NOT NULL,
  signature      BLOB NOT NULL,
  moved_by       TEXT NOT NULL,
  moved_at       BIGINT NOT NULL,
  PRIMARY KEY (channel, generation),
  CHECK ((canary_id IS NULL) = (canary_percent = 0))
);
CREATE INDEX moves_by_release ON moves (release_id, channel);
CREATE INDEX moves_by_canary ON moves (canary_id, channel);

-- What may not run: a release's id, "name==version", or a file's digest.
CREATE TABLE yanks (
  kind    TEXT NOT NULL CHECK (kind IN ('release', 'distribution', 'digest')),
  target  TEXT NOT NULL,
  message TEXT NOT NULL,
  PRIMARY KEY (kind, target)
);

-- The releases that each yank forbids.
CREATE TABLE yanked_releases (
  release_id BLOB NOT NULL REFERENCES releases (id) ON DELETE CASCADE,
  kind       TEXT NOT NULL,
  target     TEXT NOT NULL,
  PRIMARY KEY (release_id, kind, target),
  FOREIGN KEY (kind, target) REFERENCES yanks (kind, target) ON DELETE CASCADE
);

-- The audit log. A set of modules, and a footprint, takes the sequence of the
-- first record that had it as its id.

CREATE TABLE module_sets (
  id         BIGINT PRIMARY KEY,
  digest     BLOB NOT NULL UNIQUE,
  size       BIGINT NOT NULL,
  -- Its encoding, as one zstd frame.
  compressed BLOB NOT NULL
);

CREATE TABLE module_set_members (
  name   TEXT NOT NULL,
  set_id BIGINT NOT NULL REFERENCES module_sets (id),
  PRIMARY KEY (name, set_id)
);

-- A release and a set of modules, as records have them. Either may be absent,
-- which is written as no bytes and as 0. There are far fewer of these than
-- records, so a search by module, distribution or release starts here.
CREATE TABLE footprints (
  id         BIGINT PRIMARY KEY,
  release_id BLOB NOT NULL,
  set_id     BIGINT NOT NULL,
  UNIQUE (release_id, set_id)
);
CREATE INDEX footprints_by_set ON footprints (set_id);

-- One hash chain. A row's hash covers all its other columns, with the footprint
-- spelt out, and the hash of the row before it.
CREATE TABLE audit_log (
  sequence    BIGINT PRIMARY KEY CHECK (sequence > 0),
  received_at BIGINT NOT NULL,
  happened_at BIGINT NOT NULL CHECK (happened_at <= received_at),
  kind        TEXT NOT NULL,
  token       TEXT NOT NULL,
  peer        TEXT NOT NULL,
  host        TEXT NOT NULL,
  user_name   TEXT NOT NULL,
  pid         BIGINT NOT NULL,
  program     TEXT NOT NULL,
  process     BLOB NOT NULL,
  is_last     BIGINT NOT NULL CHECK (is_last IN (0, 1)),
  ref         TEXT NOT NULL,
  footprint   BIGINT NOT NULL REFERENCES footprints (id),
  detail      TEXT NOT NULL,
  hash        BLOB NOT NULL
);
CREATE INDEX audit_log_by_footprint ON audit_log (footprint, sequence);
CREATE INDEX audit_log_by_host ON audit_log (host, sequence);
-- Most records are imports, so those are soon found without it.
CREATE INDEX audit_log_by_kind ON audit_log (kind, sequence)
  WHERE kind <> 'import';

-- The ends of the chain, in one row. Whoever appends updates it first, and so
-- holds its lock until the commit. No hash stands for all zeros.
CREATE TABLE audit_head (
  sequence        BIGINT NOT NULL,
  hash            BLOB,
  received_at     BIGINT NOT NULL,
  pruned_sequence BIGINT NOT NULL,
  pruned_hash     BLOB
);
INSERT INTO audit_head (sequence, received_at, pruned_sequence) VALUES (0, 0, 0);

-- The fleet: what follows from the records, and who is there now. These tables
-- are outside the chain.

-- One for each run of an agent. It is what keeps a batch from being added twice.
CREATE TABLE spools (
  token       TEXT NOT NULL,
  id          BLOB NOT NULL,
  last_number BIGINT NOT NULL,
  seen_at     BIGINT NOT NULL,
  PRIMARY KEY (token, id)
);

CREATE TABLE hosts (
  name       TEXT NOT NULL,
  token      TEXT NOT NULL,
  ref        TEXT NOT NULL,
  release_id BLOB NOT NULL,
  seen_at    BIGINT NOT NULL,
  PRIMARY KEY (name, token)
);

-- The processes whose last record has not come.
CREATE TABLE processes (
  token          TEXT NOT NULL,
  id             BLOB NOT NULL,
  -- The last to vouch for it.
  spool          BLOB NOT NULL,
  host           TEXT NOT NULL,
  user_name      TEXT NOT NULL,
  pid            BIGINT NOT NULL,
  program        TEXT NOT NULL,
  ref            TEXT NOT NULL,
  release_id     BLOB NOT NULL,
  started_at     BIGINT NOT NULL,
  trouble        TEXT NOT NULL,
  trouble_detail TEXT NOT NULL,
  PRIMARY KEY (token, id),
  FOREIGN KEY (token, spool) REFERENCES spools (token, id) ON DELETE CASCADE
);
CREATE INDEX processes_by_spool ON processes (token, spool);

-- The last move of a channel that an agent has fetched.
CREATE TABLE holdings (
  token      TEXT NOT NULL,
  spool      BLOB NOT NULL,
  host       TEXT NOT NULL,
  channel    TEXT NOT NULL,
  generation BIGINT NOT NULL,
  PRIMARY KEY (token, spool, host, channel),
  FOREIGN KEY (token, spool) REFERENCES spools (token, id) ON DELETE CASCADE
);

-- The modules imported in each minute since 1970, for the chart.
CREATE TABLE import_counts (
  minute     BIGINT NOT NULL,
  release_id BLOB NOT NULL,
  modules    BIGINT NOT NULL,
  PRIMARY KEY (minute, release_id)
);
