-- A published model with a type that has no equality warns that its subscribers need a key.
SET client_min_messages = error;
CREATE TABLE documents (id int, title text, body json);
INSERT INTO documents VALUES (1, 'a', '{}');
SELECT strata.create_full_model('with_json', 'TABLE documents'),
       strata.create_full_model('with_jsonb', 'SELECT id, body::jsonb FROM documents'),
       strata.create_full_model('only_added', 'TABLE documents'),
       strata.create_cursor_model('keyed', 'SELECT id, title, ARRAY[body] AS bodies FROM documents', 'id',
           unique_key => '{title}');
CREATE PUBLICATION everything FOR TABLE with_json, with_jsonb, keyed;
CREATE PUBLICATION insertions FOR TABLE only_added WITH (publish = 'insert');
RESET client_min_messages;

SELECT method FROM strata.refresh('with_json');
SELECT method FROM strata.refresh('keyed');

-- No warning where every type has an equality, no deletion is sent, or there is a key.
SELECT method FROM strata.refresh('with_jsonb');
SELECT method FROM strata.refresh('only_added');
ALTER TABLE public.with_json ADD PRIMARY KEY (id, title);
UPDATE documents SET body = '[]';
SELECT method FROM strata.refresh('with_json');

DROP PUBLICATION everything, insertions;
DROP TABLE with_json, with_jsonb, only_added, keyed, documents;
