"""Migrates a Django application under its models, and runs its tests. Arguments: host, database."""
import datetime
import sys
import unittest

import django
from django.conf import settings

settings.configure(
    USE_TZ=True,
    TIME_ZONE="UTC",
    INSTALLED_APPS=["__main__"],
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "USER": "postgres",
                           "HOST": sys.argv[1], "NAME": sys.argv[2]}})
django.setup()

from django.db import connection, migrations, models
from django.db.migrations.state import ProjectState
from django.test import TestCase, TransactionTestCase

DEPLOY = """
    CALL strata.materialize('doubled', 'SELECT o.*, amount * 2 AS twice FROM shop_order o', or_replace => true);
    SELECT strata.create_live_view('doubled', 'doubled_live');
    SELECT strata.create_model('daily', 'SELECT day, sum(amount) AS total FROM shop_order GROUP BY 1',
        'day', '1 day', '2025-01-01', stop => '2025-01-05', or_replace => true);
    SELECT strata.create_live_view('daily', 'daily_live');
"""

MIGRATIONS = [
    migrations.CreateModel("Order", [
        ("id", models.AutoField(primary_key=True)), ("day", models.DateField()),
        ("shop", models.CharField(max_length=5)), ("amount", models.IntegerField())]),
    migrations.RunSQL("INSERT INTO shop_order VALUES (100, '2025-01-01', 'north', 7)"),
    migrations.AddField("Order", "note", models.TextField(default="none")),
    migrations.AlterField("Order", "shop", models.CharField(max_length=50)),
    migrations.AlterField("Order", "amount", models.BigIntegerField()),
    migrations.RenameField("Order", "shop", "store"),
    migrations.RemoveField("Order", "note"),
]


class Order(models.Model):
    day = models.DateField()
    store = models.CharField(max_length=50)
    amount = models.BigIntegerField()

    class Meta:
        db_table = "shop_order"


class Twice(models.Model):
    store = models.CharField(max_length=50)
    twice = models.BigIntegerField()

    class Meta:
        abstract = True


class Doubled(Twice):
    class Meta:
        managed = False
        db_table = "doubled"


class DoubledLive(Twice):
    class Meta:
        managed = False
        db_table = "doubled_live"


class Total(models.Model):
    day = models.DateField(primary_key=True)
    total = models.DecimalField(max_digits=20, decimal_places=0)

    class Meta:
        abstract = True


class Daily(Total):
    class Meta:
        managed = False
        db_table = "daily"


class DailyLive(Total):
    class Meta:
        managed = False
        db_table = "daily_live"


def execute(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall() if cursor.description else None


def migrate():
    state = ProjectState()
    for operation in MIGRATIONS:
        migration = migrations.Migration("step", "shop")
        migration.operations = [operation]
        with connection.schema_editor() as editor:
            state = migration.apply(state, editor)
        execute(DEPLOY)
        for relation in "doubled", "doubled_live":
            assert execute(f"TABLE {relation}") == execute("SELECT *, amount * 2 FROM shop_order"), operation
    assert execute("SELECT store, twice FROM doubled") == [("north", 14)]
    execute("TRUNCATE shop_order, daily")


class Reads:
    def sell_and_read(self, day):
        for amount in range(1, 21):
            Order.objects.create(day=datetime.date(2025, 1, day), store="a long name", amount=amount)
        self.assertEqual([row.total for row in DailyLive.objects.all()], [210])
        twice = list(range(2, 42, 2))
        self.assertEqual([row.twice for row in DoubledLive.objects.order_by("id")], twice)
        execute("SELECT strata.refresh('daily'), strata.refresh('doubled')")
        self.assertEqual([(row.day.day, row.total) for row in Daily.objects.all()], [(day, 210)])
        self.assertEqual([row.twice for row in Doubled.objects.order_by("id")], twice)

        last = Order.objects.get(amount=20)
        last.store = "saved"
        last.save()
        self.assertEqual(DoubledLive.objects.get(id=last.id).store, "saved")
        self.assertEqual(Doubled.objects.get(id=last.id).store, "a long name")

    def test_first_day(self):
        self.sell_and_read(1)

    def test_later_day(self):
        self.sell_and_read(3)


class RolledBack(Reads, TestCase):
    pass


class Flushed(Reads, TransactionTestCase):
    def tearDown(self):
        execute("TRUNCATE daily")  # the flush leaves unmanaged tables alone


migrate()
unittest.main(argv=sys.argv[:1])
