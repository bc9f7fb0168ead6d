-- Digests are 32-byte BLOBs. Times are microseconds since 1970, UTC.

CREATE TABLE tokens (
  name        TEXT PRIMARY KEY,
  -- SHA-256 of the secret, which is random and is never stored.
  secret_hash BLOB NOT NULL UNIQUE,
  role        TEXT NOT NULL CHECK (role IN ('read', 'publish', 'audit', 'admin')),
  created_at  BIGINT NOT NULL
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
  PRIMARY KEY (parent, child)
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
  created_at BIGINT NOT NULL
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

-- One hash chain: hash = SHA-256(the previous row's hash, then record).
CREATE TABLE audit_log (
  sequence BIGINT PRIMARY KEY CHECK (sequence > 0),
  record   BLOB NOT NULL,
  hash     BLOB NOT NULL
);

-- The end of the chain, in one row. Whoever appends updates it first, and so
-- holds its lock until the commit.
CREATE TABLE audit_head (
  sequence BIGINT NOT NULL,
  hash     BLOB
);
INSERT INTO audit_head (sequence) VALUES (0);
