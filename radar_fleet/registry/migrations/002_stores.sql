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
