"""The tables, as numbered migrations. A released migration is never edited: add the next one."""

import json

from sqlite_utils import Database, Migrations

from kb.store import upgrades

APPLICATION_ID = 0x4D45544C  # "METL"

migrations = Migrations("metal")


@migrations(name="001_first_format")
def first_format(db: Database) -> None:
    db.executescript(
        """
        CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);
        CREATE TABLE datasets (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            name TEXT NOT NULL UNIQUE COLLATE NOCASE,
            task TEXT NOT NULL CHECK (task IN ('classification', 'regression')),
            canonical INTEGER NOT NULL CHECK (canonical IN (0, 1)),
            origin TEXT NOT NULL CHECK (origin IN ('shipped', 'imported', 'own')),
            fingerprint TEXT UNIQUE,
            family TEXT,
            source TEXT,
            request TEXT,
            updated_at TEXT NOT NULL
        );
        CREATE TABLE forgotten (fingerprint TEXT PRIMARY KEY);
        CREATE TABLE algorithms (
            name TEXT PRIMARY KEY,
            title TEXT NOT NULL,
            understandability INTEGER CHECK (understandability BETWEEN 0 AND 2),
            import_path TEXT
        );
        CREATE TABLE environments (id TEXT PRIMARY KEY, description TEXT NOT NULL);
        CREATE TABLE md1 (
            dataset_id INTEGER PRIMARY KEY REFERENCES datasets(id) ON DELETE CASCADE,
            version INTEGER,
            characteristics TEXT NOT NULL CHECK (json_valid(characteristics))
        );
        CREATE TABLE md2 (
            dataset_id INTEGER NOT NULL REFERENCES datasets(id) ON DELETE CASCADE,
            algorithm TEXT NOT NULL REFERENCES algorithms(name),
            origin TEXT NOT NULL CHECK (origin IN ('shipped', 'imported', 'own')),
            trial INTEGER NOT NULL CHECK (trial IN (0, 1)),
            status TEXT NOT NULL CHECK (status IN ('ok', 'failed', 'time_limit', 'memory_limit')),
            accuracy REAL,
            balanced_accuracy REAL,
            roc_auc REAL,
            train_accuracy REAL,
            train_time REAL,
            test_time REAL,
            model_size REAL,
            other TEXT NOT NULL,
            spread TEXT NOT NULL,
            rows INTEGER,
            folds INTEGER,
            time_limit REAL,
            detail TEXT NOT NULL,
            environment TEXT REFERENCES environments(id),
            PRIMARY KEY (dataset_id, algorithm, trial)
        );
        CREATE TABLE advice (
            dataset_id INTEGER PRIMARY KEY REFERENCES datasets(id) ON DELETE CASCADE,
            profile TEXT NOT NULL,
            focusing TEXT NOT NULL,
            reliability REAL CHECK (reliability BETWEEN 0 AND 1),
            notes TEXT NOT NULL
        );
        CREATE TABLE md3 (
            dataset_id INTEGER NOT NULL REFERENCES advice(dataset_id) ON DELETE CASCADE,
            position INTEGER NOT NULL,
            algorithm TEXT NOT NULL REFERENCES algorithms(name),
            rank INTEGER,
            score REAL,
            support REAL NOT NULL,
            note TEXT NOT NULL,
            forecast TEXT NOT NULL,
            PRIMARY KEY (dataset_id, position)
        );
        CREATE TABLE neighbours (
            dataset_id INTEGER NOT NULL REFERENCES advice(dataset_id) ON DELETE CASCADE,
            position INTEGER NOT NULL,
            neighbour_id INTEGER REFERENCES datasets(id) ON DELETE SET NULL,
            canonical INTEGER NOT NULL,
            distance REAL NOT NULL,
            focused_distance REAL,
            reliability REAL,
            quality REAL NOT NULL,
            weight REAL NOT NULL,
            passed_over TEXT NOT NULL,
            PRIMARY KEY (dataset_id, position)
        );
        CREATE INDEX neighbours_by_neighbour ON neighbours (neighbour_id);
        CREATE TABLE flat_weights (
            dataset_id INTEGER NOT NULL REFERENCES advice(dataset_id) ON DELETE CASCADE,
            canonical_id INTEGER NOT NULL REFERENCES datasets(id) ON DELETE CASCADE,
            weight REAL NOT NULL,
            PRIMARY KEY (dataset_id, canonical_id)
        ) WITHOUT ROWID;
        CREATE INDEX flat_weights_by_canonical ON flat_weights (canonical_id);
        CREATE TABLE ratings (
            id INTEGER PRIMARY KEY,
            dataset_id INTEGER NOT NULL REFERENCES datasets(id) ON DELETE CASCADE,
            quality REAL NOT NULL CHECK (quality BETWEEN 0 AND 1),
            note TEXT NOT NULL,
            rated_at TEXT NOT NULL
        );
        CREATE INDEX ratings_by_dataset ON ratings (dataset_id);
        CREATE TABLE profiles (name TEXT PRIMARY KEY COLLATE NOCASE, definition TEXT NOT NULL);
        CREATE VIEW overview AS
            SELECT datasets.*, md1.version AS md1_version, md1.characteristics,
                CASE WHEN canonical THEN 1.0 ELSE advice.reliability END AS reliability,
                coalesce(
                    (SELECT quality FROM ratings WHERE dataset_id = datasets.id ORDER BY rated_at DESC, id DESC), 1.0
                ) AS quality
            FROM datasets
            JOIN md1 ON md1.dataset_id = datasets.id
            LEFT JOIN advice ON advice.dataset_id = datasets.id;
        """
    )


@migrations(name="002_runs_are_only_added")
def runs_are_only_added(db: Database) -> None:
    """Format 1 knew one recipe for each algorithm and one protocol, and gave a trial's folds as its detail."""
    db.executescript(
        """
        CREATE TABLE runs (
            run_id INTEGER PRIMARY KEY AUTOINCREMENT,
            dataset_id INTEGER NOT NULL REFERENCES datasets(id) ON DELETE CASCADE,
            algorithm TEXT NOT NULL REFERENCES algorithms(name),
            origin TEXT NOT NULL CHECK (origin IN ('shipped', 'imported', 'own')),
            trial INTEGER NOT NULL CHECK (trial IN (0, 1)),
            status TEXT NOT NULL CHECK (status IN ('ok', 'failed', 'time_limit', 'memory_limit')),
            accuracy REAL,
            balanced_accuracy REAL,
            roc_auc REAL,
            train_accuracy REAL,
            train_time REAL,
            test_time REAL,
            model_size REAL,
            other TEXT NOT NULL,
            spread TEXT NOT NULL,
            rows INTEGER,
            folds INTEGER,
            time_limit REAL,
            detail TEXT NOT NULL,
            environment TEXT REFERENCES environments(id),
            recipe TEXT NOT NULL,
            split TEXT NOT NULL,
            taken_at TEXT,
            by_fold TEXT NOT NULL
        );
        INSERT INTO runs
            SELECT NULL, md2.*,
                CASE WHEN environment IS NULL THEN '' ELSE coalesce(import_path, '1') END,
                CASE
                    WHEN trial AND status = 'ok' THEN detail
                    WHEN trial OR environment IS NULL THEN ''
                    ELSE 'protocol 1'
                END,
                NULL,
                '{}'
            FROM md2 JOIN algorithms ON name = algorithm ORDER BY md2.rowid;
        DROP TABLE md2;
        CREATE INDEX runs_by_dataset ON runs (dataset_id, algorithm, trial);
        CREATE TRIGGER runs_never_change BEFORE UPDATE ON runs BEGIN SELECT RAISE(ABORT, 'runs are only added'); END;
        CREATE VIEW md2 AS
            SELECT * FROM runs AS run WHERE run_id = (
                SELECT run_id FROM runs
                WHERE (dataset_id, algorithm, trial) = (run.dataset_id, run.algorithm, run.trial)
                ORDER BY origin = 'own' DESC, origin = 'shipped' DESC, run_id DESC
            );
        CREATE TABLE held_out (
            dataset_id INTEGER NOT NULL REFERENCES datasets(id) ON DELETE CASCADE,
            algorithm TEXT NOT NULL,
            recipe TEXT NOT NULL,
            fold TEXT NOT NULL,
            result BLOB NOT NULL,
            PRIMARY KEY (dataset_id, algorithm, recipe, fold)
        );
        ALTER TABLE md3 ADD COLUMN chance_best REAL;
        ALTER TABLE datasets ADD COLUMN goal TEXT;
        ALTER TABLE datasets ADD COLUMN baselines TEXT NOT NULL DEFAULT '{}';
        ALTER TABLE datasets ADD COLUMN warnings TEXT NOT NULL DEFAULT '[]';
        ALTER TABLE datasets ADD COLUMN chosen TEXT;
        ALTER TABLE datasets ADD COLUMN proposed_rating REAL;
        ALTER TABLE datasets ADD COLUMN proposal_reason TEXT NOT NULL DEFAULT '';
        """
    )


@migrations(name="003_trials_have_digests")
def trials_have_digests(db: Database) -> None:
    """Format 2 told trials apart by the sentences that described them, and had a profile only beside an advice."""
    db.executescript(
        """
        DROP TRIGGER runs_never_change;
        ALTER TABLE runs ADD COLUMN loss TEXT NOT NULL DEFAULT '';
        ALTER TABLE runs ADD COLUMN code TEXT NOT NULL DEFAULT '';
        ALTER TABLE runs ADD COLUMN members TEXT NOT NULL DEFAULT '{}';
        ALTER TABLE runs ADD COLUMN problem TEXT NOT NULL DEFAULT '';
        ALTER TABLE runs ADD COLUMN scores TEXT NOT NULL DEFAULT '{}';
        ALTER TABLE held_out RENAME COLUMN recipe TO digest;
        ALTER TABLE datasets ADD COLUMN profile TEXT;
        ALTER TABLE datasets ADD COLUMN problem TEXT NOT NULL DEFAULT '';
        ALTER TABLE datasets ADD COLUMN winner TEXT;
        ALTER TABLE datasets ADD COLUMN delivery TEXT;
        UPDATE datasets SET profile = (SELECT profile FROM advice WHERE dataset_id = id);
        CREATE TABLE sources (
            dataset_id INTEGER NOT NULL REFERENCES datasets(id) ON DELETE CASCADE,
            path BLOB NOT NULL,
            signature TEXT NOT NULL,
            PRIMARY KEY (dataset_id, path, signature)
        ) WITHOUT ROWID;
        CREATE TABLE models (
            dataset_id INTEGER PRIMARY KEY REFERENCES datasets(id) ON DELETE CASCADE,
            file BLOB NOT NULL
        );
        CREATE TABLE outcomes (
            dataset_id INTEGER NOT NULL REFERENCES datasets(id) ON DELETE CASCADE,
            digest TEXT NOT NULL,
            evaluated_at TEXT NOT NULL,
            algorithm TEXT NOT NULL,
            metric TEXT NOT NULL,
            rows INTEGER NOT NULL,
            score REAL NOT NULL,
            promised REAL,
            baseline REAL,
            verdict TEXT CHECK (verdict IN ('holds', 'worse', 'better', 'too_few')),
            proposed_rating REAL CHECK (proposed_rating BETWEEN 0 AND 1),
            PRIMARY KEY (dataset_id, digest)
        );
        INSERT INTO sources
            SELECT id, CAST(json_extract(request, '$.source') AS BLOB), '' FROM datasets WHERE request IS NOT NULL;
        """
    )
    for run_id, algorithm, text in db.execute("SELECT run_id, algorithm, recipe FROM runs").fetchall():
        recipe = upgrades.recipe_of(algorithm, text)
        if recipe.version != text:
            fields = [recipe.version, recipe.loss, json.dumps(recipe.members), run_id]
            db.execute("UPDATE runs SET recipe = ?, loss = ?, members = ? WHERE run_id = ?", fields)
    for dataset_id, request, warnings in db.execute("SELECT id, request, warnings FROM datasets").fetchall():
        query = "SELECT run_id, split, status FROM runs WHERE trial AND dataset_id = ? ORDER BY run_id"
        trials = db.execute(query, [dataset_id]).fetchall()
        problems = upgrades.problems_of([(split, status) for _, split, status in trials])
        for (run_id, _, _), problem in zip(trials, problems, strict=True):
            db.execute("UPDATE runs SET problem = ? WHERE run_id = ?", [problem, run_id])
        fields = [
            problems[-1] if problems else "",
            request and json.dumps(upgrades.request_of(json.loads(request))),
            json.dumps(upgrades.notes_of(json.loads(warnings))),
            dataset_id,
        ]
        db.execute("UPDATE datasets SET problem = ?, request = ?, warnings = ? WHERE id = ?", fields)
    for dataset_id, notes in db.execute("SELECT dataset_id, notes FROM advice").fetchall():
        upgraded = json.dumps(upgrades.notes_of(json.loads(notes)))
        db.execute("UPDATE advice SET notes = ? WHERE dataset_id = ?", [upgraded, dataset_id])
    db.execute(
        "CREATE TRIGGER runs_never_change BEFORE UPDATE ON runs BEGIN SELECT RAISE(ABORT, 'runs are only added'); END"
    )


@migrations(name="004_refreshes_are_kept")
def refreshes_are_kept(db: Database) -> None:
    """Format 3 kept a consultation's reviews, but no refresh, no names of columns and no advice from before trials."""
    db.executescript(
        """
        CREATE TABLE refreshes (
            dataset_id INTEGER NOT NULL REFERENCES datasets(id) ON DELETE CASCADE,
            refreshed_at TEXT NOT NULL,
            algorithm TEXT NOT NULL,
            metric TEXT NOT NULL,
            replaced INTEGER NOT NULL CHECK (replaced IN (0, 1)),
            reason TEXT NOT NULL,
            rows INTEGER NOT NULL,
            score REAL,
            promised REAL,
            new_promise REAL,
            PRIMARY KEY (dataset_id, refreshed_at)
        );
        CREATE TABLE lineages (
            dataset_id INTEGER PRIMARY KEY REFERENCES datasets(id) ON DELETE CASCADE,
            lineage TEXT NOT NULL
        );
        ALTER TABLE datasets ADD COLUMN columns TEXT;
        ALTER TABLE datasets ADD COLUMN past_advice TEXT;
        """
    )
