"""The records' tables. Each script takes the database from one format to the next."""

MIGRATIONS = (
    """
CREATE TABLE lots (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    opened_utc TEXT NOT NULL,
    closed_utc TEXT,
    simulated INTEGER NOT NULL
);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    started_utc TEXT NOT NULL,
    source TEXT NOT NULL,
    bundle TEXT NOT NULL,
    settings TEXT NOT NULL
);
CREATE TABLE fruit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    lot INTEGER NOT NULL REFERENCES lots,
    run INTEGER NOT NULL REFERENCES runs,
    decided_utc TEXT NOT NULL,
    time_s REAL NOT NULL,
    box TEXT NOT NULL,
    score REAL NOT NULL,
    variety TEXT NOT NULL,
    confidence REAL NOT NULL,
    gap REAL NOT NULL,
    route TEXT NOT NULL,
    grade TEXT NOT NULL,
    grade_confidence REAL NOT NULL,
    attention REAL NOT NULL,
    attention_peak TEXT NOT NULL,
    outlet TEXT NOT NULL,
    doubts TEXT NOT NULL,
    views INTEGER NOT NULL
);
CREATE INDEX fruit_by_lot ON fruit (lot);
""",
    """
ALTER TABLE fruit ADD ripeness TEXT;
ALTER TABLE fruit ADD ripeness_confidence REAL;
ALTER TABLE fruit ADD damage TEXT;
ALTER TABLE fruit ADD damage_confidence REAL;
""",
    """
ALTER TABLE lots ADD name TEXT;
ALTER TABLE lots ADD grower TEXT;
ALTER TABLE lots ADD block TEXT;
ALTER TABLE lots ADD variety TEXT;
ALTER TABLE lots ADD recipe TEXT NOT NULL DEFAULT '{"name": "by-grade"}';
ALTER TABLE lots ADD automatic INTEGER NOT NULL DEFAULT 1;
ALTER TABLE lots ADD dropped_frames INTEGER NOT NULL DEFAULT 0;
ALTER TABLE fruit ADD counted_as TEXT;
UPDATE fruit SET counted_as = iif(outlet = 'recheck', grade, outlet);
ALTER TABLE fruit ADD diameter_mm REAL;
ALTER TABLE fruit ADD size TEXT;
ALTER TABLE fruit ADD class TEXT;
ALTER TABLE fruit ADD arbiter_case TEXT;
CREATE TABLE pictures (
    fruit INTEGER PRIMARY KEY REFERENCES fruit,
    lot INTEGER NOT NULL REFERENCES lots,
    jpeg BLOB NOT NULL,
    heat TEXT NOT NULL
);
CREATE INDEX pictures_by_lot ON pictures (lot);
CREATE TABLE verdicts (
    arbiter_case TEXT PRIMARY KEY,
    answered_utc TEXT NOT NULL,
    model TEXT NOT NULL,
    variety TEXT,
    reasoning TEXT NOT NULL,
    late INTEGER NOT NULL
);
CREATE TABLE corrections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    fruit INTEGER NOT NULL REFERENCES fruit,
    corrected_utc TEXT NOT NULL,
    variety TEXT,
    grade TEXT
);
CREATE TABLE hand_checks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    lot INTEGER NOT NULL REFERENCES lots,
    checked_utc TEXT NOT NULL,
    class TEXT NOT NULL,
    sampled INTEGER NOT NULL,
    below_class INTEGER,
    decayed INTEGER,
    wrong_size INTEGER
);
""",
    """
ALTER TABLE fruit ADD lane INTEGER;
ALTER TABLE pictures ADD kind TEXT NOT NULL DEFAULT 'reject';
ALTER TABLE pictures ADD bytes INTEGER NOT NULL DEFAULT 0;
UPDATE pictures SET bytes = length(jpeg) + length(heat);
UPDATE pictures SET kind = 'corrected' WHERE fruit IN (SELECT fruit FROM corrections);
DROP INDEX pictures_by_lot;
CREATE INDEX pictures_by_kind ON pictures (lot, kind, fruit, bytes);
CREATE INDEX corrections_by_fruit ON corrections (fruit);
CREATE TABLE published (
    station TEXT PRIMARY KEY,
    fruit INTEGER NOT NULL,
    lot INTEGER NOT NULL
);
""",
    """
ALTER TABLE fruit ADD kind TEXT;
""",
)
FORMAT = len(MIGRATIONS)
