-- The promises are kept here as well as in code, so that no bug and no other program breaks them.
-- Times are Unix seconds. Columns named for lists or options hold JSON.

CREATE TABLE fleet (
    one INTEGER PRIMARY KEY CHECK (one = 1),
    id TEXT NOT NULL,  -- names this registry's folder on every host
    latch TEXT CHECK (latch IN ('stop', 'drain')),
    tick_at REAL,  -- when a driver last went round its loop
    notified INTEGER NOT NULL DEFAULT 0  -- the last event that notifications have dealt with
);
INSERT INTO fleet (one, id) VALUES (1, lower(hex(randomblob(6))));

CREATE TABLE projects (
    name TEXT PRIMARY KEY,
    path TEXT NOT NULL UNIQUE,
    branch TEXT NOT NULL,
    behind TEXT,  -- why trunk is not published (or pushed) yet
    behind_fix TEXT
);

CREATE TABLE hosts (
    name TEXT PRIMARY KEY,
    facts TEXT,
    reached_at REAL,
    problem TEXT,  -- null while the last try to reach it succeeded
    fix TEXT
);

CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects ON UPDATE CASCADE,
    goal TEXT NOT NULL,
    accept TEXT NOT NULL,
    accept_version INTEGER NOT NULL DEFAULT 1,
    state TEXT NOT NULL DEFAULT 'open' CHECK (state IN (
        'open', 'working', 'claimed', 'verified', 'done', 'blocked', 'parked', 'cancelled')),
    resume TEXT CHECK (resume IN ('open', 'claimed', 'verified')),
    reason TEXT,
    fix TEXT,
    question TEXT,
    failure TEXT,
    change TEXT,
    agent TEXT,
    model TEXT,
    priority INTEGER NOT NULL DEFAULT 0,
    may_change TEXT NOT NULL DEFAULT '[]',
    locks TEXT NOT NULL DEFAULT '[]',
    alone TEXT NOT NULL DEFAULT '[]',
    options TEXT NOT NULL DEFAULT '{}',
    waiting INTEGER NOT NULL DEFAULT 0,  -- dependencies that are not released; kept by triggers
    fence INTEGER NOT NULL DEFAULT 0,
    round INTEGER NOT NULL DEFAULT 1,
    charges INTEGER NOT NULL DEFAULT 0,  -- kept by triggers; the cap counts the attempts themselves
    attempt TEXT REFERENCES attempts,
    base TEXT,
    commit_id TEXT,
    checkpoint INTEGER NOT NULL DEFAULT 0,
    marks TEXT NOT NULL DEFAULT '[]',
    record INTEGER REFERENCES verifications,
    landing INTEGER REFERENCES landings,
    landed TEXT,
    landed_at REAL,
    override TEXT,
    retired INTEGER NOT NULL DEFAULT 0,
    opened_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    CONSTRAINT "a task is verified only by a pass" CHECK (state <> 'verified' OR record NOTNULL),
    CONSTRAINT "a task is done only by a pass or an override"
        CHECK (state <> 'done' OR record NOTNULL OR override NOTNULL),
    CONSTRAINT "only work that passed can land"
        CHECK (landed ISNULL OR (state = 'done' AND record NOTNULL AND override ISNULL))
);
CREATE INDEX tasks_ready ON tasks (priority DESC, id) WHERE state = 'open' AND waiting = 0;
CREATE INDEX tasks_unfinished ON tasks (state, project) WHERE landed ISNULL AND override ISNULL;
CREATE INDEX tasks_landed ON tasks (project, landed_at) WHERE landed NOTNULL;
CREATE INDEX tasks_stuck ON tasks (reason, fix) WHERE state = 'open' AND fix NOTNULL;
CREATE INDEX tasks_updated ON tasks (updated_at);

-- How many tasks are in each state, so that counting them does not grow with history.
CREATE TABLE totals (
    project TEXT NOT NULL,
    state TEXT NOT NULL,
    landed INTEGER NOT NULL,
    tasks INTEGER NOT NULL,
    PRIMARY KEY (project, state, landed)
) WITHOUT ROWID;

CREATE TABLE dependencies (
    task INTEGER NOT NULL REFERENCES tasks,
    needs INTEGER NOT NULL REFERENCES tasks CHECK (needs <> task),
    PRIMARY KEY (task, needs)
) WITHOUT ROWID;
CREATE INDEX dependents ON dependencies (needs);

CREATE TABLE pinned_files (
    task INTEGER NOT NULL REFERENCES tasks,
    path TEXT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (task, path)
);

-- How often something has gone wrong for a task in its current round, by kind.
CREATE TABLE strikes (
    task INTEGER NOT NULL REFERENCES tasks,
    kind TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (task, kind)
) WITHOUT ROWID;

-- A live attempt is its task's lease.
CREATE TABLE attempts (
    id TEXT PRIMARY KEY,
    task INTEGER NOT NULL REFERENCES tasks,
    fence INTEGER NOT NULL,
    incarnation TEXT NOT NULL,
    round INTEGER NOT NULL,
    number INTEGER NOT NULL,
    agent TEXT NOT NULL,
    model TEXT,
    host TEXT NOT NULL,
    base TEXT NOT NULL,
    start TEXT NOT NULL,
    conflicts TEXT NOT NULL DEFAULT '[]',
    resumes TEXT,
    allowance REAL,
    change TEXT,
    state TEXT NOT NULL DEFAULT 'live' CHECK (state IN ('live', 'fenced', 'ended')),
    lapsed INTEGER NOT NULL DEFAULT 0,
    stalled INTEGER NOT NULL DEFAULT 0,
    stop TEXT,
    cursor INTEGER NOT NULL DEFAULT 0,
    verdict TEXT NOT NULL DEFAULT 'unknown' CHECK (verdict IN ('busy', 'idle', 'unknown', 'dead')),
    source TEXT NOT NULL DEFAULT 'no event yet',
    outcome TEXT,
    fault TEXT,
    detail TEXT,
    failure TEXT,
    charged INTEGER NOT NULL DEFAULT 0,
    commit_id TEXT,
    uncollected INTEGER NOT NULL DEFAULT 0,
    unacknowledged INTEGER NOT NULL DEFAULT 0,  -- it has ended, and its host is yet to be told so
    session TEXT,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cost_usd REAL,
    launched_at REAL NOT NULL,
    started_at REAL,
    seen_at REAL,
    ended_at REAL,
    UNIQUE (task, fence),
    CONSTRAINT "a retry records what changed" CHECK (number = 1 OR change NOTNULL),
    CONSTRAINT "a fault costs no attempt" CHECK (NOT charged OR fault ISNULL)
);
CREATE UNIQUE INDEX one_live_attempt_per_task ON attempts (task) WHERE state = 'live';
CREATE INDEX attempts_unsettled ON attempts (host) WHERE state <> 'ended';
CREATE INDEX attempts_unacknowledged ON attempts (host) WHERE unacknowledged;
CREATE INDEX attempts_paid ON attempts (agent) WHERE allowance NOTNULL;
CREATE INDEX attempts_launched ON attempts (launched_at);

-- What attempts used, by the hour of their launch, so that a sum does not grow with history.
CREATE TABLE spend (
    hour INTEGER NOT NULL,
    agent TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 1,
    priced INTEGER NOT NULL,  -- attempts whose cost is known
    cost_usd REAL NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    PRIMARY KEY (hour, agent)
) WITHOUT ROWID;

CREATE TABLE steps (
    attempt TEXT NOT NULL REFERENCES attempts,
    seq INTEGER NOT NULL,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (attempt, seq)
) WITHOUT ROWID;

-- What agents say. Nothing here is evidence.
CREATE TABLE claims (
    id INTEGER PRIMARY KEY,
    task INTEGER NOT NULL REFERENCES tasks,
    attempt TEXT REFERENCES attempts,
    text TEXT NOT NULL,
    at REAL NOT NULL
);
CREATE INDEX claims_by_task ON claims (task);

-- Workers' notes wait here until their task has landed.
CREATE TABLE notes (
    id INTEGER PRIMARY KEY,
    task INTEGER NOT NULL REFERENCES tasks,
    attempt TEXT NOT NULL REFERENCES attempts,
    text TEXT NOT NULL,
    filed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX notes_unfiled ON notes (task) WHERE NOT filed;

-- What the coordinator saw for itself. A record of a whole train has no task.
CREATE TABLE verifications (
    id INTEGER PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects ON UPDATE CASCADE,
    task INTEGER REFERENCES tasks,
    attempt TEXT REFERENCES attempts,
    purpose TEXT NOT NULL,
    accept_version INTEGER,
    result TEXT NOT NULL CHECK (result IN ('pass', 'fail', 'error')),
    command TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    tree TEXT NOT NULL,
    exit_code INTEGER,
    duration REAL NOT NULL,
    output TEXT NOT NULL,
    flaky INTEGER NOT NULL,
    at REAL NOT NULL,
    CONSTRAINT "a pass exits with 0" CHECK (result <> 'pass' OR exit_code IS 0)
);
CREATE INDEX verifications_by_task ON verifications (task);

-- The intent to move trunk from `old` to `tip`, written before the move.
CREATE TABLE landings (
    id INTEGER PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects ON UPDATE CASCADE,
    old TEXT NOT NULL,
    tip TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'intended' CHECK (state IN ('intended', 'landed', 'void')),
    at REAL NOT NULL
);
CREATE UNIQUE INDEX one_intent_per_project ON landings (project) WHERE state = 'intended';

CREATE TABLE landing_members (
    landing INTEGER NOT NULL REFERENCES landings,
    task INTEGER NOT NULL REFERENCES tasks,
    commit_id TEXT NOT NULL,  -- the member's commit in the train
    PRIMARY KEY (landing, task)
) WITHOUT ROWID;

-- Decisions about a task, with old and new values.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    task INTEGER NOT NULL REFERENCES tasks,
    kind TEXT NOT NULL,
    old TEXT,
    new TEXT,
    reason TEXT,
    who TEXT NOT NULL,
    at REAL NOT NULL
);
CREATE INDEX changes_by_task ON changes (task);

-- A resource that is not to be used for now. An empty name stands for all.
CREATE TABLE pauses (
    agent TEXT NOT NULL,
    host TEXT NOT NULL,
    project TEXT NOT NULL,
    fault TEXT NOT NULL,
    reason TEXT NOT NULL,
    fix TEXT,  -- set when only the user can mend it
    count INTEGER NOT NULL,
    since REAL NOT NULL,
    until REAL,  -- null: until it is lifted
    PRIMARY KEY (agent, host, project)
) WITHOUT ROWID;

-- Which task each item of a feature list became.
CREATE TABLE list_items (
    file TEXT NOT NULL,
    item TEXT NOT NULL,
    task INTEGER NOT NULL UNIQUE REFERENCES tasks,
    imported TEXT NOT NULL,  -- the item's terms when it was last read
    stale INTEGER NOT NULL DEFAULT 1,  -- changes of state that the file does not show yet
    PRIMARY KEY (file, item)
) WITHOUT ROWID;
CREATE INDEX list_items_stale ON list_items (file) WHERE stale;

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    task INTEGER,
    attempt TEXT,
    text TEXT NOT NULL,
    data TEXT
);
CREATE INDEX events_by_task ON events (task) WHERE task NOTNULL;
CREATE INDEX events_by_kind ON events (kind, at);

-- A claim is not evidence.

CREATE TRIGGER task_opens_unproven BEFORE INSERT ON tasks
WHEN NEW.record NOTNULL OR NEW.override NOTNULL OR EXISTS (SELECT 1 FROM tasks WHERE id = NEW.id)
BEGIN SELECT RAISE(ABORT, 'a task opens once, with no pass and no override'); END;

CREATE TRIGGER record_is_current BEFORE UPDATE OF record, commit_id, accept_version ON tasks
WHEN NEW.record NOTNULL AND NOT EXISTS (
    SELECT 1 FROM verifications
    WHERE id = NEW.record AND task = NEW.id AND result = 'pass' AND purpose = 'candidate'
      AND commit_id = NEW.commit_id AND accept_version = NEW.accept_version
      AND command = NEW.accept)
BEGIN SELECT RAISE(ABORT, 'the record is not a pass of this commit and acceptance version'); END;

CREATE TRIGGER acceptance_is_versioned BEFORE UPDATE OF accept, may_change, accept_version ON tasks
WHEN NEW.accept_version < OLD.accept_version OR (NEW.accept_version = OLD.accept_version
    AND (NEW.accept <> OLD.accept OR NEW.may_change <> OLD.may_change))
BEGIN SELECT RAISE(ABORT, 'a changed acceptance needs a higher version'); END;

CREATE TRIGGER override_is_recorded BEFORE UPDATE OF override ON tasks
WHEN NEW.override NOTNULL AND NOT EXISTS (
    SELECT 1 FROM changes WHERE task = NEW.id AND kind = 'override' AND reason = NEW.override)
BEGIN SELECT RAISE(ABORT, 'an override needs a recorded reason'); END;

CREATE TRIGGER task_lands_once BEFORE UPDATE OF landed ON tasks
WHEN OLD.landed NOTNULL AND NEW.landed IS NOT OLD.landed
BEGIN SELECT RAISE(ABORT, 'a task lands once'); END;

-- One owner per task.

CREATE TRIGGER fence_only_rises BEFORE UPDATE OF fence ON tasks WHEN NEW.fence < OLD.fence
BEGIN SELECT RAISE(ABORT, 'a fence only rises'); END;

-- Attempts are bounded.

CREATE TRIGGER attempt_is_allowed BEFORE INSERT ON attempts BEGIN
    SELECT RAISE(ABORT, 'the task has used its six attempts')
    WHERE 6 <= (SELECT count(*) FROM attempts JOIN tasks ON tasks.id = attempts.task
                WHERE tasks.id = NEW.task AND attempts.round = tasks.round AND charged);
    SELECT RAISE(ABORT, 'an attempt starts once, live and uncharged, on the current fence and round')
    WHERE NEW.state <> 'live' OR NEW.charged
       OR NOT EXISTS (SELECT 1 FROM tasks WHERE id = NEW.task AND fence = NEW.fence AND round = NEW.round)
       OR EXISTS (SELECT 1 FROM attempts WHERE id = NEW.id)
       OR EXISTS (SELECT 1 FROM attempts WHERE task = NEW.task AND fence = NEW.fence);
END;

CREATE TRIGGER attempt_is_history BEFORE UPDATE OF id, task, fence, round, charged, state ON attempts
WHEN (NEW.id, NEW.task, NEW.fence, NEW.round) <> (OLD.id, OLD.task, OLD.fence, OLD.round)
  OR NEW.charged < OLD.charged OR (OLD.state <> 'live' AND NEW.state = 'live')
BEGIN SELECT RAISE(ABORT, 'an attempt cannot be moved, refunded or revived'); END;

CREATE TRIGGER attempt_is_charged AFTER UPDATE OF charged ON attempts WHEN NEW.charged > OLD.charged
BEGIN UPDATE tasks SET charges = charges + 1 WHERE id = NEW.task AND round = NEW.round; END;

CREATE TRIGGER round_is_granted BEFORE UPDATE OF round ON tasks
WHEN NEW.round <> OLD.round AND (NEW.round <> OLD.round + 1 OR NOT EXISTS (
    SELECT 1 FROM changes
    WHERE task = NEW.id AND kind = 'reopen' AND new = CAST(NEW.round AS TEXT) AND reason <> ''))
BEGIN SELECT RAISE(ABORT, 'another round needs a recorded reopening'); END;

-- History is kept.

CREATE TRIGGER tasks_stay BEFORE DELETE ON tasks
BEGIN SELECT RAISE(ABORT, 'tasks are never deleted'); END;
CREATE TRIGGER attempts_stay BEFORE DELETE ON attempts
BEGIN SELECT RAISE(ABORT, 'attempts are never deleted'); END;
CREATE TRIGGER verifications_stay BEFORE DELETE ON verifications
BEGIN SELECT RAISE(ABORT, 'records are never deleted'); END;
CREATE TRIGGER verifications_stand BEFORE UPDATE OF task, purpose, accept_version, result, command,
    commit_id, tree, exit_code, output ON verifications
BEGIN SELECT RAISE(ABORT, 'records are never changed'); END;
CREATE TRIGGER changes_stay BEFORE DELETE ON changes
BEGIN SELECT RAISE(ABORT, 'changes are append-only'); END;
CREATE TRIGGER changes_stand BEFORE UPDATE ON changes
BEGIN SELECT RAISE(ABORT, 'changes are append-only'); END;
CREATE TRIGGER events_stay BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
CREATE TRIGGER events_stand BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;

-- Derived columns. Only a landing or an override releases dependents.

CREATE TRIGGER dependency_added AFTER INSERT ON dependencies BEGIN
    UPDATE tasks SET waiting = waiting + (
        SELECT landed ISNULL AND override ISNULL FROM tasks WHERE id = NEW.needs)
    WHERE id = NEW.task;
END;

CREATE TRIGGER dependency_removed AFTER DELETE ON dependencies BEGIN
    UPDATE tasks SET waiting = waiting - (
        SELECT landed ISNULL AND override ISNULL FROM tasks WHERE id = OLD.needs)
    WHERE id = OLD.task;
END;

CREATE TRIGGER dependents_follow AFTER UPDATE OF landed, override ON tasks
WHEN (NEW.landed ISNULL AND NEW.override ISNULL) <> (OLD.landed ISNULL AND OLD.override ISNULL) BEGIN
    UPDATE tasks SET waiting = waiting + iif(NEW.landed ISNULL AND NEW.override ISNULL, 1, -1)
    WHERE id IN (SELECT task FROM dependencies WHERE needs = NEW.id);
END;

CREATE TRIGGER task_counted AFTER INSERT ON tasks BEGIN
    INSERT INTO totals VALUES (NEW.project, NEW.state, 0, 1)
    ON CONFLICT DO UPDATE SET tasks = tasks + 1;
END;

CREATE TRIGGER task_recounted AFTER UPDATE OF project, state, landed ON tasks BEGIN
    UPDATE totals SET tasks = tasks - 1
    WHERE (project, state, landed) = (OLD.project, OLD.state, OLD.landed NOTNULL);
    INSERT INTO totals VALUES (NEW.project, NEW.state, NEW.landed NOTNULL, 1)
    ON CONFLICT DO UPDATE SET tasks = tasks + 1;
END;

CREATE TRIGGER list_item_goes_stale AFTER UPDATE OF state, landed, charges ON tasks BEGIN
    UPDATE list_items SET stale = stale + 1 WHERE task = NEW.id;
END;

CREATE TRIGGER spend_counted AFTER INSERT ON attempts BEGIN
    INSERT INTO spend VALUES (
        CAST(NEW.launched_at / 3600 AS INTEGER), NEW.agent, 1, NEW.cost_usd NOTNULL,
        ifnull(NEW.cost_usd, 0), ifnull(NEW.input_tokens, 0), ifnull(NEW.output_tokens, 0))
    ON CONFLICT DO UPDATE SET attempts = attempts + 1, priced = priced + excluded.priced,
        cost_usd = cost_usd + excluded.cost_usd,
        input_tokens = input_tokens + excluded.input_tokens,
        output_tokens = output_tokens + excluded.output_tokens;
END;

CREATE TRIGGER spend_recounted AFTER UPDATE OF cost_usd, input_tokens, output_tokens ON attempts
WHEN (NEW.cost_usd, NEW.input_tokens, NEW.output_tokens)
    IS NOT (OLD.cost_usd, OLD.input_tokens, OLD.output_tokens) BEGIN
    UPDATE spend SET priced = priced + (NEW.cost_usd NOTNULL) - (OLD.cost_usd NOTNULL),
        cost_usd = cost_usd + ifnull(NEW.cost_usd, 0) - ifnull(OLD.cost_usd, 0),
        input_tokens = input_tokens + ifnull(NEW.input_tokens, 0) - ifnull(OLD.input_tokens, 0),
        output_tokens = output_tokens + ifnull(NEW.output_tokens, 0) - ifnull(OLD.output_tokens, 0)
    WHERE (hour, agent) = (CAST(NEW.launched_at / 3600 AS INTEGER), NEW.agent);
END;
