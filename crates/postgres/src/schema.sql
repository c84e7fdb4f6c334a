-- Version 1 of the schema. docs/share-history.md describes it.

CREATE SCHEMA IF NOT EXISTS toolcue;

CREATE TABLE toolcue.schema_version (version integer NOT NULL);
INSERT INTO toolcue.schema_version VALUES (1);

CREATE TABLE toolcue.scopes (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    -- Tells a scope from an earlier one of the same name.
    incarnation uuid NOT NULL DEFAULT gen_random_uuid(),
    -- The last position handed out. A push holds this row until it commits, so positions
    -- become visible in order, which the values of a sequence do not.
    head bigint NOT NULL DEFAULT 0
);

CREATE TABLE toolcue.events (
    scope integer NOT NULL,
    -- Null for an event that was erased before it arrived.
    position bigint,
    id bytea NOT NULL,
    kind text NOT NULL,
    micros bigint,
    session bytea,
    step bigint,
    tool text,
    other_tool text,
    failed boolean,
    amends bytea,
    -- The record as the log holds it. The columns above repeat parts of it for queries.
    payload bytea,
    PRIMARY KEY (scope, id)
);
CREATE INDEX events_in_order ON toolcue.events (scope, position);
CREATE INDEX events_renames ON toolcue.events (scope, micros, id) WHERE kind = 'rename';

CREATE FUNCTION toolcue.present_name(in_scope integer, name text, called bigint) RETURNS text
LANGUAGE plpgsql STABLE AS $function$
DECLARE
    change record;
BEGIN
    FOR change IN
        SELECT tool, other_tool FROM toolcue.events
        WHERE scope = in_scope AND kind = 'rename' AND micros >= called ORDER BY micros, id
    LOOP
        IF change.tool = name THEN name := change.other_tool; END IF;
    END LOOP;
    RETURN name;
END
$function$;

CREATE VIEW toolcue.counts AS
WITH named AS NOT MATERIALIZED (
    SELECT scope, id, kind, session, step, failed,
        CASE WHEN (scope, tool) IN (SELECT scope, tool FROM toolcue.events WHERE kind = 'rename')
            THEN toolcue.present_name(scope, tool, micros) ELSE tool END AS tool,
        CASE WHEN (scope, other_tool) IN (SELECT scope, tool FROM toolcue.events WHERE kind = 'rename')
            THEN toolcue.present_name(scope, other_tool, micros) ELSE other_tool END AS other_tool
    FROM toolcue.events
), calls AS (
    -- A missing step starts a new stretch, and no chain runs from one stretch into the next.
    SELECT *, step - dense_rank() OVER (PARTITION BY scope, session ORDER BY step) AS stretch
    FROM named WHERE kind = 'call'
), successes AS (
    SELECT scope, session, stretch, tool,
        dense_rank() OVER (PARTITION BY scope, session, stretch ORDER BY step) AS link
    FROM calls
    WHERE NOT failed
        AND NOT EXISTS (SELECT FROM toolcue.events later WHERE (later.scope, later.amends) = (calls.scope, calls.id))
), pairs AS (
    SELECT a.scope, a.tool, b.tool AS next_tool
    FROM successes a JOIN successes b
        ON (b.scope, b.session, b.stretch, b.link) = (a.scope, a.session, a.stretch, a.link + 1)
    UNION ALL
    SELECT scope, tool, other_tool FROM named WHERE kind = 'pair'
)
SELECT scopes.name AS scope, tool, next_tool, count(*) AS count
FROM pairs JOIN toolcue.scopes ON scopes.id = pairs.scope
GROUP BY scopes.name, tool, next_tool;
