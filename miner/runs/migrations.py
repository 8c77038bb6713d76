"""Bringing a run of an older format up to schema.sql."""

import sqlite3
from typing import Any

# Each format's statements, which start from the format before it. Those of a released format never change.
_MIGRATIONS = {
    2: """
        ALTER TABLE status ADD COLUMN mode_set_by TEXT NOT NULL DEFAULT 'loop';
        ALTER TABLE status ADD COLUMN hardness_set_by TEXT NOT NULL DEFAULT 'loop';
        ALTER TABLE status ADD COLUMN forked_from TEXT NOT NULL DEFAULT '';
        ALTER TABLE status ADD COLUMN forked_from_uid TEXT NOT NULL DEFAULT '';
        ALTER TABLE status ADD COLUMN forked_after_epoch INTEGER;
        ALTER TABLE status ADD COLUMN device_note TEXT NOT NULL DEFAULT '';
        ALTER TABLE status ADD COLUMN device_memory_mb REAL;
        ALTER TABLE status ADD COLUMN baseline TEXT NOT NULL DEFAULT '{}';
        ALTER TABLE images ADD COLUMN digest TEXT NOT NULL DEFAULT '';
        ALTER TABLE images ADD COLUMN scored_as TEXT NOT NULL DEFAULT '';
        ALTER TABLE refreshes ADD COLUMN cost_low REAL NOT NULL DEFAULT 0;
        ALTER TABLE refreshes ADD COLUMN cost_high REAL NOT NULL DEFAULT 1;
        ALTER TABLE refreshes ADD COLUMN source TEXT NOT NULL DEFAULT 'pass';
        ALTER TABLE epochs ADD COLUMN source TEXT NOT NULL DEFAULT 'pass';
        ALTER TABLE epochs ADD COLUMN random_counts BLOB;
        ALTER TABLE epochs ADD COLUMN estimated_gap REAL;
        ALTER TABLE refreshes ADD COLUMN approximate INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE status ADD COLUMN audit INTEGER NOT NULL DEFAULT 0;
        UPDATE status SET mode_set_by = 'command'
            WHERE mode = (SELECT name FROM commands WHERE name IN ('lap', 'random') ORDER BY id DESC LIMIT 1);
        UPDATE status SET hardness_set_by = 'command'
            WHERE hardness = (SELECT value FROM commands WHERE name = 'hardness' ORDER BY id DESC LIMIT 1);
        -- Format 1 told of a fork only in an event, made when the shared epochs had just been copied.
        UPDATE status SET (forked_from, forked_after_epoch) = (
            SELECT substr(text, 13, max(instr(text, ', after its epoch'), instr(text, ', from its first')) - 13), epoch
            FROM events WHERE id = 1
        ) WHERE (SELECT text FROM events WHERE id = 1) LIKE 'Forked from %';
        -- It also took every user's cost function for a probability.
        UPDATE status SET metric = 'custom' WHERE own_loop AND metric = 'learned';
        UPDATE epochs SET saturation = NULL, random_saturation = NULL WHERE (SELECT metric FROM status) = 'custom'
    """,
}
FORMAT_VERSION = max(_MIGRATIONS)


def format_of(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def migrate(database: sqlite3.Connection) -> None:
    """Within the caller's transaction, so that a kill leaves the old format or the new."""
    for version in range(format_of(database) + 1, FORMAT_VERSION + 1):
        for statement in _MIGRATIONS[version].split(";"):  # executescript would commit
            database.execute(statement)
        database.execute(f"PRAGMA user_version = {version}")


def automatic_in_format_1(settings: dict[str, Any]) -> set[str]:
    """Format 1 wrote the miner's choices among the user's. These are the keys whose values the miner would have chosen.

    The backbone, size and epochs cannot be told from typed ones, so they count as typed.
    """
    mining = {"default": (0.6, "auto", 3), "classic": (1.0, "lapjv", 5), "piotte": (None, "auto", 5)}
    names = "hardness", "solver", "refresh_every"
    chosen = {name: [value] for name, value in zip(names, mining.get(settings.get("recipe", ""), ()), strict=False)}
    builtin = settings.get("backbone") == "builtin"
    usual: dict[str, list[Any]] = {
        "lr": [0.04 if builtin else 5e-4],
        "batch_size": [64, 128] if builtin else [64],
        "colour": [0.0, 0.25],
        "orientations": [2, 8] if builtin else [1],
    }
    return {name for name, values in (chosen | usual).items() if name in settings and settings[name] in values}
