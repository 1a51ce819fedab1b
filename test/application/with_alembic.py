"""Migrates a table with Alembic under its models, and autogenerates. Arguments: host, database."""
import sys

import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations

DEPLOY = """
    CALL strata.materialize('doubled', 'SELECT o.*, amount * 2 AS twice FROM orders o', or_replace => true);
    SELECT strata.create_model('daily', 'SELECT day, sum(amount) AS total FROM orders GROUP BY 1',
        'day', '1 day', '2025-01-01', stop => '2025-01-05', history => '1 day', or_replace => true);
    SELECT strata.refresh('daily');
"""

MIGRATIONS = [
    lambda op: op.create_table("orders", sa.Column("day", sa.Date), sa.Column("shop", sa.String(5)),
                               sa.Column("amount", sa.Integer)),
    lambda op: op.execute("INSERT INTO orders VALUES ('2025-01-01', 'north', 7)"),
    lambda op: op.add_column("orders", sa.Column("note", sa.Text)),
    lambda op: op.alter_column("orders", "shop", type_=sa.String(50)),
    lambda op: op.alter_column("orders", "shop", new_column_name="store"),
    lambda op: op.drop_column("orders", "note"),
]

engine = sa.create_engine(f"postgresql://postgres@/{sys.argv[2]}?host={sys.argv[1]}")
for migration in MIGRATIONS:
    with engine.begin() as connection:
        migration(Operations(MigrationContext.configure(connection)))
        connection.exec_driver_sql(DEPLOY)
        assert (connection.exec_driver_sql("TABLE doubled").fetchall() ==
                connection.exec_driver_sql("SELECT *, amount * 2 FROM orders").fetchall())

metadata = sa.MetaData()
sa.Table("orders", metadata, sa.Column("day", sa.Date), sa.Column("store", sa.String(50)),
         sa.Column("amount", sa.Integer))

with engine.connect() as connection:
    # As in docs/guides/application.md.
    derived = set(connection.exec_driver_sql(
        "SELECT relname FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid WHERE tgname = 'strata_guard'").scalars())

    def include_name(name, type_, parent_names):
        return type_ != "table" or name not in derived

    def differences(options):
        return compare_metadata(MigrationContext.configure(connection, opts=options), metadata)

    assert any(change[0] == "remove_table" for change in differences({}))
    assert differences({"include_name": include_name}) == []
