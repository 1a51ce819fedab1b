-- Lists the models that are not current, refreshes all, and lists those that then differ from their
-- query, and those that were built.
CREATE FUNCTION caught_up(OUT behind text, OUT built text, OUT wrong text) LANGUAGE plpgsql AS $$
DECLARE
    m regclass;
BEGIN
    SELECT string_agg(model::text, ', ' ORDER BY model::text) INTO behind FROM strata.status
        WHERE state <> 'current';
    FOR m IN SELECT model FROM strata.models ORDER BY model::text LOOP
        IF EXISTS (SELECT FROM strata.refresh(m) WHERE reason <> 'untracked') THEN
            built := concat_ws(', ', built, m);
        END IF;
        IF EXISTS (SELECT FROM strata.verify(m)) THEN
            wrong := concat_ws(', ', wrong, m);
        END IF;
    END LOOP;
END $$;
