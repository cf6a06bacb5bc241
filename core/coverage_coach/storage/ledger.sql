-- Format 1. Rows are only ever added. Lines and arms are numbered as in the program model.
-- In every table the order of the rowids is the order of arrival, which the seals rely on.

-- One for each commit. `seals.py` says how the hashes are made.
CREATE TABLE seals (
    id INTEGER PRIMARY KEY,
    batches TEXT NOT NULL,          -- JSON: by table, the first and last new rowid, and their hash
    hash TEXT NOT NULL              -- of the seal before, and of `batches`
);

CREATE TABLE campaign (
    target TEXT NOT NULL,
    source TEXT,                    -- NULL for the adapter's pinned release
    build_arguments TEXT NOT NULL,  -- JSON
    source_id TEXT NOT NULL,
    shape TEXT NOT NULL,            -- a hash of the numbering of lines, arms and probes
    launch TEXT NOT NULL,           -- JSON: the launch of the baseline harness
    corpus_id TEXT NOT NULL         -- a hash of all the starting inputs
);
CREATE TABLE runs (id INTEGER PRIMARY KEY, started TEXT NOT NULL, settings TEXT NOT NULL);
CREATE TABLE stops (run INTEGER PRIMARY KEY REFERENCES runs, reason TEXT NOT NULL);
-- What plugins had to say about the starting corpus, and which plugins were set aside.
CREATE TABLE notes (run INTEGER NOT NULL REFERENCES runs, text TEXT NOT NULL);
CREATE TABLE progress (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs,
    seconds REAL NOT NULL,          -- seconds and executions count from the start of the campaign
    executions INTEGER NOT NULL,
    lines INTEGER NOT NULL,
    lines_without_faults INTEGER NOT NULL,
    branches INTEGER NOT NULL,
    branches_without_faults INTEGER NOT NULL
);

CREATE TABLE blockers (id INTEGER PRIMARY KEY, prediction TEXT NOT NULL, record TEXT NOT NULL);
CREATE TABLE lines (
    id INTEGER PRIMARY KEY,
    file TEXT NOT NULL,
    number INTEGER NOT NULL,
    function TEXT NOT NULL,
    text TEXT NOT NULL,
    arm INTEGER,                    -- the nearest arm that it depends on
    blocker INTEGER REFERENCES blockers  -- the prediction; NULL if the baseline covers it
);
CREATE INDEX lines_by_place ON lines (file, number);
-- The files of those lines as they were built. The user's own copy goes on changing.
CREATE TABLE sources (file TEXT PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE arms (
    id INTEGER PRIMARY KEY,
    line INTEGER NOT NULL REFERENCES lines,
    condition TEXT NOT NULL,
    label TEXT NOT NULL,
    blocker INTEGER REFERENCES blockers
);

CREATE TABLE scenarios (id TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE coverages (id TEXT PRIMARY KEY, probes BLOB NOT NULL);  -- zlib of a little-endian bit set
CREATE TABLE executions (
    id TEXT PRIMARY KEY,
    scenario TEXT NOT NULL,
    ending TEXT NOT NULL,
    detail TEXT NOT NULL,
    coverage TEXT NOT NULL REFERENCES coverages
);
CREATE INDEX executions_by_scenario ON executions (scenario);
-- What the server sent, oldest first.
CREATE TABLE replies (
    execution TEXT NOT NULL REFERENCES executions,
    position INTEGER NOT NULL,
    step INTEGER NOT NULL,
    connection TEXT NOT NULL,
    data BLOB NOT NULL,             -- only the start of a long reply
    size INTEGER NOT NULL,          -- 0 if it closed the connection
    PRIMARY KEY (execution, position)
);
-- Crashes and time-outs, each of which ran something that no earlier one had.
CREATE TABLE failures (
    execution TEXT PRIMARY KEY REFERENCES executions,
    run INTEGER NOT NULL REFERENCES runs,
    seconds REAL NOT NULL
);
-- What triage has made of the failures and, under sanitizers, of the corpus. It starts again when
-- the sanitizers change. A later row with the same id stands for a better account of one bug.
CREATE TABLE triages (id INTEGER PRIMARY KEY, sanitizers TEXT NOT NULL);  -- JSON
CREATE TABLE examinations (
    triage INTEGER NOT NULL REFERENCES triages,
    scenario TEXT NOT NULL REFERENCES scenarios,
    findings TEXT NOT NULL,         -- JSON: the ids of those that it shows
    dismissal TEXT NOT NULL,        -- why a failure is no finding
    PRIMARY KEY (triage, scenario)
);
CREATE TABLE findings (
    number INTEGER PRIMARY KEY,
    triage INTEGER NOT NULL REFERENCES triages,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    scenario TEXT NOT NULL REFERENCES scenarios,
    sanitizers TEXT NOT NULL,       -- JSON: those that it takes to show it
    seconds REAL NOT NULL,          -- when the campaign first met it
    replays INTEGER NOT NULL,
    reproduced INTEGER NOT NULL,
    withdrawn INTEGER NOT NULL,     -- it has turned out to be another finding, or none
    record TEXT NOT NULL
);
CREATE VIEW current_findings AS SELECT * FROM findings WHERE NOT withdrawn AND number IN (
    SELECT max(number) FROM findings WHERE triage = (SELECT max(id) FROM triages) GROUP BY id
);
-- What each intervention cost and gained.
CREATE TABLE attempts (
    run INTEGER NOT NULL REFERENCES runs,
    planner TEXT NOT NULL,
    builder TEXT NOT NULL,
    accepted INTEGER NOT NULL,
    new_lines INTEGER NOT NULL,
    executions INTEGER NOT NULL,
    seconds REAL NOT NULL
);
CREATE INDEX attempts_by_plugin
    ON attempts (planner, builder, accepted, new_lines, executions, seconds);
-- Totals come from these scenarios alone.
CREATE TABLE corpus (
    id INTEGER PRIMARY KEY,
    scenario TEXT NOT NULL UNIQUE REFERENCES scenarios,
    role TEXT NOT NULL,             -- starting, accepted or kept
    parent TEXT NOT NULL,
    intervention TEXT NOT NULL,
    injects_fault INTEGER NOT NULL,
    coverage TEXT NOT NULL REFERENCES coverages,  -- what ran in every replay
    new_lines INTEGER NOT NULL
);
CREATE TABLE closures (line INTEGER UNIQUE REFERENCES lines, scenario TEXT NOT NULL);
CREATE TABLE clean_closures (line INTEGER UNIQUE REFERENCES lines, scenario TEXT NOT NULL);

CREATE TABLE deficits (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    file TEXT NOT NULL,
    number INTEGER NOT NULL,
    function TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX deficits_by_place ON deficits (file, number);
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs,
    seconds REAL NOT NULL,
    deficit TEXT NOT NULL REFERENCES deficits,
    arm INTEGER REFERENCES arms,
    blocker INTEGER REFERENCES blockers,
    outcome TEXT NOT NULL,
    reason TEXT NOT NULL,
    intervention TEXT,              -- JSON, as are the next two
    verdict TEXT NOT NULL,
    plugins TEXT NOT NULL
);
CREATE INDEX decisions_by_deficit ON decisions (deficit, reason, arm);
CREATE INDEX decisions_by_arm ON decisions (arm, reason);
CREATE INDEX decisions_by_outcome ON decisions (outcome);
CREATE TABLE confirmations (
    id INTEGER PRIMARY KEY,
    line INTEGER NOT NULL REFERENCES lines,
    class TEXT NOT NULL,
    scenario TEXT NOT NULL REFERENCES scenarios
);
CREATE INDEX confirmations_by_line ON confirmations (line);

-- The open deficits at one moment, and the uncovered lines that hang on each.
CREATE TABLE surveys (id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs);
CREATE TABLE gaps (
    survey INTEGER NOT NULL REFERENCES surveys,
    deficit TEXT NOT NULL REFERENCES deficits,
    arm INTEGER REFERENCES arms,
    blocker INTEGER NOT NULL REFERENCES blockers,
    payoff INTEGER NOT NULL,
    lines TEXT NOT NULL             -- JSON
);
CREATE INDEX gaps_by_payoff ON gaps (survey, payoff DESC);
