-- Each project has a store of its own: a bare repository in the folder `stores`.

-- The store's name. It is the project's first name, and stays when that or its path changes.
ALTER TABLE projects ADD COLUMN store TEXT;
-- Format 1 kept trunk and snapshots in the project's repository, from where the store takes them.
ALTER TABLE projects ADD COLUMN predates_store INTEGER NOT NULL DEFAULT 0;
UPDATE projects SET store = name, predates_store = 1;
CREATE UNIQUE INDEX one_project_per_store ON projects (store);

-- A registry that was restored from a backup gives out task ids again. Stores and hosts still know
-- the attempts that had those ids, so a new task's attempts are numbered after them.
CREATE TABLE spent_fences (
    task INTEGER PRIMARY KEY,
    fence INTEGER NOT NULL
);

CREATE TRIGGER spent_fences_are_skipped AFTER INSERT ON tasks BEGIN
    UPDATE tasks SET fence = spent_fences.fence FROM spent_fences
    WHERE tasks.id = NEW.id AND spent_fences.task = NEW.id;
END;

-- Holds: why a task waits for the user, as JSON with a `kind`. Format 1 kept only their words.

ALTER TABLE tasks ADD COLUMN hold TEXT CHECK (json_type(hold, '$.kind') IS 'text' OR hold ISNULL);

UPDATE tasks SET reason = NULL, hold = CASE
    WHEN question NOTNULL THEN json_object('kind', 'question', 'text', question, 'agent',
        ifnull((SELECT agent FROM attempts WHERE task = tasks.id ORDER BY fence DESC), 'Its agent'))
    WHEN state = 'open' THEN
        json_object('kind', 'cannot_start', 'cause', ifnull(reason, ''), 'fix', fix)
    WHEN fix GLOB 'radar task done *' THEN json_object('kind', 'review')
    WHEN fix GLOB 'radar task retire T*' THEN json_object('kind', 'breaks_landed_work',
        'tasks', json('[' || replace(substr(fix, 20), ' T', ',') || ']'), 'command',
        (SELECT accept FROM tasks AS landed WHERE id = CAST(substr(tasks.fix, 20) AS INTEGER)))
    WHEN state = 'blocked' AND reason GLOB 'All * attempts failed. The last: *' THEN
        json_object('kind', 'attempts_used', 'last_failure', substr(reason, instr(reason, ': ') + 2))
    WHEN state = 'parked' AND reason GLOB 'stopped*' THEN json_object('kind', 'stopped',
        'had_started', json(iif(reason = 'stopped by hand', 'false', 'true')))
    ELSE json_object('kind', 'recorded', 'reason', ifnull(reason, ''), 'fix', fix)
END WHERE fix NOTNULL OR question NOTNULL;

DROP INDEX tasks_stuck;
ALTER TABLE tasks DROP COLUMN fix;
ALTER TABLE tasks DROP COLUMN question;
CREATE INDEX tasks_stuck ON tasks (hold) WHERE state = 'open' AND hold NOTNULL;

UPDATE strikes SET kind = CASE kind
    WHEN 'pristine' THEN 'changed_tests'
    WHEN 'leftovers' THEN 'weakened_tests'
    WHEN 'markers' THEN 'conflict_markers'
    ELSE kind
END;

-- Jobs of the coordinator that are failing, and are being tried again.
CREATE TABLE outages (
    step TEXT NOT NULL,
    subject TEXT NOT NULL,
    cause TEXT NOT NULL,
    since REAL NOT NULL,
    PRIMARY KEY (step, subject)
) WITHOUT ROWID;

-- The `dir` in which the host's unsettled attempts work, whatever its settings say by now.
ALTER TABLE hosts ADD COLUMN folder TEXT;

-- Room for work other than a change that is merged here. The defaults describe such a change.

ALTER TABLE tasks ADD COLUMN kind TEXT NOT NULL DEFAULT 'change'
    CHECK (kind IN ('change', 'report', 'plan'));
ALTER TABLE tasks ADD COLUMN proof TEXT CHECK (proof IN ('command', 'new-tests', 'none'));
ALTER TABLE tasks ADD COLUMN pull_request TEXT;
ALTER TABLE attempts ADD COLUMN is_review INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN document TEXT;  -- a report, a plan or a review's objection
ALTER TABLE pinned_files ADD COLUMN hidden INTEGER NOT NULL DEFAULT 0;
-- The work of the other task that this one started from, while that has not landed.
ALTER TABLE dependencies ADD COLUMN built_on TEXT;
