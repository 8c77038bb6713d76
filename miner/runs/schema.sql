-- One row: what the run is, what its miner is doing, and what the user has asked for.
CREATE TABLE status (
    uid TEXT NOT NULL,                      -- tells this run from an earlier one of the same name
    created_at REAL NOT NULL,
    own_loop INTEGER NOT NULL DEFAULT 0,    -- recorded from a user's loop, so it has no settings or checkpoints
    synthetic INTEGER NOT NULL DEFAULT 0,
    metric TEXT NOT NULL DEFAULT 'cosine',  -- cosine, l2, learned (one minus a match probability) or custom
    validation TEXT NOT NULL DEFAULT '',    -- what the validation scores rest on
    state TEXT NOT NULL DEFAULT 'starting',
    error TEXT NOT NULL DEFAULT '',
    alive_until REAL NOT NULL,              -- the heartbeat
    device TEXT NOT NULL DEFAULT '',
    task TEXT NOT NULL DEFAULT 'Starting',
    task_done INTEGER NOT NULL DEFAULT 0,
    task_total INTEGER NOT NULL DEFAULT 0,
    epochs_planned INTEGER,
    best_epoch INTEGER,
    mode TEXT NOT NULL,                     -- mode, hardness and refresh_requested are for the next epoch
    hardness REAL NOT NULL,
    refresh_requested INTEGER NOT NULL DEFAULT 0,
    mode_set_by TEXT NOT NULL DEFAULT 'loop',  -- loop, or command: the dashboard or `send`
    hardness_set_by TEXT NOT NULL DEFAULT 'loop',
    forked_from TEXT NOT NULL DEFAULT '',   -- the name of the run that this one is a control for
    forked_from_uid TEXT NOT NULL DEFAULT '',  -- empty for a fork made in format 1
    forked_after_epoch INTEGER,             -- the epochs that the two share
    device_note TEXT NOT NULL DEFAULT '',   -- why a GPU is not used
    device_memory_mb REAL,                  -- the most that training has held on a GPU
    baseline TEXT NOT NULL DEFAULT '{}',    -- JSON: the validation scores before any training
    audit INTEGER NOT NULL DEFAULT 0        -- made from embeddings alone, as an own loop of one epoch
);

CREATE TABLE images (
    id INTEGER PRIMARY KEY,                 -- permanent, from 0: the row in every array of the run
    path TEXT NOT NULL,                     -- relative to its root; for an item with no image, its text
    root TEXT NOT NULL DEFAULT '',          -- empty for an item with no image
    identity TEXT NOT NULL,                 -- as given; empty when unknown
    role TEXT NOT NULL DEFAULT 'train',     -- train, val, test, or unused: it would leak into validation
    view TEXT NOT NULL DEFAULT '',
    encounter TEXT NOT NULL DEFAULT '',
    x0 REAL, y0 REAL, x1 REAL, y1 REAL,
    split TEXT NOT NULL DEFAULT '',         -- as given
    from_val INTEGER NOT NULL DEFAULT 0,    -- whether it came with --val
    digest TEXT NOT NULL DEFAULT '',        -- of the file's content; empty when not known
    scored_as TEXT NOT NULL DEFAULT ''      -- query, gallery, both, neither or distractor, where the data says
);

CREATE TABLE refreshes (
    refresh INTEGER PRIMARY KEY,            -- from 1
    first_epoch INTEGER NOT NULL,
    reason TEXT NOT NULL,                   -- start, stale, exhausted or requested
    different_counts BLOB NOT NULL,         -- histograms are 200 little-endian int64 counts over the costs' range
    matching_counts BLOB NOT NULL,
    even_cost REAL,                         -- match probability = sigmoid(slope * (even_cost - cost)),
    slope REAL,                             -- or 1 - cost for a learned cost; a custom one has none
    cost_low REAL NOT NULL DEFAULT 0,       -- the range of this refresh's histograms, and of its epochs'
    cost_high REAL NOT NULL DEFAULT 1,
    source TEXT NOT NULL DEFAULT 'pass',    -- of the embeddings: a pass over all images, or the training batches
    approximate INTEGER NOT NULL DEFAULT 0  -- its pictures and nearest impostors are the least that a search found
);

CREATE TABLE epochs (
    epoch INTEGER PRIMARY KEY,              -- from 1; added when its pairs are chosen
    refresh INTEGER NOT NULL,               -- 0 before any refresh
    labels_version INTEGER NOT NULL,        -- 0 for the labels as given
    mode TEXT NOT NULL,
    hardness REAL NOT NULL,
    solver TEXT NOT NULL,
    gap REAL,                               -- infinite where there is no proof
    scans REAL,
    pairs INTEGER NOT NULL,                 -- of each kind
    different_counts BLOB NOT NULL,         -- of the chosen pairs
    matching_counts BLOB NOT NULL,
    different_cost REAL,                    -- means, as mined
    matching_cost REAL,
    saturation REAL,
    random_saturation REAL,
    embed_seconds REAL NOT NULL,
    solve_seconds REAL NOT NULL,            -- spent waiting for it: it may have begun in the epoch before
    -- The rest is null until the epoch is finished.
    finished_at REAL,
    train_seconds REAL,
    validate_seconds REAL,
    record_seconds REAL,
    images_seen INTEGER,
    trained_different_cost REAL,            -- means, when trained on
    trained_matching_cost REAL,
    scalars TEXT,                           -- JSON: loss, precision_at_1, map_at_r, or a user's own
    source TEXT NOT NULL DEFAULT 'pass',    -- of the costs mined: its refresh, or the batches trained on since
    random_counts BLOB,                     -- of random pairs on those batches' costs; null where the refresh's hold
    estimated_gap REAL                      -- only where there is no proof
);

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    epoch INTEGER NOT NULL,                 -- the newest epoch at the time
    kind TEXT NOT NULL,                     -- state, command, refresh, note, warning or error
    text TEXT NOT NULL
);

CREATE TABLE commands (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    value REAL,
    sent_at REAL NOT NULL,
    acknowledged_at REAL
);

-- Only ever added to, so the labels of version v are the given ones after the rows up to id v.
CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    kind TEXT NOT NULL,                     -- same, different, move (a to b's identity), exclude (a) or undo
    a INTEGER,                              -- image ids
    b INTEGER,
    identity_a TEXT,                        -- their identities at the time, before any merge
    identity_b TEXT,
    undoes INTEGER
);
