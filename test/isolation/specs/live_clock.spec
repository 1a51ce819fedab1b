# A live view goes by its reader's clock, which a refresh may have overtaken.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE offers (shop int, ends timestamptz);
    CREATE VIEW running AS SELECT shop, count(*) FROM offers WHERE ends > now() GROUP BY 1;
    SELECT strata.alter_model(strata.create_full_model('stored', 'TABLE running'), track => true);
    SELECT strata.create_live_view('stored', 'live');
    SELECT count(*) FROM strata.refresh('stored');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE stored, offers CASCADE;
}

session reader
step begin { BEGIN; }
step read { SELECT (SELECT count FROM running) AS query, (SELECT count FROM live) AS live, (SELECT count FROM stored) AS stored; }
step end { COMMIT; }

session other
step offer { INSERT INTO offers VALUES (1, now()), (1, 'infinity'); }
step refresh { SELECT count(*) FROM strata.refresh('stored'); }

permutation begin offer refresh read end read
