#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/checkpoint_row.h"
#include "text/array.h"

CheckpointRow
checkpoint_row_fetch(const char *key)
{
	CheckpointRow row = {.key = key};
	TextResult *found =
	    catalog_query("SELECT owner::oid, generation, watermark, tie_breakers, state "
	                  "FROM tidemark.sync_checkpoint WHERE checkpoint_key = $1",
	                  1, key);

	if (found->nrows == 0)
		return row;
	row.owner = (Oid) result_int(found, 0, 0);
	row.generation = result_int(found, 0, 1);
	row.watermark = result_text(found, 0, 2);
	row.tie_breakers = texts_from_literal(result_text(found, 0, 3));
	row.state = result_text(found, 0, 4);
	return row;
}

void
checkpoint_row_store(const CheckpointRow *row)
{
	catalog_query(
	    "INSERT INTO tidemark.sync_checkpoint (checkpoint_key, owner, generation, watermark, "
	    "  tie_breakers, settled, watermark_time, held_by, held_since, assumption, state) "
	    "VALUES ($1, $2::oid, $3::bigint, $4, $5::text[], $6, $7::timestamptz, $8, "
	    "  $9::timestamptz, $10, $11::jsonb) "
	    "ON CONFLICT (checkpoint_key) DO UPDATE SET (generation, watermark, tie_breakers, settled, "
	    "  watermark_time, held_by, held_since, assumption, state, updated_at) = "
	    "  (excluded.generation, excluded.watermark, excluded.tie_breakers, excluded.settled, "
	    "  excluded.watermark_time, excluded.held_by, excluded.held_since, excluded.assumption, "
	    "  excluded.state, excluded.updated_at)",
	    11, row->key, int_text(row->owner), int_text(row->generation), row->watermark,
	    row->watermark ? texts_to_literal(row->tie_breakers) : NULL, row->settled,
	    row->watermark_time, row->held_by, row->held_since, row->assumption, row->state);
}

void
checkpoint_row_lock(const char *key)
{
	catalog_query(
	    "SELECT FROM tidemark.sync_checkpoint WHERE checkpoint_key = $1 FOR NO KEY UPDATE", 1, key);
}

void
checkpoint_row_store_state(const CheckpointRow *row)
{
	catalog_query(
	    "UPDATE tidemark.sync_checkpoint SET state = $2::jsonb, generation = generation + 1, "
	    "  updated_at = clock_timestamp() WHERE checkpoint_key = $1",
	    2, row->key, row->state);
}

/*
 * Matches the target by connection name or by database identity. Neither is enough alone: two
 * connections may lead to one database, and a restore or an upgrade gives that a new identity.
 */
char *
checkpoint_job_sharing_target(const char *key)
{
	TextResult *jobs = catalog_query(
	    "WITH loads AS (SELECT checkpoint_key, target.* FROM tidemark.sync_checkpoint,"
	    "  jsonb_to_record(state->'target') AS target (connection text, database text, "
	    "    schema text, \"table\" text, shard_columns jsonb, shard_values jsonb)) "
	    "SELECT j.name FROM loads own JOIN loads other USING (schema, \"table\") "
	    "JOIN tidemark.sync_job j ON coalesce(j.checkpoint_key, j.name) = other.checkpoint_key "
	    "WHERE own.checkpoint_key = $1 AND other.checkpoint_key <> $1 AND "
	    "  (own.connection IS NOT DISTINCT FROM other.connection OR own.database = other.database) "
	    "  AND (own.shard_columns = other.shard_columns AND own.shard_values <> other.shard_values) IS NOT TRUE "
	    "ORDER BY 1 LIMIT 1",
	    1, key);

	return jobs->nrows > 0 ? result_text(jobs, 0, 0) : NULL;
}

/* Matches the target by connection name or by database identity, for the same reasons. */
TextResult *
checkpoint_rows_writing(const char *key, const char *connection, const char *database,
                        const List *tables)
{
	return catalog_query(
	    "SELECT checkpoint_key, generation, settled, target->>'schema', target->>'table', "
	    "  target->>'watermark', ARRAY(SELECT jsonb_array_elements_text(target->'columns')) "
	    "FROM tidemark.sync_checkpoint, jsonb_extract_path(state, 'target') AS target "
	    "WHERE checkpoint_key <> $1 AND lower(target->>'table') = ANY ($4::text[]) AND "
	    "  (target->>'connection' IS NOT DISTINCT FROM $2 OR target->>'database' = $3) "
	    "ORDER BY checkpoint_key",
	    4, key, connection, database, texts_to_literal(tables));
}

TextResult *
checkpoint_jobs_loading(const Job *job, const char *database, const char *schema, const char *table)
{
	return catalog_query(
	    "SELECT j.name, coalesce(j.checkpoint_key, j.name), j.mode = 'append', "
	    "  j.mode IN ('append', 'history') OR j.on_delete = 'flag', "
	    "  j.watermark IS NOT NULL OR (coalesce(j.capture, 'full') <> 'full' AND j.mode <> 'replace'), "
	    "  CASE WHEN c.state->'target'->>'table' IS NULL THEN j.computed_columns IS NOT NULL END, "
	    "  ARRAY(SELECT jsonb_array_elements_text(c.state->'target'->'shard_columns')), "
	    "  ARRAY(SELECT jsonb_array_elements_text(c.state->'target'->'shard_values')) "
	    "FROM tidemark.sync_job j LEFT JOIN tidemark.sync_checkpoint c "
	    "  ON c.checkpoint_key = coalesce(j.checkpoint_key, j.name) "
	    "WHERE coalesce(j.checkpoint_key, j.name) <> $1 AND "
	    "  CASE WHEN c.state->'target'->>'table' IS NULL "
	    "    THEN j.enabled AND j.owner = $2::oid AND j.target IS NOT DISTINCT FROM $3 AND "
	    "      (j.mirror = $7) IS NOT TRUE AND "
	    "      lower(translate(j.target_table, '\"[]', '')) IN (lower($6), lower($5 || '.' || $6)) "
	    "    ELSE c.state->'target'->>'table' = $6 AND c.state->'target'->>'schema' = $5 AND "
	    "      (c.state->'target'->>'connection' IS NOT DISTINCT FROM $3 OR "
	    "       c.state->'target'->>'database' = $4) END "
	    "ORDER BY 1",
	    7, job->checkpoint_key, int_text(job->owner), job_text(job, "target"), database, schema,
	    table, job->mirror);
}

List *
checkpoint_gaps(const char *key)
{
	TextResult *found = catalog_query(
	    "SELECT gaps FROM tidemark.sync_checkpoint WHERE checkpoint_key = $1", 1, key);

	return found->nrows > 0 ? texts_from_literal(result_text(found, 0, 0)) : NIL;
}

void
checkpoint_gap_add(const char *key, const char *gap)
{
	catalog_query("UPDATE tidemark.sync_checkpoint SET gaps = gaps[:9] || $2 "
	              "WHERE checkpoint_key = $1 AND array_position(gaps, $2) IS NULL",
	              2, key, gap);
}

bool
checkpoint_gap_remove(const char *key, const char *gap)
{
	return catalog_query(
	           "UPDATE tidemark.sync_checkpoint SET gaps = nullif(array_remove(gaps, $2), '{}') "
	           "WHERE checkpoint_key = $1 AND $2 = ANY (gaps)",
	           2, key, gap)
	           ->affected > 0;
}

void
checkpoint_gaps_clear(const char *key)
{
	catalog_query("UPDATE tidemark.sync_checkpoint SET gaps = NULL "
	              "WHERE checkpoint_key = $1 AND gaps IS NOT NULL",
	              1, key);
}
