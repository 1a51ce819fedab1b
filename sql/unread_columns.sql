-- An UPDATE that changes no column that the query reads makes nothing owed. Any other does.
CREATE SCHEMA unread_columns;
SET search_path = unread_columns;
\i sql/support/built.sql

CREATE TABLE users (id int PRIMARY KEY, team int, score numeric, seen int, note text);
INSERT INTO users SELECT n, n % 3, n, 0, 'new' FROM generate_series(1, 9) n;
CREATE VIEW all_users AS SELECT * FROM users;
CREATE FUNCTION seen_of(users) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT $1.seen';

CREATE TABLE queries (name text, query text);
INSERT INTO queries VALUES
    ('plain', 'SELECT team, sum(score) FROM users GROUP BY 1'),
    ('counted', 'SELECT count(*) FROM users'),
    ('via_view', 'SELECT team, sum(score) FROM all_users GROUP BY 1'),
    ('via_cte', 'WITH u AS (SELECT * FROM users) SELECT team, sum(score) FROM u GROUP BY 1'),
    ('via_subquery', 'SELECT team, sum(score) FROM (SELECT * FROM users) u GROUP BY 1'),
    ('via_exists', 'SELECT 1 AS one WHERE EXISTS (SELECT * FROM users WHERE team = 7)'),
    ('filtered', 'SELECT id FROM users WHERE seen = 0'),
    ('ordered', 'SELECT id FROM (SELECT * FROM users ORDER BY seen DESC, id LIMIT 1) u'),
    ('distinct_rows', 'SELECT count(*) FROM (SELECT DISTINCT team, seen FROM users) u'),
    ('united', 'SELECT team FROM (SELECT team, seen FROM users UNION SELECT 9, 9) u'),
    ('expanded', 'SELECT id FROM (SELECT id, generate_series(0, seen) FROM users) u'),
    ('joined_using', 'SELECT id FROM users JOIN (VALUES (0)) v (seen) USING (seen)'),
    ('in_lateral', 'SELECT id, n FROM users, generate_series(0, seen) n'),
    ('windowed', 'SELECT id, rank() OVER (ORDER BY seen) FROM users'),
    ('whole_row', 'SELECT id, seen_of(u) FROM users u'),
    ('whole_view_row', 'SELECT id, hash_record(u) FROM all_users u'),
    ('whole_join_row', 'SELECT id, hash_record(j) FROM (users CROSS JOIN (VALUES (1)) v) j'),
    ('system_column', 'SELECT id, ctid AS place FROM users');
SELECT DISTINCT fresh(name, query) FROM queries;

-- Makes a change, and lists the models that it makes build.
CREATE FUNCTION concerned(change text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE change;
    RETURN QUERY SELECT name || ': ' || how FROM queries, built(name) how WHERE how <> 'nothing'
        ORDER BY name COLLATE "C";
END $$;
SELECT concerned($$UPDATE users SET note = 'old' WHERE id = 1$$);
SELECT concerned('UPDATE users SET seen = 2 WHERE id = 2');

-- 3.0 equals 3, but is not the same value.
DELETE FROM queries WHERE name NOT IN ('plain', 'counted', 'via_view', 'via_cte');
SELECT concerned('UPDATE users SET score = score, team = team');
SELECT concerned('UPDATE users SET score = 3.0 WHERE id = 3');
SELECT concerned('UPDATE users SET score = NULL WHERE id = 3');

-- What counts is what changed, and not what the statement named.
CREATE FUNCTION reward() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.score := NEW.score + 1; RETURN NEW; END';
CREATE TRIGGER reward BEFORE UPDATE ON users FOR EACH ROW EXECUTE FUNCTION reward();
SELECT concerned('UPDATE users SET seen = 1 WHERE id = 4');
DROP TRIGGER reward ON users;

-- Columns are followed through renames, even when two swap names.
ALTER TABLE users RENAME score TO points;
SELECT concerned('UPDATE users SET points = 50 WHERE id = 5');
BEGIN;
ALTER TABLE users RENAME points TO spare;
ALTER TABLE users RENAME seen TO points;
ALTER TABLE users RENAME spare TO seen;
SELECT concerned('UPDATE users SET seen = 60 WHERE id = 5');
COMMIT;
SELECT concerned('UPDATE users SET points = 70 WHERE id = 5');

-- A row that was captured before its key column swapped names.
UPDATE users SET team = 5 WHERE id = 6;
ALTER TABLE users RENAME team TO spare;
ALTER TABLE users RENAME points TO team;
ALTER TABLE users RENAME spare TO points;
SELECT concerned('UPDATE users SET points = 6 WHERE id = 7');

-- A view, or a query, that comes to read more.
CREATE TABLE posts (id int PRIMARY KEY, author int, likes int, views int, shares int);
INSERT INTO posts SELECT n, n % 2, 1, 1, 1 FROM generate_series(1, 4) n;
CREATE VIEW reactions AS SELECT author, likes AS n FROM posts;
SELECT fresh('popular', 'SELECT author, sum(n) FROM reactions GROUP BY 1');
CREATE OR REPLACE VIEW reactions AS SELECT author, likes + views AS n FROM posts;
SELECT built('popular');
UPDATE posts SET views = 5 WHERE id = 1;
SELECT built('popular');
SELECT strata.alter_model('popular', 'SELECT author, sum(shares) FROM posts GROUP BY 1');
SELECT built('popular');
UPDATE posts SET shares = 5 WHERE id = 1;
SELECT built('popular');
UPDATE posts SET views = 6 WHERE id = 1;
SELECT built('popular');

-- A stored generated column is a column like any other.
ALTER TABLE posts ADD doubled int GENERATED ALWAYS AS (2 * views) STORED;
SELECT fresh('generated', 'SELECT author, sum(doubled) FROM posts GROUP BY 1');
UPDATE posts SET views = 7 WHERE id = 1;
SELECT built('generated');

-- A virtual one reads its bases. Servers before 18 store it, and only then is it a key.
SELECT format('ALTER TABLE posts ADD tripled int GENERATED ALWAYS AS (3 * likes) %s',
    CASE WHEN current_setting('server_version_num')::int < 180000 THEN 'STORED' END) AS add \gset
:add;
SELECT fresh('virtual_sum', 'SELECT author, sum(tripled) FROM posts GROUP BY 1'),
    fresh('virtual_key', 'SELECT tripled, count(*) FROM posts GROUP BY 1');
UPDATE posts SET likes = 8 WHERE id = 1;
SELECT built('virtual_sum'), built('virtual_key') IN ('keys', 'whole') AS is_rebuilt;
UPDATE posts SET shares = 8 WHERE id = 1;
SELECT built('virtual_sum'), built('virtual_key');

-- The same holds for a model that is an input.
SELECT fresh('totals', 'SELECT author, sum(likes) AS likes, sum(views) AS views FROM posts GROUP BY 1');
SELECT fresh('liked', 'SELECT author, max(likes) FROM totals GROUP BY 1');
UPDATE posts SET views = 9 WHERE id = 1;
SELECT built('totals'), built('liked');
UPDATE posts SET likes = 9 WHERE id = 1;
SELECT built('totals'), built('liked');

-- A partition may number its columns in another way.
CREATE TABLE visits (day date, page int, seconds int, agent int) PARTITION BY RANGE (day);
CREATE TABLE visits_1 (agent int, seconds int, page int, day date);
ALTER TABLE visits ATTACH PARTITION visits_1 FOR VALUES FROM ('2020-01-01') TO ('2020-01-03');
CREATE TABLE visits_2 PARTITION OF visits FOR VALUES FROM ('2020-01-03') TO ('2020-01-05');
INSERT INTO visits SELECT date '2020-01-01' + n % 4, n % 3, n, n FROM generate_series(1, 12) n;
SELECT fresh('pages', 'SELECT day, page, sum(seconds) FROM visits GROUP BY 1, 2', '1 day');
UPDATE visits SET agent = -agent;
SELECT built('pages');
UPDATE visits SET page = 7 WHERE seconds = 1;
SELECT built('pages');
UPDATE visits SET day = '2020-01-04' WHERE seconds = 4;
SELECT built('pages');

-- Under 'whole', or with a query that reads the clock, every UPDATE counts.
SELECT strata.set_upkeep('pages', 'whole');
SELECT fresh('recent', 'SELECT day, count(*) FROM visits WHERE day < now() GROUP BY 1', '1 day');
UPDATE visits SET agent = 0 WHERE seconds = 2;
SELECT built('pages'), built('recent');

-- An open interval runs no query while nothing has changed, and is patched when something has.
CREATE FUNCTION loud(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE
    AS $$BEGIN RAISE WARNING 'read %', n; RETURN n; END$$;
CREATE TABLE clicks (day date, page int, n int, agent int);
INSERT INTO clicks VALUES ('2020-01-01', 1, 1, 0), ('2020-01-01', 2, 2, 0);
SELECT strata.create_model('today', 'SELECT day, page, sum(DISTINCT loud(n)) FROM clicks GROUP BY 1, 2',
    'day', '1 day', '2020-01-01', allow_partial => true, track => true);
SELECT reason, rows FROM strata.refresh('today', '2020-01-01 10:00');
UPDATE clicks SET agent = 1;
SELECT reason, rows FROM strata.refresh('today', '2020-01-01 11:00');
INSERT INTO clicks VALUES ('2020-01-01', 3, 3, 0);
SELECT reason, rows FROM strata.refresh('today', '2020-01-01 12:00');
SELECT reason, rows FROM strata.refresh('today', '2020-01-02');
SELECT * FROM today ORDER BY page;

-- An aggregate that nothing uses has no part in a delta or in a layer, since its column is not followed.
CREATE TABLE fares (zone int, riders int, price numeric);
INSERT INTO fares VALUES (1, 5, 1.5), (1, 6, 2.5), (2, 7, 3);
CREATE VIEW by_zone AS SELECT zone, sum(riders) AS riders, sum(price) AS takings FROM fares GROUP BY 1;
SELECT fresh('riders', 'SELECT zone, riders FROM by_zone'),
       fresh('busiest', 'SELECT zone, riders FROM by_zone ORDER BY 2 DESC LIMIT 1'),
       fresh('takings', 'TABLE by_zone');
UPDATE fares SET riders = 15 WHERE riders = 5;
SELECT built('riders'), built('busiest');
SELECT (SELECT riders FROM riders WHERE zone = 1), (SELECT riders FROM busiest);
UPDATE fares SET price = 2.125 WHERE riders = 6;
UPDATE fares SET riders = 16 WHERE riders = 6;
SELECT built('riders'), built('busiest');
SELECT (SELECT riders FROM riders WHERE zone = 1), (SELECT riders FROM busiest);

-- A row's place can change with no write at all.
CALL strata.materialize('places', 'SELECT ctid AS place, page FROM clicks');
VACUUM FULL clicks;
SELECT reason FROM strata.refresh('places');
SELECT ctid, page FROM clicks EXCEPT TABLE places;

DROP SCHEMA unread_columns CASCADE;
