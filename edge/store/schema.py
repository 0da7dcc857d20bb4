"""The records' tables, and the scripts that take a database from one format to the next."""

FIRST_FORMAT = 4
TABLES = """
CREATE TABLE lots (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    opened_utc TEXT NOT NULL,
    closed_utc TEXT,
    simulated INTEGER NOT NULL,
    name TEXT,
    grower TEXT,
    block TEXT,
    variety TEXT,
    recipe TEXT NOT NULL DEFAULT '{"name": "by-grade"}',
    automatic INTEGER NOT NULL DEFAULT 1,
    dropped_frames INTEGER NOT NULL DEFAULT 0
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
    views INTEGER NOT NULL,
    ripeness TEXT,
    ripeness_confidence REAL,
    damage TEXT,
    damage_confidence REAL,
    counted_as TEXT,
    diameter_mm REAL,
    size TEXT,
    class TEXT,
    arbiter_case TEXT,
    lane INTEGER
);
CREATE INDEX fruit_by_lot ON fruit (lot);
CREATE TABLE pictures (
    fruit INTEGER PRIMARY KEY REFERENCES fruit,
    lot INTEGER NOT NULL REFERENCES lots,
    jpeg BLOB NOT NULL,
    heat TEXT NOT NULL,
    kind TEXT NOT NULL DEFAULT 'reject',
    bytes INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX pictures_by_kind ON pictures (lot, kind, fruit, bytes);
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
CREATE INDEX corrections_by_fruit ON corrections (fruit);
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
CREATE TABLE published (
    station TEXT PRIMARY KEY,
    fruit INTEGER NOT NULL,
    lot INTEGER NOT NULL
);
"""
MIGRATIONS = (
    """
ALTER TABLE fruit ADD kind TEXT;
UPDATE runs SET source = safe_source(trim(source, ''''))
    WHERE source LIKE '%://%' OR source LIKE '''%!%';
ALTER TABLE lots ADD grading INTEGER NOT NULL DEFAULT 0;
ALTER TABLE lots ADD blind_s REAL NOT NULL DEFAULT 0;
ALTER TABLE fruit ADD blemish_mm2 REAL;
ALTER TABLE fruit ADD decay_mm2 REAL;
ALTER TABLE fruit ADD largest_blemish_mm2 REAL;
ALTER TABLE fruit ADD longest_blemish_mm REAL;
ALTER TABLE fruit ADD volume_cm3 REAL;
ALTER TABLE fruit ADD weight_g REAL;
ALTER TABLE fruit ADD blemish_share REAL;
ALTER TABLE fruit ADD decay_share REAL;
ALTER TABLE fruit ADD green_share REAL;
ALTER TABLE fruit ADD yellow_share REAL;
ALTER TABLE fruit ADD orange_share REAL;
ALTER TABLE fruit ADD red_share REAL;
ALTER TABLE fruit ADD colour_index REAL;
ALTER TABLE fruit ADD length_over_width REAL;
ALTER TABLE fruit ADD seen_share REAL;
ALTER TABLE fruit ADD camera INTEGER NOT NULL DEFAULT 1;
ALTER TABLE fruit ADD count INTEGER;
ALTER TABLE fruit ADD cup INTEGER;
ALTER TABLE fruit ADD cull TEXT;
ALTER TABLE fruit ADD lessons TEXT;
ALTER TABLE fruit ADD grade_chances BLOB;
ALTER TABLE fruit ADD grade_names TEXT;
ALTER TABLE fruit ADD damaged INTEGER NOT NULL DEFAULT 0;
UPDATE fruit SET damaged = 1 WHERE counted_as != grade;
UPDATE fruit SET cull = iif(damaged, damage, 'graded ' || grade)
    WHERE outlet != 'recheck' AND class IS NULL AND (run, counted_as) IN
        (SELECT id, json_extract(settings, '$.labels.grade[#-1]') FROM runs);
UPDATE fruit SET cull = 'sent to ' || outlet
    WHERE outlet != 'recheck' AND class IS NULL AND cull IS NULL
        AND lot IN (SELECT id FROM lots WHERE recipe LIKE '%"packed_class":"%');
""",
)
FORMAT = FIRST_FORMAT + len(MIGRATIONS)


def statements_from(version: int) -> list[str]:
    """The statements that bring a database of this format up to date. An empty one's is 0."""
    scripts = MIGRATIONS[version - FIRST_FORMAT :] if version else (TABLES, *MIGRATIONS)
    return "".join(scripts).split(";")
