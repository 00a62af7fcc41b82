"""The tables, as numbered migrations. A released migration is never edited: add the next one."""

from sqlite_utils import Database, Migrations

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
