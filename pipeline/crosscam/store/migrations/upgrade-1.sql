-- From format 1 to format 2. schema.sql describes the tables.

CREATE TABLE constraints (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    must_link INTEGER NOT NULL,
    one_track_id INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    one_time_s REAL NOT NULL,
    other_track_id INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
    other_time_s REAL NOT NULL
);
CREATE INDEX constraints_of_one ON constraints (one_track_id);
CREATE INDEX constraints_of_other ON constraints (other_track_id);

CREATE TABLE fragments (identity INTEGER PRIMARY KEY);

CREATE TABLE revisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    track_id INTEGER NOT NULL UNIQUE REFERENCES tracks ON DELETE CASCADE
);

ALTER TABLE aliases ADD COLUMN track_id INTEGER REFERENCES tracks ON DELETE SET NULL;
ALTER TABLE aliases ADD COLUMN time_s REAL;
CREATE INDEX aliases_of_track ON aliases (track_id);
UPDATE aliases SET (track_id, time_s) = (
    SELECT track_id, (start_s + end_s) / 2 FROM pieces
    WHERE identity = aliases.identity AND first_identity = announced ORDER BY end_s - start_s DESC LIMIT 1
);

-- Format 1 noted the next number only on a live site. Elsewhere `forget` may have erased the highest numbers.
-- Each took a track or a sample with it, so the ids missing from those tables bound how many there were.
INSERT OR IGNORE INTO notes SELECT 'next_identity', 1 + max(
    (SELECT coalesce(max(id), 0) FROM identities), (SELECT coalesce(max(announced), 0) FROM aliases)
) + iif(
    EXISTS (SELECT 1 FROM notes WHERE name = 'last_tracks'),
    (SELECT coalesce(sum(seq), 0) FROM sqlite_sequence WHERE name IN ('tracks', 'samples'))
        - (SELECT count() FROM tracks) - (SELECT count() FROM samples),
    0
);
